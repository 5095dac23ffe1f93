"""Looks at kernels that have been running for a while. It is always on."""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

from wavetank.device.dispatcher import Dispatch
from wavetank.device.events import KernelsRunning
from wavetank.device.machine import FunctionalMachine, Machine

if TYPE_CHECKING:
    from wavetank.checks.findings import Finding
    from wavetank.checks.hangs.progress import Progress

#: In seconds: how long no work-group must have begun or ended before waves are looked at, and
#: the time between looks at waves that get on.
_QUIET, _BETWEEN_LOOKS = 1.0, 3.0
#: For so long waves must stand still to be hung. If the host may yet help, they are only shown.
_STANDSTILL, _LONG_STANDSTILL = 2.0, 10.0
_LOOKS_ALONE = 5


class Front(Protocol):
    """What the watchdog needs of a front end."""

    def code_objects(self, process: int) -> Iterable[bytes]:
        """Those of a process that may have line tables."""

    def is_host_waiting(self) -> bool:
        """Whether all on the host that could write the GPU's memory waits for the GPU."""

    def show(self, text: str) -> None: ...

    def give_up(self, finding: Finding) -> None:
        """End the finding's process, or its launch."""


class Watchdog:
    def __init__(self, machine: Machine, front: Front, timeout: float | None) -> None:
        self._dispatcher, self._clock = machine.dispatcher, machine.clock
        self._front, self._timeout = front, timeout
        #: The timing model keeps its waves to itself.
        self._sees_waves = isinstance(machine, FunctionalMachine)
        self._outline: Hashable = None
        self._next_look = 0.0
        self._progress: Progress | None = None
        self._looks_alone, self._has_shown = 0, False
        self._given_up: set[int] = set()
        machine.events.subscribe(KernelsRunning, lambda event: self._look(event.dispatches))

    def show_running(self, *, at_least: float = 0.0) -> bool:
        """Show the kernels that have been running for so many seconds. Say if there are any."""
        running = [it for it in self._dispatcher.running if it.execution.host_seconds >= at_least]
        for dispatch in running:
            self._front.show(self._picture([dispatch], "timeout", _age(dispatch)).text(""))
        return bool(running)

    def _look(self, dispatches: Sequence[Dispatch]) -> None:
        if any(it.execution.paused or it.origin.process.id in self._given_up for it in dispatches):
            self._given_up &= {it.origin.process.id for it in dispatches}
            return
        self._given_up.clear()
        for dispatch in dispatches:
            execution = dispatch.execution
            if self._timeout and not execution.done and execution.host_seconds > self._timeout:
                message = f"{_age(dispatch)}, and the limit is {self._timeout:g} s"
                self._give_up(self._picture([dispatch], "timeout", message))
                return
        if not self._sees_waves:
            return
        executions, now = [dispatch.execution for dispatch in dispatches], time.monotonic()
        counts = tuple((id(it), it.groups_finished, it.dispatch.next_group) for it in executions)
        if (outline := (self._clock.now, counts)) != self._outline:
            self._outline, self._next_look = outline, now + _QUIET
            self._progress, self._has_shown = None, False
        elif now >= self._next_look:
            self._look_at_waves(dispatches, now)

    def _look_at_waves(self, dispatches: Sequence[Dispatch], now: float) -> None:
        from wavetank.checks.hangs.progress import Progress

        progress = self._progress = self._progress or Progress()
        with self._dispatcher.holding(dispatches):
            still = progress.look([dispatch.execution for dispatch in dispatches])
        # The host may have written just before it began to wait, so the waves get further turns.
        is_alone = still and (progress.is_sealed or self._front.is_host_waiting())
        self._looks_alone = self._looks_alone + 1 if is_alone else 0
        if progress.gets_on:
            self._progress, self._next_look = None, now + _BETWEEN_LOOKS
        elif still > _STANDSTILL and self._looks_alone >= _LOOKS_ALONE:
            for process in dict.fromkeys(it.origin.process.id for it in dispatches):
                own = [it for it in dispatches if it.origin.process.id == process]
                self._give_up(self._picture(own, "hang", "no wave can make progress"))
        elif still > _LONG_STANDSTILL and not self._has_shown:
            self._has_shown = True
            message = f"no wave has made progress for {still:.0f} s, and only the host can help"
            self._front.show(self._picture(dispatches, "hang", message).text(""))

    def _give_up(self, finding: Finding) -> None:
        self._progress = None
        self._front.give_up(finding)
        self._given_up.add(finding.process)

    def _picture(self, dispatches: Sequence[Dispatch], kind: str, message: str) -> Finding:
        from wavetank.checks.hangs.picture import picture

        code_objects = self._front.code_objects(dispatches[0].origin.process.id)
        with self._dispatcher.holding(dispatches):
            return picture(dispatches, code_objects, kind, message, with_waves=self._sees_waves)


def _age(dispatch: Dispatch) -> str:
    which = "the runtime's kernel" if dispatch.number is None else f"kernel {dispatch.number}"
    return f"{which} has been running for {dispatch.execution.host_seconds:.1f} s"
