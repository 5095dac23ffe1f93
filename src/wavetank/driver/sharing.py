"""How a buffer passes from one process to another: as a dma-buf or as an IPC handle."""

import errno
import fcntl
import os
from weakref import WeakValueDictionary

from wavetank.driver import linux
from wavetank.driver.calls import Refusal, look_up, require
from wavetank.driver.linux import reopen
from wavetank.driver.memory import Buffer


class DmaBuffers:
    """A dma-buf is an empty file of the buffer's size, known by its inode.

    The descriptor that the program gets holds a lock, so the lock is free once the last copy of
    that descriptor has been closed.
    """

    def __init__(self) -> None:
        self._exports: dict[int, tuple[int, Buffer]] = {}

    def close(self) -> None:
        for descriptor, _ in self._exports.values():
            os.close(descriptor)

    def export(self, buffer: Buffer) -> int:
        self.collect()
        kept = linux.memory_file("wavetank-dmabuf")
        os.ftruncate(kept, buffer.size)
        given = reopen(kept)
        fcntl.flock(given, fcntl.LOCK_SH)
        buffer.retain()
        self._exports[os.fstat(kept).st_ino] = kept, buffer
        return given

    def find(self, pid: int, descriptor: int) -> Buffer:
        """The buffer behind one of a program's descriptors."""
        try:
            theirs = os.stat(f"/proc/{pid}/fd/{descriptor}")
        except OSError:
            raise Refusal(errno.EBADF) from None
        kept, buffer = look_up(self._exports, theirs.st_ino)
        require(os.path.samestat(theirs, os.fstat(kept)))
        return buffer

    def collect(self) -> None:
        """Release the buffers of the dma-bufs that no process holds any more."""
        for inode, (kept, buffer) in list(self._exports.items()):
            try:
                fcntl.flock(kept, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            del self._exports[inode]
            os.close(kept)
            buffer.release()


class IpcHandles:
    """A handle is 16 random bytes. It names its buffer but does not keep it alive."""

    def __init__(self) -> None:
        self._buffers: WeakValueDictionary[bytes, Buffer] = WeakValueDictionary()

    def export(self, buffer: Buffer, flags: int) -> bytes:
        if buffer.ipc_handle is None:
            buffer.ipc_handle = os.urandom(16)
            buffer.ipc_flags = flags
            self._buffers[buffer.ipc_handle] = buffer
        return buffer.ipc_handle

    def find(self, handle: bytes) -> Buffer:
        buffer = look_up(self._buffers, handle)
        require(buffer.references)
        return buffer
