"""A point between two kernels: those after it wait until all those before it have ended."""

import time
from collections.abc import Callable
from typing import NamedTuple

from wavetank.device.dispatcher import Dispatch, Dispatcher, Status

#: How long the kernels before a boundary may wait, with no progress, before it is taken that they
#: wait for those after it.
_STALL_SECONDS = 10.0


class Boundary(NamedTuple):
    """It lies just before the kernel `number`.

    `on_arrival` is called once: as the last kernel before it ends if it is `eager`, and otherwise
    as the first after it is about to start, when none of the runtime's runs either. `on_stall` is
    called, and all kernels are let through, if it seems that there is no such point.
    """

    number: int
    on_arrival: Callable[[], None]
    on_stall: Callable[[], None]
    eager: bool = False


class Boundaries:
    """Holds kernels back at any number of boundaries. The first kernel has the number `first`."""

    def __init__(self, dispatcher: Dispatcher, first: int = 0) -> None:
        self._dispatcher = dispatcher
        self._ahead: list[Boundary] = []
        #: All kernels below this have ended, and these above it.
        self._ended_below = first
        self._ended_above: set[int] = set()
        self._has_faulted = False
        self._progress: object = None
        self._progress_at = 0.0
        dispatcher.admits, dispatcher.after_end = self._admits, self._after_end

    def add(self, boundary: Boundary) -> None:
        self._ahead = sorted([*self._ahead, boundary], key=lambda it: (it.number, not it.eager))
        self._arrive_eagerly()

    def pass_over(self, number: int | None) -> None:
        """No boundary is to wait for this kernel."""
        if number is not None:
            self._ended_above.add(number)
        while self._ended_below in self._ended_above:
            self._ended_above.remove(self._ended_below)
            self._ended_below += 1

    def _admits(self, number: int | None) -> bool:
        while number is not None and self._ahead and (first := self._ahead[0]).number <= number:
            if first.number <= self._ended_below and not self._dispatcher.running:
                self._ahead.pop(0).on_arrival()
            elif self._has_stalled():
                first.on_stall()
                if first.eager:
                    self._dispatcher.admits = lambda number: True
                    return True
                self._ahead.pop(0)
            else:
                return False
        return True

    def _after_end(self, dispatch: Dispatch) -> None:
        self._has_faulted |= dispatch.status is Status.FAULTED
        self.pass_over(dispatch.number)
        if dispatch.status is Status.FINISHED:
            self._arrive_eagerly()

    def _arrive_eagerly(self) -> None:
        """After a fault the program is left to end as it does."""
        while self._ahead and self._ahead[0].eager and self._ahead[0].number <= self._ended_below:
            boundary = self._ahead.pop(0)
            if not self._has_faulted:
                boundary.on_arrival()

    def _has_stalled(self) -> bool:
        executions = [dispatch.execution for dispatch in self._dispatcher.running]
        working = [it.wave_instructions for it in executions if not it.waiting]
        ended = self._ended_below + len(self._ended_above)
        progress = ended, [it.groups_finished for it in executions], working
        now = time.monotonic()
        if progress != self._progress:
            self._progress, self._progress_at = progress, now
        return now - self._progress_at > _STALL_SECONDS
