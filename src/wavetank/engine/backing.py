"""Where the bytes behind a range of GPU addresses are."""

import ctypes
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wavetank.engine.atomics import compare_and_swap

#: All of this process's addresses. A slice of it costs a fifth of a call through ctypes.
HOST_BYTES = memoryview((ctypes.c_char * sys.maxsize).from_address(0)).cast("B")


@dataclass(frozen=True)
class LocalMemory:
    """Bytes that are mapped in this process."""

    pointer: int
    #: Whatever keeps the bytes mapped. It is held until no wave can reach them, and may be
    #: released on any thread.
    owner: Any = None

    def advanced(self, offset: int) -> "LocalMemory":
        return LocalMemory(self.pointer + offset, self.owner)

    def view(self, size: int) -> memoryview:
        return HOST_BYTES[self.pointer : self.pointer + size]

    def read_into(self, buffer: memoryview) -> int:
        buffer[:] = self.view(len(buffer))
        return len(buffer)

    def write(self, data: memoryview) -> int:
        self.view(len(data))[:] = data
        return len(data)

    def swap_if(self, size: int, expected: int, desired: int) -> int:
        return compare_and_swap(self.pointer, size, expected, desired)


@dataclass(frozen=True)
class RemoteMemory:
    """Bytes of another process, reached through its open memory file and never mirrored."""

    descriptor: int
    position: int
    #: Takes position, size, expected and desired value, and returns the old value. Worker
    #: threads call it. It raises OSError when the memory is gone.
    compare_and_swap: Callable[[int, int, int, int], int]
    owner: Any = None
    #: A faster way than the file for many bytes. It takes position, buffer and whether to write,
    #: and returns how many bytes it moved. Where that is 0 the file has the last word.
    move: Callable[[int, memoryview, bool], int] = lambda position, buffer, write: 0

    def advanced(self, offset: int) -> "RemoteMemory":
        rest = self.compare_and_swap, self.owner, self.move
        return RemoteMemory(self.descriptor, self.position + offset, *rest)

    def read_into(self, buffer: memoryview) -> int:
        """Return how many bytes were read, which is 0 where the process has no memory."""
        try:
            moved = self.move(self.position, buffer, False)
            return moved or os.preadv(self.descriptor, [buffer], self.position)
        except OSError:
            return 0

    def write(self, data: memoryview) -> int:
        """Return how many bytes were written, which is 0 where the process has no memory."""
        try:
            moved = self.move(self.position, data, True)
            return moved or os.pwrite(self.descriptor, data, self.position)
        except OSError:
            return 0

    def swap_if(self, size: int, expected: int, desired: int) -> int:
        return self.compare_and_swap(self.position, size, expected, desired)


Backing = LocalMemory | RemoteMemory
