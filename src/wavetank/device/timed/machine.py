"""All GPUs of a run in timing mode. Time passes only within `run`."""

from collections.abc import Sequence

from wavetank.config import GpuConfig
from wavetank.device.aql_queue import AqlQueue
from wavetank.device.machine import Machine
from wavetank.device.process import Process
from wavetank.device.queue import Ring
from wavetank.device.sdma_queue import SdmaQueue
from wavetank.device.timed.aql_queue import TimedAqlQueue
from wavetank.device.timed.dma import Dma
from wavetank.device.timed.runner import TimedRunner
from wavetank.device.timed.sdma_queue import TimedSdmaQueue
from wavetank.device.timed.timeline import Timeline


class TimedMachine(Machine):
    """A front end that has a clock of its own calls `turn` and `run`; any other may `poll`."""

    def __init__(
        self,
        configs: Sequence[GpuConfig],
        runner: TimedRunner | None = None,
        threads: int | None = 1,
    ) -> None:
        self.configs = configs
        self._models = runner or TimedRunner(configs, Timeline(), threads)
        self.timeline = self._models.timeline
        self._dma = Dma(configs)
        super().__init__(configs, self.timeline, self._models)

    @property
    def has_work(self) -> bool:
        """After a `turn` that did nothing: whether something will happen if time passes."""
        return self.timeline.next_ns is not None or self._models.busy

    @property
    def runner(self) -> TimedRunner:
        return self._models

    @property
    def has_kernels(self) -> bool:
        """Whether a kernel has been submitted and has not ended."""
        return any(queue.has_kernels for queue in self._aql_queues)

    @property
    def serves_runtime(self) -> bool:
        """Whether one of ROCr's own kernels has been submitted, and its signal is yet to come."""
        return any(queue.serves_runtime for queue in self._aql_queues)

    @property
    def _aql_queues(self) -> list[TimedAqlQueue]:
        return [queue for queue in self._queues if isinstance(queue, TimedAqlQueue)]

    def poll(self) -> bool:
        if self.turn(self.timeline.now):
            return True
        if has_work := self.has_work:
            self.run(None)
        return has_work

    def turn(self, host_ns: int) -> bool:
        """Take new packets as submitted at `host_ns`, do what is due now, and say if any was."""
        self.timeline.host_ns = max(host_ns, self.timeline.now)
        self.timeline.next_ns = None
        return super().poll()

    def run(self, until_ns: int | None) -> None:
        """After a `turn` that did nothing, let time pass.

        It stops at `until_ns`, when something is due, or after a moment of the host's time.
        """
        timeline = self.timeline
        stop = min(filter(None, (until_ns, timeline.next_ns)), default=None)
        reached = self._models.run(stop) if self._models.busy else stop
        timeline.now = max(timeline.now, reached or 0)

    def _aql_queue(self, process: Process, gpu: int, ring: Ring) -> AqlQueue:
        costs = self.configs[gpu].command
        return TimedAqlQueue(process, gpu, ring, self._dispatcher, self.timeline, costs)

    def _sdma_queue(self, process: Process, gpu: int, ring: Ring) -> SdmaQueue:
        return TimedSdmaQueue(process, gpu, ring, self.configs[gpu].dma, self._dma, self._models)
