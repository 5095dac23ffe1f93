"""All that a report shows of the calls of one kernel, ready for the terminal and the page."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

from wavetank.isa.targets import TARGETS, WAVE_SIZE
from wavetank.plurals import plural
from wavetank.results.report.analysis.roofline import Roofline, roofline
from wavetank.results.report.analysis.usage import Usage
from wavetank.results.report.analysis.verdict import Verdict
from wavetank.results.report.reading.calls import Calls
from wavetank.results.report.reading.listing import Listing
from wavetank.results.report.reading.run import Run
from wavetank.results.units import amount, count, duration, percent, ratio
from wavetank.timing.counters import WAVE_STATES

_SHAPE = tuple(f"{extent}_{axis}" for extent in ("grid", "group") for axis in "xyz")
_OUTCOMES = ("hits", "accesses")
MIX = {
    "valu": "vector ALU",
    "matrix": "matrix",
    "salu": "scalar ALU",
    "vmem": "vector memory",
    "smem": "scalar memory",
    "lds": "LDS",
    "branch": "branch",
}
_STATE_NAMES = {
    "issue_cycles": "issuing",
    "stall_unit_cycles": "busy unit",
    "stall_queue_cycles": "full queue",
    "stall_lds_scalar_cycles": "LDS or scalar memory",
}
#: Each state of a wave, and its name in a report.
STATES = {
    state: _STATE_NAMES.get(state) or " ".join(state.split("_")[1:-1]) for state in WAVE_STATES
}


class Level(NamedTuple):
    name: str
    bytes: float
    per_second: float
    busy: float
    #: None where there is no cache, or it had no access.
    hit_rate: float | None


class Occupancy(NamedTuple):
    """Waves in a compute unit."""

    held: int
    slots: int
    limiter: str
    achieved: float


class KernelReport:
    """What needs the model is only for a kernel that `is_timed`."""

    def __init__(self, run: Run, calls: Calls, listing: Listing | None = None) -> None:
        self._run, self.calls, self._listing = run, calls, listing
        self.name = calls.text("name", 0)
        self.nanoseconds = calls.total("duration_ns")
        self.instructions = calls.total("wave_instructions")
        self.is_timed = self.nanoseconds > 0

    @property
    def share(self) -> float:
        return ratio(self.nanoseconds, self._run.calls.total("duration_ns"))

    @cached_property
    def timed(self) -> Calls:
        return self.calls.only(self.calls.are_timed)

    @cached_property
    def is_sampled(self) -> bool:
        return len(self.timed.where("mode", "sampled")) > 0

    @property
    def error(self) -> float:
        """Of its time, as a share. Sampled calls have the same samples, so their errors add up."""
        return ratio(self.calls.total("cycles_error"), self.calls.total("cycles"))

    @property
    def time(self) -> str | None:
        if not self.is_timed:
            return None
        time = duration(self.nanoseconds)
        return f"{time} +-{self.error:.1%}" if self.is_sampled else time

    @property
    def call_count(self) -> str:
        whole, timed = len(self.calls), len(self.timed)
        return f"{timed:,} of {whole:,}" if 0 < timed < whole else f"{whole:,}"

    @cached_property
    def listing(self) -> Listing:
        return self._listing or self._run.listings.of(self.name)

    @property
    def could_have_lines(self) -> bool:
        """Whether -g would give them. A framework's kernels are not the user's to compile."""
        return not self.listing.places and not self.calls.text("operator", 0)

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.timed, self._run.gpu, self.listing)

    @cached_property
    def verdict(self) -> Verdict:
        return Verdict(self.usage)

    @property
    def bound(self) -> str | None:
        return self.verdict.bound.name if self.is_timed else None

    @cached_property
    def roofline(self) -> Roofline | None:
        return roofline(self.usage)

    @property
    def shape(self) -> str:
        """The work-groups of its longest call, and the work-items of each."""
        row = self.calls.longest
        extents = [max(int(self.calls[column][row]), 1) for column in _SHAPE]
        grid, group = extents[:3], extents[3:]
        groups = [math.ceil(whole / size) for whole, size in zip(grid, group, strict=True)]
        return f"{_extent(groups)} {plural(max(groups), 'group')} of {_extent(group)}"

    @cached_property
    def shapes(self) -> list[Calls]:
        return self.calls.grouped(*_SHAPE)

    def part(self, calls: Calls) -> KernelReport:
        return KernelReport(self._run, calls, self.listing)

    @property
    def occupancy(self) -> Occupancy:
        """What its longest call can hold, and the mean of all its calls."""
        calls, cu, row = self.timed, self._run.gpu.cu, self.timed.longest
        return Occupancy(
            int(calls["occupancy_waves"][row]),
            cu.simds * cu.waves_per_simd,
            calls.text("occupancy_limiter", row),
            calls.total("wave_cycles") / calls.total("cycles") / cu.count,
        )

    @property
    def busy(self) -> dict[str, float]:
        """The share of the time in which each unit works."""
        lacking = () if TARGETS[self._run.gpu.target].accumulators else ("matrix cores",)
        usage = self.usage
        return {unit: usage.of_time(it) for unit, it in usage.busy.items() if unit not in lacking}

    @property
    def states(self) -> dict[str, float]:
        return {state: self.usage.of_waves(self.timed[state]) for state in STATES}

    @property
    def levels(self) -> list[Level]:
        """The memory-side cache serves all that crosses the fabric."""
        usage, levels = self.usage, []
        names = {"fabric": "L3" if self._run.gpu.l3.size else None}
        for level, moved in usage.traffic.items():
            if name := names.get(level, level):
                hits, asked = (self.timed.total(f"{name.lower()}_{it}") for it in _OUTCOMES)
                total, busy = float(moved.sum()), usage.of_time(usage.busy[level])
                rate = hits / asked if asked else None
                levels.append(Level(name, total, usage.per_second(total), busy, rate))
        return levels

    @property
    def resources(self) -> dict[str, str]:
        """Exact facts, of its longest call."""
        calls, row, listing = self.calls, self.calls.longest, self.listing
        facts = {"grid": self.shape}
        if listing.variants:
            facts |= {"VGPRs": count(listing.vgprs), "SGPRs": count(listing.sgprs)}
        facts["LDS size"] = f"{count(calls['lds_bytes'][row])} B"
        facts["scratch size"] = f"{count(calls['scratch_bytes'][row])} B"
        if operator := calls.text("operator", row):
            facts["operator"] = operator
        return facts

    @property
    def counts(self) -> dict[str, str]:
        """Of its timed calls if it has any. They are exact, unless it `is_sampled`."""
        if not self.is_timed:
            return {"instructions": count(self.instructions)}
        calls = self.timed
        counts = {"instructions": count(calls.total("wave_instructions"))}
        for prefix, name in MIX.items():
            if (total := calls.total(f"{prefix}_instructions")) or prefix != "matrix":
                counts[name] = count(total)
        if lanes := WAVE_SIZE * calls.total("valu_instructions"):
            counts["active lanes"] = percent(calls.total("valu_active_lanes") / lanes)
        if self.roofline:
            counts["arithmetic"] = amount(self.roofline.operations, "FLOP")
        return counts


def _extent(sizes: list[int]) -> str:
    while len(sizes) > 1 and sizes[-1] == 1:
        sizes = sizes[:-1]
    return " x ".join(map(count, sizes))
