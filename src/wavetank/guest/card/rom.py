"""A video BIOS with no code, and just the data tables that the driver reads (atomfirmware.h)."""

from ctypes import c_char, c_uint8, c_uint16, c_uint32, sizeof
from typing import Annotated, Any

from wavetank.config import GpuConfig
from wavetank.driver.layout import U8, U16, U32, S, layout
from wavetank.driver.topology import AMD_VENDOR_ID, SCRATCH_SLOTS
from wavetank.guest.card.pci import class_of
from wavetank.guest.card.registers import Bus
from wavetank.guest.structures import Packed
from wavetank.isa.targets import WAVE_SIZE

ROM_SIZE = 2048
_BLOCK = 512
_LAST_IMAGE = 0x80
#: Any but 0, so that the machine's own BIOS finds nothing in it to run.
_OPEN_FIRMWARE = 1
#: The places in the master list of the tables that there are.
_FIRMWARE_INFO, _SMU_INFO, _GFX_INFO = 4, 8, 14
_REFERENCE_CLOCK_10_KHZ = 10_000


@layout
class _Table(Packed):
    size: U16
    format_revision: U8
    content_revision: U8


@layout
class _PciData(Packed):
    signature: Annotated[bytes, c_char * 4]
    vendor: U16
    device: U16
    reserved0: U16
    size: U16
    revision: U8
    interface: U8
    device_class: U16
    blocks: U16
    code_revision: U16
    code_type: U8
    indicator: U8
    reserved1: U16


@layout
class _AtomHeader(_Table):
    signature: Annotated[bytes, c_char * 4]
    real_mode_entries: Annotated[Any, c_uint16 * 8]
    subsystem_vendor: U16
    subsystem: U16
    pci_data: U16
    function_list: U16
    data_list: U16
    reserved: U16
    psp_directory: U32


@layout
class _DataList(_Table):
    tables: Annotated[Any, c_uint16 * 35]


@layout
class _FunctionList(_Table):
    functions: Annotated[Any, c_uint16 * 81]


@layout
class _FirmwareInfo(_Table):
    revision: U32
    engine_clock_10_khz: U32
    memory_clock_10_khz: U32
    capabilities: U32
    parser_entry: U32
    first_scratch_register: U32
    rest: Annotated[Any, c_uint32 * 11]


@layout
class _SmuInfo(_Table):
    spread_spectrum: Annotated[Any, c_uint32 * 3]
    reference_clock_10_khz: U32
    pins: Annotated[Any, c_uint8 * 8]


@layout
class _GfxInfo(_Table):
    ip_versions: U16
    shader_engines: U8
    reserved: U8
    units_in_array: U8
    arrays_in_engine: U8
    backends_in_engine: U8
    l2_channels: U8
    register_addresses: Annotated[Any, c_uint32 * 7]
    timer_clock_10_khz: U32
    active_units_and_backends: U16
    golden_offset: U16
    vector_registers: U16
    graphics_depths: U32
    wave_size: U16
    waves_in_simd: U16
    lds_kib: U16
    graphics_limits: Annotated[Any, c_uint8 * 3]
    scratch_slots: U8
    fuses: Annotated[Any, c_uint32 * 2]


@layout
class _Rom(Packed):
    """The driver finds the fields up to `part_number` by their fixed places."""

    signature: U16
    blocks: U8
    entry: Annotated[Any, c_uint8 * 0x15]
    pci_data_offset: U16
    reserved0: Annotated[Any, c_uint8 * 0x16]
    ati_signature: Annotated[bytes, c_char * 0x18]
    atom_header_offset: U16
    reserved1: Annotated[Any, c_uint8 * 0x36]
    part_number: Annotated[bytes, c_char * 0x20]
    version: Annotated[bytes, c_char * 0x40]
    pci_data: Annotated[_PciData, _PciData]
    atom_header: Annotated[_AtomHeader, _AtomHeader]
    data_list: Annotated[_DataList, _DataList]
    function_list: Annotated[_FunctionList, _FunctionList]
    firmware_info: Annotated[_FirmwareInfo, _FirmwareInfo]
    smu_info: Annotated[_SmuInfo, _SmuInfo]
    gfx_info: Annotated[_GfxInfo, _GfxInfo]


def _offset(name: str) -> int:
    return int(getattr(_Rom, name).offset)


def _table(kind: type[S], revisions: tuple[int, int], **fields: object) -> S:
    return kind(sizeof(kind), *revisions, **fields)


def generate_rom(gpu: GpuConfig) -> bytes:
    rom = _Rom(
        signature=0xAA55,
        blocks=ROM_SIZE // _BLOCK,
        pci_data_offset=_offset("pci_data"),
        ati_signature=b" 761295520",
        atom_header_offset=_offset("atom_header"),
        part_number=b"wavetank",
        version=b"ATOMBIOSBK-AMD VER000.000.000.001",
        function_list=_table(_FunctionList, (2, 1)),
        data_list=_table(_DataList, (2, 1)),
        smu_info=_table(_SmuInfo, (3, 1), reference_clock_10_khz=_REFERENCE_CLOCK_10_KHZ),
    )
    rom.pci_data = _PciData(
        signature=b"PCIR",
        vendor=AMD_VENDOR_ID,
        device=gpu.pci.device_id,
        size=sizeof(_PciData),
        device_class=class_of(gpu),
        blocks=rom.blocks,
        code_type=_OPEN_FIRMWARE,
        indicator=_LAST_IMAGE,
    )
    rom.atom_header = _table(
        _AtomHeader,
        (2, 2),
        signature=b"ATOM",
        pci_data=_offset("pci_data"),
        function_list=_offset("function_list"),
        data_list=_offset("data_list"),
    )
    rom.firmware_info = _table(
        _FirmwareInfo,
        (3, 1),
        engine_clock_10_khz=gpu.cu.clock_mhz * 100,
        memory_clock_10_khz=gpu.memory.clock_mhz * 100,
        first_scratch_register=Bus.BIOS_SCRATCH_0,
    )
    rom.gfx_info = _table(
        _GfxInfo,
        (2, 4),
        shader_engines=gpu.shader_engines // gpu.dies,
        units_in_array=gpu.cu.per_shader_engine,
        arrays_in_engine=1,
        backends_in_engine=1,
        l2_channels=gpu.l2.banks,
        timer_clock_10_khz=_REFERENCE_CLOCK_10_KHZ,
        vector_registers=gpu.cu.vgprs_per_simd,
        wave_size=WAVE_SIZE,
        waves_in_simd=gpu.cu.waves_per_simd,
        lds_kib=gpu.lds.size // 1024,
        scratch_slots=SCRATCH_SLOTS,
    )
    listed = {_FIRMWARE_INFO: "firmware_info", _SMU_INFO: "smu_info", _GFX_INFO: "gfx_info"}
    for place, name in listed.items():
        rom.data_list.tables[place] = _offset(name)
    return bytes(rom).ljust(ROM_SIZE, b"\0")
