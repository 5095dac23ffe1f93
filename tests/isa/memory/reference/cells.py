"""The place that one lane accesses, in each kind of memory."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.support.wave import LANES, Memory


@dataclass(frozen=True)
class Cell:
    """`addresses(i)` is where byte i of the access lies, or None if it is out of range.

    Bytes that are out of range read as zero and ignore writes.
    """

    memory: Memory
    addresses: Callable[[int], int | None]

    def read(self, size):
        places = map(self.addresses, range(size))
        data = bytes(0 if place is None else self.memory.read(place, 1) for place in places)
        return int.from_bytes(data, "little")

    def write(self, size, value):
        for index in range(size):
            if (place := self.addresses(index)) is not None:
                self.memory.write(place, 1, value >> 8 * index)


@dataclass(frozen=True)
class LinearCell:
    """Consecutive bytes that are all in range."""

    memory: Memory
    address: int

    def read(self, size):
        return self.memory.read(self.address, size)

    def write(self, size, value):
        self.memory.write(self.address, size, value)


def lds_cell(wave, address):
    address %= 1 << 32
    if wave.lds.holds(address, 16):
        return LinearCell(wave.lds, address)
    return Cell(wave.lds, lambda i: address + i if wave.lds.holds(address + i, 1) else None)


def scratch_cell(wave, lane, offset):
    size = len(wave.scratch.data) // LANES
    assert 0 <= offset < size, f"the test strays to scratch offset {offset}"
    return LinearCell(wave.scratch, lane * size + offset)
