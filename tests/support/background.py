"""Runs that a test watches, and interferes with, while they go on."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import hip
from wavetank.driver import linux

#: A run that is still there so long after it was told to end has hung. `make bench` times endings.
_HUNG_SECONDS = 30


class Background:
    """A run in a session of its own, whose program prints "ready PID" at a known point."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def until_ready(self) -> int:
        for line in self.process.stdout:
            if line.startswith("ready "):
                return int(line.split()[1])
        raise AssertionError(f"the run ended first: {self.process.communicate()[1]}")

    def tell(self) -> None:
        print(file=self.process.stdin, flush=True)

    def members(self) -> list[int]:
        """The processes of the session that have not ended."""
        found = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, _, session = path.read_text().rpartition(")")[2].split()[:4]
                if int(session) == self.process.pid and state != "Z":
                    found.append(int(path.parent.name))
        return found

    def ending(self) -> tuple[int, str]:
        """Require the whole run to end, and return its exit status and its stderr."""
        deadline = time.monotonic() + _HUNG_SECONDS
        # The run may start a translator even as it ends.
        while (members := self.members()) and (left := deadline - time.monotonic()) > 0:
            with suppress(ProcessLookupError), open(linux.open_process(members[0])) as ended:
                select.select([ended], [], [], left)
        assert members == []
        return self.process.wait(), self.process.stderr.read()


@contextmanager
def start(*program: hip.Argument, options=(), **keywords) -> Iterator[Background]:
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        hip.run_command(*program, options=options),
        text=True,
        start_new_session=True,
        # A shell starts background jobs, such as this test may be, with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
        **keywords,
    ) as process:
        run = Background(process)
        try:
            yield run
        finally:
            for pid in run.members():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
