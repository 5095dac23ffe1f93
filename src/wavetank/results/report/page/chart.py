"""Where the parts of a roofline chart go. Both axes are logarithmic."""

import math
from typing import NamedTuple

from wavetank.results.report.analysis.roofline import Roofline
from wavetank.results.units import amount, significant

LEFT, RIGHT, TOP, BOTTOM = 48, 392, 12, 196
_MOST_TICKS = 6


class _Axis(NamedTuple):
    #: In powers of ten, and in the drawing.
    low: int
    high: int
    start: int
    end: int

    def at(self, value: float) -> float:
        share = (math.log10(value) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[float]:
        step = math.ceil((self.high - self.low) / _MOST_TICKS)
        return [10.0**power for power in range(self.low, self.high + 1, step)]


def _axis(values: list[float], start: int, end: int) -> _Axis:
    powers = [math.log10(value) for value in values]
    return _Axis(math.floor(min(powers) - 0.2), math.ceil(max(powers) + 0.2), start, end)


class Chart:
    def __init__(self, roof: Roofline) -> None:
        ridges = [roof.peak / point.bandwidth for point in roof.points]
        across = _axis([1, *ridges, *(point.intensity for point in roof.points)], LEFT, RIGHT)
        up = _axis([roof.rate, roof.peak, roof.peak / 20], BOTTOM, TOP)
        self.columns = [(across.at(it), significant(it)) for it in across.ticks]
        self.rows = [(up.at(it), amount(it, "")) for it in up.ticks]
        self.peak = across.at(min(ridges, default=10.0**across.low)), up.at(roof.peak)
        #: For each level: its name, its slope's two ends, and the kernel's place.
        self.levels = []
        for point, ridge in zip(roof.points, ridges, strict=True):
            foot = max(10.0**across.low, 10.0**up.low / point.bandwidth)
            slope = across.at(foot), up.at(foot * point.bandwidth), across.at(ridge), self.peak[1]
            self.levels.append((point, slope, (across.at(point.intensity), up.at(roof.rate))))
