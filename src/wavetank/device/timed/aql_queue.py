"""The time that the command processor takes over an AQL queue's packets.

A packet can start `command.doorbell_ns` after its submission, and `command.packet_ns` after the
packet before it started or, with the barrier bit, ended. Its signal is raised `command.signal_ns`
after its end, which does not hold up the queue.
"""

import contextlib
from collections import deque
from itertools import chain

from wavetank.config.compute import CommandProcessor
from wavetank.device import signals
from wavetank.device.aql_queue import AqlQueue, Fetched
from wavetank.device.dispatcher import Dispatcher
from wavetank.device.process import Process
from wavetank.device.queue import Ring
from wavetank.device.timed.timeline import Timeline
from wavetank.engine.address_space import BadAddress


class TimedAqlQueue(AqlQueue):
    def __init__(
        self,
        process: Process,
        gpu: int,
        ring: Ring,
        dispatcher: Dispatcher,
        timeline: Timeline,
        costs: CommandProcessor,
    ) -> None:
        super().__init__(process, gpu, ring, dispatcher, timeline)
        self._timeline = timeline
        self._costs = costs
        self._last_start_ns = self._last_end_ns = 0
        self._last_was_rocr = False
        #: Completion signals on their way, each with the time of its arrival.
        self._signals: deque[tuple[int, int]] = deque()

    @property
    def has_kernels(self) -> bool:
        packets = chain(self._in_flight, self._fetched)
        return any(packet.kernel for packet in packets)

    @property
    def serves_runtime(self) -> bool:
        """Whether one of ROCr's own copy or fill kernels is pending, fetched or not."""
        with contextlib.suppress(BadAddress):  # The next turn reports it.
            head = self._published(self._read_index)
            if head and head.kernel:
                return self.process.kernels.at(head.kernel.kernel_object).belongs_to_rocr
        return bool(self._signals) and self._last_was_rocr

    def advance(self, deadline: float) -> bool:
        progressed = super().advance(deadline)
        while self._signals and self._timeline.reached(self._signals[0][0]):
            signals.decrement(self.process, self._signals.popleft()[1])
            progressed = True
        return progressed

    def stop(self) -> None:
        super().stop()
        self._signals.clear()

    def _published(self, index: int) -> Fetched | None:
        if packet := super()._published(index):
            packet.start_ns = self._timeline.host_ns + self._costs.doorbell_ns
        return packet

    def _start(self, packet: Fetched) -> bool:
        previous = max(self._last_start_ns, self._last_end_ns if packet.header.barrier else 0)
        earliest = max(packet.start_ns, previous + self._costs.packet_ns)
        if not (self._timeline.reached(earliest) and super()._start(packet)):
            return False
        packet.start_ns = self._last_start_ns = self._timeline.now
        return True

    def _is_over(self, packet: Fetched) -> bool:
        if packet.dispatch:
            return super()._is_over(packet)
        return self._timeline.reached(packet.start_ns + self._costs.barrier_ns)

    def _complete(self, packet: Fetched, signal: int) -> None:
        now = self._last_end_ns = self._timeline.now
        dispatch = packet.dispatch
        self._last_was_rocr = bool(dispatch and dispatch.kernel.belongs_to_rocr)
        if signal:
            if dispatch:
                self._stamp(signal, dispatch.start_ns, dispatch.end_ns)
            else:
                self._stamp(signal, packet.start_ns, now)
            self._signals.append((now + self._costs.signal_ns, signal))
