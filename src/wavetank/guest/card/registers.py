"""The registers that have a meaning here, and the file that holds them all.

Numbers count dwords. They are from the headers under include/asic_reg: gc 9.0 and 9.4.3, nbio 7.4
and 7.9, osssys 4.2, sdma 4.2 and 4.4.2, and mmhub 1.7 and 1.8.
"""

from collections.abc import Callable
from ctypes import sizeof
from enum import IntEnum
from typing import Annotated

from wavetank.device.words import DWORD
from wavetank.driver.layout import U32, S, layout
from wavetank.guest.structures import Word

ALL_ONES = 0xFFFF_FFFF

#: Where the segments of the blocks begin that both chips have at the same place.
GC_BASES = (0x2000, 0xA000)
NBIO_BASES = (0x0, 0x14, 0xD20, 0x10400, 0x241B000, 0x4040000)
OSSSYS_BASE = 0x10A0

INVALIDATION_ENGINES = 18


class Bus(IntEnum):
    MM_INDEX = 0x0
    MM_DATA = 0x1
    MM_INDEX_HI = 0x6
    PCIE_INDEX2 = 0xE
    PCIE_DATA2 = 0xF
    PCIE_INDEX2_HI = 0x11
    BIOS_SCRATCH_0 = NBIO_BASES[1] + 0x38
    BIOS_SCRATCH_7 = NBIO_BASES[1] + 0x3F
    RCC_DEV0_EPF0_STRAP0 = NBIO_BASES[2] + 0x16
    RCC_CONFIG_MEMSIZE = NBIO_BASES[2] + 0xC3
    GPU_HDP_FLUSH_REQ = NBIO_BASES[2] + 0x106
    GPU_HDP_FLUSH_DONE = NBIO_BASES[2] + 0x107
    #: In bytes, where the register is to be that flushes the host's writes to memory.
    REMAP_HDP_MEM_FLUSH_CNTL = NBIO_BASES[2] + 0x12D
    PARTITION_MEM_CAP = NBIO_BASES[2] + 0x162
    PARTITION_MEM_STATUS = NBIO_BASES[2] + 0x164
    MP0_SMN_C2PMSG_33 = 0x16061


class Gc(IntEnum):
    """Of the first die."""

    GRBM_GFX_CNTL = GC_BASES[0] + 0x22
    CC_GC_SHADER_ARRAY_CONFIG = GC_BASES[0] + 0x26F
    #: The first of the `QueueRegisters`.
    CP_MQD_BASE_ADDR = GC_BASES[0] + 0x1245
    CP_HQD_ACTIVE = GC_BASES[0] + 0x1247
    CP_HQD_DEQUEUE_REQUEST = GC_BASES[0] + 0x125D
    #: SET_UCONFIG_REG counts from here.
    UCONFIG_START = 0xC000
    GRBM_GFX_INDEX = GC_BASES[1] + 0x2200
    RLC_SAFE_MODE = GC_BASES[1] + 0x4C05
    RLC_GPU_CLOCK_COUNT_LSB = GC_BASES[1] + 0x4C24
    RLC_GPU_CLOCK_COUNT_MSB = GC_BASES[1] + 0x4C25
    RLC_CAPTURE_GPU_CLOCK_COUNT = GC_BASES[1] + 0x4C26
    CP_HYP_XCP_CTL = GC_BASES[1] + 0x5828


class Vm(IntEnum):
    """From a hub's `vm`. Addresses take two registers, the low half first."""

    L2_PROTECTION_FAULT_STATUS = -0x46
    CONTEXT1_CNTL = -0x10
    INVALIDATE_ENG0_SEM = 0x00
    INVALIDATE_ENG0_REQ = 0x12
    INVALIDATE_ENG0_ACK = 0x24
    CONTEXT0_PAGE_TABLE_BASE_ADDR = 0x5A
    CONTEXT0_PAGE_TABLE_START_ADDR = 0x7A
    CONTEXT0_PAGE_TABLE_END_ADDR = 0x9A


class Mc(IntEnum):
    """From a hub's `mc`."""

    FB_LOCATION_BASE = 0
    FB_LOCATION_TOP = 1
    AGP_TOP = 2
    AGP_BOT = 3


class Ih(IntEnum):
    RB_CNTL = OSSSYS_BASE + 0x80
    RB_BASE = OSSSYS_BASE + 0x81
    RB_RPTR = OSSSYS_BASE + 0x83
    RB_WPTR = OSSSYS_BASE + 0x84
    RB_WPTR_ADDR_HI = OSSSYS_BASE + 0x85
    RB_WPTR_ADDR_LO = OSSSYS_BASE + 0x86
    DOORBELL_RPTR = OSSSYS_BASE + 0x87


