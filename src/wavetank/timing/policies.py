"""The choices that a user can replace with a Python file: replacement, scheduling and a counter.

Their functions run once, while the model is compiled. They take and return `ir` values, which
have Python's arithmetic, comparison and bitwise operators.
"""

import functools
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from wavetank.config import GpuConfig
from wavetank.errors import UsageError
from wavetank.ir.control import build
from wavetank.ir.types import u32
from wavetank.ir.values import Value, value_of


class Line(NamedTuple):
    """A cache line that is being filled or hit. The line with the lowest rank is evicted."""

    #: Counts the accesses to the caches of this level.
    now: Value
    #: The rank that it has had so far.
    rank: Value
    #: Its address, in lines.
    number: Value
    random: Value


class Wave(NamedTuple):
    """A wave that has just started or issued. Of those that can issue, the lowest rank goes."""

    #: The cycle.
    now: Value
    #: The rank that it has had so far. It starts as the number of waves that started before it.
    rank: Value
    slot: Value


class Instruction(NamedTuple):
    """An instruction that a wave has executed."""

    #: A `wavetank.timing.instructions.Kind`.
    kind: Value
    active_lanes: Value
    #: How many cache lines it asks for.
    requests: Value
    lds_conflict_cycles: Value


Rule = Callable[[Any], Value]


class Replacement(NamedTuple):
    on_fill: Rule
    on_hit: Rule


LRU = Replacement(lambda line: line.now, lambda line: line.now)
_REPLACEMENTS = {
    "lru": LRU,
    "fifo": Replacement(lambda line: line.now, lambda line: line.rank),
    "random": Replacement(lambda line: line.random, lambda line: line.random),
}
_SCHEDULERS: dict[str, Rule] = {
    "oldest-first": lambda wave: wave.rank,
    "round-robin": lambda wave: wave.now,
}


class Policies(NamedTuple):
    l1: Replacement
    l2: Replacement
    l3: Replacement
    rank_wave: Rule
    counter: Rule | None
    #: Their names, if none is a user's file.
    built_in: tuple[str, ...] | None = None


def policies_of(gpu: GpuConfig) -> Policies:
    l1, l2, l3 = (_replacement(cache.replacement) for cache in (gpu.l1, gpu.l2, gpu.l3))
    scheduler = _SCHEDULERS.get(gpu.cu.scheduler) or _rule(gpu.cu.scheduler, "rank")
    counter = None if gpu.cu.counter == "none" else _rule(gpu.cu.counter, "count")
    names = gpu.l1.replacement, gpu.l2.replacement, gpu.l3.replacement, gpu.cu.scheduler
    is_built_in = counter is None and set(names) <= {*_REPLACEMENTS, *_SCHEDULERS}
    return Policies(l1, l2, l3, scheduler, counter, names if is_built_in else None)


def try_out(policies: Policies) -> None:
    """Raise what compiling the model with these policies would, at a fraction of its cost."""

    def apply_each(unknown: Value) -> None:
        for rule in (*policies.l1, *policies.l2, *policies.l3):
            rule(Line._make(unknown for _ in Line._fields))
        policies.rank_wave(Wave._make(unknown for _ in Wave._fields))
        if policies.counter:
            policies.counter(Instruction._make(unknown for _ in Instruction._fields))

    build(apply_each, u32, [u32])


def counter_name(gpu: GpuConfig) -> str | None:
    """What reports call the user's counter: its file's name."""
    return None if gpu.cu.counter == "none" else Path(gpu.cu.counter).stem


def _replacement(name: str) -> Replacement:
    return _REPLACEMENTS.get(name) or Replacement(_rule(name, "on_fill"), _rule(name, "on_hit"))


def _rule(path: str, name: str) -> Rule:
    try:
        function = runpy.run_path(path).get(name)
    except Exception as error:
        raise UsageError(f"{path}: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise UsageError(f"{path} must define the function {name}")
    return functools.partial(_apply, function, f"{path}: in {name}")


def _apply(function: Callable[[Any], Any], place: str, subject: object) -> Value:
    try:
        return value_of(function(subject), u32).to(u32)
    except Exception as error:
        raise UsageError(f"{place}: {type(error).__name__}: {error}") from error
