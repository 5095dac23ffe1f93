"""Which program a checkpoint is of, and how another differs from it."""

import mmap
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from wavetank.binary.reading import printable
from wavetank.study.checkpoint.file import digest
from wavetank.study.checkpoint.records import Program


def describe_program(path: Path, command: Sequence[str]) -> Program:
    return Program(list(map(os.fsencode, command)), _file_digest(path))


def command_of(program: Program) -> list[str]:
    return list(map(os.fsdecode, program.command))


def difference(recorded: Program, present: Program) -> str | None:
    """A program that has only been moved or renamed is the same."""
    shown = printable(shlex.join(command_of(recorded)))
    if recorded.file_digest != present.file_digest:
        return f"it is a different program from that of `{shown}`"
    if recorded.command[1:] != present.command[1:]:
        return f"its arguments are different from those of `{shown}`"
    return None


def _file_digest(path: Path) -> bytes:
    """Empty for a program that may be run and not read."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return digest(content)
    except (OSError, ValueError):
        return b""
