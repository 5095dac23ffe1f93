"""Runs under `--full-system`, always with software emulation."""

import contextlib
import re
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.support import hip
from tests.support.results import kernel_rows

OPTIONS = ("--full-system", "--no-kvm")
PROGRAMS = hip.REPOSITORY / "tests" / "guest" / "programs"
#: ROCr says this on stderr under a kernel that has no SVM.
NO_XNACK = "KFD does not support xnack mode query.\nROCr must assume xnack is disabled.\n"

_TROUBLE = re.compile(r"time[ -]?d?[ -]?out|oops|call trace|\*ERROR\*|WARNING|BUG|failed to", re.I)
_END = "the command has exited with"


def work_program() -> Path:
    return hip.compile_hip(PROGRAMS / "work.hip", targets=["gfx90a"])


def run(*program: hip.Argument, folder: Path, options=(), status=0, **keywords):
    """One guest for one program. Its results are in `folder`/wavetank-out, or as `-d` says."""
    result = subprocess.run(
        hip.run_command(*program, options=(*OPTIONS, *options)),
        cwd=folder,
        capture_output=True,
        text=True,
        **{"input": "", "timeout": 900} | keywords,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def troubles(log: str) -> list[str]:
    """The lines from the start of the first process on that tell of anything wrong."""
    _, started, rest = log.partition("Run /init")
    assert started
    return [line for line in rest.splitlines() if _TROUBLE.search(line)]


@dataclass
class Outcome:
    status: int
    #: Standard output and standard error.
    text: str
    #: The rows of kernels.csv that the command has added.
    kernels: list[dict[str, str]]


class Shell:
    """One guest for many programs: they are the commands of a shell that reads standard input."""

    def __init__(self, process: subprocess.Popen[str], results: Path) -> None:
        self._process, self.results = process, results

    @property
    def log(self) -> str:
        return (self.results / "guest.log").read_text()

    def run(self, *command: hip.Argument, status: int | None = 0) -> Outcome:
        before = len(kernel_rows(self.results)) if (self.results / "kernels.csv").exists() else 0
        line = f"{shlex.join(map(str, command))} </dev/null; echo {_END} $?"
        print(line, file=self._process.stdin, flush=True)
        text = ""
        while _END not in text:
            more = self._process.stdout.readline()
            assert more, f"the guest has ended: {text}"
            text += more
        text, _, found = text.partition(_END)
        assert status in (None, int(found)), text
        rows = sorted(kernel_rows(self.results)[before:], key=lambda row: int(row["index"]))
        return Outcome(int(found), text.replace(NO_XNACK, ""), rows)


@contextlib.contextmanager
def shell(folder: Path, *options: hip.Argument) -> Iterator[Shell]:
    command = hip.run_command("bash", options=(*OPTIONS, *options))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
        try:
            yield Shell(process, folder / "wavetank-out")
            assert process.communicate("exit 0\n", timeout=60)[0] == ""
            assert process.returncode == 0
        finally:
            process.kill()
