"""Which bits of a result depend on which bits of the sources."""

import re
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import reduce
from operator import or_

from wavetank.ir.types import Type, boolean
from wavetank.ir.values import Value, constant, select
from wavetank.isa.operands import Slot


class Rule(Enum):
    #: Every bit on every bit.
    MIXES = auto()
    #: The operation itself says, when it is tried with other values for the unknown bits.
    BITWISE = auto()
    #: A bit on those at and below its place.
    CARRIES = auto()
    #: As `MIXES`, but the first two sources are integer factors, and a known 0 hides the other.
    MULTIPLIES = auto()
    #: On none: a register is taken from itself.
    CLEARS = auto()
    #: It moves whole values between registers and lanes.
    MOVES = auto()
    #: An atomic whose result in memory does not depend on what was there.
    REPLACES = auto()
    BRANCHES = auto()


_PATTERNS = {
    Rule.MOVES: r"v_(pk_mov|swap|read\w*lane|writelane|accvgpr)|ds_(swizzle|b?permute)|s_movrel",
    Rule.BRANCHES: r"s_(cbranch|setpc|swappc)",
    Rule.REPLACES: r"\w+_atomic_swap|ds_wrxchg",
    Rule.BITWISE: (
        r"[sv]_(pk_)?(movk?|cmovk?|cndmask|cselect|n?(and|or)(n[12]|3)?|xn?or|not|lsh[lr](rev)?"
        r"|ashr(rev)?|bf[ei]|alignb\w+|perm|bf?rev|sext|pack|bit(set|cmp)[01])_(?!add)"
    ),
    Rule.CARRIES: r"[sv]_(pk_)?(add[ck3]?|subb?(rev)?)_(co_)?[ui]\d",
    Rule.MULTIPLIES: r"[sv]_(pk_)?(mul|mad)(_lo|_hi)?_[ui]\d",
}
_SELF_CANCELLING = re.compile(r"[sv]_(xor_b|sub_[ui])\d+$")


def rule_for(name: str, slots: Sequence[Slot]) -> Rule:
    if _SELF_CANCELLING.match(name) and len(slots) == 3 and slots[1] == slots[2]:
        return Rule.CLEARS
    return next((rule for rule, it in _PATTERNS.items() if re.match(it, name)), Rule.MIXES)


def _all_or_nothing(condition: Value, type: Type) -> Value:
    return select(condition, constant(-1, type.unsigned), 0)


def taints_of_results(
    rule: Rule,
    function: Callable[[list[Value]], list[Value]],
    sources: Sequence[Value],
    taints: Sequence[Value],
) -> list[Value]:
    """The taints are unsigned integers, or booleans, as wide as their values."""
    results = function(list(sources))
    if rule is Rule.BITWISE:
        return _by_trial(function, sources, taints, results)
    unknown = [taint != 0 for taint in taints]
    if rule is Rule.CLEARS:
        unknown = [constant(0, boolean)]
    if rule is Rule.MULTIPLIES:
        is_zero = [(sources[index] == 0) & ~unknown[index] for index in (0, 1)]
        unknown[:2] = unknown[0] & ~is_zero[1], unknown[1] & ~is_zero[0]
    spread = [_all_or_nothing(reduce(or_, unknown), result.type) for result in results]
    if rule is Rule.CARRIES:
        lowest = reduce(or_, (taint.to(results[0].type.unsigned) for taint in taints))
        spread[0] = lowest | 0 - lowest
    return spread


def _by_trial(
    function: Callable[[list[Value]], list[Value]],
    sources: Sequence[Value],
    taints: Sequence[Value],
    results: list[Value],
) -> list[Value]:
    """Try all unknown bits as 0, all as 1, and those of each source the other way round."""
    pairs = list(zip((source.bits for source in sources), taints, strict=True))
    trials = [[bits & ~taint for bits, taint in pairs], [bits | taint for bits, taint in pairs]]
    for flipped in range(len(pairs)):
        trials.append([a ^ b if n == flipped else a for n, (a, b) in enumerate(pairs)])
    outcomes = [
        function([bits.view(source.type) for bits, source in zip(trial, sources, strict=True)])
        for trial in trials
    ]
    return [
        reduce(or_, (outcome[index].bits ^ result.bits for outcome in outcomes))
        for index, result in enumerate(results)
    ]
