"""A comparison in the terminal."""

import textwrap
from collections.abc import Iterator

from wavetank.binary.reading import printable
from wavetank.cli.text.table import LEAST_ROWS, format_table, shortened
from wavetank.results.report.comparison import Comparison, Pair, figures
from wavetank.results.report.kernel import KernelReport
from wavetank.results.units import count, duration

_MOST_SETTINGS, _LONGEST_NAME = 6, 50


def diff_text(comparison: Comparison, explained: int) -> str:
    parts = ["\n".join(_introduction(comparison))]
    for by_time in (True, False):
        if pairs := [pair for pair in comparison.pairs if pair.by_time == by_time]:
            totals = comparison.totals if by_time == comparison.by_time else None
            parts.append(_table(pairs, totals, max(explained, LEAST_ROWS)))
    changed = [it for it in comparison.pairs if it.difference and it.before and it.after]
    parts += (_details(pair) for pair in changed[:explained])
    return "\n\n".join(parts)


def _introduction(comparison: Comparison) -> Iterator[str]:
    for label, run in zip(("before", "after"), comparison.runs, strict=True):
        yield f"{label + ':':7} {run.title}, {run.command} on {run.gpu.name}"
        yield from (f"{'':7} {note}" for note in run.notes())
    settings = [f"{key} {old} -> {new}" for key, (old, new) in comparison.settings.items()]
    if settings:
        more = [f"and {len(settings) - _MOST_SETTINGS} more"] * (len(settings) > _MOST_SETTINGS)
        yield printable(f"{'GPU:':7} {', '.join(settings[:_MOST_SETTINGS] + more)}")


def _table(pairs: list[Pair], totals: tuple[float, float] | None, most: int) -> str:
    by_time = pairs[0].by_time
    show = duration if by_time else count
    rows: list[tuple[object, ...]] = [
        (
            *(_cost(kernel, by_time) for kernel in (pair.before, pair.after)),
            _signed(show(pair.difference)),
            _change(*pair.costs) if pair.before and pair.after else "new" if pair.after else "gone",
            pair.both(lambda kernel: count(len(kernel.calls))),
            pair.both(lambda kernel: shortened(kernel.name, _LONGEST_NAME)),
        )
        for pair in pairs[:most]
    ]
    if len(pairs) > most:
        rows.append(("", "", "", "", "", f"and {len(pairs) - most:,} more, which changed less"))
    if totals and len(pairs) > 1:
        difference = _signed(show(totals[1] - totals[0]))
        rows.append((*map(show, totals), difference, _change(*totals), "", "in all"))
    headings = ("before", "after", "difference", "change", "calls", "kernel")
    title = "Time (modelled)" if by_time else "Instructions (exact)"
    return f"{title}\n{format_table(headings, rows, left=headings[-1:])}"


def _details(pair: Pair) -> str:
    """The figures that both sides have, and in which they differ."""
    assert pair.before and pair.after
    old, new = figures(pair.before), figures(pair.after)
    rows = [
        (
            name,
            value,
            other,
            "exact" if name in old["exact"] and name in new["exact"] else "modelled",
        )
        for name, value in (old["modelled"] | old["exact"]).items()
        if (other := (new["modelled"] | new["exact"]).get(name, value)) != value
        and (pair.by_time or name in old["exact"])
    ]
    table = (
        format_table(("", "before", "after", ""), rows, left=("",)) if rows else "about the same"
    )
    return f"{pair.name}\n{textwrap.indent(table, '  ')}"


def _cost(kernel: KernelReport | None, by_time: bool) -> str | None:
    if kernel is None:
        return None
    return kernel.time if by_time else count(kernel.instructions)


def _signed(number: str) -> str:
    return number if number.startswith("-") else f"+{number}"


def _change(old: float, new: float) -> str | None:
    return f"{new / old - 1:+.1%}" if old else None
