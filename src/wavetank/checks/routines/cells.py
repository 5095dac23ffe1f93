"""Goes through the dwords of a run of bytes, several at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from wavetank.checks.state import CELLS_AT_ONCE
from wavetank.ir.control import counting, when
from wavetank.ir.memory import load, masked_store, store
from wavetank.ir.operations import clamp, every_lane, minimum
from wavetank.ir.types import i32, u32
from wavetank.ir.values import Value, vector


class Cells(NamedTuple):
    #: The first one's number in its range.
    first: Value
    #: For each, a bit for every byte that the run has.
    bytes: Value

    def load(self, shadow: Value) -> Value:
        return load(shadow + self.first * 4, u32, CELLS_AT_ONCE)

    def store(self, shadow: Value, cells: Value, mask: Value) -> None:
        """Other threads may be changing the cells outside the mask."""
        place, whole = shadow + self.first * 4, every_lane(mask)
        with when(whole):
            store(place, cells)
        with when(~whole):
            masked_store(place, cells, mask)


@contextmanager
def each_chunk(offset: Value, size: Value) -> Iterator[Cells]:
    end = offset + size
    with counting((end + 3) // 4, CELLS_AT_ONCE, offset // 4) as first:
        starts = vector(range(0, 4 * CELLS_AT_ONCE, 4), i32)
        low = clamp((offset - first * 4).signed, 0, 4).to(i32)
        high = minimum(end - first * 4, 4 * CELLS_AT_ONCE).to(i32)
        below, up_to = (1 << clamp(edge - starts, 0, 4).bits for edge in (low, high))
        yield Cells(first, up_to - below)
