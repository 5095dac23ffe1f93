"""Turns events into notes for the recorder. It runs beside the device, so it does little.

A note is the name of a method of `Recorder` or of `GpuWork`, and its arguments in plain values.
The runtime's own kernels are noted as the copies they are.
"""

import contextlib
import functools
import struct
from collections.abc import Callable
from pathlib import Path
from time import monotonic_ns
from typing import Any

from wavetank.config import GpuConfig
from wavetank.device import events
from wavetank.device.aql_packets import DispatchPacket, PacketType
from wavetank.device.aql_queue import AqlQueue
from wavetank.device.dispatcher import Dispatch
from wavetank.device.kernels import Kernel
from wavetank.device.process import Process
from wavetank.engine.address_space import AddressSpace, BadAddress
from wavetank.isa.targets import TARGETS
from wavetank.results.totals import Totals
from wavetank.results.trace.records import FIRST_FREE_LANE, Note, Record, Route, What

#: A front end that has no host never says that its calls have been read.
_NS_BETWEEN_LOOKS = 100_000_000
_DISPATCH = PacketType.KERNEL_DISPATCH.value
_KERNEL_OBJECT = struct.Struct(f"<{DispatchPacket.kernel_object.offset}xQ")
#: How the arguments of the runtime's copying kernels begin.
_SOURCE_AND_DESTINATION = struct.Struct("<QQ")
_HIP_COPY = "__amd_rocclr_copyBuffer"


class Feed:
    def __init__(
        self, stream: events.EventStream, gpu: GpuConfig, send: Callable[[list[Note]], None]
    ) -> None:
        self._send = send
        self._notes: list[Note] = []
        self._note = self._notes.append
        self._registers = functools.lru_cache(4096)(functools.partial(_registers, gpu.target))
        self._name_at = functools.lru_cache(4096)(_name_at)
        self._running: set[Dispatch] = set()
        self._processes: set[int] = set()
        self._next_look = monotonic_ns() + _NS_BETWEEN_LOOKS
        #: The lane and the time of each open range, and the lanes that are taken.
        self._ranges: dict[int, tuple[int, int]] = {}
        self._lanes: set[tuple[int, int, int]] = set()
        subscribers: dict[type[events.Event], Callable[[Any], None]] = {
            events.QueueCreated: self._queue_created,
            events.QueueDestroyed: self._queue_destroyed,
            events.QueueFailed: self._queue_failed,
            events.PacketSubmitted: self._packet_submitted,
            events.KernelStarted: self._kernel_started,
            events.KernelEnded: self._kernel_ended,
            events.KernelsRunning: lambda _: self._look(),
            events.CopyStarted: self._copy_started,
            events.CopyEnded: self._copy_ended,
            events.RangeBegan: self._annotated,
            events.RangeEnded: self._annotated,
            events.Marked: self._annotated,
            events.MemoryChanged: self._memory_changed,
            events.PagesMoved: self._pages_moved,
            events.HostCalls: self._host_called,
            events.HostCallsRead: lambda event: self.flush(event.time_ns),
            events.ProcessEnded: self._process_ended,
        }
        for kind, subscriber in subscribers.items():
            stream.subscribe(kind, subscriber)

    def flush(self, time_ns: int = 0) -> None:
        """Send the notes. None that is still to come is from before this time."""
        # The model moves the start of a kernel that has to wait for a hardware queue.
        starts = {id(it): getattr(it.execution, "start_ns", it.start_ns) for it in self._running}
        self._note(("advance", time_ns, monotonic_ns(), starts))
        self._send(self._notes)
        self._notes.clear()

    def _look(self) -> None:
        if not self._processes and monotonic_ns() > self._next_look:
            self._next_look = monotonic_ns() + _NS_BETWEEN_LOOKS
            self.flush()

    def _add(self, record: Record, name: str) -> None:
        self._note(("add", (*record, name, None)))

    def _queue_created(self, event: events.QueueCreated) -> None:
        queue = event.queue
        address = queue.address if isinstance(queue, AqlQueue) else None
        place = queue.process.id, queue.gpu + 1, address
        self._note(("queue_created", queue.id, event.time_ns, monotonic_ns(), *place))

    def _queue_destroyed(self, event: events.QueueDestroyed) -> None:
        self._note(("queue_destroyed", event.queue.id, event.time_ns, monotonic_ns()))

    def _queue_failed(self, event: events.QueueFailed) -> None:
        queue, failure = event.queue, event.failure
        head = What.FAULT, event.time_ns, monotonic_ns(), queue.process.id
        record = Record(*head, agent=queue.gpu + 1, queue=queue.id, address=failure.address or 0)
        self._add(record, failure.report)

    def _packet_submitted(self, event: events.PacketSubmitted) -> None:
        queue, kind, address, name = event.queue, event.content[0], 0, None
        if kind == _DISPATCH:
            (address,) = _KERNEL_OBJECT.unpack_from(event.content)
            name = self._name_at(queue.process, address, queue.process.space.code_version)
        time = event.time_ns
        self._note(("packet", queue.id, time, monotonic_ns(), event.index, kind, address, name))

    def _kernel_started(self, event: events.KernelStarted) -> None:
        dispatch = event.dispatch
        kernel, origin, launch = dispatch.kernel, dispatch.origin, dispatch.execution.launch
        self._running.add(dispatch)
        where = origin.process.id, origin.queue_address, origin.dispatch_id
        if dispatch.number is None:
            name = "ROCr's copy or fill" if kernel.belongs_to_rocr else kernel.name
            self._note(
                ("blit_started", id(dispatch), monotonic_ns(), where, name, *_ends(dispatch))
            )
            return
        sizes = launch.lds_size, launch.scratch_size
        shape = launch.grid, launch.group, sizes, self._registers(kernel)
        what = kernel.name, dispatch.number, kernel.address, shape
        self._note(("kernel_started", id(dispatch), monotonic_ns(), where, *what))

    def _kernel_ended(self, event: events.KernelEnded) -> None:
        dispatch, timing = event.dispatch, event.dispatch.timing
        if dispatch in self._running:
            self._running.remove(dispatch)
            times, work = (dispatch.start_ns, dispatch.end_ns), dispatch.execution.wave_instructions
            modelled = timing and (timing.cycles, bytes(Totals.of(timing)), timing.waves)
            self._note(("kernel_ended", id(dispatch), monotonic_ns(), times, work, modelled))
            self._look()

    def _copy_started(self, event: events.CopyStarted) -> None:
        queue, source, destination = event.queue, event.transfer.source, event.transfer.destination
        route = None if source is None else _route(queue.process.space, source, destination)
        what = destination, source or 0, event.transfer.size, route
        self._note(("copy_started", queue.id, event.time_ns, monotonic_ns(), *what))

    def _copy_ended(self, event: events.CopyEnded) -> None:
        self._note(("copy_ended", event.queue.id, event.time_ns, monotonic_ns()))
        self._look()

    def _annotated(self, event: events.Annotation) -> None:
        what, lane, begin = What.MARK, 0, 0
        owner = event.process, event.thread
        if isinstance(event, events.RangeBegan):
            what, lane = What.RANGE_BEGIN, 0 if event.nested else FIRST_FREE_LANE
            while (*owner, lane) in self._lanes:
                lane += 1
            self._lanes.add((*owner, lane))
            self._ranges[event.id] = lane, event.time_ns
        elif isinstance(event, events.RangeEnded):
            what, (lane, begin) = What.RANGE_END, self._ranges.pop(event.id, (0, event.time_ns))
            self._lanes.discard((*owner, lane))
        moment = event.time_ns, event.stamp_ns
        self._add(
            Record(what, *moment, *owner, begin=begin, lane=lane, number=event.id), event.name
        )

    def _memory_changed(self, event: events.MemoryChanged) -> None:
        head = What[event.action.name], event.time_ns, monotonic_ns(), event.process
        agent = _agent(event.gpu)
        self._add(Record(*head, agent=agent, address=event.address, size=event.size), event.label)

    def _pages_moved(self, event: events.PagesMoved) -> None:
        route = _agent(event.source), _agent(event.destination)
        times = event.start_ns, event.end_ns
        what = event.cause.value, event.address, event.size, route
        self._note(("pages_moved", event.process, times, monotonic_ns(), *what))

    def _host_called(self, event: events.HostCalls) -> None:
        if event.process not in self._processes:
            self._processes.add(event.process)
            self._note(("process_began", event.process, _process_name(event.process)))
        if event.records:
            self._note(("host_called", event.process, event.records))

    def _process_ended(self, event: events.ProcessEnded) -> None:
        self._note(("process_ended", event.process, event.time_ns, monotonic_ns()))


