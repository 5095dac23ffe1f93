"""A few lines on where a timed run's GPU time went."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from wavetank.cli.text.table import format_table, shortened
from wavetank.config import GpuConfig
from wavetank.device.dispatcher import Status
from wavetank.device.events import EventStream, KernelEnded, PagesMoved, Unrepeatable
from wavetank.plurals import counted
from wavetank.results.paging import PagingTotals
from wavetank.results.totals import Totals
from wavetank.results.units import duration
from wavetank.timing.counters import WAVE_STATES, KernelTiming

_MOST_ROWS = 5
_LONGEST_NAME = 40
_HEADINGS = ("calls", "time", "waves/CU", "L1 hits", "L2 hits", "GB/s", "main stall", "kernel")
_TEXT_HEADINGS = ("waves/CU", "main stall", "kernel")
_STALLS = tuple(state for state in WAVE_STATES if state.startswith("stall_"))
_TRAFFIC = ("dram_read_bytes", "dram_write_bytes", "link_bytes")
_COUNTERS = (
    *("l1_hits", "l1_accesses", "l2_hits", "l2_accesses"),
    *("wave_cycles", *_STALLS, *_TRAFFIC),
)
_UNREPEATABLE = "The host's speed decided how kernels overlapped, so another run may differ."
_INCOMPLETE = "Kernels that faulted or were cancelled are left out."


@dataclass
class _Calls:
    """The runs of one kernel."""

    count: int = 0
    nanoseconds: int = 0
    #: The time that was spent at each occupancy.
    occupancies: Counter[str] = field(default_factory=Counter)
    counters: Counter[str] = field(default_factory=Counter)

    def add(self, timing: KernelTiming) -> None:
        totals, held = Totals.of(timing), timing.occupancy
        self.count += 1
        self.nanoseconds += timing.duration_ns
        self.occupancies[f"{held.waves_per_cu} ({held.limiter})"] += timing.duration_ns
        for name in _COUNTERS:
            self.counters[name] += totals[name]


class Summary:
    def __init__(self, gpu: GpuConfig, events: EventStream) -> None:
        self._gpu = gpu
        self._kernels: defaultdict[str, _Calls] = defaultdict(_Calls)
        self._functional = self._estimates = 0
        #: Estimates from the same samples err the same way, so their errors add up.
        self._error_ns = 0.0
        self._remarks: set[str] = set()
        self._paging = PagingTotals()
        events.subscribe(PagesMoved, self._paging.add)
        events.subscribe(KernelEnded, self._kernel_ended)
        events.subscribe(Unrepeatable, lambda _: self._remarks.add(_UNREPEATABLE))

    def text(self, results: Path) -> str:
        ranked = sorted(self._kernels.items(), key=lambda item: -item[1].nanoseconds)
        count = sum(calls.count for _, calls in ranked)
        time = duration(sum(calls.nanoseconds for _, calls in ranked))
        what = f"{counted(count, 'kernel')} took {time}" if count else "no kernel was timed"
        lines = [f"{what} on {self._gpu.name}; the results are in {results}"]
        if ranked:
            rows = (_row(name, calls) for name, calls in ranked[:_MOST_ROWS])
            lines += format_table(_HEADINGS, rows, left=_TEXT_HEADINGS).split("\n")
        if rest := [calls for _, calls in ranked[_MOST_ROWS:]]:
            time = duration(sum(calls.nanoseconds for calls in rest))
            lines.append(f"and {len(rest):,} more, with {time} in all")
        if self._estimates:
            share = self._error_ns / max(sum(calls.nanoseconds for _, calls in ranked), 1)
            lines.append(
                f"Sampled: {self._estimates:,}. The total's estimated error is {share:.1%}."
            )
        if self._functional:
            lines.append(f"Run functionally, and left out: {self._functional:,}.")
        if self._paging:
            lines.append(self._paging.sentence())
        return "\n  ".join([*lines, *sorted(self._remarks)])

    def _kernel_ended(self, event: KernelEnded) -> None:
        dispatch = event.dispatch
        if dispatch.number is None:
            return
        if dispatch.timing:
            self._kernels[dispatch.kernel.name].add(dispatch.timing)
            if dispatch.cycles_error is not None:
                self._estimates += 1
                self._error_ns += dispatch.cycles_error * 1000 / self._gpu.cu.clock_mhz
        elif dispatch.status is Status.FINISHED:
            self._functional += 1
        else:
            self._remarks.add(_INCOMPLETE)


def _row(name: str, calls: _Calls) -> tuple[object, ...]:
    counters = calls.counters
    stall = max(_STALLS, key=counters.__getitem__)
    cause = stall.removeprefix("stall_").removesuffix("_cycles")
    traffic = sum(counters[it] for it in _TRAFFIC)
    return (
        f"{calls.count:,}",
        duration(calls.nanoseconds),
        calls.occupancies.most_common(1)[0][0],
        _share(counters["l1_hits"], counters["l1_accesses"]),
        _share(counters["l2_hits"], counters["l2_accesses"]),
        f"{traffic / max(calls.nanoseconds, 1):,.1f}",
        f"{_share(counters[stall], counters['wave_cycles'])} {cause}" if counters[stall] else None,
        shortened(name, _LONGEST_NAME),
    )


def _share(part: int, whole: int) -> str | None:
    return f"{part / whole:.0%}" if whole else None
