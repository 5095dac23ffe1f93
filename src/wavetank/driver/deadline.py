"""Notices a kernel that outlasts a request to end the run."""

import signal
from functools import partial

from wavetank.device.dispatcher import Dispatch, Dispatcher, Status
from wavetank.driver.loop import Loop

GRACE_SECONDS = 1.0
#: A kernel that was submitted before the signal may start a little after it.
_LATENESS_SECONDS = 0.3


class Deadline:
    """A program may catch SIGINT or SIGTERM, but cannot act on it while it waits for a kernel."""

    def __init__(self, loop: Loop, dispatcher: Dispatcher) -> None:
        self._loop, self._dispatcher = loop, dispatcher
        #: The signal that a kernel has outlasted.
        self.missed: signal.Signals | None = None

    def start(self, number: int) -> None:
        self._loop.call_later(_LATENESS_SECONDS, partial(self._note_kernels, number))

    def _note_kernels(self, number: int) -> None:
        check = partial(self._check, number, list(self._dispatcher.running))
        self._loop.call_later(GRACE_SECONDS - _LATENESS_SECONDS, check)

    def _check(self, number: int, dispatches: list[Dispatch]) -> None:
        if any(dispatch.status is Status.RUNNING for dispatch in dispatches):
            self.missed = signal.Signals(number)
