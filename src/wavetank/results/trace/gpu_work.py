"""Records of what the queues do. The runtime's own kernels are recorded as the copies they are."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic_ns
from typing import Any, NamedTuple

from wavetank.device import events
from wavetank.device.aql_packets import DispatchPacket, PacketType
from wavetank.device.aql_queue import AqlQueue
from wavetank.device.dispatcher import Dispatch
from wavetank.device.kernels import Kernel
from wavetank.device.queue import Queue
from wavetank.engine.address_space import AddressSpace, BadAddress
from wavetank.results.totals import Totals
from wavetank.results.trace.origins import Submissions
from wavetank.results.trace.records import Moment, Record, Rows, What, Work

#: LTTng-HSA's names, by the type's number.
_PACKET_TYPES = (
    *("vendor_specific", "invalid", "kernel_dispatch"),
    *("barrier_and", "agent_dispatch", "barrier_or"),
)
_KERNEL_OBJECT = struct.Struct(f"<{DispatchPacket.kernel_object.offset}xQ")
#: How the arguments of the runtime's copying kernels begin.
_SOURCE_AND_DESTINATION = struct.Struct("<QQ")
_HIP_COPY = "__amd_rocclr_copyBuffer"
_DISPATCH = PacketType.KERNEL_DISPATCH.value
_KERNEL_START, _KERNEL_END, _COPY_START, _COPY_END, _PACKET, _KERNEL_PACKET = (
    What[name].value
    for name in ("KERNEL_START", "KERNEL_END", "COPY_START", "COPY_END", "PACKET", "KERNEL_PACKET")
)


@dataclass(slots=True)
class _QueueState:
    id: int
    process: int
    agent: int
    submissions: Submissions
    #: By index, the kernels that have been submitted and have not started.
    waiting: dict[int, Work] = field(default_factory=dict)
    lanes: set[int] = field(default_factory=set)
    #: By kernel object and version of the process's code.
    kernels: dict[tuple[int, int], Kernel | None] = field(default_factory=dict)
    copy: tuple[Record, Work] | None = None


class _Running(NamedTuple):
    state: _QueueState
    lane: int
    stamp: int
    #: The fields from `number` on.
    rest: tuple[int, int, int, int]
    work: Work


class GpuWork:
    """`add` takes what `Batch.of` does."""

    def __init__(self, stream: events.EventStream, add: Callable[[tuple[Any, ...]], None]) -> None:
        self._add = add
        self._queues: dict[Queue, _QueueState] = {}
        self._by_address: dict[tuple[int, int], _QueueState] = {}
        #: Destroyed queues stay here until all their packets have been recorded.
        self._gone: list[_QueueState] = []
        self._running: dict[Dispatch, _Running] = {}
        #: A time that the device has reached.
        self.now = 0
        stream.subscribe(events.QueueCreated, self._queue_created)
        stream.subscribe(events.QueueDestroyed, self._queue_destroyed)
        stream.subscribe(events.PacketSubmitted, self._packet_submitted)
        stream.subscribe(events.KernelStarted, self._kernel_started)
        stream.subscribe(events.KernelEnded, self._kernel_ended)
        stream.subscribe(events.CopyStarted, self._copy_started)
        stream.subscribe(events.CopyEnded, self._copy_ended)

    def note_doorbells(self, process: int, doorbells: Rows) -> None:
        fields = ["subject", "value", "time", "stamp", "call", "thread"]
        for doorbell in doorbells[fields].tolist():
            if state := self._by_address.get((process, doorbell[0])):
                state.submissions.doorbells.append(doorbell[1:])

    def settle(self, packet_stamp: int, kernel_stamp: int) -> list[Moment]:
        """Record the packets, and the starts of running kernels, that are older than these stamps.

        Return the moments of those that are not recorded yet.
        """
        states = (*self._queues.values(), *self._gone)
        moments = [it for state in states if (it := state.submissions.settle(packet_stamp))]
        self._gone = [state for state in self._gone if state.submissions.packets]
        for dispatch, running in self._running.items():
            if not running.work.announced_ns:
                # The model moves the start of a kernel that has to wait for a hardware queue.
                start = getattr(dispatch.execution, "start_ns", dispatch.start_ns)
                if running.stamp <= kernel_stamp:
                    running.work.announced_ns = start
                    self._record_start(dispatch, running, start)
                else:
                    moments.append((start, running.stamp))
        return moments

    def _queue_created(self, event: events.QueueCreated) -> None:
        queue = event.queue
        state = _QueueState(queue.id, queue.process.id, queue.gpu + 1, Submissions(self._add))
        self._queues[queue] = state
        if isinstance(queue, AqlQueue):
            self._by_address[state.process, queue.address] = state
        kind = "compute" if isinstance(queue, AqlQueue) else "DMA"
        self._add((*_record(What.QUEUE_CREATED, event.time_ns, state), kind, None))

    def _queue_destroyed(self, event: events.QueueDestroyed) -> None:
        if self._queues[event.queue].copy:
            self._copy_ended(events.CopyEnded(event.queue, event.time_ns))
        self._gone.append(state := self._queues.pop(event.queue))
        self._add((*_record(What.QUEUE_DESTROYED, event.time_ns, state), "", None))

    def _packet_submitted(self, event: events.PacketSubmitted) -> None:
        state, kind, what, address = self._queues[event.queue], event.content[0], _PACKET, 0
        work = Work(_PACKET_TYPES[kind] if kind < len(_PACKET_TYPES) else "invalid")
        if kind == _DISPATCH:
            (address,) = _KERNEL_OBJECT.unpack_from(event.content)
            kernel = _kernel_at(event.queue, state, address)
            if kernel and not kernel.belongs_to_runtime:
                what, work.name = _KERNEL_PACKET, kernel.name
            state.waiting[event.index] = work
        head = what, event.time_ns, monotonic_ns(), state.process, 0, 0, 0
        record = Record(*head, state.agent, state.id, 0, event.index, address)
        state.submissions.packets.append((record, work))

    def _kernel_started(self, event: events.KernelStarted) -> None:
        dispatch, origin = event.dispatch, event.dispatch.origin
        state = self._by_address[origin.process.id, origin.queue_address]
        work = state.waiting.pop(origin.dispatch_id, None) or Work("")
        work.kernel, work.launch = dispatch.kernel, dispatch.execution.launch
        lane = 0
        while lane in state.lanes:
            lane += 1
        state.lanes.add(lane)
        if dispatch.number is None:
            rest = 0, *_ends_of_copy(dispatch, work), 0
        else:
            rest = dispatch.number, dispatch.kernel.address, 0, 0
        self._running[dispatch] = _Running(state, lane, monotonic_ns(), rest, work)

    def _record_start(self, dispatch: Dispatch, running: _Running, start: int) -> None:
        state, lane, stamp, rest, work = running
        what = _COPY_START if dispatch.number is None else _KERNEL_START
        head = what, start, stamp, state.process, 0, 0, 0
        self._add((*head, state.agent, state.id, lane, *rest, _name_of(dispatch), work))

    def _kernel_ended(self, event: events.KernelEnded) -> None:
        """In functional mode a kernel's time may be over before that of one which ended earlier."""
        dispatch = event.dispatch
        if not (running := self._running.pop(dispatch, None)):
            return
        state, lane, _, rest, work = running
        state.lanes.remove(lane)
        if not (start := work.announced_ns):
            self._record_start(dispatch, running, start := dispatch.start_ns)
        work.instructions, end = dispatch.execution.wave_instructions, dispatch.end_ns
        if timing := dispatch.timing:
            work.cycles, work.totals, work.waves = timing.cycles, Totals.of(timing), timing.waves
        elif end < self.now:
            end = self.now
        self.now = max(self.now, end)
        what = _COPY_END if dispatch.number is None else _KERNEL_END
        head = what, end, monotonic_ns(), state.process, 0, 0, start
        self._add((*head, state.agent, state.id, lane, *rest, _name_of(dispatch), work))

    def _copy_started(self, event: events.CopyStarted) -> None:
        state, transfer, work = self._queues[event.queue], event.transfer, Work("fill")
        if transfer.source is not None:
            space = event.queue.process.space
            work.route = _agent_of(space, transfer.source), _agent_of(space, transfer.destination)
            work.name = "copy {} to {}".format(*("device" if it else "host" for it in work.route))
        record = _record(What.COPY_START, event.time_ns, state)._replace(
            address=transfer.destination, source=transfer.source or 0, size=transfer.size
        )
        state.copy = record, work
        self._add((*record, work.name, work))

    def _copy_ended(self, event: events.CopyEnded) -> None:
        state = self._queues[event.queue]
        assert state.copy is not None
        (start, work), state.copy, self.now = state.copy, None, max(self.now, event.time_ns)
        end = start._replace(
            what=_COPY_END, time=event.time_ns, stamp=monotonic_ns(), begin=start.time
        )
        self._add((*end, work.name, work))


