"""One process's queues on the GPUs, and how it hears of their interrupts and failures."""

import contextlib
import ctypes
import errno

from wavetank.device.aql_queue import AqlQueue
from wavetank.device.failures import Cause, Failure
from wavetank.device.process import Process
from wavetank.device.queue import Queue, Ring
from wavetank.driver import kfd_abi as kfd
from wavetank.driver.calls import Refusal, look_up, require
from wavetank.driver.events import Events
from wavetank.driver.host import HostMemory
from wavetank.driver.linux import PAGE_SIZE
from wavetank.driver.memory import Block
from wavetank.driver.page_tables import PageTables
from wavetank.driver.system import System
from wavetank.engine.address_space import BadAddress
from wavetank.errors import WavetankError
from wavetank.messages import say

_QUEUE_LIMIT = 1024
_DOORBELL_SIZE = 8
#: ROCm 5.2 takes the low 32 bits of its first doorbell's offset for the place within the page.
_DOORBELL_ALIGNMENT = 1 << 32

EXCEPTIONS = {
    Cause.TRAP: kfd.QueueException.WAVE_TRAP,
    Cause.ILLEGAL_INSTRUCTION: kfd.QueueException.WAVE_ILLEGAL_INSTRUCTION,
    Cause.BAD_DIMENSIONS: kfd.QueueException.PACKET_DISPATCH_DIM_INVALID,
    Cause.BAD_GROUP_MEMORY: kfd.QueueException.PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID,
    Cause.BAD_CODE: kfd.QueueException.PACKET_DISPATCH_CODE_INVALID,
    Cause.BAD_PACKET: kfd.QueueException.PACKET_UNSUPPORTED,
    Cause.BAD_GROUP_SIZE: kfd.QueueException.PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID,
    Cause.BAD_REGISTERS: kfd.QueueException.PACKET_DISPATCH_REGISTER_INVALID,
    Cause.BAD_VENDOR_PACKET: kfd.QueueException.PACKET_VENDOR_UNSUPPORTED,
}


class Queues:
    """The device's `Listener` for the process."""

    def __init__(
        self, system: System, pid: int, host: HostMemory, tables: PageTables, events: Events
    ) -> None:
        self._system = system
        self._host = host
        self._events = events
        self._processes = [Process(pid, space, self) for space in tables.spaces]
        self._queues: dict[int, Queue] = {}
        self._save_areas: dict[Queue, int] = {}
        self._doorbells: dict[int, Block] = {}
        #: Newer runtimes ask to hear of errors through a queue's context save area.
        self.uses_exceptions = False

    def __getitem__(self, queue_id: int) -> Queue:
        return look_up(self._queues, queue_id)

    def __len__(self) -> int:
        return len(self._queues)

    def doorbells(self, gpu: int) -> Block:
        """Somewhere for the runtime to write. The device reads the rings' write pointers."""
        if gpu not in self._doorbells:
            size = _QUEUE_LIMIT * _DOORBELL_SIZE
            self._doorbells[gpu] = self._system.file.allocate(size, _DOORBELL_ALIGNMENT)
        return self._doorbells[gpu]

    def create(self, wanted: kfd.CreateQueue) -> None:
        """Make the queue, and fill in its id and its doorbell."""
        gpu = self._system.node(wanted.gpu_id).index
        require(len(self._queues) < _QUEUE_LIMIT, errno.ENOMEM)
        wanted.queue_id = next(n for n in range(_QUEUE_LIMIT) if n not in self._queues)
        wanted.doorbell_offset = self.doorbells(gpu).offset + wanted.queue_id * _DOORBELL_SIZE
        queue = self._queues[wanted.queue_id] = self._start(gpu, wanted)
        self._save_areas[queue] = wanted.ctx_save_restore_address

    def destroy(self, queue_id: int) -> None:
        self._system.machine.destroy_queue(self[queue_id])
        del self._save_areas[self._queues.pop(queue_id)]

    def close(self) -> None:
        for queue_id in tuple(self._queues):
            self.destroy(queue_id)
        self._processes.clear()

    def interrupt(self, hint: int) -> None:
        self._events.interrupt(hint)

    def queue_failed(self, queue: Queue, failure: Failure) -> None:
        if self._host.is_gone:
            return  # A dying process loses its memory a moment before its session ends.
        if failure.cause in (Cause.UNSUPPORTED, Cause.INTERNAL):
            raise WavetankError(failure.report)
        say(failure.report)
        if failure.cause in (Cause.MEMORY, Cause.READ_ONLY):
            self._post_memory_fault(queue, failure)
            return
        with contextlib.suppress(Refusal, BadAddress):  # The process may be dying.
            if self.uses_exceptions:
                self._post_exception(queue, EXCEPTIONS[failure.cause])
            elif isinstance(queue, AqlQueue):
                queue.post_error(failure.cause)

    def _start(self, gpu: int, wanted: kfd.CreateQueue) -> Queue:
        machine = self._system.machine
        # Only a driver's own tests make queues of PM4 packets.
        require(kfd.QueueType.COMPUTE < wanted.queue_type <= max(kfd.QueueType), errno.ENOTSUP)
        is_aql = wanted.queue_type == kfd.QueueType.COMPUTE_AQL
        create = machine.create_aql_queue if is_aql else machine.create_sdma_queue
        ring = Ring(
            wanted.ring_base_address,
            wanted.ring_size,
            wanted.read_pointer_address,
            wanted.write_pointer_address,
        )
        try:
            return create(self._processes[gpu], gpu, ring)
        except BadAddress:
            raise Refusal(errno.EFAULT) from None
        except ValueError:
            raise Refusal(errno.EINVAL) from None

    def _post_memory_fault(self, queue: Queue, failure: Failure) -> None:
        """KFD stops all the process's queues on that GPU, and leaves the rest to the runtime."""
        for other in self._queues.values():
            if other.gpu == queue.gpu:
                self._system.machine.destroy_queue(other)
        self._events.signal_memory_exception(
            kfd.MemoryException(
                not_present=failure.cause == Cause.MEMORY,
                read_only=failure.cause == Cause.READ_ONLY,
                va=(failure.address or 0) & -PAGE_SIZE,
                gpu_id=self._system.nodes[queue.gpu].gpu_id,
            )
        )

    def _post_exception(self, queue: Queue, code: kfd.QueueException) -> None:
        header = self._host.read_structure(self._save_areas[queue], kfd.ContextSaveAreaHeader)
        self._host.write(header.err_payload_addr, bytes(ctypes.c_uint64(1 << code - 1)))
        self._events[header.err_event_id].signal()
