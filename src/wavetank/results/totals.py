"""Adds up the model's counters: over compute units, and over kernels."""

import weakref
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from wavetank.timing.counters import DISTRIBUTIONS, Counters, KernelTiming
from wavetank.timing.instructions import Kind

Words = NDArray[np.uint64]

_ALL_ONES = (1 << 64) - 1
_MOST_PENDING = 64
_LAYOUT = np.dtype(Counters)
#: Summing the records as plain rows of words is many times faster than field by field.
_WORDS = _LAYOUT.itemsize // np.dtype(np.uint64).itemsize


def _extremes() -> NDArray[np.intp]:
    """The words that hold a greatest value, and not a sum."""
    marks = np.zeros(1, _LAYOUT)
    for name in DISTRIBUTIONS:
        marks[name]["inverted_least"] = marks[name]["most"] = 1
    return np.flatnonzero(marks.view(np.uint64))


_EXTREMES = _extremes()


class Samples(NamedTuple):
    """A `counters.Distribution` in plain numbers."""

    samples: int
    total: int
    squares: int
    least: int
    most: int
    buckets: list[int]

    def joined(self, other: Self) -> "Samples":
        return Samples(
            self.samples + other.samples,
            self.total + other.total,
            self.squares + other.squares,
            min(self.least, other.least),
            max(self.most, other.most),
            [own + others for own, others in zip(self.buckets, other.buckets, strict=True)],
        )


class Totals:
    """The counters of some compute units, taken together. Equal counters are equal totals."""

    def __init__(self, words: Words) -> None:
        self._bytes = words.tobytes()
        self._record: Any = Counters.from_buffer_copy(self._bytes)

    @classmethod
    def of(cls, timing: KernelTiming) -> "Totals":
        """Several listeners ask for the same, and sampled kernels share their counters."""
        key = id(timing.by_compute_unit)
        if key not in _KNOWN:
            watch = weakref.ref(timing.by_compute_unit, partial(_KNOWN.pop, key))
            _KNOWN[key] = cls(_joined(_rows(timing)[_used(timing)])), watch
        return _KNOWN[key][0]

    def __bytes__(self) -> bytes:
        return self._bytes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Totals) and self._bytes == other._bytes

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __getitem__(self, counter: str) -> int:
        return int(getattr(self._record, counter))

    def instructions(self, kinds: Iterable[Kind] = Kind) -> int:
        return sum(map(self._record.instructions.__getitem__, kinds))

    def distribution(self, name: str) -> Samples:
        it = getattr(self._record, name)
        least = _ALL_ONES - it.inverted_least
        return Samples(it.samples, it.total, it.squares, least, it.most, it.buckets[:])


#: By the identity of a kernel's counters, for as long as those live.
_KNOWN: dict[int, tuple[Totals, object]] = {}


class UnitTotals:
    """The counters of each compute unit of a GPU, over several kernels."""

    def __init__(self, count: int) -> None:
        self._rows = np.zeros((count, _WORDS), np.uint64)
        self._pending: dict[int, tuple[KernelTiming, int]] = {}

    def add(self, timing: KernelTiming) -> None:
        """Sampled kernels share their counters, so each array is added once for all its uses."""
        key = id(timing.by_compute_unit)
        if key not in self._pending and len(self._pending) == _MOST_PENDING:
            self._add_pending()
        self._pending[key] = timing, self._pending.get(key, (timing, 0))[1] + 1

    def whole(self) -> Totals:
        self._add_pending()
        return Totals(_joined(self._rows))

    def in_groups_of(self, size: int) -> list[Totals]:
        self._add_pending()
        starts = range(0, len(self._rows), size)
        return [Totals(_joined(self._rows[start : start + size])) for start in starts]

    def _add_pending(self) -> None:
        for timing, uses in self._pending.values():
            used = _used(timing)
            old, new = self._rows[used], _rows(timing)[used]
            both = old + new * np.uint64(uses)
            both[:, _EXTREMES] = np.maximum(old[:, _EXTREMES], new[:, _EXTREMES])
            self._rows[used] = both
        self._pending.clear()


def _joined(rows: Words) -> Words:
    if len(rows) == 1:
        return rows.ravel()
    words: Words = rows.sum(axis=0, dtype=np.uint64)
    words[_EXTREMES] = rows[:, _EXTREMES].max(axis=0, initial=0)
    return words


def _rows(timing: KernelTiming) -> Words:
    return timing.by_compute_unit.view(np.uint64).reshape(-1, _WORDS)


def _used(timing: KernelTiming) -> NDArray[np.intp]:
    """Everything is counted where its wave ran, and a small kernel leaves most units unused."""
    return np.flatnonzero(timing.by_compute_unit["waves"])
