"""The memory that the driver hands out: parts of one sparse file that every process maps."""

import errno
import os
import weakref
from dataclasses import dataclass

from wavetank.arithmetic import round_up
from wavetank.driver import linux
from wavetank.driver.calls import Refusal, require
from wavetank.driver.drm_abi import Metadata
from wavetank.driver.kfd_abi import MemoryFlag
from wavetank.engine.address_space import LocalMemory
from wavetank.errors import WavetankError
from wavetank.ir.host import HUGE_PAGE_SIZE


class Block:
    """A part of the shared file, which stays mapped here for as long as anything refers to it."""

    def __init__(self, descriptor: int, offset: int, size: int) -> None:
        self.offset = offset
        self.size = size
        self.pointer = linux.map_shared(descriptor, offset, size)
        weakref.finalize(self, _destroy, self.pointer, size).atexit = False

    def backing(self, offset: int = 0) -> LocalMemory:
        return LocalMemory(self.pointer + offset, self)


def _destroy(pointer: int, size: int) -> None:
    linux.discard(pointer, size)
    linux.unmap(pointer, size)


class SharedFile:
    """Only touched pages cost the host memory, so no offset is ever used twice."""

    def __init__(self) -> None:
        self.descriptor = linux.memory_file("wavetank")
        os.fchmod(self.descriptor, 0o600)
        self._end = 1  # The runtime reads offset 0 as "none".

    def close(self) -> None:
        os.close(self.descriptor)

    def allocate(self, size: int, alignment: int = HUGE_PAGE_SIZE) -> Block:
        offset = round_up(self._end, alignment)
        end = offset + size
        try:
            os.ftruncate(self.descriptor, end)
            block = Block(self.descriptor, offset, size)
        except OSError as error:
            if error.errno == errno.EFBIG:
                raise WavetankError(
                    "the GPU's memory is a sparse file in RAM, and has outgrown the limit on the "
                    "size of files; raise `ulimit -Hf`"
                ) from None
            raise Refusal(errno.ENOMEM) from None
        self._end = end
        return block

    def copy_out(self, offset: int, size: int, destination: int, position: int) -> None:
        """Copy a range to a position in another file, and leave its holes as holes."""
        for part in linux.data_in(self.descriptor, offset, offset + size):
            linux.copy_range(self.descriptor, part, destination, position + part.start - offset)


@dataclass
class Heap:
    """The memory of one GPU, or the host's, which all processes share."""

    label: str
    capacity: int
    #: The index of the GPU, or None for the host.
    home: int | None = None
    used: int = 0

    @property
    def available(self) -> int:
        return self.capacity - self.used


class Buffer:
    """One allocation. It lives until its last handle, in whichever process, is released."""

    def __init__(self, file: SharedFile, heap: Heap, size: int, gpu_id: int, flags: int) -> None:
        require(size <= heap.available, errno.ENOMEM)
        self.block = file.allocate(size)
        self.heap = heap
        self.size = size
        self.gpu_id = gpu_id
        self.flags = flags
        #: What an exporter leaves for importers.
        self.metadata = Metadata()
        self.ipc_handle: bytes | None = None
        self.ipc_flags = 0
        self.references = 0
        heap.used += size

    @property
    def uncached(self) -> bool:
        """Fine-grained host memory bypasses the L2."""
        return (MemoryFlag.GTT | MemoryFlag.COHERENT) in MemoryFlag(self.flags)

    def retain(self) -> None:
        self.references += 1

    def release(self) -> None:
        self.references -= 1
        if not self.references:
            self.heap.used -= self.size
            linux.discard(self.block.pointer, self.size)
