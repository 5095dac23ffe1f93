"""Runs a program with everything that watches it: results, progress and the summary."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from wavetank.config import GpuConfig
from wavetank.driver.messages import say
from wavetank.driver.run import run_program
from wavetank.driver.simulation import Mode, Simulation

if TYPE_CHECKING:
    from wavetank.device.events import EventStream
    from wavetank.results.folder import ResultsFolder


def run_and_report(
    path: Path,
    command: Sequence[str],
    gpus: Sequence[GpuConfig],
    simulation: Simulation,
    results: ResultsFolder | None,
) -> int:
    """Return the program's exit status, or the negated signal that ended it."""
    with ExitStack() as stack:
        listeners: list[Callable[[EventStream], None]] = [results.listen] if results else []
        if results and simulation.mode is Mode.TIMING:
            listeners.append(stack.enter_context(_summarized(gpus[0], results.path)))
        if sys.stderr and sys.stderr.isatty():
            from wavetank.results.progress import Progress

            listeners.append(stack.enter_context(closing(Progress(sys.stderr))).listen)
        status = run_program(path, command, gpus, simulation, listeners)
    if results and status >= 0:
        results.finish(status)
    return status


@contextmanager
def _summarized(gpu: GpuConfig, results: Path) -> Iterator[Callable[[EventStream], None]]:
    """The summary needs NumPy, whose threads may not exist before the program does."""
    summaries = []

    def listen(events: EventStream) -> None:
        from wavetank.cli.summary import Summary

        summaries.append(Summary(gpu, events))

    yield listen
    for summary in summaries:
        say(summary.text(results))
