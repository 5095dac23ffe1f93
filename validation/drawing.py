"""Draws simulated against measured values, with a panel for each unit of each suite."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from validation.families import APPLICATIONS, Result
from validation.report import gpus_of
from wavetank.config import preset_names

_MARKERS = "P*Xo^vsD"
_COLUMNS, _PANEL_INCHES = 3, 3.6
#: Text stays text, and the same results give the same file.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "wavetank"}


def draw(results: Sequence[Result], path: Path) -> None:
    panels: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        panels.setdefault((result.suite, result.unit), []).append(result)
    columns, rows = min(len(panels), _COLUMNS), -(-len(panels) // _COLUMNS)
    figure = Figure((columns * _PANEL_INCHES, rows * _PANEL_INCHES), layout="constrained")
    for number, ((suite, unit), chosen) in enumerate(panels.items(), 1):
        _panel(figure.add_subplot(rows, columns, number), suite, unit, chosen)
    with matplotlib.rc_context(_SVG_STYLE):
        figure.savefig(path, metadata={"Date": None})


def _panel(axes: Axes, suite: str, unit: str, results: Sequence[Result]) -> None:
    values = [value for result in results for value in (result.measured, result.simulated)]
    ends, band = (min(values) / 1.5, max(values) * 1.5), 0.2 if suite == APPLICATIONS else 0.1
    lower, upper = ([end * (1 + side * band) for end in ends] for side in (-1, 1))
    axes.fill_between(ends, lower, upper, color="0.85", label=f"within {band:.0%}")
    for gpu in gpus_of(results):
        pairs = [(result.measured, result.simulated) for result in results if result.gpu == gpu]
        style = preset_names().index(gpu)
        axes.plot(*zip(*pairs, strict=True), f"C{style}{_MARKERS[style]}", markersize=3, label=gpu)
    axes.set(title=suite, xlabel=f"measured, {unit}", ylabel=f"simulated, {unit}")
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    axes.minorticks_off()
    axes.legend(fontsize="small", loc="upper left")
