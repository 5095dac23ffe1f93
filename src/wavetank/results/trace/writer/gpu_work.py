"""Records of what the queues do. Each public method but the first two takes a note of `feed`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wavetank.results.trace.records import (
    PAGING_QUEUE,
    Moment,
    Record,
    Route,
    Rows,
    Shape,
    What,
    Work,
)
from wavetank.results.trace.writer.origins import Submissions

#: LTTng-HSA's names, by the type's number.
_PACKET_TYPES = (
    *("vendor_specific", "invalid", "kernel_dispatch"),
    *("barrier_and", "agent_dispatch", "barrier_or"),
)
_DISPATCH = _PACKET_TYPES.index("kernel_dispatch")
_KERNEL_START, _KERNEL_END, _COPY_START, _COPY_END, _PACKET, _KERNEL_PACKET = (
    What[name].value
    for name in ("KERNEL_START", "KERNEL_END", "COPY_START", "COPY_END", "PACKET", "KERNEL_PACKET")
)
#: A process, the address of one of its queues, and the index of a packet in that.
_Where = tuple[int, int, int]


@dataclass(slots=True)
class _QueueState:
    id: int
    process: int
    agent: int
    submissions: Submissions
    #: By index, the kernels that have been submitted and have not started.
    waiting: dict[int, Work] = field(default_factory=dict)
    lanes: set[int] = field(default_factory=set)
    copy: tuple[Record, Work] | None = None

    def record(self, what: What, time: int, stamp: int) -> Record:
        return Record(what, time, stamp, self.process, agent=self.agent, queue=self.id)


class _Running(NamedTuple):
    state: _QueueState
    stamp: int
    #: The fields from `agent` on, the name and the work.
    rest: tuple[Any, ...]
    lane: int
    work: Work


class GpuWork:
    """`add` takes what `Batch.of` does."""

    def __init__(self, add: Callable[[tuple[Any, ...]], None]) -> None:
        self._add = add
        self._queues: dict[int, _QueueState] = {}
        self._by_address: dict[tuple[int, int], _QueueState] = {}
        #: Destroyed queues stay here until all their packets have been recorded.
        self._gone: list[_QueueState] = []
        self._running: dict[int, _Running] = {}
        #: A time that the device has reached.
        self.now = 0

    def note_doorbells(self, process: int, doorbells: Rows) -> None:
        fields = ["subject", "value", "time", "stamp", "call", "thread"]
        for doorbell in doorbells[fields].tolist():
            if state := self._by_address.get((process, doorbell[0])):
                state.submissions.doorbells.append(doorbell[1:])

    def settle(self, packet_stamp: int, kernel_stamp: int, starts: dict[int, int]) -> list[Moment]:
        """Record the packets, and the starts of running kernels, that are older than these stamps.

        Return the moments of those that are not recorded yet.
        """
        states = (*self._queues.values(), *self._gone)
        moments = [it for state in states if (it := state.submissions.settle(packet_stamp))]
        self._gone = [state for state in self._gone if state.submissions.packets]
        for key, running in self._running.items():
            if not running.work.announced_ns:
                if running.stamp <= kernel_stamp:
                    running.work.announced_ns = starts[key]
                    self._record_start(running, starts[key])
                else:
                    moments.append((starts[key], running.stamp))
        return moments

    def queue_created(
        self, queue: int, time: int, stamp: int, process: int, agent: int, address: int | None
    ) -> None:
        """A DMA queue has no address."""
        self._queues[queue] = state = _QueueState(queue, process, agent, Submissions(self._add))
        if address is not None:
            self._by_address[process, address] = state
        kind = "DMA" if address is None else "compute"
        self._add((*state.record(What.QUEUE_CREATED, time, stamp), kind, None))

    def queue_destroyed(self, queue: int, time: int, stamp: int) -> None:
        if self._queues[queue].copy:
            self.copy_ended(queue, time, stamp)
        self._gone.append(state := self._queues.pop(queue))
        self._add((*state.record(What.QUEUE_DESTROYED, time, stamp), "", None))

    def packet(
        self,
        queue: int,
        time: int,
        stamp: int,
        index: int,
        kind: int,
        address: int,
        name: str | None,
    ) -> None:
        """Only the packet of one of the program's own kernels has a name."""
        state, what = self._queues[queue], _PACKET if name is None else _KERNEL_PACKET
        work = Work(name or (_PACKET_TYPES[kind] if kind < len(_PACKET_TYPES) else "invalid"))
        if kind == _DISPATCH:
            state.waiting[index] = work
        record = Record(
            what, time, stamp, state.process, 0, 0, 0, state.agent, queue, 0, index, address
        )
        state.submissions.packets.append((record, work))

    def kernel_started(
        self,
        key: int,
        stamp: int,
        where: _Where,
        name: str,
        number: int,
        address: int,
        shape: Shape,
    ) -> None:
        self._begin(key, stamp, where, number, address, 0, 0, name).shape = shape

    def blit_started(
        self,
        key: int,
        stamp: int,
        where: _Where,
        name: str,
        destination: int,
        source: int,
        route: Route | None,
    ) -> None:
        self._begin(key, stamp, where, 0, destination, source, 0, name).route = route

    def kernel_ended(
        self,
        key: int,
        stamp: int,
        times: tuple[int, int],
        instructions: int,
        modelled: tuple[int, bytes, Rows | None] | None,
    ) -> None:
        """In functional mode a kernel's time may be over before that of one which ended earlier."""
        state, _, rest, lane, work = running = self._running.pop(key)
        state.lanes.remove(lane)
        if not (start := work.announced_ns):
            self._record_start(running, start := times[0])
        work.instructions, end = instructions, times[1]
        if modelled:
            work.cycles, work.totals, work.waves = modelled
        elif end < self.now:
            end = self.now
        self.now = max(self.now, end)
        what = _KERNEL_END if work.shape else _COPY_END
        self._add((what, end, stamp, state.process, 0, 0, start, *rest))

    def copy_started(
        self,
        queue: int,
        time: int,
        stamp: int,
        destination: int,
        source: int,
        size: int,
        route: Route | None,
    ) -> None:
        """A fill has no route."""
        state, work = self._queues[queue], Work("fill", route=route)
        if route:
            work.name = "copy {} to {}".format(*("device" if it else "host" for it in route))
        record = state.record(What.COPY_START, time, stamp)
        state.copy = record._replace(address=destination, source=source, size=size), work
        self._add((*state.copy[0], work.name, work))

    def copy_ended(self, queue: int, time: int, stamp: int) -> None:
        state = self._queues[queue]
        assert state.copy is not None
        (start, work), state.copy, self.now = state.copy, None, max(self.now, time)
        end = start._replace(what=_COPY_END, time=time, stamp=stamp, begin=start.time)
        self._add((*end, work.name, work))

    def pages_moved(
        self,
        process: int,
        times: tuple[int, int],
        stamp: int,
        cause: str,
        address: int,
        size: int,
        route: Route,
    ) -> None:
        """A fault that only maps pages moves no bytes."""
        work = Work(cause, route=route)
        start = Record(_COPY_START, times[0], stamp, process, agent=route[1] or route[0] or 1)
        start = start._replace(
            queue=PAGING_QUEUE, address=address, source=address, size=size * (route[0] != route[1])
        )
        for record in (start, start._replace(what=_COPY_END, time=times[1], begin=times[0])):
            self._add((*record, cause, work))

    def _begin(self, key: int, stamp: int, where: _Where, *fields: Any) -> Work:
        """`fields` are those from `number` on, and the name."""
        state = self._by_address[where[:2]]
        work, lane = state.waiting.pop(where[2], None) or Work(""), 0
        while lane in state.lanes:
            lane += 1
        state.lanes.add(lane)
        rest = state.agent, state.id, lane, *fields, work
        self._running[key] = _Running(state, stamp, rest, lane, work)
        return work

    def _record_start(self, running: _Running, start: int) -> None:
        what = _KERNEL_START if running.work.shape else _COPY_START
        self._add((what, start, running.stamp, running.state.process, 0, 0, 0, *running.rest))
