"""`wavetank report`: why each kernel of a run took as long as it did."""

from pathlib import Path
from typing import Annotated

import typer

from wavetank.cli.kernel_options import KernelPattern, compile_pattern
from wavetank.errors import UsageError

_EXPLAINED, _ON_THE_PAGE = 5, 200


def report(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="The results folder of `wavetank run -d DIR`.")
    ],
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write one page, which needs no other file."),
    ] = None,
    kernel: KernelPattern = None,
    top: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="How many kernels are explained, from the one that took longest. "
            f"[default: {_EXPLAINED}, and {_ON_THE_PAGE} on the page]",
        ),
    ] = None,
) -> None:
    """Say why each kernel took as long as it did, which line is to blame, and what to try.

    Compile with -g for source lines. Run with --trace for a timeline of calls and copies.

    \b
    Examples:
      wavetank run --mode timing --trace perfetto -d results -- ./program
      wavetank report results --html report.html
      wavetank report results --kernel gemm
    """
    from wavetank.cli.text.report import report_text
    from wavetank.results.report.kernel import KernelReport
    from wavetank.results.report.reading.run import Run

    pattern, run = compile_pattern(kernel), Run(directory)
    kernels = [
        KernelReport(run, calls)
        for name, calls in run.kernels.items()
        if pattern is None or pattern.search(name)
    ]
    if pattern and not kernels:
        raise UsageError(f"no kernel's name in {directory} has a match for {kernel!r}")
    if html:
        from wavetank.results.report.page.html import write_page

        write_page(html, run, kernels, top or _ON_THE_PAGE)
    print(report_text(run, kernels, top or _EXPLAINED))
