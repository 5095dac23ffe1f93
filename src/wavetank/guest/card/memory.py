"""Physical memory: the card's own and the guest's RAM, each a sparse file that QEMU maps too."""

import ctypes
import os
import weakref
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from wavetank.driver import linux
from wavetank.engine.address_space import BadAddress, LocalMemory
from wavetank.engine.native import address_of, sparse_memory
from wavetank.errors import WavetankError

#: Linux lets a process have about twice as many mappings.
_MOST_PIECES = 30_000


class MemoryFile:
    """It stays mapped for as long as anything refers to it."""

    def __init__(self, name: str, size: int) -> None:
        self.size = size
        self.descriptor = linux.memory_file(name)
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        try:
            os.ftruncate(self.descriptor, size)
            self.pointer = linux.map_shared(self.descriptor, 0, size)
        except OSError as error:
            reason = f"{error.strerror}; see `ulimit -v` and `ulimit -f`"
            raise WavetankError(f"cannot have {size >> 20} MiB for {name}: {reason}") from None
        weakref.finalize(self, linux.unmap, self.pointer, size).atexit = False

    def at(self, offset: int) -> LocalMemory:
        return LocalMemory(self.pointer + offset, self)

    def read(self, offset: int, size: int) -> bytes:
        self._check(offset, size, write=False)
        return ctypes.string_at(self.pointer + offset, size)

    def write(self, offset: int, data: bytes) -> None:
        self._check(offset, len(data), write=True)
        ctypes.memmove(self.pointer + offset, data, len(data))

    def used(self) -> Iterator[range]:
        """The parts that may hold anything but zeros."""
        return linux.data_in(self.descriptor, 0, self.size)

    def _check(self, offset: int, size: int, *, write: bool) -> None:
        if offset + size > self.size:
            raise BadAddress(offset, write)


class Window(NamedTuple):
    """Part of the RAM's file on the bus."""

    address: int
    size: int
    offset: int


class GuestRam:
    """The guest's RAM by its physical addresses, which have gaps."""

    def __init__(self, file: MemoryFile) -> None:
        self.file = file
        self.windows: list[Window] = []

    def unmap(self, address: int, size: int) -> None:
        self.windows = [it for it in self.windows if not address <= it.address < address + size]

    def window_at(self, address: int) -> Window | None:
        for window in self.windows:
            if 0 <= address - window.address < window.size:
                return window
        return None

    def offset_of(self, address: int, size: int) -> int | None:
        window = self.window_at(address)
        if window is None or address + size > window.address + window.size:
            return None
        return window.offset + address - window.address

    def write(self, address: int, data: bytes) -> None:
        if (offset := self.offset_of(address, len(data))) is None:
            raise BadAddress(address, write=True)
        self.file.write(offset, data)


class Gathered:
    """Scattered pieces of a file, mapped one after another."""

    _pieces: ClassVar[weakref.WeakKeyDictionary["Gathered", int]] = weakref.WeakKeyDictionary()

    def __init__(self, file: MemoryFile, pieces: Sequence[range]) -> None:
        self._room = sparse_memory(sum(map(len, pieces)))
        self.pointer = place = address_of(self._room)
        for piece in pieces:
            linux.map_shared(file.descriptor, piece.start, len(piece), at=place)
            place += len(piece)
        self._pieces[self] = len(pieces)

    @classmethod
    def has_room_for(cls, pieces: int) -> bool:
        return sum(cls._pieces.values()) + pieces <= _MOST_PIECES