def _name_at(process: Process, address: int, code_version: int) -> str | None:
    """Of a kernel that is the program's own."""
    with contextlib.suppress(BadAddress):
        kernel = process.kernels.at(address)
        return None if kernel.belongs_to_runtime else kernel.name
    return None


def _registers(target: str, kernel: Kernel) -> tuple[int, int, int]:
    """The vector, accumulation and scalar registers that a wave is allocated."""
    descriptor = kernel.descriptor
    vector, scalar = descriptor.allocated_vgprs(target), descriptor.allocated_sgprs()
    if TARGETS[target].unified_registers:
        plain = min(4 * (descriptor.accum_offset + 1), vector)
        return plain, vector - plain, scalar
    return vector, vector * TARGETS[target].accumulators, scalar


def _ends(dispatch: Dispatch) -> tuple[int, int, Route | None]:
    """The destination and the source of one of the runtime's kernels, or zeros."""
    kernel, launch = dispatch.kernel, dispatch.execution.launch
    if kernel.belongs_to_rocr or kernel.name.startswith(_HIP_COPY):
        with contextlib.suppress(BadAddress):
            arguments = launch.space.read(launch.kernarg_address, _SOURCE_AND_DESTINATION.size)
            source, destination = _SOURCE_AND_DESTINATION.unpack(arguments)
            return destination, source, _route(launch.space, source, destination)
    return 0, 0, None


def _route(space: AddressSpace, source: int, destination: int) -> Route:
    return _agent_of(space, source), _agent_of(space, destination)


def _agent_of(space: AddressSpace, address: int) -> int:
    mapping = space.find(address)
    return _agent(mapping.home_of(address) if mapping else None)


def _agent(gpu: int | None) -> int:
    return 0 if gpu is None else gpu + 1


def _process_name(process: int) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/comm").read_text(errors="replace").rstrip("\n")
    return "process"
