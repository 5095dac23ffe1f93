"""Rows of `kernels.csv`, as columns. A run may have millions."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.binary.reading import printable
from wavetank.errors import WavetankError
from wavetank.results.spreadsheet import from_text

Values = NDArray[np.float64]

_TEXTS = ("name", "mode", "status", "operator", "occupancy_limiter")
_NEEDED = ("index", "name", "mode", "status", "wave_instructions", "cycles", "duration_ns")
_ROWS_AT_ONCE = 2048


class Calls:
    """A text is held as its place in `texts`. An empty cell, or a missing column, reads as 0."""

    def __init__(self, columns: dict[str, int], table: Values, texts: Sequence[str]) -> None:
        self._columns, self._table, self._texts = columns, table, texts

    @classmethod
    def read(cls, path: Path) -> Calls:
        """In the order of their numbers. A last row that was cut short is left out."""
        if not path.exists():
            return cls({}, np.zeros((0, 0)), [""])
        with path.open(encoding="utf-8", newline="") as file:
            try:
                return cls._of(csv.reader(line for line in file if line.endswith("\n")))
            except (ValueError, csv.Error) as error:
                raise WavetankError(f"{path} is damaged: {error}") from None

    @classmethod
    def _of(cls, rows: Iterator[list[str]]) -> Calls:
        heading, places = next(rows, _NEEDED), {"": 0}
        if missing := [name for name in _NEEDED if name not in heading]:
            raise ValueError(f"it has no column {missing[0]}")
        blocks = [np.zeros((len(heading), 0))]
        while block := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            if any(len(row) != len(heading) for row in block):
                raise ValueError(f"a row does not have {len(heading)} cells")
            columns = zip(heading, zip(*block, strict=True), strict=True)
            blocks.append(np.array([_numbers(*column, places) for column in columns]))
        table = np.concatenate(blocks, axis=1)
        if not (np.isfinite(table) & (table >= 0)).all():
            raise ValueError("a cell is not a count")
        texts = [printable(from_text(text)) for text in places]
        calls = cls({name: place for place, name in enumerate(heading)}, table, texts)
        return calls.take(np.argsort(calls["index"], kind="stable"))

    def __len__(self) -> int:
        return int(self._table.shape[1])

    def __getitem__(self, column: str) -> Values:
        place = self._columns.get(column)
        return np.zeros(len(self)) if place is None else self._table[place]

    def total(self, *columns: str) -> float:
        return sum(float(self[column].sum()) for column in columns)

    def text(self, column: str, row: int) -> str:
        return self._texts[int(self[column][row])]

    def where(self, column: str, text: str) -> Calls:
        places = self[column]
        wanted = [place for place in np.unique(places) if self._texts[int(place)] == text]
        return self.only(np.isin(places, wanted))

    def only(self, chosen: NDArray[np.bool_]) -> Calls:
        return self if chosen.all() else self.take(chosen)

    def take(self, rows: Any) -> Calls:
        return Calls(self._columns, self._table[:, rows], self._texts)

    @property
    def are_timed(self) -> NDArray[np.bool_]:
        """Which have a time, from the model or from sampling."""
        return self["cycles"] > 0

    @property
    def longest(self) -> int:
        return int(np.lexsort((self["wave_instructions"], self["duration_ns"]))[-1])

    def grouped(self, *columns: str) -> list[Calls]:
        """The calls that agree in these columns: by their time, then by their instructions."""
        if not len(self):
            return []
        keys = np.array([self[column] for column in columns])
        order = np.lexsort(keys)
        ordered = self.take(order)
        starts = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
        sums = [np.add.reduceat(ordered[it], starts) for it in ("wave_instructions", "duration_ns")]
        ends = [*starts[1:], len(self)]
        return [ordered.take(slice(starts[it], ends[it])) for it in np.lexsort(-np.array(sums))]


def _numbers(column: str, cells: Iterable[str], places: dict[str, int]) -> list[float]:
    """Most columns repeat a few values, so each is converted once."""
    known = {
        cell: places.setdefault(cell, len(places)) if column in _TEXTS else float(cell or 0)
        for cell in dict.fromkeys(cells)
    }
    return list(map(known.__getitem__, cells))
