"""A program's own memory, seen from outside."""

import contextlib
import ctypes
import errno
import os
import select
import socket
import threading
import weakref
from typing import Any, TypeVar

from wavetank.driver import linux
from wavetank.driver.calls import require
from wavetank.driver.layout import S
from wavetank.driver.protocol import Chore, Errand
from wavetank.engine.address_space import RemoteMemory

#: The end of user addresses on x86-64.
ADDRESS_LIMIT = 1 << 47
_FLUSH_SECONDS = 1.0
#: In bytes: the most that Linux's `kmalloc` gives.
_LONGEST_LIST = 4 << 20
_SHORTEST_DIRECT_MOVE = 1 << 16

_Element = TypeVar("_Element", bound=Any)


class HostMemory:
    """Reads and writes go through the program's memory file, and atomics to a thread of the shim.

    The file stays open for as long as a wave may hold its descriptor.
    """

    def __init__(self, pid: int, descriptor: int, atomics: socket.socket) -> None:
        self._pid = pid
        self._descriptor = descriptor
        self._atomics = atomics
        self._lock = threading.Lock()
        weakref.finalize(self, os.close, descriptor)
        weakref.finalize(self, atomics.close)

    def disconnect(self) -> None:
        """Fail all atomics from now on. If the program is still there, its shim ends it."""
        self._atomics.shutdown(socket.SHUT_RDWR)

    def flush_output(self) -> None:
        """A thread of the program may hold a stream's lock for ever, so the wait has a limit."""
        with self._lock, contextlib.suppress(OSError):
            self._atomics.send(Errand(Chore.FLUSH))
            select.select([self._atomics], [], [], _FLUSH_SECONDS)

    def drop_pages(self, address: int, size: int) -> None:
        """Only for ranges of the shared file, whose bytes outlive their entries."""
        with contextlib.suppress(OSError):
            self._have_done(Errand(Chore.DROP_PAGES, address, size))

    @property
    def is_gone(self) -> bool:
        """Reading a null pointer fails while the process lives, and gives nothing afterwards."""
        with contextlib.suppress(OSError):
            return not os.pread(self._descriptor, 1, 0)
        return False

    def backing(self, address: int) -> RemoteMemory:
        return RemoteMemory(self._descriptor, address, self._compare_and_swap, self, self._move)

    def has(self, address: int, size: int) -> bool:
        """Whether the program has memory at both ends of the range."""
        ends = (address, address + size - 1)
        return all(self._read_into(end, memoryview(bytearray(1))) for end in ends)

    def read(self, address: int, size: int) -> bytearray:
        data = bytearray(size)
        require(self._read_into(address, memoryview(data)) == size, errno.EFAULT)
        return data

    def read_structure(self, address: int, structure: type[S]) -> S:
        return structure.from_buffer(self.read(address, ctypes.sizeof(structure)))

    def read_list(self, address: int, element: type[_Element], count: int) -> list[_Element]:
        """For what an ioctl's argument points to. As in Linux, a huge list is refused."""
        size = count * ctypes.sizeof(element)
        require(size <= _LONGEST_LIST, errno.ENOMEM)
        content, step = self.read(address, size), ctypes.sizeof(element)
        return [element.from_buffer(content, start) for start in range(0, size, step)]

    def write(self, address: int, data: bytes | bytearray) -> None:
        require(address < ADDRESS_LIMIT, errno.EFAULT)
        require(self.backing(address).write(memoryview(data)) == len(data), errno.EFAULT)

    def _read_into(self, address: int, buffer: memoryview) -> int:
        return self.backing(address).read_into(buffer) if address < ADDRESS_LIMIT else 0

    def _move(self, address: int, buffer: memoryview, write: bool) -> int:
        """The memory file copies each page twice. But only it can tell this program from the
        next one with the same process id, and only it needs no right to trace the process.
        """
        if len(buffer) < _SHORTEST_DIRECT_MOVE or buffer.readonly or self.is_gone:
            return 0
        return linux.move_process_memory(self._pid, address, buffer, write=write)

    def _compare_and_swap(self, address: int, size: int, expected: int, desired: int) -> int:
        errand = Errand(Chore.COMPARE_AND_SWAP, address, size, expected, desired)
        self._have_done(errand)
        found: int = errand.expected
        return found

    def _have_done(self, errand: Errand) -> None:
        with self._lock:
            self._atomics.send(errand)
            if not self._atomics.recv_into(errand):
                raise BrokenPipeError("the program has gone")
