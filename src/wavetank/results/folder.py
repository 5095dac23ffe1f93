"""The results folder of `-d DIR`."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from wavetank.config import GpuConfig, to_toml
from wavetank.device.events import (
    EventStream,
    KernelEnded,
    PagesMoved,
    QueueCreated,
    QueueFailed,
    StatisticsRequested,
    Unrepeatable,
)
from wavetank.errors import WavetankError
from wavetank.results.paging import PagingTotals
from wavetank.results.stats.style import StatsStyle
from wavetank.results.trace.options import CTF_FOLDER, TraceOptions, files_of

if TYPE_CHECKING:
    from wavetank.results.kernel_table import KernelTable
    from wavetank.results.profile import Profile
    from wavetank.results.stats.file import StatsFile
    from wavetank.results.trace.sending import Trace

FORMAT_VERSION = 1

FIXED_NAMES = RUN, CONFIG, KERNELS, PROFILE, FINDINGS = (
    "run.json",
    "config.toml",
    "kernels.csv",
    "profile.zip",
    "findings.json",
)
_PLAIN_STATS = StatsStyle()


class ResultsFolder:
    """Holds a folder for one run. `run.json` says that it finished only after `finish`."""

    def __init__(
        self,
        path: Path,
        *,
        command: Sequence[str],
        config: GpuConfig,
        mode: str,
        stats: StatsStyle = _PLAIN_STATS,
        trace: TraceOptions | None = None,
    ) -> None:
        self.path = path
        self._config = config
        self._mode = mode
        self._stats_style = stats
        self.trace_options = trace
        self._trace: Trace | None = None
        self._profile: Profile | None = None
        self._table: KernelTable | None = None
        self._stats: StatsFile | None = None
        self._began = time.monotonic()
        self._exit_status: int | None = None
        self._faults: list[str] = []
        self._paging = PagingTotals()
        self._description: dict[str, object] = {
            "format_version": FORMAT_VERSION,
            "command": list(command),
            "versions": _versions(),
            "gpu": config.name,
            "target": config.target,
            "mode": mode,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        if mode == "timing":
            self._description["repeatable"] = True
        if trace:
            self._description["trace"] = sorted(trace.formats)

    def __enter__(self) -> Self:
        with self._writing(), ExitStack() as held:
            self.path.mkdir(parents=True, exist_ok=True)
            held.enter_context(locked(self.path))
            earlier_trace = self._earlier_trace()
            # First, so that the earlier run never vouches for this one's files.
            self._write_run(finished=False)
            self._replace(CONFIG, to_toml(self._config))
            for name in (KERNELS, PROFILE, FINDINGS, self._stats_style.file, *earlier_trace):
                (self.path / name).unlink(missing_ok=True)
            if earlier_trace:
                with contextlib.suppress(OSError):
                    (self.path / CTF_FOLDER).rmdir()
            self._held = held.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        with self._writing(), self._held:
            if self._table:
                self._table.close()
                if text := self._table.sorted_text():
                    self._replace(KERNELS, text)
            if self._stats:
                self._stats.close()
            if self._profile:
                self._profile.write(self.path / PROFILE)
            if self._trace:
                self._trace.close()
            if self._paging:
                self._description["paging"] = asdict(self._paging)
            self._write_run(
                finished=kind is None and self._exit_status is not None,
                exit_status=self._exit_status,
                kernels=self._table.rows if self._table else 0,
                faults=self._faults,
                host_seconds=round(time.monotonic() - self._began, 3),
            )

    def listen(self, events: EventStream) -> None:
        from wavetank.results.kernel_table import KernelTable
        from wavetank.results.stats.file import StatsFile

        config, style = self._config, self._stats_style
        with self._writing():
            self._table = KernelTable(self.path / KERNELS, config)
            if self._mode == "timing":
                from wavetank.results.profile import Profile

                self._stats = StatsFile(self.path / style.file, config, style)
                self._profile = Profile(config, events)
                events.subscribe(PagesMoved, self._stats.add_paging)
                events.subscribe(PagesMoved, self._paging.add)
            if self.trace_options:
                from wavetank.results.trace.sending import Trace

                self._trace = Trace(self.path, config, self.trace_options, events, self._writing)
        events.subscribe(QueueCreated, self._table.note_queue)
        events.subscribe(KernelEnded, self._kernel_ended)
        events.subscribe(StatisticsRequested, self._statistics_requested)
        events.subscribe(QueueFailed, lambda event: self._faults.append(event.failure.report))
        events.subscribe(Unrepeatable, lambda event: self._description.update(repeatable=False))

    def finish(self, exit_status: int) -> None:
        """The program has ended by itself."""
        self._exit_status = exit_status

    def write_findings(self, text: str) -> None:
        with self._writing():
            self._replace(FINDINGS, text)

    def _earlier_trace(self) -> Sequence[str]:
        """Files of these names are taken for a trace's only if there was one, or is to be."""
        formats = list(self.trace_options.formats) if self.trace_options else []
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            formats += json.loads((self.path / RUN).read_bytes())["trace"]
        return files_of(formats)

    def _kernel_ended(self, event: KernelEnded) -> None:
        dispatch = event.dispatch
        if self._table and dispatch.number is not None:
            try:
                self._table.add(dispatch)
                if self._stats and dispatch.timing:
                    self._stats.add(dispatch.origin.gpu, dispatch.timing)
            except OSError as error:
                raise cannot_write(self.path, error) from None

    def _statistics_requested(self, request: StatisticsRequested) -> None:
        if self._stats:
            with self._writing():
                self._stats.serve(request)

    def _write_run(self, **outcome: object) -> None:
        self._replace(RUN, json.dumps(self._description | outcome, indent=2) + "\n")

    def _replace(self, name: str, text: str) -> None:
        replace_file(self.path / name, text)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise cannot_write(self.path, error) from None


def cannot_write(folder: Path, error: OSError) -> WavetankError:
    reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
    return WavetankError(f"cannot write results to {folder}: {reason}")


def replace_file(path: Path, text: str) -> None:
    """A reader finds the old file or the new one, never a part."""
    unfinished = path.with_name(f".{path.name}.unfinished")
    try:
        unfinished.write_text(text, encoding="utf-8")
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself and dies with the process, so nothing is left behind."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WavetankError(f"the results folder {folder} is in use by another run") from None
        yield
    finally:
        os.close(descriptor)


def _versions() -> dict[str, str]:
    from importlib.metadata import version

    return {
        "wavetank": version("wavetank"),
        "llvmlite": version("llvmlite"),
        "python": platform.python_version(),
    }
