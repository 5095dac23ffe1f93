"""`stats.txt`: the timed kernels of a run, in one dump or in a dump for each."""

import time
from dataclasses import fields
from pathlib import Path

from wavetank.config import GpuConfig
from wavetank.device.events import PagesMoved, StatisticsRequested
from wavetank.results.paging import PagingTotals
from wavetank.results.stats.format import dump, scalar
from wavetank.results.stats.gpu import TICKS_PER_NS, GpuStatistics
from wavetank.results.stats.style import StatsStyle
from wavetank.timing.counters import KernelTiming

_TICKS_PER_SECOND = 10**12


class StatsFile:
    """Tick 0 is the start of the first kernel to end."""

    def __init__(self, path: Path, gpu: GpuConfig, style: StatsStyle) -> None:
        self._gpu, self._style = gpu, style
        self._file = path.open("x", encoding="utf-8")
        self._gpus: dict[int, GpuStatistics] = {}
        self._paging = PagingTotals()
        self._origin_ns: int | None = None
        self._tick = self._dumped_tick = 0
        self._dumped_at = time.monotonic()

    def add(self, gpu: int, timing: KernelTiming) -> None:
        if self._origin_ns is None:
            self._origin_ns = timing.start_ns
        self._tick = max(self._tick, (timing.end_ns - self._origin_ns) * TICKS_PER_NS)
        if gpu not in self._gpus:
            self._gpus[gpu] = GpuStatistics(self._gpu, f"system{gpu or ''}", self._style.cpus)
        self._gpus[gpu].add(timing)
        if self._style.each_kernel:
            self.serve(StatisticsRequested(dump=True, reset=True))

    def serve(self, request: StatisticsRequested) -> None:
        if request.dump:
            self._dump()
        if request.reset:
            self._gpus.clear()
            self._paging = PagingTotals()
            self._dumped_tick, self._dumped_at = self._tick, time.monotonic()

    def add_paging(self, event: PagesMoved) -> None:
        self._paging.add(event)

    def close(self) -> None:
        with self._file:
            if self._gpus or self._paging or not self._file.tell():
                self._dump()

    def _dump(self) -> None:
        ticks, now = self._tick - self._dumped_tick, time.monotonic()
        rows = [
            scalar("simSeconds", ticks / _TICKS_PER_SECOND, "Simulated time", "Second"),
            scalar("simTicks", ticks, "Simulated time", "Tick"),
            scalar("finalTick", self._tick, "Simulated time since the first kernel", "Tick"),
            scalar("simFreq", _TICKS_PER_SECOND, "Ticks in a second", "(Tick/Second)"),
            scalar("hostSeconds", round(now - self._dumped_at, 2), "Wall time", "Second"),
        ]
        for _, statistics in sorted(self._gpus.items()):
            rows += statistics.rows()
        for total in fields(self._paging) if self._paging else ():
            name, about = f"system.paging.{total.name}", total.metadata
            rows.append(scalar(name, getattr(self._paging, total.name), *about.values()))
        self._file.write(dump(rows))
        self._file.flush()
