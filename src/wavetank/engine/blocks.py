"""A run of decoded instructions, and the code in memory around it."""

import ctypes
from typing import NamedTuple

from wavetank.engine.address_space import AddressSpace
from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE
from wavetank.engine.state import Record
from wavetank.engine.translator.jobs import Surroundings

#: In bytes, how far the translator may look to either side.
_SIGHT = 16 << 10


class Block(NamedTuple):
    """Code that has records, as it was when they were made."""

    pc: int
    code: bytes
    first_record: int
    mode: int

    @property
    def records(self) -> range:
        return range(self.first_record, self.record_at(len(self.code)), ctypes.sizeof(Record))

    def record_at(self, offset: int) -> int:
        return self.first_record + offset * RECORD_BYTES_PER_CODE_BYTE

    def from_record(self, record: int) -> "Block":
        offset = (record - self.first_record) // RECORD_BYTES_PER_CODE_BYTE
        return Block(self.pc + offset, self.code[offset:], record, self.mode)

    def surroundings(self, space: AddressSpace) -> Surroundings:
        if (mapping := space.find(self.pc)) is None:
            return Surroundings(b"", 0)
        start, end = max(self.pc - _SIGHT, mapping.address), min(self.pc + _SIGHT, mapping.end)
        code = space.peek(start, end - start)
        return Surroundings(code, self.pc - start if code else 0)
