"""One process's handles to memory, KFD's and the render nodes', and their mappings on the GPUs."""

import errno
import itertools
from dataclasses import dataclass, field

from wavetank.driver.calls import Refusal, look_up, require
from wavetank.driver.custody import Custodian, Custody
from wavetank.driver.host import ADDRESS_LIMIT
from wavetank.driver.kfd_abi import MemoryFlag
from wavetank.driver.linux import PAGE_SIZE
from wavetank.driver.memory import Buffer
from wavetank.driver.page_tables import FIRST_ADDRESS, PageTables
from wavetank.driver.protocol import Extent
from wavetank.engine.address_space import Mapping
from wavetank.engine.backing import Backing


@dataclass
class Allocation:
    """What a KFD handle names: memory with one address, the same on every GPU."""

    #: 0 for memory that only a render node will map.
    address: int
    size: int
    backing: Backing
    label: str
    writable: bool = True
    #: None for the program's own memory and for registers.
    buffer: Buffer | None = None
    gpus: set[int] = field(default_factory=set)
    #: How its GPU sees it, if it is in a checkpoint's custody.
    in_custody: Mapping | None = None

    @classmethod
    def of_buffer(cls, buffer: Buffer, address: int) -> "Allocation":
        backing, writable = buffer.block.backing(), bool(buffer.flags & MemoryFlag.WRITABLE)
        return cls(address, buffer.size, backing, buffer.heap.label, writable, buffer)

    def mapping(self, *, exclusive: bool = False) -> Mapping:
        home = self.buffer.heap.home if self.buffer else None
        uncached = bool(self.buffer and self.buffer.uncached)
        place = self.address, self.size, self.backing
        return Mapping(*place, self.writable, self.label, home, uncached, exclusive)


def _check_range(address: int, size: int) -> None:
    require(size and not (address | size) % PAGE_SIZE)
    require(address >= FIRST_ADDRESS and address + size <= ADDRESS_LIMIT)


class Allocations:
    def __init__(self, tables: PageTables, custodian: Custodian | None = None) -> None:
        self._tables = tables
        self._custody = Custody(custodian, tables.spaces[0]) if custodian else None
        self._by_handle: dict[int, Allocation] = {}
        self._handles = itertools.count(1)

    def __getitem__(self, handle: int) -> Allocation:
        return look_up(self._by_handle, handle)

    def buffer(self, handle: int) -> Buffer:
        """The buffer of a handle that is to be shared."""
        allocation = self[handle]
        if allocation.buffer is None:
            raise Refusal(errno.EPERM)
        if self._custody and allocation.in_custody:
            self._custody.share(allocation.in_custody)
        return allocation.buffer

    def guard(self, view: Extent) -> bool:
        """The host has mapped part of the shared file. Say whether it must ask before using it."""
        for allocation in reversed(self._by_handle.values()):
            if self._custody and allocation.buffer and (mapping := allocation.in_custody):
                offset = view.offset - allocation.buffer.block.offset
                if 0 <= offset < allocation.size:
                    size = min(view.size, allocation.size - offset)
                    self._custody.guard(range(view.address, view.address + size), mapping, offset)
                    return True
        return False

    def open(self, address: int) -> Extent:
        """What the host may use after a fault at this address."""
        if self._custody is None:
            raise Refusal(errno.EFAULT)
        return self._custody.open(address)

    def add(self, allocation: Allocation) -> int:
        if buffer := allocation.buffer:
            is_own = buffer.heap.home is not None and not buffer.references
            if self._custody and is_own and allocation.address:
                allocation.in_custody = allocation.mapping(exclusive=True)
            buffer.retain()
        handle = next(self._handles)
        self._by_handle[handle] = allocation
        return handle

    def map(self, handle: int, gpu: int) -> None:
        allocation = self[handle]
        _check_range(allocation.address, allocation.size)
        if gpu not in allocation.gpus:
            allocation.gpus.add(gpu)
            self._tables.spaces[gpu].add(allocation.in_custody or allocation.mapping())

    def unmap(self, handle: int, gpu: int) -> None:
        allocation = self[handle]
        if gpu in allocation.gpus:
            allocation.gpus.remove(gpu)
            self._tables.unmap(gpu, allocation.address, allocation.size)

    def free(self, handle: int) -> None:
        for gpu in tuple(self[handle].gpus):
            self.unmap(handle, gpu)
        allocation = self._by_handle.pop(handle)
        if self._custody and allocation.in_custody:
            self._custody.release(allocation.in_custody)
        if allocation.buffer:
            allocation.buffer.release()

    def close(self) -> None:
        for handle in tuple(self._by_handle):
            self.free(handle)


class GemObjects:
    """The buffers that a process has imported into one render node.

    The virtual-memory API maps them, or parts of them, at any number of addresses.
    """

    def __init__(self, tables: PageTables, gpu: int) -> None:
        self._tables = tables
        self._gpu = gpu
        self._buffers: dict[int, Buffer] = {}
        self._handles: dict[Buffer, int] = {}
        #: For each handle, the size that is mapped at each address.
        self._mappings: dict[int, dict[int, int]] = {}
        self._numbers = itertools.count(1)

    def __getitem__(self, handle: int) -> Buffer:
        return look_up(self._buffers, handle, errno.ENOENT)

    def add(self, buffer: Buffer) -> int:
        """A buffer has one handle, however often it is imported."""
        if buffer not in self._handles:
            handle = self._handles[buffer] = next(self._numbers)
            self._buffers[handle] = buffer
            self._mappings[handle] = {}
            buffer.retain()
        return self._handles[buffer]

    def map(self, handle: int, address: int, offset: int, size: int, *, writable: bool) -> None:
        buffer = self[handle]
        _check_range(address, size)
        require(offset % PAGE_SIZE == 0 and offset + size <= buffer.size)
        self._mappings[handle][address] = size
        backing, heap = buffer.block.backing(offset), buffer.heap
        self._tables.spaces[self._gpu].map(
            address, size, backing, writable=writable, label=heap.label, home=heap.home
        )

    def unmap(self, handle: int, address: int) -> None:
        size = look_up(self._mappings, handle, errno.ENOENT).pop(address, 0)
        if size:
            self._tables.unmap(self._gpu, address, size)

    def free(self, handle: int) -> None:
        buffer = self[handle]
        for address in tuple(self._mappings[handle]):
            self.unmap(handle, address)
        del self._buffers[handle], self._handles[buffer], self._mappings[handle]
        buffer.release()

    def close(self) -> None:
        for handle in tuple(self._buffers):
            self.free(handle)
