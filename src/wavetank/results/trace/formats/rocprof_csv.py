"""The trace in the CSV files of rocprofv3. A row is written when what it is of has ended."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wavetank.config import GpuConfig
from wavetank.results.spreadsheet import as_text
from wavetank.results.trace.counters import COUNTERS, counters_of
from wavetank.results.trace.formats.packing import Output
from wavetank.results.trace.records import PAGING_QUEUE, Ordered, Part, Rows, Shape, What, Work

_RESOURCES = "LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count"
_TIMES = "Start_Timestamp End_Timestamp"
_CALLS = f"Domain Function Process_Id Thread_Id Correlation_Id {_TIMES}"
_HEADINGS = {
    "kernel_trace": "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name "
    f"Correlation_Id {_TIMES} {_RESOURCES} Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z "
    "Grid_Size_X Grid_Size_Y Grid_Size_Z",
    "counter_collection": "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id "
    f"Grid_Size Kernel_Id Kernel_Name Workgroup_Size {_RESOURCES} "
    f"Counter_Name Counter_Value {_TIMES}",
    "kernel_stats": "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev",
    "memory_copy_trace": "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id "
    f"Correlation_Id {_TIMES}",
    "page_migration_trace": "Cause Process_Id Source_Agent_Id Destination_Agent_Id Address Bytes "
    f"{_TIMES}",
    **dict.fromkeys(("hip_api_trace", "hsa_api_trace", "marker_api_trace"), _CALLS),
}


@dataclass(slots=True)
class _Durations:
    calls: int = 0
    total: int = 0
    squares: int = 0
    least: int = 1 << 63
    most: int = 0

    def add(self, durations: list[int]) -> None:
        self.calls += len(durations)
        self.total += sum(durations)
        self.squares += sum(duration * duration for duration in durations)
        self.least, self.most = min(self.least, *durations), max(self.most, *durations)

    @property
    def deviation(self) -> float:
        pairs = self.calls * (self.calls - 1)
        return math.sqrt((self.calls * self.squares - self.total**2) / pairs) if pairs else 0.0


class CsvWriter:
    def __init__(self, folder: Path, gpu: GpuConfig) -> None:
        self._gpu = gpu
        self._files = {
            name: Output(folder / f"{name}.csv", f"{','.join(map(_cell, it.split()))}\n".encode())
            for name, it in _HEADINGS.items()
        }
        self._durations: dict[str, _Durations] = {}
        self._kernel_ids: dict[str, int] = {}
        self._described = functools.lru_cache(maxsize=4096)(self._describe)

    def write(self, batch: Ordered) -> None:
        parts = batch.parts
        if What.KERNEL_END in parts:
            self._write_kernels(parts[What.KERNEL_END])
        if copies := parts.get(What.COPY_END):
            self._write_copies(copies)
        if calls := parts.get(What.CALL_EXIT):
            self._write_calls(calls)
        self._write_markers(parts.get(What.RANGE_END), parts.get(What.MARK))

    def close(self) -> None:
        whole = sum(each.total for each in self._durations.values()) or 1
        ranked = sorted(self._durations.items(), key=lambda item: -item[1].total)
        rows = (
            (
                _cell(name),
                it.calls,
                it.total,
                it.total / it.calls,
                100 * it.total / whole,
                it.least,
                it.most,
                it.deviation,
            )
            for name, it in ranked
        )
        try:
            self._write("kernel_stats", "%s,%d,%d,%f,%f,%d,%d,%f\n", rows)
        finally:
            for file in self._files.values():
                file.close()

    def _write(self, name: str, pattern: str, rows: Iterable[tuple[Any, ...]]) -> None:
        self._files[name].write("".join(map(pattern.__mod__, rows)).encode(errors="replace"))

    def _write_copies(self, ends: Part) -> None:
        copies, migrations = [], []
        columns = _columns(
            ends.rows, "queue", "call", "process", "address", "size", "begin", "time"
        )
        for work, queue, call, process, *rest in zip(ends.work, *columns, strict=True):
            if queue == PAGING_QUEUE and work.route:
                migrations.append((work.name, process, *work.route, *rest))
            else:
                copies.append((_route(work), call, *rest[2:]))
        self._write("memory_copy_trace", '"MEMORY_COPY",%s,%d,%d,%d\n', copies)
        pattern = '"%s",%d,"Agent %d","Agent %d",%d,%d,%d,%d\n'
        self._write("page_migration_trace", pattern, migrations)

    def _write_calls(self, exits: Part) -> None:
        is_hip = np.fromiter(map(_is_hip, exits.names), bool, len(exits.rows))
        names = np.array(exits.names, object)
        for file, chosen in (("hip_api_trace", is_hip), ("hsa_api_trace", ~is_hip)):
            places = np.flatnonzero(chosen)
            columns = _columns(
                exits.rows.take(places), "process", "thread", "call", "begin", "time"
            )
            functions = map(_function, names[places].tolist())
            self._write(file, "%s,%d,%d,%d,%d,%d\n", zip(functions, *columns, strict=True))

    def _write_markers(self, ends: Part | None, marks: Part | None) -> None:
        rows: list[tuple[Any, ...]] = []
        for part, start in ((ends, "begin"), (marks, "time")):
            if part:
                columns = _columns(part.rows, "process", "thread", "number", start, "time")
                rows += zip(map(_cell, part.names), *columns, strict=True)
        rows.sort(key=lambda row: row[-1])
        self._write("marker_api_trace", '"MARKER_CORE_API",%s,%d,%d,%d,%d,%d\n', rows)

    def _write_kernels(self, ends: Part) -> None:
        rows, dispatches = ends.rows, (ends.rows["number"] + 1).tolist()
        agent, queue, process, thread, call, start, end = _columns(
            rows, "agent", "queue", "process", "thread", "call", "begin", "time"
        )
        named, shapes, facts = zip(
            *map(self._described, ends.names, (it.shape for it in ends.work)), strict=True
        )
        self._write(
            "kernel_trace",
            '"KERNEL_DISPATCH","Agent %d",%d,0,%d,%d,%s,%d,%d,%d,%s\n',
            zip(agent, queue, thread, dispatches, named, call, start, end, shapes, strict=True),
        )
        heads = zip(call, dispatches, agent, queue, process, thread, facts, strict=True)
        lines = [
            [f"{head},{cell},{times}\n" for cell in cells if cell]
            for head, times, *cells in zip(
                map('%d,%d,"Agent %d",%d,%d,%d,%s'.__mod__, heads),
                map("%d,%d".__mod__, zip(start, end, strict=True)),
                *self._counter_cells(ends.work),
                strict=True,
            )
        ]
        self._files["counter_collection"].write(
            "".join(map("".join, lines)).encode(errors="replace")
        )
        by_name: dict[str, list[int]] = {}
        for name, duration in zip(ends.names, (rows["time"] - rows["begin"]).tolist(), strict=True):
            by_name.setdefault(name, []).append(duration)
        for name, durations in by_name.items():
            self._durations.setdefault(name, _Durations()).add(durations)

    def _counter_cells(self, kernels: list[Work]) -> Iterable[list[str]]:
        for counter, values in zip(COUNTERS, counters_of(kernels, self._gpu), strict=True):
            if not np.isnan(values).all():
                pattern = f'"{counter.name}",{"%d" if counter.is_whole else "%f"}'
                yield ["" if math.isnan(value) else pattern % value for value in values.tolist()]

    def _describe(self, name: str, shape: Shape) -> tuple[str, str, str]:
        """The cells that a kernel's launches of one shape have in common."""
        grid, group, sizes, registers = shape
        named = f"{self._kernel_ids.setdefault(name, len(self._kernel_ids) + 1)},{_cell(name)}"
        resources = ",".join(map(str, (*sizes, *registers)))
        extents = ",".join(map(str, (resources, *group, *grid)))
        return named, extents, f"{math.prod(grid)},{named},{math.prod(group)},{resources}"


def _columns(rows: Rows, *names: str) -> list[list[int]]:
    return [rows[name].tolist() for name in names]


def _cell(text: str) -> str:
    return '"' + as_text(text).replace('"', '""') + '"'


@functools.cache
def _is_hip(name: str) -> bool:
    return name.startswith("hip")


@functools.cache
def _function(name: str) -> str:
    if _is_hip(name):
        return f'"HIP_RUNTIME_API","{name}"'
    table = "AMD_EXT" if "_amd_" in name else "IMAGE_EXT" if "_ext_" in name else "CORE"
    return f'"HSA_{table}_API","{name}"'


def _route(work: Work) -> str:
    if work.route is None:
        return '"MEMORY_COPY_NONE",0,"",""'
    source, destination = ("DEVICE" if agent else "HOST" for agent in work.route)
    return '"MEMORY_COPY_{}_TO_{}",0,"Agent {}","Agent {}"'.format(source, destination, *work.route)
