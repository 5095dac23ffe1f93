"""A report in the terminal."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from wavetank.cli.text.table import LEAST_ROWS, format_table, shortened
from wavetank.plurals import counted
from wavetank.results.report.analysis import blame
from wavetank.results.report.kernel import STATES, KernelReport
from wavetank.results.report.reading.run import Run
from wavetank.results.units import amount, count, duration, percent, significant
from wavetank.timing.counters import CHARGED_STATES

_MOST_LINES, _LONGEST_NAME, _LABEL_WIDTH = 5, 60, 13
#: A smaller share of the time is left out.
_VISIBLE = 0.02


def report_text(run: Run, kernels: Sequence[KernelReport], explained: int) -> str:
    calls = run.calls
    took = f", {duration(calls.total('duration_ns'))} in all" if calls.are_timed.any() else ""
    what = f"{counted(len(calls), 'call')} of {counted(len(run.kernels), 'kernel')}"
    parts = ["\n".join([f"{run.command} on {run.gpu.name}: {what}{took}", *run.notes()])]
    if kernels:
        parts.append(_table(kernels, max(explained, LEAST_ROWS)))
    timed = [kernel for kernel in kernels if kernel.is_timed]
    parts += ("\n".join(_explanation(*each)) for each in enumerate(timed[:explained], 1))
    if len(timed) > explained:
        parts.append("--top N or --kernel REGEX explains the others.")
    return "\n\n".join(parts)


def _table(kernels: Sequence[KernelReport], most: int) -> str:
    headings = ("", "time (modelled)", "share", "calls", "instructions (exact)", "bound", "kernel")
    rows = (
        (
            rank,
            kernel.time,
            percent(kernel.share) if kernel.is_timed else None,
            kernel.call_count,
            count(kernel.instructions),
            kernel.bound,
            shortened(kernel.name, _LONGEST_NAME),
        )
        for rank, kernel in enumerate(kernels[:most], 1)
    )
    more = f"\nand {len(kernels) - most:,} more" * (len(kernels) > most)
    return format_table(headings, rows, left=headings[-2:]) + more


def _explanation(rank: int, kernel: KernelReport) -> Iterator[str]:
    verdict, occupancy = kernel.verdict, kernel.occupancy
    yield f"{rank}. {kernel.name}"
    yield f"  {verdict.sentence}"
    if culprit := verdict.culprit:
        yield _entry("where", f"{culprit.label} has {percent(culprit.share)} of {culprit.what}:")
        yield _entry("", _code(kernel, culprit), wrap=False)
        if kernel.could_have_lines:
            yield _entry("", "Compile with -g to see its source line.")
    yield from (_entry("try", text) for text in verdict.advice)
    yield from (_entry("also", text) for text in verdict.remarks)
    yield "\n  Exact"
    yield _entry("launch", _pairs(kernel.resources))
    held = f"room for {occupancy.held} of {occupancy.slots} waves in a compute unit"
    yield _entry("occupancy", f"{held}, limited by {occupancy.limiter}")
    counts = [_entry("counts", _pairs(kernel.counts))]
    modelled = ["\n  Modelled" + ", and in part estimated by sampling" * kernel.is_sampled]
    yield from modelled + counts if kernel.is_sampled else counts + modelled
    yield from _modelled(kernel)


def _modelled(kernel: KernelReport) -> Iterator[str]:
    timed = len(kernel.timed)
    mean = duration(kernel.nanoseconds / timed)
    each = f", {mean} for each of {timed:,} calls" if timed > 1 else ""
    waves = f"{significant(kernel.occupancy.achieved)} waves in a compute unit on average"
    yield _entry("time", f"{kernel.time}{each}, with {waves}")
    yield _entry("busy", _shares(kernel.busy))
    yield _entry("waves", _shares({STATES[state]: it for state, it in kernel.states.items()}))
    if roof := kernel.roofline:
        intensity = ", ".join(f"{significant(it.intensity)} at {it.level}" for it in roof.points)
        yield _entry(
            "roofline",
            f"{amount(roof.rate, 'FLOP/s')} under a roof of {amount(roof.attainable, 'FLOP/s')}; "
            f"the {roof.arithmetic} peak is {amount(roof.peak, 'FLOP/s')}"
            + f"; FLOP/B: {intensity}"
            * bool(intensity),
        )
    levels = (
        (
            level.name,
            amount(level.bytes, "B"),
            amount(level.per_second, "B/s"),
            percent(level.busy),
            None if level.hit_rate is None else percent(level.hit_rate),
        )
        for level in kernel.levels
    )
    headings: Sequence[str] = ("level", "traffic", "rate", "busy", "hits")
    yield _entry("memory", format_table(headings, levels, left=headings[:1]), wrap=False)
    if lines := [it for it in blame.culprits(kernel.listing, blame.TIME) if it.share >= _VISIBLE]:
        headings = ("time", "mostly", "at", "code")
        rows = (_line(kernel, culprit) for culprit in lines[:_MOST_LINES])
        yield _entry("stalls", format_table(headings, rows, left=headings[1:]), wrap=False)


def _line(kernel: KernelReport, culprit: blame.Culprit) -> tuple[str, ...]:
    state = max(CHARGED_STATES, key=lambda state: sum(site[state] for site in culprit.sites))
    at = culprit.label if culprit.place else f"{culprit.site.offset:+#x}"
    code = _code(kernel, culprit).partition("\n")[0]
    return percent(culprit.share), STATES[state], at, shortened(code, _LONGEST_NAME)


def _code(kernel: KernelReport, culprit: blame.Culprit) -> str:
    source = kernel.listing.source_line(culprit.place).strip() if culprit.place else ""
    return f"{source}\n{culprit.site.text}".lstrip()


def _pairs(facts: Mapping[str, str]) -> str:
    return _listed(f"{name} {value}" for name, value in facts.items())


def _shares(shares: Mapping[str, float]) -> str:
    ranked = sorted(shares.items(), key=lambda item: -item[1])
    visible = [f"{name} {percent(share)}" for name, share in ranked if share >= _VISIBLE]
    return _listed(visible) or "next to nothing"


def _listed(items: Iterable[str]) -> str:
    """`_entry` breaks lines only between them."""
    return "; ".join(item.replace(" ", "\0") for item in items)


def _entry(label: str, text: str, *, wrap: bool = True) -> str:
    width = max(min(shutil.get_terminal_size((100, 0)).columns, 120) - _LABEL_WIDTH - 2, 40)
    lines = textwrap.wrap(text, width, break_on_hyphens=False) if wrap else text.split("\n")
    body = ("\n  " + " " * _LABEL_WIDTH).join(lines).replace("\0", " ")
    return f"    {label:{_LABEL_WIDTH - 2}}{body}"
