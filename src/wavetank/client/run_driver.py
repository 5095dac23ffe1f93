"""The back end under `wavetank run`: the parent's device, through its driver."""

import ctypes

from wavetank.client.backend import KernelFault
from wavetank.client.kfd import DriverMemory, Kfd, Request, read_properties
from wavetank.client.notes import Notes
from wavetank.device.aql_packets import AmdSignal
from wavetank.device.queue import Ring
from wavetank.driver import kfd_abi as kfd
from wavetank.errors import WavetankError
from wavetank.gpu.memory import Block, Memory


class _Errors(ctypes.Structure):
    """The driver writes to `signal` by either of the two ways in which it reports a queue error."""

    _fields_ = (("signal", AmdSignal), ("save_area", kfd.ContextSaveAreaHeader))


class RunDriver:
    def __init__(self) -> None:
        shim = ctypes.CDLL(None)
        if not hasattr(shim, "wavetank_ring_doorbell"):
            raise WavetankError(
                "this process cannot reach the run's GPU: LD_PRELOAD has been changed, "
                "`wavetank run` is of another version than this Python's wavetank, "
                "or it has --full-system, under which only ROCm reaches the GPU"
            )
        self._ring_doorbell = shim.wavetank_ring_doorbell
        self._note_code = shim.wavetank_note_code
        self._wait_for_zero = shim.wavetank_wait_for_zero
        self._wait_for_zero.argtypes = (ctypes.c_void_p, ctypes.c_uint64)
        self._wait_for_zero.restype = ctypes.c_int64
        self._device = Kfd()
        self.properties = read_properties()
        self.memory: Memory = DriverMemory(self._device, self.properties.capacity)
        self._queues: dict[Ring, int] = {}
        self._error_block = self.memory.allocate(ctypes.sizeof(_Errors), "errors", on_host=True)
        self._errors = _Errors.from_buffer(self._error_block.bytes.data)
        self._errors.save_area.err_payload_addr = (
            ctypes.addressof(self._errors) + AmdSignal.value.offset
        )
        event = kfd.CreateEvent(event_type=kfd.EventType.MEMORY, auto_reset=1)
        self._device.call(Request.CREATE_EVENT, event)
        self._memory_event = event.event_id
        self.error_signal = self._error_block.address
        self.notes = Notes.if_checked()

    def create_queue(self, ring: Ring, *, dma: bool) -> None:
        wanted = kfd.CreateQueue(
            ring_base_address=ring.address,
            ring_size=ring.size,
            read_pointer_address=ring.read_pointer,
            write_pointer_address=ring.write_pointer,
            gpu_id=self._device.gpu_id,
            queue_type=kfd.QueueType.SDMA if dma else kfd.QueueType.COMPUTE_AQL,
            queue_percentage=100,
            ctx_save_restore_address=ctypes.addressof(self._errors.save_area),
        )
        self._device.call(Request.CREATE_QUEUE, wanted)
        self._queues[ring] = wanted.queue_id

    def destroy_queue(self, ring: Ring) -> None:
        self._device.call(Request.DESTROY_QUEUE, kfd.DestroyQueue(self._queues.pop(ring)))

    def note_code(self, code_object: bytes) -> None:
        self._note_code(code_object, ctypes.c_size_t(len(code_object)))

    def ring_doorbell(self) -> None:
        self._ring_doorbell()

    def wait(self, block: Block, offset: int, nanoseconds: int) -> bool:
        if not self._wait_for_zero(block.pointer + offset, nanoseconds):
            return True
        if self._errors.signal.value or self._memory_has_faulted():
            self._errors.signal.value = 0
            raise KernelFault("a kernel faulted on the GPU; wavetank's report is on stderr")
        return False

    def _memory_has_faulted(self) -> bool:
        record = kfd.EventData(event_id=self._memory_event)
        look = kfd.WaitEvents(events_ptr=ctypes.addressof(record), num_events=1)
        self._device.call(Request.WAIT_EVENTS, look)
        return look.wait_result == kfd.WAIT_COMPLETE
