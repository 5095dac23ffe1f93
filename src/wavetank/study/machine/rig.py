"""Puts together the machine that times a selection of kernels, for a run or a replay."""

from collections.abc import Sequence
from typing import NoReturn

from wavetank.config import GpuConfig
from wavetank.device.events import KernelStarted
from wavetank.device.failures import RunEnded
from wavetank.device.machine import FunctionalMachine, Machine
from wavetank.device.timed.machine import TimedMachine
from wavetank.messages import say
from wavetank.study.machine.boundary import Boundaries, Boundary
from wavetank.study.machine.choice import Choice
from wavetank.study.machine.runner import StudyRunner
from wavetank.study.machine.solitude import Solitude
from wavetank.study.selection import Selection


class Rig:
    """With `timing` or `witnessed` it has a `runner`, and is on the simulated clock."""

    def __init__(
        self,
        gpus: Sequence[GpuConfig],
        selection: Selection,
        *,
        timing: bool,
        threads: int | None,
        witnessed: bool,
        first_kernel: int = 0,
        solitude: Solitude | None = None,
    ) -> None:
        self.gpus, self.threads = gpus, threads
        self.choice = Choice(selection, timing=timing, first=first_kernel)
        self.solitude = solitude or Solitude()
        self.machine: Machine
        if timing or witnessed:
            self.runner = StudyRunner(gpus, threads, self.choice, self.solitude)
            self.machine = TimedMachine(gpus, self.runner)
        else:
            self.machine = FunctionalMachine(gpus, threads)
        self.machine.events.subscribe(KernelStarted, self.choice.count)
        self.choice.listen(self.machine.events)
        self.boundaries = Boundaries(self.machine.dispatcher, first_kernel)
        if (last := selection.exit_after) is not None:
            self.boundaries.add(Boundary(last + 1, self._exit, self._overshoot, eager=True))

    def _exit(self) -> NoReturn:
        say(f"ending the run after kernel {self.choice.selection.exit_after}")
        raise RunEnded

    def _overshoot(self) -> None:
        last = self.choice.selection.exit_after
        say(f"the kernels up to {last} seem to wait for later ones, which now run untimed")
