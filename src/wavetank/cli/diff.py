"""`wavetank diff`: two runs side by side, and a gate on what got slower."""

import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from wavetank.cli.kernel_options import KernelPattern, compile_pattern
from wavetank.errors import UsageError

GATE_STATUS = 1


def diff(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="A results folder.")],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="The one to compare with it.")],
    fail_above: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="PERCENT",
            help="Exit with 1 if a kernel, or all together, take more than this much longer, "
            "or if a run is incomplete. Kernels that were not timed are judged by instructions.",
        ),
    ] = None,
    kernel: KernelPattern = None,
    top: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many changes are shown in detail.")
    ] = 3,
) -> None:
    """Compare two runs kernel by kernel, with what changed most first.

    \b
    Examples:
      wavetank diff before after
      wavetank diff main-results results --fail-above 5
    """
    from wavetank.cli.text.diff import diff_text
    from wavetank.results.report.comparison import Comparison
    from wavetank.results.report.reading.run import Run

    if fail_above is not None and not math.isfinite(fail_above):
        raise UsageError(f"--fail-above takes a percentage, not {fail_above}")
    pattern = compile_pattern(kernel)
    comparison = Comparison(Run(before), Run(after), pattern)
    if pattern and not comparison.pairs:
        raise UsageError(f"no kernel's name in either run has a match for {kernel!r}")
    print(diff_text(comparison, top), flush=True)
    if fail_above is None:
        return
    if objections := list(comparison.objections(fail_above)):
        print("wavetank: the gate fails", *objections, sep="\n  ", file=sys.stderr)
        raise typer.Exit(GATE_STATUS)
    print(f"wavetank: the gate passes: nothing grew by more than {fail_above:g}%", file=sys.stderr)
