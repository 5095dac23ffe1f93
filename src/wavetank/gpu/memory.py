"""The memory of a `Gpu`: buffers of its own, and arrays that it borrows for one launch."""

import mmap
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.arithmetic import round_up
from wavetank.engine.address_space import AddressSpace, LocalMemory
from wavetank.engine.native import MAP_NORESERVE
from wavetank.errors import UsageError

# Addresses are above 4 GiB, so that a truncated pointer faults, and repeat from run to run.
_OWN_ADDRESSES = 0x2000_0000_0000
_BORROWED_ADDRESSES = 0x1000_0000_0000
# At least this much is left unmapped between any two ranges, so that an overrun faults.
_GAP = 1 << 20

#: Maps an array under a label, and returns its address.
Borrow = Callable[[NDArray[Any], str], int]


class OutOfMemory(UsageError):
    """The GPU has no room for an allocation."""


class Buffer:
    """An array in the GPU's memory, which is freed when the last reference to it goes."""

    def __init__(self, memory: "Memory", address: int, array: NDArray[Any], owner: object) -> None:
        self.address = address
        self._memory = memory
        self._array = array
        self._owner = owner

    def numpy(self) -> NDArray[Any]:
        """The buffer as an array. It is the same memory, not a copy."""
        return self._array.view()

    def __repr__(self) -> str:
        return f"<Buffer at {self.address:#x}: {self._array.dtype} {self._array.shape}>"


class Block:
    """A mapped range of zeroed bytes, which cost nothing until they are touched."""

    def __init__(self, address: int, content: NDArray[np.uint8]) -> None:
        self.address = address
        self.bytes = content
        #: Where it is in this process.
        self.pointer: int = content.ctypes.data


class Memory:
    """Hands out addresses, and keeps count of the GPU's capacity."""

    def __init__(self, capacity: int) -> None:
        self.space = AddressSpace()
        #: Hears of each range that is mapped, with its label, and with None of those that go.
        self.observer: Callable[[int, int, str | None], None] = lambda *_: None
        self._free = capacity
        self._next_address = _OWN_ADDRESSES
        # The garbage collector runs at any point and on any thread, so it only leaves a note.
        self._dropped: list[tuple[int, int, int]] = []

    def allocate(self, size: int, label: str, *, on_host: bool = False) -> Block:
        """A block that stays mapped for as long as it is referred to."""
        self.unmap_dropped()
        taken = 0 if on_host else size
        if taken > self._free:
            raise OutOfMemory(f"out of GPU memory: {size:,} bytes asked for, {self._free:,} free")
        block = self._place(self._next_address, size, label, on_host)
        self._next_address += _span(size)
        self._free -= taken
        weakref.finalize(block, self._dropped.append, (block.address, size, taken))
        return block

    def buffer(self, block: Block, offset: int, size: int, dtype: Any, shape: Any) -> Buffer:
        """Part of a block, seen as an array."""
        array = block.bytes[offset : offset + size].view(dtype).reshape(shape)
        return Buffer(self, block.address + offset, array, block)

    def holds(self, buffer: Buffer) -> bool:
        return buffer._memory is self

    @contextmanager
    def borrowing(self) -> Iterator[Borrow]:
        """Arrays that are mapped meanwhile are unmapped afterwards."""
        self.unmap_dropped()
        end = _BORROWED_ADDRESSES
        addresses: dict[tuple[int, int, bool], int] = {}

        def borrow(array: NDArray[Any], label: str) -> int:
            nonlocal end
            key = array.ctypes.data, array.nbytes, array.flags.writeable
            if key not in addresses:
                addresses[key], end = end, end + _span(array.nbytes)
                self._map(addresses[key], array, label)
            return addresses[key]

        try:
            yield borrow
        finally:
            self.space.unmap(_BORROWED_ADDRESSES, end - _BORROWED_ADDRESSES)
            for address in addresses.values():
                self.observer(address, 0, None)

    def unmap_dropped(self) -> None:
        while self._dropped:
            address, size, taken = self._dropped.pop()
            self._remove(address, size)
            self._free += taken

    def _place(self, address: int, size: int, label: str, on_host: bool) -> Block:
        try:
            pages = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE | MAP_NORESERVE)
        except OSError as error:
            raise OutOfMemory(f"the host cannot reserve {size:,} bytes: {error.strerror}") from None
        block = Block(address, np.frombuffer(pages, np.uint8, size))
        self._map(address, block.bytes, label, on_host)
        return block

    def _remove(self, address: int, size: int) -> None:
        self.space.unmap(address, size)
        self.observer(address, size, None)

    def _map(self, address: int, array: NDArray[Any], label: str, on_host: bool = False) -> None:
        """Borrowed arrays too are timed as the GPU's own memory."""
        self.space.map(
            address,
            array.nbytes,
            LocalMemory(array.ctypes.data, array),
            writable=array.flags.writeable,
            label=label,
            home=None if on_host else 0,
            uncached=on_host,
        )
        self.observer(address, array.nbytes, label)


def _span(size: int) -> int:
    return round_up(size, _GAP) + _GAP
