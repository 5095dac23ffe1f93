"""The table near the end of its memory by which MI300X lists its blocks (discovery.h)."""

from collections.abc import Iterator
from ctypes import c_uint16, c_uint32, sizeof
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

from wavetank.config import GpuConfig
from wavetank.driver.layout import U8, U16, U32, layout
from wavetank.driver.topology import SCRATCH_SLOTS
from wavetank.guest.card.chips import Chip
from wavetank.guest.card.registers import GC_BASES, NBIO_BASES, OSSSYS_BASE
from wavetank.guest.structures import Packed
from wavetank.isa.targets import WAVE_SIZE

DISTANCE_FROM_END = 64 << 10

_BINARY_SIGNATURE, _LIST_SIGNATURE, _GC_SIGNATURE = 0x2821_1407, 0x5344_5049, 0x4347
_HARVEST_SIGNATURE = 0x5652_4148
#: The driver reads a block's bases by their index, and never asks how many there are.
_SEGMENTS = 10


class _Hardware(IntEnum):
    """soc15_hw_ip.h."""

    MP1 = 1
    SMUIO = 4
    GC = 11
    VCN = 12
    MMHUB = 34
    ATHUB = 35
    OSSSYS = 40
    HDP = 41
    SDMA = 42
    NBIF = 108
    MP0 = 255


class _Block(NamedTuple):
    hardware: _Hardware
    version: tuple[int, int, int]
    #: The bases of each instance.
    instances: list[tuple[int, ...]]


@layout
class _Place(Packed):
    offset: U16
    checksum: U16
    size: U16
    padding: U16


@layout
class _Binary(Packed):
    signature: U32
    major: U16
    minor: U16
    #: Of all that follows it.
    checksum: U16
    size: U16
    #: The list of blocks, the graphics core's sizes, the blocks that are fused off, and others.
    tables: Annotated[Any, _Place * 6]


@layout
class _List(Packed):
    """The header of the list of blocks, and that of the one die that it has them all on."""

    signature: U32
    version: U16
    size: U16
    id: U32
    dies: U16
    first_die_id: U16
    first_die_offset: U16
    further_dies: Annotated[Any, c_uint16 * 31]
    die_id: U16
    blocks: U16


@layout
class _Instance(Packed):
    hardware: U16
    number: U8
    base_count: U8
    major: U8
    minor: U8
    revision: U8
    variant: U8
    bases: Annotated[Any, c_uint32 * _SEGMENTS]


@layout
class _GcInfo(Packed):
    signature: U32
    major: U16
    minor: U16
    size: U32
    shader_engines: U32
    units_in_array: U32
    arrays_in_engine: U32
    backends_in_engine: U32
    l2_channels: U32
    vector_registers: U32
    graphics_limits: Annotated[Any, c_uint32 * 5]
    wave_size: U32
    waves_in_simd: U32
    scratch_slots: U32
    lds_kib: U32
    scan_converters: U32
    packers: U32
    l1_caches_in_array: U32
    l1_kib: U32
    fabric_ports: U32
    units_in_group: U32
    instruction_cache_kib: U32
    scalar_cache_kib: U32
    l2_kib: U32


@layout
class _Harvest(Packed):
    signature: U32
    version: U32
    blocks: Annotated[Any, c_uint32 * 32]


def _blocks(chip: Chip, gpu: GpuConfig) -> Iterator[_Block]:
    """Those with no registers here are listed because the driver chooses its code by them."""
    dies, io_dies = chip.die_offsets[: gpu.dies], len(chip.mm_hub_bases)
    yield _Block(_Hardware.GC, (9, 4, 3), [tuple(at + it for it in GC_BASES) for at in dies])
    yield _Block(_Hardware.SDMA, (4, 4, 2), [(engine.base,) for engine in chip.sdma_engines])
    yield _Block(_Hardware.MMHUB, (1, 8, 0), [(base,) for base in chip.mm_hub_bases])
    yield _Block(_Hardware.NBIF, (7, 9, 0), [NBIO_BASES] * io_dies)
    yield _Block(_Hardware.OSSSYS, (4, 4, 2), [(OSSSYS_BASE,)])
    yield _Block(_Hardware.HDP, (4, 4, 2), [(0xF20,)])
    yield _Block(_Hardware.ATHUB, (1, 8, 0), [(0xC20,)])
    yield _Block(_Hardware.MP0, (13, 0, 6), [(0x16000,)])
    yield _Block(_Hardware.MP1, (13, 0, 6), [(0x16000,)])
    yield _Block(_Hardware.SMUIO, (13, 0, 3), [(0x16800, 0x16A00)])
    yield _Block(_Hardware.VCN, (4, 0, 3), [(0x7800, 0x7E00)])


def _list(blocks: list[_Block]) -> bytes:
    instances = [
        _Instance(block.hardware, number, _SEGMENTS, *block.version, 0, bases)
        for block in blocks
        for number, bases in enumerate(block.instances)
    ]
    header = _List(
        signature=_LIST_SIGNATURE,
        version=3,
        size=sizeof(_List) + len(instances) * sizeof(_Instance),
        dies=1,
        first_die_offset=sizeof(_Binary) + vars(_List)["die_id"].offset,
        blocks=len(instances),
    )
    return b"".join(map(bytes, (header, *instances)))


def _gc_info(gpu: GpuConfig) -> _GcInfo:
    return _GcInfo(
        signature=_GC_SIGNATURE,
        major=2,
        minor=1,
        size=sizeof(_GcInfo),
        shader_engines=gpu.shader_engines // gpu.dies,
        units_in_array=gpu.cu.per_shader_engine,
        arrays_in_engine=1,
        backends_in_engine=1,
        l2_channels=gpu.l2.banks,
        vector_registers=gpu.cu.vgprs_per_simd,
        wave_size=WAVE_SIZE,
        waves_in_simd=gpu.cu.waves_per_simd,
        scratch_slots=SCRATCH_SLOTS,
        lds_kib=gpu.lds.size // 1024,
        l1_caches_in_array=gpu.cu.per_shader_engine,
        l1_kib=gpu.l1.size // 1024,
        units_in_group=2,
        instruction_cache_kib=gpu.instruction_cache.size // 1024,
        scalar_cache_kib=gpu.scalar_cache.size // 1024,
        l2_kib=gpu.l2.size // 1024,
    )


def _checksum(content: bytes) -> int:
    return sum(content) & 0xFFFF


def _binary(*tables: bytes) -> bytes:
    header = _Binary(signature=_BINARY_SIGNATURE, major=1, size=sizeof(_Binary))
    for index, table in enumerate(tables):
        header.tables[index] = _Place(header.size, _checksum(table), len(table))
        header.size += len(table)
    body = b"".join(tables)
    header.checksum = _checksum(bytes(header)[vars(_Binary)["size"].offset :] + body)
    return bytes(header) + body


def discovery_table(chip: Chip, gpu: GpuConfig) -> bytes:
    blocks = _list(list(_blocks(chip, gpu)))
    return _binary(blocks, bytes(_gc_info(gpu)), bytes(_Harvest(_HARVEST_SIGNATURE)))


def empty_discovery_table() -> bytes:
    return _binary(_list([]))
