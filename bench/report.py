"""Prints a measured figure beside its goal."""

import math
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


class Table:
    """Prints Markdown, a row at a time."""

    _NAME_WIDTH = 18

    def __init__(self, subject: str, *columns: str) -> None:
        self._widths = [max(len(column), 6) for column in columns]
        self.row(subject, *columns)
        self.row("---", *["--:"] * len(columns))

    def row(self, name: str, *cells: float | str) -> None:
        texts = [cell if isinstance(cell, str) else _three_digits(cell) for cell in cells]
        padded = map(str.rjust, texts, self._widths)
        print(f"| {name:<{self._NAME_WIDTH}} | {' | '.join(padded)} |", flush=True)


def _three_digits(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
