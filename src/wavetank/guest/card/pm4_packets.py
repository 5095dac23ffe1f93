"""The PM4 packets that the kernel sends (soc15d.h, kfd_pm4_headers_ai.h and _aldebaran.h)."""

import re
from collections.abc import Iterator
from ctypes import sizeof
from enum import IntEnum
from typing import Annotated

from wavetank.device.words import DWORD
from wavetank.driver.layout import U32, U64, layout
from wavetank.errors import WavetankError
from wavetank.guest.structures import Packed

_TYPE = 3
#: A NOP that is its header alone. Rings are padded with hundreds.
_PADDING = re.compile(rb"(?:\x00\x10\xff\xff)*")


class Opcode(IntEnum):
    """With some that are not carried out, so that they can be named."""

    NOP = 0x10
    DISPATCH_DIRECT = 0x15
    DISPATCH_INDIRECT = 0x16
    ATOMIC_MEM = 0x1E
    COND_EXEC = 0x22
    WRITE_DATA = 0x37
    WAIT_REG_MEM = 0x3C
    INDIRECT_BUFFER = 0x3F
    COPY_DATA = 0x40
    EVENT_WRITE = 0x46
    RELEASE_MEM = 0x49
    DMA_DATA = 0x50
    ACQUIRE_MEM = 0x58
    SET_CONFIG_REG = 0x68
    SET_SH_REG = 0x76
    SET_UCONFIG_REG = 0x79
    INVALIDATE_TLBS = 0x98
    SET_RESOURCES = 0xA0
    MAP_PROCESS = 0xA1
    MAP_QUEUES = 0xA2
    UNMAP_QUEUES = 0xA3
    QUERY_STATUS = 0xA4
    RUN_LIST = 0xA5
    RUN_CLEANER_SHADER = 0xD2


@layout
class Packet(Packed):
    flags: Annotated[U32, 8]
    opcode: Annotated[U32, 8]
    #: The dwords that follow, less one.
    count: Annotated[U32, 14]
    type: Annotated[U32, 2]

    @property
    def size(self) -> int:
        return (self.count + 2) * DWORD


class Ignored(Packet):
    """It concerns caches, or shares out hardware, of which nothing can be short here."""


#: As a source or a destination. The others that occur are memory, through one cache or another.
REGISTER = 0


@layout
class WriteData(Packet):
    """The data follows."""

    reserved0: Annotated[U32, 8]
    destination: Annotated[U32, 4]
    reserved1: Annotated[U32, 4]
    stays_at_address: Annotated[U32, 1]
    address: U64


@layout
class SetRegisters(Packet):
    """The values follow."""

    first: Annotated[U32, 16]


@layout
class WaitRegMem(Packet):
    function: Annotated[U32, 4]
    in_memory: Annotated[U32, 2]
    #: It writes the reference to the first register, and then waits on the second.
    writes_first: Annotated[U32, 2]
    first: U32
    second: U32
    reference: U32
    mask: U32
    interval: U32


@layout
class IndirectBuffer(Packet):
    address: U64
    dwords: Annotated[U32, 20]
    control: Annotated[U32, 4]
    vmid: Annotated[U32, 4]


@layout
class CopyData(Packet):
    source: Annotated[U32, 4]
    reserved0: Annotated[U32, 4]
    destination: Annotated[U32, 4]
    reserved1: Annotated[U32, 4]
    is_wide: Annotated[U32, 1]
    source_address: U64
    destination_address: U64


@layout
class ReleaseMem(Packet):
    event: U32
    reserved0: Annotated[U32, 24]
    interrupts: Annotated[U32, 3]
    reserved1: Annotated[U32, 2]
    #: Up to 2, the dwords of data to write.
    data_select: Annotated[U32, 3]
    address: U64
    data: U64
    context: U32


class InvalidateTlbs(Packet):
    """All processes' tables are looked at again, so its fields do not matter."""


