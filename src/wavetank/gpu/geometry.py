"""The grid and the work-group of a launch, from what a caller may write for them."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wavetank.errors import UsageError

_LARGEST_GRID = (1 << 32) - 1

#: One to three sizes, x first.
Sizes = int | Sequence[int]


class WorkItems:
    """A grid that is given in work-items, and so may end in partial work-groups."""

    def __init__(self, *sizes: int) -> None:
        self._sizes = _checked(sizes, "a grid")

    def __repr__(self) -> str:
        return f"WorkItems({', '.join(map(str, self._sizes))})"


@dataclass(frozen=True)
class Geometry:
    """Three sizes each, in work-items."""

    grid: tuple[int, ...]
    group: tuple[int, ...]
    dimensions: int


def geometry(groups: Sizes | WorkItems, group_size: Sizes) -> Geometry:
    group = _checked(group_size, "group_size")
    if isinstance(groups, WorkItems):
        given = groups._sizes
        grid = _in_three(given)
    else:
        given = _checked(groups, "groups")
        grid = tuple(map(operator.mul, _in_three(given), _in_three(group)))
    if max(grid) > _LARGEST_GRID:
        raise UsageError(f"a grid has fewer than 2**32 work-items in each dimension, not {grid}")
    return Geometry(grid, _in_three(group), max(len(given), len(group)))


def _checked(given: Any, what: str) -> tuple[int, ...]:
    try:
        each = [given] if getattr(given, "ndim", 0) == 0 and hasattr(given, "__index__") else given
        sizes = tuple(map(operator.index, each))
    except TypeError:
        sizes = ()
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise UsageError(f"{what} is one to three positive integers, not {given!r}")
    return sizes


def _in_three(sizes: tuple[int, ...]) -> tuple[int, ...]:
    return (*sizes, 1, 1)[:3]
