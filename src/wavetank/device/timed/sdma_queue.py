"""The time that a DMA engine takes over an SDMA queue's packets.

A packet can start `dma.start_ns` after its submission, and takes `dma.packet_ns` and the time of
its transfer. The bytes move at the end of that time.
"""

from collections import deque
from contextlib import AbstractContextManager

from wavetank.config.memory_system import DmaEngines
from wavetank.device import sdma_packets as packets
from wavetank.device.process import Process
from wavetank.device.queue import Ring
from wavetank.device.sdma_queue import SdmaQueue, Steps, Transfer
from wavetank.device.timed.dma import Dma, Home
from wavetank.device.timed.runner import TimedRunner

#: Transfers that compete take turns with pieces of this size.
_PIECE = 1 << 20


class TimedSdmaQueue(SdmaQueue):
    """`runner` hears of what a transfer reads and changes."""

    def __init__(
        self,
        process: Process,
        gpu: int,
        ring: Ring,
        costs: DmaEngines,
        dma: Dma,
        runner: TimedRunner,
    ) -> None:
        super().__init__(process, gpu, ring, runner.timeline)
        self._timeline = runner.timeline
        self._costs = costs
        self._dma = dma
        self._engine = dma.assign_engine(gpu)
        self._runner = runner
        #: The write index after each submission, and the time at which the engine knows of it.
        self._submissions: deque[tuple[int, int]] = deque()

    def fetch(self) -> None:
        before = self._write_index
        super().fetch()
        if self._write_index > before:
            known_ns = self._timeline.host_ns + self._costs.start_ns
            self._submissions.append((self._write_index, known_ns))

    def _execute(self, packet: packets.Packet) -> Steps:
        while self._submissions[0][0] <= self._read_index:
            self._submissions.popleft()
        # The runtime pads the end of the ring with thousands of these.
        if not isinstance(packet, packets.Nop):
            start = max(self._submissions[0][1], self._timeline.now)
            yield from self._until(start + self._costs.packet_ns)
        yield from super()._execute(packet)

    def _timed(self, transfer: Transfer, steps: Steps) -> Steps:
        destination = None
        for done in range(0, transfer.size, _PIECE):
            source = self.gpu if transfer.source is None else self._home(transfer.source + done)
            destination = self._home(transfer.destination + done)
            size, now = min(transfer.size - done, _PIECE), self._timeline.now
            yield from self._until(self._dma.book(self._engine, source, destination, size, now))
        yield from steps
        if destination is not None:
            written = transfer.destination, transfer.size
            self._runner.note_outside_write(destination, self._space, *written)

    def _piece(self, piece: Transfer) -> AbstractContextManager[None]:
        return self._runner.moving(self.process, piece)

    def _home(self, address: int) -> Home:
        mapping = self._space.find(address)
        return mapping.home_of(address) if mapping else None

    def _until(self, instant: int) -> Steps:
        while not self._timeline.reached(instant):
            yield False
