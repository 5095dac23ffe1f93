"""Starts the user's program, passes signals on to it, and takes its exit status."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from wavetank.driver import linux
from wavetank.errors import WavetankError

FORWARDED = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)
#: It asks wavetank where the waves are, and is not passed on.
ASKING = signal.SIGURG


def find_program(name: str) -> Path:
    """The file that a shell would run."""
    if found := shutil.which(name):
        return Path(found)
    if os.path.isdir(name):
        raise WavetankError(f"cannot run {name}: it is a directory")
    if os.path.exists(name) and "/" in name:
        raise WavetankError(f"cannot run {name}: it is not executable; try chmod +x")
    if os.path.exists(name):
        raise WavetankError(f"cannot find {name} on PATH; for the file here, write ./{name}")
    where = "no such file; build it, or check the path" if "/" in name else "it is not on PATH"
    raise WavetankError(f"cannot find {name}: {where}")


class Program:
    """Make it before any other thread exists: threads inherit the blocking of signals."""

    def __init__(self, path: Path, command: Sequence[str], environment: Mapping[str, str]) -> None:
        watched = (*FORWARDED, ASKING, signal.SIGCHLD)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # With SIGTTOU blocked, wavetank can report while a shell's job has the terminal.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, (*watched, signal.SIGTTOU))
        self._signals = linux.open_signals(watched)
        try:
            self._child = subprocess.Popen(
                command,
                executable=path.absolute(),
                env=environment,
                close_fds=False,
                preexec_fn=linux.child_preparation(mask),
            )
        except OSError as error:
            raise WavetankError(f"cannot run {command[0]}: {_reason(error)}") from None

    def fileno(self) -> int:
        """Readable when `take_signal` has something to take."""
        return self._signals

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def status(self) -> int | None:
        """None while it runs, and the negated signal if one has ended it."""
        return self._child.returncode

    def take_signal(self, on_signal: Callable[[int], None]) -> None:
        """`on_signal` hears of a signal before the program does, unless that would ignore it."""
        record = linux.read_signal(self._signals)
        if record.number == signal.SIGCHLD:
            self._child.poll()
            return
        if not (record.from_terminal and signal.getsignal(record.number) == signal.SIG_IGN):
            on_signal(record.number)
        # A terminal signals the whole foreground job, but a hang-up goes to its leader alone.
        is_ours_alone = not record.from_terminal or record.number == signal.SIGHUP
        if is_ours_alone and record.number != ASKING:
            self._child.send_signal(record.number)

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        os.close(self._signals)


def _reason(error: OSError) -> str:
    if error.errno == errno.ENOEXEC:
        return "it is not a program for this machine, and has no #! line"
    if error.errno == errno.ENOENT:
        return "its interpreter or dynamic loader is missing"
    return error.strerror or str(error)


def exit_as(status: int) -> NoReturn:
    """End this process as the program ended, so that a shell sees the same signal."""
    if status < 0:
        number = -status
        linux.forbid_core_dump()
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        os.kill(os.getpid(), number)
        status = 128 + number  # The first process of a container survives its own signals.
    sys.exit(status)
