"""Runs kernels through the timing model, and keeps the models of all GPUs in step."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from wavetank.config import GpuConfig
from wavetank.device.process import Process
from wavetank.device.runner import Submission, Times, Treatment
from wavetank.device.sdma_queue import Transfer
from wavetank.device.timed.timeline import Timeline
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.execution import Execution, Finished, Notice
from wavetank.timing.gpu import KernelTiming, TimedExecution, TimedGpu

#: Busy GPUs take turns, and none gets further ahead of another than this.
_TURN_NS = 500


class TimedRunner:
    """A GPU's model is built for its first kernel."""

    def __init__(
        self, configs: Sequence[GpuConfig], timeline: Timeline, threads: int | None = 1
    ) -> None:
        self._configs, self._threads = configs, threads
        self.timeline = timeline
        self._models: dict[int, TimedGpu] = {}
        #: What the models have said, each with the time at which it takes effect.
        self._notices: list[tuple[int, Notice]] = []

    @property
    def busy(self) -> bool:
        return any(model.busy for model in self._models.values())

    def submit(self, submission: Submission) -> Execution:
        launch = submission.launch
        return self.model(submission.gpu).submit(launch, launch.start_ns)

    @property
    def holds_time(self) -> bool:
        """Whether work goes on that takes the host's time, and that the clock must wait for."""
        return False

    def fileno(self) -> int | None:
        """Readable when such work has something to say, until `take_wake_up`."""
        return None

    def take_wake_up(self) -> None: ...

    def moving(self, process: Process, piece: Transfer) -> AbstractContextManager[None]:
        """What surrounds a DMA engine's moving of bytes that follow each other."""
        return nullcontext()

    def has_model(self, gpu: int) -> bool:
        return gpu in self._models

    def model(self, gpu: int) -> TimedGpu:
        if gpu not in self._models:
            self._models[gpu] = TimedGpu(self._configs[gpu], gpu, self._threads)
        return self._models[gpu]

    def notices(self) -> list[Notice]:
        notices, self._notices = self._notices, []
        due = []
        for instant, notice in notices:
            if self.timeline.reached(instant):
                due.append(notice)
            else:
                self._notices.append((instant, notice))
        return due

    def cancel(self, execution: Execution, gpu: int) -> None:
        assert isinstance(execution, TimedExecution)
        if not execution.done:
            self._models[gpu].cancel(execution)

    def pause(self, execution: Execution, paused: bool) -> None:
        """A model at rest stands still for as long as no time passes."""
        for model in self._models.values():
            model.rest()

    def conclude(self, execution: Execution, gpu: int) -> Times:
        if timing := _timing_of(execution):
            return Times(timing.start_ns, timing.end_ns, timing, Treatment.TIMING)
        return Times(execution.launch.start_ns, self.timeline.now, None, Treatment.TIMING)

    def close(self) -> None:
        for model in self._models.values():
            model.close()

    def note_outside_write(self, gpu: int, space: AddressSpace, address: int, size: int) -> None:
        if gpu in self._models or self._configs[gpu].l3.size:
            self.model(gpu).note_outside_write(space, address, size)

    def run(self, until_ns: int | None) -> int:
        """Simulate for a moment of the host's time, and return the time that all have reached."""
        busy = [model for _, model in sorted(self._models.items()) if model.busy]
        if len(busy) > 1:
            turn_end = (self.timeline.now // _TURN_NS + 1) * _TURN_NS
            until_ns = min(until_ns or turn_end, turn_end)
        behind = [model for model in busy if until_ns is None or model.now_ns < until_ns]
        if behind:
            for notice in behind[0].advance(until_ns):
                timing = _timing_of(notice.execution) if isinstance(notice, Finished) else None
                self._notices.append((timing.end_ns if timing else behind[0].now_ns, notice))
        reached = min(model.now_ns for model in busy)
        return min(reached, until_ns or reached, *(instant for instant, _ in self._notices))


def _timing_of(execution: Execution) -> KernelTiming | None:
    assert isinstance(execution, TimedExecution)
    return execution.timing
