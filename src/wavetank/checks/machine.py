"""A functional machine whose queues tell a checker what begins, and what is ordered before it."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from wavetank.checks.checker import Checker
from wavetank.checks.options import Check
from wavetank.checks.ordering import Clock, join
from wavetank.checks.state import TIMELINES
from wavetank.checks.work import Work
from wavetank.config import GpuConfig
from wavetank.device import sdma_packets
from wavetank.device.aql_packets import (
    AmdSignal,
    BarrierPacket,
    BarrierValuePacket,
    Header,
    PacketType,
    VendorFormat,
)
from wavetank.device.aql_queue import AqlQueue, Fetched
from wavetank.device.machine import FunctionalMachine
from wavetank.device.process import Process
from wavetank.device.queue import Queue, Ring
from wavetank.device.sdma_queue import SdmaQueue, Steps, Transfer

_VALUE = AmdSignal.value.offset


class _Timeline:
    """One queue's place in the order."""

    def __init__(self, checker: Checker, queue: Queue) -> None:
        self._checker, self._queue = checker, queue
        self.order = checker.subject(queue.process.id).order
        #: What comes before the next packet, and the same if that has the barrier bit.
        self.start: Clock = {}
        self.whole: Clock = {}

    def host_now(self) -> Clock:
        self._checker.hear_from_running()
        return self.order.host

    def wait_for(self, clock: Clock) -> None:
        self.start, self.whole = join(self.start, clock), join(self.whole, clock)

    def begin(self) -> Work:
        work = self._checker.begin_work(self._queue, self.start)
        self.whole = join(self.whole, {self._queue.id % TIMELINES: work.serial})
        return work


def _awaited_signals(header: Header, content: bytes) -> Sequence[int]:
    if header.type in (PacketType.BARRIER_AND, PacketType.BARRIER_OR):
        return [signal for signal in BarrierPacket.from_buffer_copy(content).dep_signal if signal]
    is_vendors = header.type == PacketType.VENDOR_SPECIFIC
    if is_vendors and header.vendor_format == VendorFormat.BARRIER_VALUE:
        return [signal] if (signal := BarrierValuePacket.from_buffer_copy(content).signal) else []
    return []


class _AqlQueue(AqlQueue):
    """It tells the checker of each launch, and nothing of their order."""

    def __init__(self, checker: Checker, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.checker = checker

    def _start(self, packet: Fetched) -> bool:
        if packet.kernel and packet.kernel.kernel_object:
            if packet.ticket and packet.ticket.number is None:
                return False
            kernel = self.process.kernels.at(packet.kernel.kernel_object)
            self.checker.expect(self._begin_work(packet), kernel)
        return super()._start(packet)

    def _begin_work(self, packet: Fetched) -> Work:
        return self.checker.begin_work(self, {})


class _OrderedAqlQueue(_AqlQueue):
    def __init__(self, checker: Checker, *arguments: Any) -> None:
        super().__init__(checker, *arguments)
        self._timeline = _Timeline(self.checker, self)
        #: By a packet's index: what the host had seen when it came, and what its end stands for.
        self._hosts: dict[int, Clock] = {}
        self._ends: dict[int, Clock] = {}
        self._works: dict[int, Work] = {}

    def _published(self, index: int) -> Fetched | None:
        if packet := super()._published(index):
            self._hosts[index] = self._timeline.host_now()
        return packet

    def _start(self, packet: Fetched) -> bool:
        timeline = self._timeline
        timeline.wait_for(self._hosts[packet.index])
        if packet.header.barrier:
            timeline.start = timeline.whole
        if not super()._start(packet):
            return False
        for signal in _awaited_signals(packet.header, packet.content):
            timeline.wait_for(timeline.order.after_signal(signal + _VALUE))
        del self._hosts[packet.index]
        self._ends[packet.index] = timeline.whole
        return True

    def _begin_work(self, packet: Fetched) -> Work:
        work = self._works[packet.index] = self._timeline.begin()
        return work

    def _complete(self, packet: Fetched, signal: int) -> None:
        timeline, clock = self._timeline, self._ends.pop(packet.index)
        if (work := self._works.pop(packet.index, None)) and work.acquired:
            acquired = timeline.order.up_to(work.acquired)
            clock, timeline.whole = join(clock, acquired), join(timeline.whole, acquired)
        if signal:
            timeline.order.raise_signal(signal + _VALUE, clock)
        super()._complete(packet, signal)

    def stop(self) -> None:
        super().stop()
        self._timeline.order.host_sees(self._timeline.whole)


class _SdmaQueue(SdmaQueue):
    def __init__(self, checker: Checker, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.checker = checker
        self._timeline = _Timeline(self.checker, self)
        #: Up to which index packets came when the host had seen what.
        self._hosts: deque[tuple[int, Clock]] = deque()
        self._work: Work

    def fetch(self) -> None:
        before = self._write_index
        super().fetch()
        if self._write_index != before:
            self._hosts.append((self._write_index, self._timeline.host_now()))

    def _execute(self, packet: sdma_packets.Packet) -> Steps:
        timeline = self._timeline
        while len(self._hosts) > 1 and self._hosts[0][0] <= self._read_index:
            self._hosts.popleft()
        timeline.wait_for(self._hosts[0][1])
        if isinstance(packet, sdma_packets.Fence | sdma_packets.Atomic):
            timeline.order.raise_signal(packet.address, timeline.whole)
        yield from super()._execute(packet)
        # A signal's value is polled a half at a time.
        if isinstance(packet, sdma_packets.Poll) and packet.polls_memory:
            timeline.wait_for(timeline.order.after_signal(packet.address & -8))

    def _move(self, transfer: Transfer, steps: Steps) -> Steps:
        self._timeline.start = self._timeline.whole
        work = self._work = self._timeline.begin()
        yield from super()._move(transfer, steps)
        self.checker.end_work(work)

    @contextmanager
    def _piece(self, piece: Transfer) -> Iterator[None]:
        self.checker.check_copy(self._work, piece)
        yield

    def stop(self) -> None:
        super().stop()
        self._timeline.order.host_sees(self._timeline.whole)


class CheckedMachine(FunctionalMachine):
    def __init__(self, configs: Sequence[GpuConfig], threads: int | None, checker: Checker) -> None:
        super().__init__(configs, 1 if checker.checking.shuffles else threads, checker)
        self.checker = checker
        checker.listen(self.events)

    def _aql_queue(self, process: Process, gpu: int, ring: Ring) -> AqlQueue:
        kind = _OrderedAqlQueue if Check.RACE in self.checker.checking else _AqlQueue
        return kind(self.checker, process, gpu, ring, self.dispatcher, self.clock)

    def _sdma_queue(self, process: Process, gpu: int, ring: Ring) -> SdmaQueue:
        return _SdmaQueue(self.checker, process, gpu, ring, self.clock)