class Sdma(IntEnum):
    """From an engine's base."""

    STATUS_REG = 0x25
    GFX_RB_CNTL = 0x80
    GFX_RB_BASE = 0x81
    GFX_RB_RPTR_ADDR_HI = 0x88
    GFX_RB_RPTR_ADDR_LO = 0x89
    GFX_DOORBELL_OFFSET = 0xAB
    GFX_RB_WPTR_POLL_ADDR_HI = 0xB2
    GFX_RB_WPTR_POLL_ADDR_LO = 0xB3


#: Rings' bases are given without these low bits.
RING_SHIFT = 8


@layout
class RingControl(Word):
    """IH_RB_CNTL and SDMA_GFX_RB_CNTL."""

    enable: Annotated[U32, 1]
    log2_dwords: Annotated[U32, 5]

    @property
    def size(self) -> int:
        return DWORD << self.log2_dwords


@layout
class DoorbellControl(Word):
    """CP_HQD_PQ_DOORBELL_CONTROL and SDMA_GFX_DOORBELL_OFFSET. A doorbell's index counts dwords."""

    reserved: Annotated[U32, 2]
    index: Annotated[U32, 26]


@layout
class IhDoorbell(Word):
    index: Annotated[U32, 26]


@layout
class QueueSelect(Word):
    """GRBM_GFX_CNTL."""

    pipe: Annotated[U32, 2]
    me: Annotated[U32, 2]
    vmid: Annotated[U32, 4]
    queue: Annotated[U32, 3]


@layout
class EngineSelect(Word):
    """GRBM_GFX_INDEX."""

    instance: Annotated[U32, 8]
    shader_array: Annotated[U32, 8]
    shader_engine: Annotated[U32, 8]


@layout
class ShaderArrayConfig(Word):
    reserved: Annotated[U32, 16]
    inactive_units: Annotated[U32, 16]


@layout
class PartitionControl(Word):
    """CP_HYP_XCP_CTL."""

    virtual_die: Annotated[U32, 3]
    dies_in_partition: Annotated[U32, 4]


@layout
class Strap(Word):
    identity: Annotated[U32, 24]
    revision: Annotated[U32, 4]


@layout
class MemoryPartitionStatus(Word):
    change_state: Annotated[U32, 4]
    nps_mode: Annotated[U32, 8]


@layout
class MemoryIndex(Word):
    """MM_INDEX. MM_INDEX_HI has the offset's higher bits."""

    offset: Annotated[U32, 31]
    in_frame_buffer: Annotated[U32, 1]


@layout
class ContextControl(Word):
    enable: Annotated[U32, 1]
    page_table_depth: Annotated[U32, 2]
    page_table_block_size: Annotated[U32, 4]


@layout
class FaultStatus(Word):
    more_faults: Annotated[U32, 1]
    walker_error: Annotated[U32, 3]
    not_valid: Annotated[U32, 1]
    not_readable: Annotated[U32, 1]
    not_writable: Annotated[U32, 1]
    not_executable: Annotated[U32, 1]
    mapping_error: Annotated[U32, 1]
    client: Annotated[U32, 9]
    write: Annotated[U32, 1]
    atomic: Annotated[U32, 1]
    vmid: Annotated[U32, 4]


class RegisterFile:
    """A register with no behaviour reads as what was last written to it, or 0."""

    def __init__(self) -> None:
        self.values: dict[int, int] = {}
        self.readers: dict[int, Callable[[], int]] = {}
        #: Each is called once the value has been stored.
        self.writers: dict[int, Callable[[int], None]] = {}

    def __getitem__(self, number: int) -> int:
        reader = self.readers.get(number)
        return reader() if reader else self.values.get(number, 0)

    def __setitem__(self, number: int, value: int) -> None:
        self.values[number] = value
        if writer := self.writers.get(number):
            writer(value)

    def fix(self, number: int, value: int) -> None:
        self.readers[number] = lambda: value

    def wide(self, low: int, high: int | None = None) -> int:
        """Two registers as one value. As a rule the high half comes next."""
        return self[low] | self[low + 1 if high is None else high] << 32

    def block(self, first: int, structure: type[S]) -> S:
        numbers = range(first, first + sizeof(structure) // DWORD)
        words = (self.values.get(number, 0).to_bytes(DWORD, "little") for number in numbers)
        return structure.from_buffer_copy(b"".join(words))
