"""`kernels.csv`: a row for each numbered kernel, written as soon as the kernel ends."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from wavetank.config import GpuConfig
from wavetank.device.aql_queue import AqlQueue
from wavetank.device.events import QueueCreated
from wavetank.results.spreadsheet import as_text
from wavetank.results.timing_columns import columns_of
from wavetank.results.totals import Totals
from wavetank.timing.counters import KernelTiming

if TYPE_CHECKING:
    from wavetank.device.dispatcher import Dispatch

_COLUMNS = (
    "index",
    "process",
    "name",
    "mode",
    "wave_instructions",
    "cycles",
    "duration_ns",
    "host_seconds",
    "status",
    "gpu",
    *(f"{extent}_{axis}" for extent in ("grid", "group") for axis in "xyz"),
    "lds_bytes",
    "scratch_bytes",
    "operator",
    "cycles_error",
    "queue",
    "start_ns",
)
_MOST_REMEMBERED = 256


class KernelTable:
    """Each row is one write to the file, so a run that is killed keeps whole rows."""

    def __init__(self, path: Path, gpu: GpuConfig) -> None:
        self.rows = 0
        self._path = path
        self._timing_columns = columns_of(gpu, taken=_COLUMNS)
        self._in_order = True
        #: Those of timing mode, which sampled kernels share.
        self._cells: dict[object, list[object]] = {}
        self._queues: dict[tuple[int, int], int] = {}
        self._file = path.open("x", encoding="utf-8", newline="", buffering=1)
        self._writer = csv.writer(self._file, lineterminator="\n")
        self._writer.writerow((*_COLUMNS, *(column.name for column in self._timing_columns)))

    def note_queue(self, event: QueueCreated) -> None:
        if isinstance(queue := event.queue, AqlQueue):
            self._queues[queue.process.id, queue.address] = queue.id

    def add(self, dispatch: Dispatch) -> None:
        self._writer.writerow(self._row(dispatch))
        self._in_order &= dispatch.number == self.rows
        self.rows += 1

    def close(self) -> None:
        self._file.close()

    def sorted_text(self) -> str | None:
        """The closed table in the order of the kernels' numbers, or None if it is in that order."""
        if self._in_order:
            return None
        with self._path.open(encoding="utf-8", newline="") as file:
            heading, *lines = file
        return heading + "".join(sorted(lines, key=lambda line: int(line.partition(",")[0])))

    def _row(self, dispatch: Dispatch) -> Iterable[object]:
        execution, name = dispatch.execution, dispatch.kernel.name
        launch, timing = execution.launch, dispatch.timing
        return (
            dispatch.number,
            dispatch.origin.process.id,
            as_text(name),
            dispatch.treatment,
            execution.wave_instructions,
            timing and timing.cycles,
            timing and timing.duration_ns,
            f"{execution.host_seconds:.9f}",
            dispatch.status,
            dispatch.origin.gpu,
            *launch.grid,
            *launch.group,
            launch.lds_size,
            launch.scratch_size,
            as_text(dispatch.operator),
            dispatch.cycles_error,
            self._queues.get((dispatch.origin.process.id, dispatch.origin.queue_address)),
            timing and dispatch.start_ns,
            *self._timing_cells(timing),
        )

    def _timing_cells(self, timing: KernelTiming | None) -> Iterable[object]:
        if timing is None:
            return [None] * len(self._timing_columns)
        totals = Totals.of(timing)
        key = totals, timing.cycles, timing.occupancy
        if key not in self._cells:
            if len(self._cells) == _MOST_REMEMBERED:
                self._cells.clear()
            self._cells[key] = [column.cell(timing, totals) for column in self._timing_columns]
        return self._cells[key]
