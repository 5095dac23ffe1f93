"""The two ways to run a launch on the simulated clock: through the model, or functionally.

A functional kernel runs at the instant of its start, while the clock and the program stand still,
so what follows does not depend on the host's speed. One that waits for something outside itself
lets them go on.
"""

import os
import time
from collections.abc import Iterable
from dataclasses import replace

from wavetank.device.kernels import Kernel
from wavetank.device.timed.timeline import Timeline
from wavetank.engine.execution import Execution, Interrupt, Notice
from wavetank.engine.executor import Executor
from wavetank.engine.launch import Launch
from wavetank.study.machine.job import Course, Job
from wavetank.study.machine.kernel_code import depends_on_order
from wavetank.timing.gpu import KernelTiming, TimedExecution, TimedGpu

#: How long a functional kernel is waited for on the spot, which saves a turn of the driver's loop.
_BRIEF_SECONDS = 0.02
#: A kernel that waits, and ends no work-group for this long, has stalled.
_STALL_SECONDS = 0.02


class Stages:
    def __init__(self, timeline: Timeline, threads: int | None) -> None:
        self._timeline = timeline
        self.executor = Executor(threads or len(os.sched_getaffinity(0)))
        self._in_order: dict[Kernel, bool] = {}
        #: The job that has the clock stand still.
        self.holder: Job | None = None
        self._jobs: dict[Execution, Job] = {}
        self._finished: set[Execution] = set()
        self._interrupts: list[Notice] = []

    def hear(self, notices: Iterable[Notice]) -> list[Notice]:
        """Take in the stages' notices, and return the jobs' interrupts."""
        self._take(notices)
        interrupts, self._interrupts = self._interrupts, []
        return interrupts

    @property
    def runs_functionally(self) -> bool:
        return any(not isinstance(stage, TimedExecution) for stage in self._jobs)

    def pause(self, job: Execution, paused: bool) -> None:
        for stage, owner in self._jobs.items():
            if owner is job and not isinstance(stage, TimedExecution):
                self.executor.pause(stage, paused)

    def turn(self) -> Course[None]:
        """Wait until no functional kernel runs."""
        while self.holder:
            yield

    def until(self, instant: int) -> Course[None]:
        while not self._timeline.reached(instant):
            yield

    def functionally(self, job: Job, part: range | None = None) -> Course[None]:
        yield from self.turn()
        earlier = job.wave_instructions
        stage = self.executor.submit(_part_of(job.launch, part), one_thread=self._is_ordered(job))
        job.program, self._jobs[stage], self.holder = stage.program, job, job
        try:
            self.executor.wait(stage, _BRIEF_SECONDS)
            groups, since = stage.groups_finished, time.monotonic()
            while not stage.done:
                job.follow(stage, earlier)
                if groups != stage.groups_finished or not stage.waiting:
                    groups, since = stage.groups_finished, time.monotonic()
                job.has_stalled |= time.monotonic() - since > _STALL_SECONDS
                if self.holder is job and (job.has_stalled or job.has_called):
                    self.holder = None
                yield
            self._take(self.executor.notices())
        finally:
            if not stage.done:
                self.executor.cancel(stage)
                self.executor.wait(stage)
            self._leave(job, stage, earlier)

    def in_model(
        self,
        job: Job,
        model: TimedGpu,
        part: range | None = None,
        progress: list[tuple[int, int]] | None = None,
    ) -> Course[KernelTiming | None]:
        """None if it has faulted. `progress` gets its instructions so far at some instants."""
        earlier = job.wave_instructions
        stage: TimedExecution = model.submit(_part_of(job.launch, part), self._timeline.now)
        job.program, self._jobs[stage] = stage.program, job
        try:
            while stage not in self._finished:
                job.follow(stage, earlier)
                if progress is not None and not stage.done:
                    progress.append((stage.wave_instructions, model.now_ns))
                yield
        finally:
            if not stage.done:
                model.cancel(stage)
            self._leave(job, stage, earlier)
        return stage.timing

    def _is_ordered(self, job: Job) -> bool:
        """Such a kernel runs on one thread, so that the kernels after it get the same input."""
        kernel = job.submission.kernel
        if kernel not in self._in_order:
            self._in_order[kernel] = depends_on_order(kernel, job.launch)
        return self._in_order[kernel]

    def _leave(self, job: Job, stage: Execution, earlier_instructions: int) -> None:
        job.follow(stage, earlier_instructions)
        del self._jobs[stage]
        self._finished.discard(stage)
        if self.holder is job:
            self.holder = None

    def _take(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            if (job := self._jobs.get(notice.execution)) is None:
                continue
            if isinstance(notice, Interrupt):
                job.has_called = True
                self._interrupts.append(Interrupt(job, notice.payload))
            else:
                self._finished.add(notice.execution)


def _part_of(launch: Launch, part: range | None) -> Launch:
    return replace(launch, part=part) if part else launch
