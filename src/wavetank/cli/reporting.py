"""Runs a program with everything that watches it: results, progress and the summary."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from wavetank.config import GpuConfig
from wavetank.driver.run import run_program
from wavetank.driver.simulation import Mode
from wavetank.messages import say

if TYPE_CHECKING:
    from wavetank.device.events import EventStream
    from wavetank.results.folder import ResultsFolder
    from wavetank.study.run import StudiedRun


Listener = Callable[["EventStream"], None]


def run_and_report(
    path: Path,
    command: Sequence[str],
    gpus: Sequence[GpuConfig],
    study: StudiedRun,
    results: ResultsFolder | None,
) -> int:
    """Return the program's exit status, or the negated signal that ended it."""
    with watching(gpus[0], study.simulation.mode, results) as listeners:
        status = run_program(path, command, gpus, study.simulation, listeners)
    study.conclude(status)
    if results and status >= 0:
        results.finish(status)
    return status


@contextmanager
def watching(gpu: GpuConfig, mode: Mode, results: ResultsFolder | None) -> Iterator[list[Listener]]:
    with ExitStack() as stack:
        listeners: list[Listener] = [results.listen] if results else []
        if results and mode is Mode.TIMING:
            listeners.append(stack.enter_context(_summarized(gpu, results.path)))
        if sys.stderr and sys.stderr.isatty():
            from wavetank.results.progress import Progress

            listeners.append(stack.enter_context(closing(Progress(sys.stderr))).listen)
        yield listeners


@contextmanager
def _summarized(gpu: GpuConfig, results: Path) -> Iterator[Listener]:
    """The summary needs NumPy, whose threads may not exist before the program does."""
    summaries = []

    def listen(events: EventStream) -> None:
        from wavetank.cli.text.summary import Summary

        summaries.append(Summary(gpu, events))

    yield listen
    for summary in summaries:
        say(summary.text(results))
