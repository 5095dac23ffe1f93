"""One run of a program to a plan, from before the program starts until after it has ended."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from wavetank.config import GpuConfig
from wavetank.driver.simulation import Mode, Simulation
from wavetank.messages import say
from wavetank.study.plan import Plan

if TYPE_CHECKING:
    from wavetank.device.machine import Machine
    from wavetank.driver.custody import Custodian
    from wavetank.study.checkpoint.destination import Destination
    from wavetank.study.checkpoint.following.follower import Follower
    from wavetank.study.machine.rig import Rig


class StudiedRun:
    """It imports NumPy only once the program has started. `simulation` is the one to run."""

    def __init__(
        self,
        plan: Plan,
        program: Path,
        command: Sequence[str],
        gpus: Sequence[GpuConfig],
        simulation: Simulation,
        results: Path | None,
    ) -> None:
        self._plan, self._gpus, self._results = plan, gpus, results
        self._program, self._command = program, command
        self._rig: Rig | None = None
        self._follower: Follower | None = None
        self._destination: Destination | None = None
        if not plan.is_plain:
            simulation = simulation._replace(build_machine=self._build_machine)
        if plan.saving or plan.restoring:
            simulation = simulation._replace(custodian=self._custodian)
        self.simulation = simulation

    def __enter__(self) -> Self:
        if saving := self._plan.saving:
            from wavetank.study.checkpoint.destination import destination_for

            self._destination = destination_for(saving, self._results)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._destination:
            self._destination.close()

    def conclude(self, status: int) -> None:
        """Raises if the run has succeeded without doing what was asked."""
        if self._follower:
            self._follower.conclude(status)
        if self._rig and status == 0:
            for complaint in self._rig.choice.complaints():
                say(complaint)

    def _build_machine(self) -> Machine:
        from wavetank.study.machine.rig import Rig

        plan, simulation = self._plan, self.simulation
        rig = self._rig = Rig(
            self._gpus,
            plan.selection,
            timing=simulation.mode is Mode.TIMING,
            threads=simulation.threads,
            witnessed=bool(plan.saving or plan.restoring),
        )
        rig.solitude.listen(rig.machine.events)
        if plan.saving or plan.restoring:
            self._follower = self._follow(rig)
        return rig.machine

    def _follow(self, rig: Rig) -> Follower:
        from wavetank.study.checkpoint.program import describe_program
        from wavetank.study.checkpoint.recording.recorder import Recorder
        from wavetank.study.checkpoint.restoring.restorer import Restorer

        plan, program = self._plan, describe_program(self._program, self._command)
        if plan.restoring:
            return Restorer(rig, plan.restoring, program)
        assert plan.saving and self._destination
        return Recorder(rig, plan.saving, self._destination, program)

    def _custodian(self) -> Custodian:
        assert self._follower
        return self._follower
