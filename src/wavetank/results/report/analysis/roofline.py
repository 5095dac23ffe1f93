"""A kernel's floating-point operations, against the most that the GPU could do with its bytes."""

import re
from collections import Counter
from typing import NamedTuple

from wavetank.config import GpuConfig
from wavetank.isa.targets import WAVE_SIZE
from wavetank.results.report.analysis.usage import Usage
from wavetank.results.report.reading.listing import Site
from wavetank.results.units import ratio
from wavetank.timing.instructions import MATRIX_KINDS, Kind

_ARITHMETIC = re.compile(
    r"v_(pk_)?(?:(fma|mad|mac|div_fmas)|(dot2)|add|sub|mul|rcp|rsq|sqrt|exp|log|sin|cos)\w*_f\d\d$"
)
_MATRIX_DEPTH = re.compile(r"\d+x\d+x(\d+)")
_LEVELS = ("L1", "L2", "DRAM")


class Point(NamedTuple):
    level: str
    #: Operations for each byte of that level, and the level's bytes a second.
    intensity: float
    bandwidth: float


class Roofline(NamedTuple):
    operations: float
    #: Both in operations a second. The peak is of the kind of arithmetic that it does most.
    rate: float
    peak: float
    arithmetic: str
    points: list[Point]

    @property
    def attainable(self) -> float:
        return min([self.peak, *(point.intensity * point.bandwidth for point in self.points)])


def roofline(usage: Usage) -> Roofline | None:
    """None if it does no floating-point arithmetic. Sampled calls are taken to be like the rest."""
    kinds: Counter[tuple[str, float]] = Counter()
    for site in usage.listing.sites:
        if done := _operations(site):
            kinds[_peak(site, usage.gpu)] += done
    if not kinds:
        return None
    listed = usage.listing.total(lambda site: site["executions"])
    operations = kinds.total() * ratio(usage.calls.total("wave_instructions"), listed)
    (name, per_cycle), cu = kinds.most_common(1)[0][0], usage.gpu.cu
    points = [
        Point(level, operations / moved, usage.bandwidths[level])
        for level in _LEVELS
        if (moved := float(usage.traffic[level].sum()))
    ]
    peak = per_cycle * cu.simds * cu.count * cu.clock_mhz * 1e6
    return Roofline(operations, usage.per_second(operations), peak, name, points)


def _operations(site: Site) -> int:
    """A multiply-add is two. Comparisons, conversions and integers outside matrices are none."""
    name = site.instruction.name
    if site.kind in MATRIX_KINDS and (depth := _MATRIX_DEPTH.search(name)):
        registers = site.instruction.syntax.operands[0].registers
        results = WAVE_SIZE * registers // (2 if site.kind is Kind.MATRIX_F64 else 1)
        return site["executions"] * results * int(depth[1]) * (1 if "smfmac" in name else 2)
    if match := _ARITHMETIC.match(name):
        packed, fused, dot = match.groups()
        return site["active_lanes"] * (2 if packed else 1) * (4 if dot else 2 if fused else 1)
    return 0


def _peak(site: Site, gpu: GpuConfig) -> tuple[str, float]:
    """The name of its arithmetic, and the operations that a SIMD can do of it in a cycle."""
    alu, name = gpu.alu, site.instruction.name
    if site.kind in MATRIX_KINDS:
        element = site.kind.name.lower().partition("_")[2]
        return f"matrix {element}", 2 * getattr(gpu.matrix, f"{element}_rate")
    if site.kind is Kind.PACKED_F32:
        return "packed f32", 4 * WAVE_SIZE / alu.packed_f32_cycles
    if name.endswith("f64"):
        return "f64", 2 * WAVE_SIZE / alu.f64_cycles
    if name.startswith(("v_pk_", "v_dot2")):
        return "packed f16", 4 * WAVE_SIZE / alu.basic_cycles
    return name[-3:], 2 * WAVE_SIZE / alu.basic_cycles
