"""A line on the terminal that shows how far a long kernel has got.

The program owns the terminal and may be in the middle of a line. So progress is drawn on the line
below the cursor, and the cursor is put back.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, TextIO

from wavetank.device.events import EventStream, KernelEnded, KernelsRunning, QueueFailed

if TYPE_CHECKING:
    from wavetank.device.dispatcher import Dispatch

_ERASE_BELOW = "\x1b[J"
# Down and up again, which scrolls if the cursor is on the last line.
_MAKE_ROOM = "\x1bD\x1b[A"
_SAVE_CURSOR, _RESTORE_CURSOR = "\x1b7", "\x1b8"
_NEXT_LINE = "\x1b[B\r"
_DEFAULT_COLUMNS = 80


class Progress:
    """Shows the oldest running kernel, once it has run for `patience` seconds."""

    def __init__(self, terminal: TextIO, patience: float = 1.0) -> None:
        self._terminal = terminal
        self._patience = patience
        self._watched: Dispatch | None = None
        self._since = 0.0
        self._visible = False

    def listen(self, events: EventStream) -> None:
        if os.environ.get("TERM") != "dumb":
            events.subscribe(KernelsRunning, self._running)
            events.subscribe(KernelEnded, self._ended)
            events.subscribe(QueueFailed, lambda event: self.close())

    def close(self) -> None:
        """Erase the line."""
        if self._visible:
            self._visible = False
            self._write(_ERASE_BELOW)

    def _ended(self, event: KernelEnded) -> None:
        if event.dispatch is self._watched:
            self._watched = None
            self.close()

    def _running(self, event: KernelsRunning) -> None:
        oldest, now = event.dispatches[0], time.monotonic()
        if oldest is not self._watched:
            self._watched, self._since = oldest, now
        if now - self._since >= self._patience:
            line = _line(oldest, now - self._since, self._columns() - 1)
            self._visible = True
            self._write(
                f"{_ERASE_BELOW}{_MAKE_ROOM}{_SAVE_CURSOR}{_NEXT_LINE}{line}{_RESTORE_CURSOR}"
            )

    def _columns(self) -> int:
        try:
            return os.get_terminal_size(self._terminal.fileno()).columns or _DEFAULT_COLUMNS
        except OSError:
            return _DEFAULT_COLUMNS

    def _write(self, text: str) -> None:
        """A terminal that has gone away is no reason to stop the run."""
        with suppress(OSError):
            self._terminal.write(text)
            self._terminal.flush()


def _line(dispatch: Dispatch, seconds: float, width: int) -> str:
    done, total = dispatch.execution.groups_finished, dispatch.execution.group_count
    which = "runtime's kernel" if dispatch.number is None else f"kernel {dispatch.number}"
    share = f"{100 * done // total}% of {total:,} work-groups"
    # Escapes keep each character one column wide.
    name = dispatch.kernel.name.encode("ascii", "backslashreplace").decode()
    return f"wavetank: {which}, {share}, {timedelta(seconds=int(seconds))}, {name}"[:width]
