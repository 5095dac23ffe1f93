"""The options of `run` that look for bugs."""

from pathlib import Path
from typing import Annotated

import typer

from wavetank.driver.simulation import Managed, Mode
from wavetank.errors import UsageError

Checks = Annotated[
    list[str] | None,
    typer.Option(
        "--check",
        metavar="memory,race,waitcnt,init|all",
        help="Look for bad accesses, races, missing waits and never-written values, and write "
        "findings.json. `leaks` is not among `all`, and may be added.",
    ),
]
ErrorExitcode = Annotated[
    int | None,
    typer.Option(min=1, max=255, metavar="N", help="Exit with N if there has been a finding."),
]
Suppressions = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE", help="Leave out the findings that its lines, each KIND:PATTERN, match."
    ),
]
ScheduleSeed = Annotated[
    int | None,
    typer.Option(
        min=0, metavar="N", help="Shuffle the waves, in the same way each time for the same N."
    ),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        min=0.001,
        metavar="SECONDS",
        help="If a kernel runs for longer, say where its waves are and end its process.",
    ),
]


def require_plain(mode: Mode, is_plain: bool, managed: Managed | None) -> None:
    options = "--check and --schedule-seed"
    if mode is Mode.TIMING or not is_plain:
        raise UsageError(f"{options} need functional mode, with all kernels and no checkpoint")
    if managed and managed.needs_pager:
        raise UsageError(f"{options} cannot follow the pager's copies; use --managed host or xnack")
