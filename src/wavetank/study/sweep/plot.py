"""Draws the time of a sweep's kernels against its first key, with a line for the others' values."""

import io
import math
from collections import Counter
from collections.abc import Iterable, Sequence

import matplotlib
from matplotlib.figure import Figure

from wavetank.study.sweep.points import Point, label_of

_MOST_NAMED_LINES = 20
_MARKERS = "osD^v"
_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "wavetank"}


def plot(points: Sequence[Point], rows: Iterable[tuple[Point, dict[str, str]]]) -> str:
    """As SVG. A point that has no rows leaves a gap."""
    nanoseconds: Counter[str] = Counter()
    for point, row in rows:
        nanoseconds[point.label] += int(row["duration_ns"] or 0)
    first, *others = points[0].values
    lines: dict[str, list[float]] = {}
    for point in points:
        line = lines.setdefault(label_of({key: point.values[key] for key in others}), [])
        line.append(nanoseconds.get(point.label, math.nan) / 1000)
    ticks = list(dict.fromkeys(point.values[first] for point in points))
    text = io.StringIO()
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(8, 4.5), layout="constrained")
        axes = figure.subplots()
        for number, (label, times) in enumerate(lines.items()):
            axes.plot(times, marker=_MARKERS[number % len(_MARKERS)], label=label)
        axes.set_xticks(range(len(ticks)), ticks)
        axes.set(xlabel=first, ylabel="time of the timed kernels (µs)")
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.grid(axis="y", alpha=0.3)
        if others and len(lines) <= _MOST_NAMED_LINES:
            figure.legend(loc="outside right upper", frameon=False)
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
