"""What executes kernels for the dispatcher, and the runner of functional mode."""

from __future__ import annotations

import os
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol

from wavetank.config import GpuConfig
from wavetank.device.clock import Clock, kernel_ns
from wavetank.device.kernels import Kernel
from wavetank.engine.execution import Execution, Notice
from wavetank.engine.executor import Executor
from wavetank.engine.instrument import Instrument
from wavetank.engine.launch import Launch

if TYPE_CHECKING:
    from wavetank.timing.gpu import KernelTiming


class Submission(NamedTuple):
    launch: Launch
    gpu: int
    kernel: Kernel
    #: The runtime's own kernels have none.
    number: int | None


class Treatment(StrEnum):
    """How a kernel was simulated."""

    FUNCTIONAL = "functional"
    TIMING = "timing"
    #: It ran functionally, wholly or in part, and its timing is an estimate.
    SAMPLED = "sampled"


class Times(NamedTuple):
    """A kernel's timestamps, and what the timing model has to say of it."""

    start_ns: int
    end_ns: int
    timing: KernelTiming | None = None
    treatment: Treatment = Treatment.FUNCTIONAL
    cycles_error: int | None = None


class Runner(Protocol):
    """Runs the kernels of all GPUs."""

    def submit(self, submission: Submission) -> Execution:
        """Begin a launch. A `Finished` notice follows, unless it is `done` on return."""

    def notices(self) -> list[Notice]:
        """What running kernels have had to say since the last call."""

    def cancel(self, execution: Execution, gpu: int) -> None:
        """On return no wave of the kernel runs."""

    def pause(self, execution: Execution, paused: bool) -> None:
        """Hold a kernel's waves on the worker threads, or let them go on."""

    def conclude(self, execution: Execution, gpu: int) -> Times:
        """Called once for each kernel, when it is done."""

    def close(self) -> None: ...


class FunctionalRunner:
    """Runs kernels on a pool of threads, as fast as it can."""

    def __init__(
        self,
        gpus: Sequence[GpuConfig],
        clock: Clock,
        threads: int | None,
        instrument: Instrument | None = None,
    ) -> None:
        self._gpus = gpus
        self._clock = clock
        self._executor = Executor(threads or len(os.sched_getaffinity(0)), instrument)

    def fileno(self) -> int:
        return self._executor.fileno()

    def submit(self, submission: Submission) -> Execution:
        return self._executor.submit(submission.launch)

    def notices(self) -> list[Notice]:
        return self._executor.notices()

    def cancel(self, execution: Execution, gpu: int) -> None:
        self._executor.cancel(execution)
        self._executor.wait(execution)

    def pause(self, execution: Execution, paused: bool) -> None:
        self._executor.pause(execution, paused)

    def conclude(self, execution: Execution, gpu: int) -> Times:
        start = execution.launch.start_ns
        duration = kernel_ns(self._gpus[gpu], execution.wave_instructions, execution.longest_wave)
        return Times(start, self._clock.elapse(start, duration))

    def close(self) -> None:
        self._executor.close()
