"""A run's side of the watchdog: what its processes are doing, and how a hung one is ended."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from wavetank.binary.errors import BadBinary
from wavetank.device.events import CodeLoaded
from wavetank.device.machine import Machine
from wavetank.driver.server import Server
from wavetank.errors import WavetankError
from wavetank.messages import say

if TYPE_CHECKING:
    from wavetank.checks.findings import Finding

#: As `timeout` has it.
GIVEN_UP = 124

# Of x86-64 Linux.
_FUTEX, _RECEIVING = 202, (45, 47)
#: Only the shim waits on a futex that processes share. It does so a few milliseconds at a time.
_SHARED_WAIT = 0
_LOOKS_AT_A_THREAD = 20
_LARGEST_PROGRAM = 256 << 20


class Watching:
    """The watchdog's `Front`."""

    def __init__(self, machine: Machine, server: Server, target: str, *, has_limit: bool) -> None:
        self._server, self._target = server, target
        self._checker = getattr(machine, "checker", None)
        self._loaded: dict[int, dict[bytes, None]] = {}
        #: The processes that have been ended for a kernel's sake.
        self.ended: set[int] = set()
        if has_limit and not self._checker:
            machine.events.subscribe(CodeLoaded, self._note_code)

    def code_objects(self, process: int) -> Iterator[bytes]:
        """Unless the run has asked to see them as they are loaded, they are read from files."""
        if self._checker:
            yield from self._checker.subject(process).code_objects
        elif process in self._loaded:
            yield from self._loaded[process]
        else:
            yield from _code_objects_in_files(process, self._target)

    def is_host_waiting(self) -> bool:
        threads = (
            it for pid in self._server.processes for it in Path(f"/proc/{pid}/task").iterdir()
        )
        try:
            return all(map(_waits_for_good, threads))
        except (OSError, ValueError):
            return False

    def show(self, text: str) -> None:
        say(text)

    def give_up(self, finding: Finding) -> None:
        if self._checker:
            self._checker.ledger.add(finding)
        else:
            say(str(finding))
        say(f"ending process {finding.process}")
        self.ended.add(finding.process)
        self._server.flush_output()
        with contextlib.suppress(ProcessLookupError):
            os.kill(finding.process, signal.SIGKILL)

    def _note_code(self, event: CodeLoaded) -> None:
        self._loaded.setdefault(event.process, {})[event.content] = None


def _waits_for_good(thread: Path) -> bool:
    """Whether a thread waits for the GPU, or with no time limit for another thread."""
    for _ in range(_LOOKS_AT_A_THREAD):
        number, *arguments = (thread / "syscall").read_text().split()
        if number not in ("running", "-1"):
            break
        time.sleep(0.001)
    else:
        return False
    if int(number) == _FUTEX:
        return int(arguments[1], 16) == _SHARED_WAIT or not int(arguments[3], 16)
    return int(number) in _RECEIVING


def _code_objects_in_files(process: int, target: str) -> Iterator[bytes]:
    from wavetank.binary.fat_binary import code_objects_for

    with contextlib.suppress(OSError):
        maps = Path(f"/proc/{process}/maps").read_text(errors="surrogateescape").splitlines()
        executable = (line.split(maxsplit=5) for line in maps if " r-xp " in line)
        for path in dict.fromkeys(fields[5] for fields in executable if fields[5:]):
            with contextlib.suppress(OSError, BadBinary, WavetankError):
                if os.path.getsize(path) < _LARGEST_PROGRAM:
                    yield from (bytes(code.content) for code in code_objects_for(path, target))