def _record(what: What, time_ns: int, state: _QueueState) -> Record:
    return Record(what, time_ns, monotonic_ns(), state.process, agent=state.agent, queue=state.id)


def _kernel_at(queue: Queue, state: _QueueState, address: int) -> Kernel | None:
    key = address, queue.process.space.code_version
    if key not in state.kernels:
        state.kernels[key] = None
        with contextlib.suppress(BadAddress):
            state.kernels[key] = queue.process.kernels.at(address)
    return state.kernels[key]


def _name_of(dispatch: Dispatch) -> str:
    return "ROCr's copy or fill" if dispatch.kernel.belongs_to_rocr else dispatch.kernel.name


def _ends_of_copy(dispatch: Dispatch, work: Work) -> tuple[int, int]:
    """The destination and the source of one of the runtime's kernels, or zeros."""
    kernel, launch = dispatch.kernel, dispatch.execution.launch
    if kernel.belongs_to_rocr or kernel.name.startswith(_HIP_COPY):
        with contextlib.suppress(BadAddress):
            arguments = launch.space.read(launch.kernarg_address, _SOURCE_AND_DESTINATION.size)
            source, destination = _SOURCE_AND_DESTINATION.unpack(arguments)
            work.route = _agent_of(launch.space, source), _agent_of(launch.space, destination)
            return destination, source
    return 0, 0


def _agent_of(space: AddressSpace, address: int) -> int:
    mapping = space.find(address)
    return 0 if mapping is None or mapping.home is None else mapping.home + 1
