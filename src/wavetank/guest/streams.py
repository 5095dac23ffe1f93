"""wavetank's own standard streams and terminal, which stand in for those of the guest's program."""

import contextlib
import os
import select
import sys
import termios
import tty
from collections.abc import Callable
from typing import Any

from wavetank.driver.loop import Loop
from wavetank.guest.agent import CHUNK

_INPUT, _OUTPUT, _ERRORS = range(3)
_OUTPUT_FLAGS = 1
_USUAL_SIZE = 24, 80


def fill_closed_streams() -> None:
    """Otherwise the program's output would go to whichever file gets the free number."""
    for number, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)


def _is_in_foreground() -> bool:
    with contextlib.suppress(OSError):
        return os.tcgetpgrp(_INPUT) == os.getpgrp()
    return True


def terminals() -> tuple[bool, bool, bool]:
    """Which streams are to be the guest's terminal. In a pipeline the keyboard is left as it is."""
    interactive = os.isatty(_INPUT) and os.isatty(_OUTPUT) and _is_in_foreground()
    return interactive, os.isatty(_OUTPUT), os.isatty(_ERRORS)


def outputs_are_one() -> bool:
    """As after `2>&1`. Their order would be lost in two pipes."""
    try:
        return os.path.sameopenfile(_OUTPUT, _ERRORS)
    except OSError:
        return False


def terminal_size() -> tuple[int, int]:
    for stream in (_OUTPUT, _ERRORS):
        with contextlib.suppress(termios.error):
            return termios.tcgetwinsize(stream)
    return _USUAL_SIZE


def write_output(stream: int, data: bytes) -> bool:
    """Say whether anybody still reads it."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(stream, rest) :]
        except BlockingIOError:
            select.select([], [stream], [])
        except OSError:
            return False
    return True


class Input:
    """Reads a piece of standard input each time that it is asked to."""

    def __init__(self, loop: Loop, deliver: Callable[[bytes], None]) -> None:
        self._loop, self._deliver = loop, deliver
        self._watches = False
        self._settings: list[Any] | None = None

    def pass_every_key(self) -> None:
        """The guest's terminal echoes, edits lines and sends signals."""
        if os.isatty(_INPUT) and _is_in_foreground():
            self._settings = termios.tcgetattr(_INPUT)
            tty.setraw(_INPUT, termios.TCSANOW)
            raw = termios.tcgetattr(_INPUT)
            raw[_OUTPUT_FLAGS] = self._settings[_OUTPUT_FLAGS]
            termios.tcsetattr(_INPUT, termios.TCSANOW, raw)

    def ask(self) -> None:
        if os.isatty(_INPUT) and not _is_in_foreground():
            self._loop.call_later(0.5, self.ask)  # A read would stop the job.
        elif not self._watches:
            try:
                self._loop.watch(_INPUT, self._read)
                self._watches = True
            except OSError:  # A file is always ready.
                self._read()

    def withdraw(self) -> None:
        self._loop.cancel(self.ask)
        if self._watches:
            self._loop.unwatch(_INPUT)
            self._watches = False

    def close(self) -> None:
        if self._settings:
            with contextlib.suppress(termios.error):
                termios.tcsetattr(_INPUT, termios.TCSANOW, self._settings)

    def _read(self) -> None:
        self.withdraw()
        if os.isatty(_INPUT) and not _is_in_foreground():
            self.ask()
            return
        try:
            self._deliver(os.read(_INPUT, CHUNK))
        except BlockingIOError:
            self.ask()
        except OSError:
            self._deliver(b"")
