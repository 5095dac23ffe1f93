"""Prints a measured figure beside its goal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Goal:
    """The range that a figure should be in."""

    text: str
    lowest: float = -math.inf
    highest: float = math.inf

    @classmethod
    def at_most(cls, limit: float) -> Self:
        return cls(f"at most {limit:g}", highest=limit)

    @classmethod
    def at_least(cls, limit: float) -> Self:
        return cls(f"at least {limit:g}", lowest=limit)

    def verdict(self, value: float) -> str:
        return f"goal {self.text}: {'met' if self.lowest <= value <= self.highest else 'MISSED'}"


def figure(name: str, value: float, unit: str = "", goal: Goal | None = None) -> None:
    number = str(value) if isinstance(value, int) else f"{value:.2f}"
    verdict = goal.verdict(value) if goal else ""
    print(f"  {name:<44}{number:>9} {unit:<4}{verdict}".rstrip(), flush=True)


def print_row(name: str, cells: Sequence[str]) -> None:
    print(f"  {name:<10}" + "".join(f"{cell:>18}" for cell in cells), flush=True)
