"""The report as one page, which loads nothing else. Its parts are in `templates/`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from wavetank.errors import WavetankError
from wavetank.plurals import counted
from wavetank.results import units
from wavetank.results.report.kernel import STATES, KernelReport
from wavetank.results.report.page import chart
from wavetank.results.report.page.annotation import Annotation
from wavetank.results.report.page.timeline import timeline
from wavetank.results.report.reading.run import Run

#: A browser lays out so many instructions in about a second.
_MOST_INSTRUCTIONS = 60_000
_MICROSECONDS = re.compile(r" us\b")


def write_page(path: Path, run: Run, kernels: Sequence[KernelReport], most: int) -> None:
    """Explain the first `most` kernels."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = units.amount, units.count, counted, units.duration, units.percent
    environment.filters |= {each.__name__: each for each in (*formats, units.significant)}
    environment.filters["micro"] = _typeset
    shown = kernels[:most]
    page = environment.get_template("report.html").render(
        run=run,
        kernels=shown,
        annotations=list(_annotations(shown)),
        left_out=len(kernels) - len(shown),
        timeline=timeline(run, {kernel.name: rank for rank, kernel in enumerate(shown, 1)}),
        STATES=STATES,
        chart=chart,
    )
    try:
        path.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise WavetankError(f"cannot write the page to {path}: {error.strerror}") from None


def _typeset(text: str) -> str:
    return _MICROSECONDS.sub(" \u00b5s", text).replace("+-", "\u00b1")


def _annotations(kernels: Sequence[KernelReport]) -> Iterator[Annotation | None]:
    room = _MOST_INSTRUCTIONS
    for kernel in kernels:
        size = len(kernel.listing.sites) if kernel.is_timed else 0
        yield Annotation(kernel.listing) if size and room > 0 else None
        room -= size