@layout
class MapProcess(Packet):
    pasid: Annotated[U32, 16]
    debugging: Annotated[U32, 16]
    page_table: U64


@layout
class MapQueues(Packet):
    reserved0: Annotated[U32, 2]
    #: From 1, which eight SDMA engines `engine` counts in.
    engine_group: Annotated[U32, 2]
    selection: Annotated[U32, 2]
    reserved1: Annotated[U32, 7]
    queue: Annotated[U32, 3]
    pipe: Annotated[U32, 2]
    #: Less one.
    me: Annotated[U32, 3]
    queue_type: Annotated[U32, 5]
    engine: Annotated[U32, 3]
    queue_count: Annotated[U32, 3]
    reserved2: Annotated[U32, 2]
    doorbell: Annotated[U32, 26]
    descriptor: U64
    write_pointer: U64

    @property
    def sdma_engine(self) -> int | None:
        if self.engine_group:
            return 8 * (self.engine_group - 1) + self.engine
        return self.engine - 2 if self.engine in (2, 3) else None


class Selection(IntEnum):
    """Any other means all queues of the run list."""

    BY_DOORBELL = 0
    BY_PASID = 1


RESET_QUEUES = 1


@layout
class UnmapQueues(Packet):
    action: Annotated[U32, 2]
    engine_group: Annotated[U32, 2]
    selection: Annotated[U32, 2]
    reserved: Annotated[U32, 26]
    #: A PASID, or a `DoorbellControl`.
    which: U32


@layout
class QueryStatus(Packet):
    control: U32
    which: U32
    address: U64
    data: U64


@layout
class RunList(Packet):
    address: U64
    dwords: Annotated[U32, 20]


_LAYOUTS: dict[int, type[Packet]] = {
    Opcode.NOP: Ignored,
    Opcode.WRITE_DATA: WriteData,
    Opcode.WAIT_REG_MEM: WaitRegMem,
    Opcode.INDIRECT_BUFFER: IndirectBuffer,
    Opcode.COPY_DATA: CopyData,
    Opcode.EVENT_WRITE: Ignored,
    Opcode.RELEASE_MEM: ReleaseMem,
    Opcode.ACQUIRE_MEM: Ignored,
    Opcode.SET_UCONFIG_REG: SetRegisters,
    Opcode.INVALIDATE_TLBS: InvalidateTlbs,
    Opcode.SET_RESOURCES: Ignored,
    Opcode.MAP_PROCESS: MapProcess,
    Opcode.MAP_QUEUES: MapQueues,
    Opcode.UNMAP_QUEUES: UnmapQueues,
    Opcode.QUERY_STATUS: QueryStatus,
    Opcode.RUN_LIST: RunList,
    Opcode.RUN_CLEANER_SHADER: Ignored,
}


def unsupported(packet: Packet, detail: str = "") -> WavetankError:
    name = next((f"{it.name}, " for it in Opcode if it == packet.opcode), "")
    what = f"{name}opcode {packet.opcode:#04x}" if packet.type == _TYPE else f"type {packet.type}"
    message = f"the guest's driver has sent an unsupported PM4 packet ({what})"
    return WavetankError(f"{message}: {detail}" if detail else message)


def packets_in(commands: bytes) -> Iterator[tuple[Packet, bytes]]:
    """Each packet, and what it has beyond its declared fields."""
    position = 0
    while (padding := _PADDING.match(commands, position)) and padding.end() < len(commands):
        header = Packet.from_buffer_copy(commands, padding.end())
        if header.type != _TYPE or (kind := _LAYOUTS.get(header.opcode)) is None:
            raise unsupported(header)
        content = commands[padding.end() : (position := padding.end() + header.size)]
        if len(content) < max(header.size, sizeof(kind)):
            raise unsupported(header, "it is cut short")
        yield kind.from_buffer_copy(content), content[sizeof(kind) :]
