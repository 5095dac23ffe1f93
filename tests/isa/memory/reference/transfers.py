"""How the plain loads and stores widen, narrow and place their data."""

import re
from dataclasses import dataclass

from tests.isa.memory.reference.cells import lds_cell
from tests.support.wave import ones, signed

_SIZES = {
    **dict.fromkeys(["byte", "ubyte", "sbyte", "b8", "u8", "i8"], 1),
    **dict.fromkeys(["short", "ushort", "sshort", "b16", "u16", "i16"], 2),
    **dict.fromkeys(["dword", "b32"], 4),
    **dict.fromkeys(["dwordx2", "b64"], 8),
    **dict.fromkeys(["dwordx3", "b96"], 12),
    **dict.fromkeys(["dwordx4", "b128"], 16),
    "dwordx8": 32,
    "dwordx16": 64,
}
_NAME = re.compile(rf"\w+?_({'|'.join(_SIZES)})(_d16|_d16_hi)?")
_TARGETS_WITHOUT_ECC = ("gfx900", "gfx902")


def kept_by_half_load(wave, register):
    """What a 16-bit load starts from: with SRAM ECC it writes its whole register."""
    return register if wave.target in _TARGETS_WITHOUT_ECC else 0


@dataclass(frozen=True)
class Transfer:
    """`half` is the lowest bit of the register's half that a d16 form uses."""

    size: int
    sign_extends: bool
    half: int | None

    @classmethod
    def named(cls, name):
        kind, half = _NAME.fullmatch(name).groups()
        sign_extends = kind in ("sbyte", "sshort", "i8", "i16")
        return cls(_SIZES[kind], sign_extends, {"_d16": 0, "_d16_hi": 16}.get(half))

    @property
    def register_count(self):
        return max(self.size // 4, 1)

    def fetch(self, cell):
        value = cell.read(self.size)
        return signed(value, 8 * self.size) if self.sign_extends else value

    def load(self, wave, cell, destination, lane):
        value = self.fetch(cell)
        if self.half is not None:
            kept = kept_by_half_load(wave, wave.get(destination, lane)) & ~(ones(16) << self.half)
            value = kept | (value & ones(16)) << self.half
        wave.set(destination, value, lane)

    def store(self, wave, cell, source, lane):
        cell.write(self.size, wave.get(source, lane) >> (self.half or 0))


def lane_slot_in_lds(wave, statement, lane):
    """The dword of LDS that M0 and the instruction's offset give each lane."""
    return lds_cell(wave, (wave.get("m0") & ones(16)) + statement["offset"] + 4 * lane)
