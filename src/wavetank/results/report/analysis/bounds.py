"""What can limit a kernel, as a table, and the rule that picks a row of it.

A unit that is busy for most of a call is its bound. If none is, the bound is what the waves lost
most time to.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.plurals import counted
from wavetank.results.report.analysis import blame, hints
from wavetank.results.report.analysis.blame import Blame
from wavetank.results.report.analysis.hints import Hint
from wavetank.results.report.analysis.usage import Usage, part
from wavetank.results.report.reading.calls import Values
from wavetank.results.units import amount, count, duration, percent, ratio

#: The share of a call's time, without the launch's overhead, from which a busy unit is its bound.
SATURATED = 0.7
#: From this share on, how busy a unit is says enough.
_EVIDENT = 0.5
#: The share of its cycles that a busy LDS must lose for conflicts to be the cause.
_CONFLICTED = 0.25
#: Waves at a barrier wait for others, whose own stalls are the cause unless they are far fewer.
_BARRIER_WEIGHT = 0.4
#: Why there may be too few waves to hide a wait.
_HIDING = hints.small_grid, hints.few_waves, hints.uneven
#: Why a level holds waves up, although it is mostly idle.
_BURSTS = "whose requests come in bursts"
_UNEVEN = {
    "L2": "whose requests crowd into a few banks at a time",
    "DRAM": "whose requests crowd into a few channels at a time",
    "host link": "whose every answer is slow",
}


class Bound(NamedTuple):
    #: Follows "Bound by".
    name: str
    #: The rest of that sentence.
    evidence: Callable[[Usage], str]
    #: For each call, the wave cycles that are lost to it.
    lost: Callable[[Usage], Values]
    #: What finds its line.
    blame: Blame | None
    #: What to try, if none of the hints applies.
    advice: str
    hints: tuple[Hint, ...] = ()
    #: For each call, the cycles in which its unit works.
    busy: Callable[[Usage], Values] | None = None


def _busy(usage: Usage, unit: str) -> str:
    return percent(usage.of_time(usage.busy[unit]))


def _is_evident(usage: Usage, unit: str) -> bool:
    return bool(usage.busy[unit].sum() >= _EVIDENT * usage.working.sum())


def _state(usage: Usage, state: str) -> str:
    return percent(usage.of_waves(usage.calls[state]))


def _compute(name: str, unit: str, subject: str, what: Blame, advice: str) -> Bound:
    def evidence(usage: Usage) -> str:
        used = " that it uses" if hints.small_grid(usage) else ""
        if _is_evident(usage, unit):
            return f"{subject}{used} are busy for {_busy(usage, unit)} of the time"
        return (
            f"waves spend {percent(usage.of_waves(usage.computing(unit)))} of their time on one "
            f"instruction after another, and keep {subject}{used} only {_busy(usage, unit)} busy"
        )

    flaws = hints.small_grid, hints.divergent, hints.uneven
    return Bound(
        name, evidence, lambda it: it.computing(unit), what, advice, flaws, lambda it: it.busy[unit]
    )


def _bandwidth(
    name: str,
    level: str,
    lost: Callable[[Usage], Values],
    what: Blame,
    advice: str,
    *flaws: Hint,
) -> Bound:
    def evidence(usage: Usage) -> str:
        rate = amount(usage.per_second(usage.traffic[level].sum()), "B/s")
        busy, waited = _busy(usage, level), percent(usage.of_waves(lost(usage)))
        subject = level if level == "DRAM" else f"the {level}"
        if _is_evident(usage, level):
            return f"{subject} is busy for {busy} of the time, and moves {rate}"
        return (
            f"waves lose {waited} of their time to {subject}, {_UNEVEN.get(level, _BURSTS)}, so "
            f"that it moves only {rate}"
        )

    flaws = hints.spilled, hints.scattered, *flaws
    return Bound(name, evidence, lost, what, advice, flaws, lambda usage: usage.busy[level])


def _lds(name: str, *, conflicts: bool, what: Blame, advice: str) -> Bound:
    def applies(usage: Usage) -> NDArray[np.bool_]:
        lost = part(usage.calls["lds_bank_conflict_cycles"], usage.calls["lds_busy_cycles"])
        return lost >= _CONFLICTED if conflicts else lost < _CONFLICTED

    def evidence(usage: Usage) -> str:
        lost = ratio(*map(usage.calls.total, ("lds_bank_conflict_cycles", "lds_busy_cycles")))
        rest = f", and {percent(lost)} of that goes to conflicts" if conflicts else ""
        return f"the LDS is busy for {_busy(usage, 'LDS')} of the time{rest}"

    return Bound(
        name,
        evidence,
        lambda usage: (usage.lds_wait - usage.lds_latency) * applies(usage),
        what,
        advice,
        (hints.conflicted, hints.small_grid),
        lambda usage: usage.busy["LDS"] * applies(usage),
    )


def _latency(name: str, lost: Callable[[Usage], Values], what: Blame, *flaws: Hint) -> Bound:
    def evidence(usage: Usage) -> str:
        waited = percent(usage.of_waves(lost(usage)))
        return f"waves spend {waited} of their time waiting for an answer, while no unit is full"

    advice = "Have more loads on their way: issue several independent ones before using the first."
    return Bound(name, evidence, lost, what, advice, (*flaws, *_HIDING))


def _launch(usage: Usage) -> str:
    calls = usage.calls
    return (
        f"a call lasts {duration(usage.nanoseconds / len(calls))}, and "
        f"{percent(usage.of_time(usage.overhead))} of that goes to starting and ending it"
    )


def _dispatch(usage: Usage) -> str:
    calls, waves = usage.calls, usage.calls.total("waves")
    each = counted(ratio(calls.total("wave_instructions"), waves), "instruction")
    return f"a call starts {count(waves / len(calls))} waves, and each runs only {each}"


def _paging(usage: Usage) -> str:
    faults, moved = map(usage.calls.total, ("page_faults", "migrated_bytes"))
    return (
        f"waves wait for {_state(usage, 'stall_page_fault_cycles')} of their time, while the "
        f"driver serves {counted(faults, 'fault')} and moves {amount(moved, 'B')} over the link"
    )


_FEWER_BYTES = "Move fewer bytes: use narrower types, fuse kernels, or reuse data while it is near."

BOUNDS = (
    _compute(
        "vector compute",
        "vector ALU",
        "the vector ALUs",
        blame.VECTOR_WORK,
        "Do less arithmetic: hoist work out of loops, or use packed, fast or matrix instructions.",
    ),
    _compute(
        "matrix compute",
        "matrix cores",
        "the matrix cores",
        blame.MATRIX_WORK,
        "Only fewer products, or a narrower type, will make it much faster.",
    ),
    _compute(
        "scalar compute",
        "scalar ALU",
        "the scalar ALUs",
        blame.SCALAR_WORK,
        "Unroll loops, and move index arithmetic and branches out of them.",
    ),
    _lds(
        "LDS bank conflicts",
        conflicts=True,
        what=blame.CONFLICTS,
        advice=hints.PADDING,
    ),
    _lds(
        "LDS bandwidth",
        conflicts=False,
        what=blame.LDS_BYTES,
        advice="Keep more in registers: let a work-item compute several results from each read.",
    ),
    _bandwidth(
        "L1 bandwidth",
        "L1",
        lambda usage: usage.queueing_at_l1,
        blame.L1_REQUESTS,
        "Make fewer accesses: keep what is used again in registers or in LDS.",
        *(hints.reread, hints.small_grid),
    ),
    _bandwidth(
        "L2 bandwidth",
        "L2",
        lambda usage: usage.queueing("l2"),
        blame.L2_REQUESTS,
        "Reuse data within a work-group, and pad any stride that keeps to a few banks of the L2.",
        hints.reread,
    ),
    _bandwidth(
        "memory bandwidth",
        "DRAM",
        lambda usage: usage.queueing("dram"),
        blame.L2_MISSES,
        _FEWER_BYTES,
    ),
    _bandwidth(
        "fabric bandwidth",
        "fabric",
        lambda usage: usage.queueing("fabric"),
        blame.L2_MISSES,
        _FEWER_BYTES,
    ),
    _bandwidth(
        "the host link",
        "host link",
        lambda usage: usage.queueing("link"),
        blame.LINK_BYTES,
        "Keep the data in this GPU's own memory: allocate it with hipMalloc and copy it once, or, "
        "if it is managed, prefetch it or run with --managed mirror.",
    )._replace(hints=()),
    Bound(
        "page faults",
        _paging,
        lambda usage: usage.calls["stall_page_fault_cycles"],
        blame.PAGE_WAIT,
        "Prefetch what the kernel needs and keep the host off it, or run with --managed mirror. "
        "For memory that is used once or sparsely, advise hipMemAdviseSetAccessedBy.",
        (hints.oversubscribed,),
    ),
    Bound(
        "atomics",
        lambda usage: (
            f"waves lose {percent(usage.of_waves(usage.queueing('atomic')))} of their time to "
            "atomics that wait for each other"
        ),
        lambda usage: usage.queueing("atomic"),
        blame.ATOMICS,
        "Combine values within a wave or in LDS first, and make one atomic for each work-group.",
    ),
    _latency(
        "memory latency",
        lambda usage: usage.memory_latency,
        blame.MEMORY_WAIT,
        *(hints.spilled, hints.scattered, hints.reread),
    ),
    _latency("scalar memory latency", lambda usage: usage.scalar_latency, blame.SCALAR_WAIT),
    _latency("LDS latency", lambda usage: usage.lds_latency, blame.LDS_WAIT, hints.conflicted),
    Bound(
        "barriers",
        lambda usage: (
            f"waves wait for the rest of their work-group for "
            f"{_state(usage, 'stall_barrier_cycles')} of their time"
        ),
        lambda usage: usage.calls["stall_barrier_cycles"] * _BARRIER_WEIGHT,
        blame.BARRIER_WAIT,
        "Use fewer barriers, and give each wave the same work between them.",
    ),
    Bound(
        "branches",
        lambda usage: (
            f"waves spend {percent(usage.of_waves(usage.branching))} of their time starting again "
            "after a branch"
        ),
        lambda usage: usage.branching,
        blame.BRANCH_WAIT,
        "Unroll short loops.",
        _HIDING,
    ),
    Bound(
        "instruction fetch",
        lambda usage: (
            f"waves wait for code that is not in the instruction cache for "
            f"{percent(usage.of_waves(usage.fetching))} of their time"
        ),
        lambda usage: usage.fetching,
        None,
        "Unroll and inline less, or give a launch more work, so that its code is reused.",
    ),
    Bound(
        "idling",
        lambda usage: (
            f"waves are in s_sleep or s_nop for {_state(usage, 'stall_idle_cycles')} of their time"
        ),
        lambda usage: usage.calls["stall_idle_cycles"],
        blame.IDLING,
        "Sleep less, or put independent work between instructions that depend on each other.",
    ),
    Bound(
        "starting waves",
        _dispatch,
        lambda usage: usage.dispatching,
        None,
        "Give each work-item more to do, and launch fewer.",
        busy=lambda usage: usage.busy["dispatcher"],
    ),
    Bound(
        "launch overhead",
        _launch,
        lambda usage: usage.launching,
        None,
        "Do more in each launch, or fuse this kernel with its neighbours.",
        busy=lambda usage: usage.overhead,
    ),
)


def pressures(usage: Usage) -> Values:
    """A row for each of `BOUNDS` and a column for each call, whose greatest is the call's bound."""
    idle = np.zeros_like(usage.cycles)
    busy = np.array([it.busy(usage) if it.busy else idle for it in BOUNDS]) / usage.working
    lost = np.array([bound.lost(usage) for bound in BOUNDS])
    return np.where(busy.max(axis=0) >= SATURATED, busy, lost / np.maximum(lost.sum(axis=0), 1))
