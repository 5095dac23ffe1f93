"""Two runs, kernel by kernel."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from wavetank.results.report.kernel import MIX, KernelReport
from wavetank.results.report.reading.calls import Calls
from wavetank.results.report.reading.run import Run
from wavetank.results.units import amount, count, duration, percent

_DECORATION = re.compile(r"^void |\(anonymous namespace\)::|[<(].*")


class Pair(NamedTuple):
    """A kernel in both runs, or in one."""

    before: KernelReport | None
    after: KernelReport | None
    #: Whether times are compared. If not, instructions are.
    by_time: bool

    def both(self, show: Callable[[KernelReport], str]) -> str:
        """Once if it is the same on both sides."""
        return " -> ".join(dict.fromkeys(show(it) for it in (self.before, self.after) if it))

    @property
    def name(self) -> str:
        return self.both(lambda kernel: kernel.name)

    @property
    def costs(self) -> tuple[float, float]:
        before, after = (
            0.0 if it is None else it.nanoseconds if self.by_time else it.instructions
            for it in (self.before, self.after)
        )
        return before, after

    @property
    def difference(self) -> float:
        return self.costs[1] - self.costs[0]


class Comparison:
    def __init__(self, before: Run, after: Run, pattern: re.Pattern[str] | None = None) -> None:
        self.runs = before, after
        old, new = (
            {name: it for name, it in run.kernels.items() if not pattern or pattern.search(name)}
            for run in self.runs
        )
        pairs = [self._pair(*sides) for sides in _matches(old, new)]
        #: What changed most comes first, and times before instructions.
        self.pairs = sorted(pairs, key=lambda it: (not it.by_time, -abs(it.difference)))
        self.by_time = any(pair.by_time for pair in pairs)

    @property
    def totals(self) -> tuple[float, float]:
        """Of time, if any is compared."""
        costs = [pair.costs for pair in self.pairs if pair.by_time == self.by_time]
        return sum(cost[0] for cost in costs), sum(cost[1] for cost in costs)

    @property
    def settings(self) -> dict[str, tuple[object, object]]:
        """The parameters in which the two GPUs differ."""
        old, new = (run.settings for run in self.runs)
        return {
            key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)
        }

    def objections(self, limit_percent: float) -> Iterator[str]:
        """Why a gate fails. It passes only what it has been able to compare."""
        for run in self.runs:
            yield from (f"{run.title}: {flaw}" for flaw in run.flaws())
        timed = [run for run in self.runs if run.calls.are_timed.any()]
        if len(timed) == 1:
            yield f"Only {timed[0].title} was timed."
        if all(len(run.calls) for run in self.runs) and not all(self.totals):
            yield "The runs have nothing to compare."
        costs = [(it.name, *it.costs, it.by_time) for it in self.pairs if it.before and it.after]
        if len(self.pairs) > len(costs):
            costs.append(("The whole", *self.totals, self.by_time))
        for name, old, new, by_time in costs:
            if old and 100 * (new - old) > limit_percent * old:
                grown = "time" if by_time else "instructions"
                yield f"{name}: {new / old - 1:+.2%} {grown}, above {limit_percent:g}%."

    def _pair(self, *sides: Calls | None) -> Pair:
        """Times are compared only where both sides have them for the same calls, or for all."""
        old, new = sides
        if old and new and len(old) == len(new) and (both := old.are_timed & new.are_timed).any():
            sides, by_time = (old.only(both), new.only(both)), True
        elif old and new:
            by_time = bool(old.are_timed.all() and new.are_timed.all())
        else:
            is_timed = all(run.calls.are_timed.any() for run in self.runs)
            by_time = is_timed and any(side.are_timed.any() for side in sides if side)
        before, after = (
            KernelReport(run, calls) if calls else None
            for run, calls in zip(self.runs, sides, strict=True)
        )
        return Pair(before, after, by_time)


def _matches(old: dict[str, Calls], new: dict[str, Calls]) -> Iterator[Sequence[Calls | None]]:
    """By name, and then by name without arguments. Two lone kernels match whatever their names."""
    if len(old) == len(new) == 1:
        yield *old.values(), *new.values()
        return
    yield from ((calls, new[name]) for name, calls in old.items() if name in new)
    alike: defaultdict[str, tuple[list[Calls], list[Calls]]] = defaultdict(lambda: ([], []))
    for side, (own, others) in enumerate(((old, new), (new, old))):
        for name in own:
            if name not in others:
                alike[_DECORATION.sub("", name)][side].append(own[name])
    for gone, added in alike.values():
        if len(gone) == len(added) == 1:
            yield *gone, *added
        else:
            yield from ((calls, None) for calls in gone)
            yield from ((None, calls) for calls in added)


def figures(kernel: KernelReport) -> dict[str, dict[str, str]]:
    """What may explain a change: exact figures, and then modelled ones."""
    exact = {"calls": count(len(kernel.calls)), **kernel.resources}
    if not kernel.is_timed:
        return {"exact": exact | kernel.counts, "modelled": {}}
    occupancy = kernel.occupancy
    exact["waves in a compute unit"] = f"{occupancy.held} ({occupancy.limiter})"
    modelled = {"time": kernel.time or duration(0), "bound": kernel.verdict.bound.name}
    modelled["LDS conflict cycles"] = count(kernel.timed.total("lds_bank_conflict_cycles"))
    for level in kernel.levels:
        modelled[f"{level.name} traffic"] = amount(level.bytes, "B")
        if level.hit_rate is not None:
            modelled[f"{level.name} hits"] = percent(level.hit_rate)
    for name, value in kernel.counts.items():
        label = f"{name} instructions" if name in MIX.values() else name
        (modelled if kernel.is_sampled else exact)[label] = value
    return {"exact": exact, "modelled": modelled}
