"""Counts the operators that had to run on the CPU, and names them when the process ends."""

import atexit
import os
from collections import Counter

from wavetank.driver.simulation import NO_FALLBACK_VARIABLE
from wavetank.messages import say

counts: Counter[str] = Counter()
_forbidden = bool(os.environ.get(NO_FALLBACK_VARIABLE))


class CpuFallbackError(RuntimeError):
    """An operator has no kernel for the GPU, and may not run on the CPU."""


def forbid() -> None:
    global _forbidden
    _forbidden = True


def note(operator: str, reason: str) -> None:
    if _forbidden:
        raise CpuFallbackError(f"{operator} would fall back to the CPU ({reason}), which is off")
    counts[operator] += 1


@atexit.register
def _report() -> None:
    if counts:
        listed = ", ".join(f"{name} ({count})" for name, count in counts.most_common())
        say(f"these operators fell back to the CPU (calls): {listed}")


os.register_at_fork(after_in_child=counts.clear)
