"""The timing of a whole kernel, from that of a like one or of its first work-groups."""

import math
import statistics
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from wavetank.config import GpuConfig
from wavetank.timing.counters import DISTRIBUTIONS, KernelTiming

#: The rate is measured between these parts of the timed instructions: after the caches have
#: filled, and before the last work-groups leave the GPU partly idle.
_STEADY = (0.55, 0.625, 0.7, 0.775, 0.85)


def scaled(timing: KernelTiming, start_ns: int, cycles: int, ratio: float) -> KernelTiming:
    """A timing with another start and length, and `ratio` times the counts.

    Its instructions keep their counts, of which only the proportions are used.
    """
    duration = round(timing.duration_ns * cycles / max(timing.cycles, 1))
    units, banks = timing.by_compute_unit, timing.by_l2_bank
    if ratio != 1:
        original = units
        units = _times(units.view(np.uint64), ratio).view(units.dtype)
        banks = _times(banks, ratio)
        for name in DISTRIBUTIONS:
            for extreme in ("inverted_least", "most"):
                units[name][extreme] = original[name][extreme]
    counts = units, banks, timing.by_instruction
    return KernelTiming(start_ns, start_ns + duration, cycles, timing.occupancy, *counts)


def _times(counts: NDArray[np.uint64], ratio: float) -> NDArray[np.uint64]:
    return np.asarray(np.minimum(np.rint(counts * ratio), 2.0**63), np.uint64)


def extend_grid(
    config: GpuConfig,
    timing: KernelTiming,
    progress: Sequence[tuple[int, int]],
    timed: int,
    total: int,
) -> tuple[KernelTiming, int]:
    """The timing of `total` instructions, and its error in cycles, from that of the first `timed`.

    `progress` has the instructions that had been run by each of some instants.
    """
    points = [(0, timing.start_ns), *progress, (timed, timing.end_ns)]
    instants = [_instant(points, share * timed) for share in _STEADY]
    rates = [
        (later - earlier) / ((high - low) * timed)
        for (earlier, later), (low, high) in zip(pairwise(instants), pairwise(_STEADY), strict=True)
    ]
    rest = (total - timed) * config.cu.clock_mhz / 1000
    cycles = timing.cycles + round(statistics.fmean(rates) * rest)
    error = statistics.stdev(rates) / math.sqrt(len(rates)) * rest
    return scaled(timing, timing.start_ns, cycles, total / timed), math.ceil(error)


def _instant(points: Sequence[tuple[int, int]], instructions: float) -> float:
    index = bisect_left(points, instructions, key=lambda point: point[0])
    (before, began), (after, ended) = points[index - 1], points[index]
    return began + (ended - began) * (instructions - before) / (after - before)
