"""Data-parallel primitives: the fixed patterns in which a source can come from another lane."""

from typing import NamedTuple

from wavetank.ir.operations import shuffle
from wavetank.ir.types import boolean
from wavetank.ir.values import Value, select, vector
from wavetank.isa.decoder import IllegalInstruction
from wavetank.isa.operands import Binder
from wavetank.isa.targets import WAVE_SIZE

_ROW = 16
_BANK = 4
_NO_LANE = -1
_ROW_BROADCAST = 0x150


def _source_lane(control: int, lane: int) -> int:
    """Where a lane takes its source from. A number outside the wave means from nowhere."""
    row, place, count = lane - lane % _ROW, lane % _ROW, control % _ROW
    if control < 0x100:
        return lane - lane % 4 + (control >> lane % 4 * 2 & 3)
    patterns = {
        0x100 + count: lane + count if place + count < _ROW else _NO_LANE,  # row_shl
        0x110 + count: lane - count if place >= count else _NO_LANE,  # row_shr
        0x120 + count: row + (place - count) % _ROW,  # row_ror
        0x130: lane + 1,  # wave_shl
        0x134: (lane + 1) % WAVE_SIZE,  # wave_rol
        0x138: lane - 1,  # wave_shr
        0x13C: (lane - 1) % WAVE_SIZE,  # wave_ror
        0x140: lane ^ 15,  # row_mirror
        0x141: lane ^ 7,  # row_half_mirror
        0x142: row - 1,  # row_bcast:15
        0x143: 31 if lane > 31 else _NO_LANE,  # row_bcast:31
        _ROW_BROADCAST + count: row + count,  # row_newbcast
    }
    if control not in patterns or control in (0x100, 0x110, 0x120):
        raise IllegalInstruction(f"DPP control {control:#x} is reserved")
    return patterns[control]


class Permutation(NamedTuple):
    #: For each lane, the lane that it reads, or WAVE_SIZE for none.
    sources: tuple[int, ...]
    #: The lanes that the row and bank masks leave.
    enabled: tuple[bool, ...]
    #: A lane with no source reads 0, instead of sitting out.
    reads_zero: bool

    @classmethod
    def of(cls, binder: Binder) -> "Permutation":
        fields, lanes = binder.fields, range(WAVE_SIZE)
        control = fields["dpp_ctrl"]
        if control >= _ROW_BROADCAST and not binder.target.unified_registers:
            raise IllegalInstruction(f"DPP control {control:#x} is reserved")
        sources = (_source_lane(control, lane) for lane in lanes)
        rows, banks = fields["row_mask"], fields["bank_mask"]
        return cls(
            tuple(source if source in lanes else WAVE_SIZE for source in sources),
            tuple(bool(rows >> lane // _ROW & banks >> lane // _BANK % 4 & 1) for lane in lanes),
            bool(fields["bound_ctrl"]),
        )

    def apply(self, value: Value, active: Value) -> Value:
        """An inactive lane is no more a source than one outside the row."""
        zeros = vector([0] * WAVE_SIZE, value.type)
        return shuffle(select(active, value, zeros), self.sources, zeros)

    def writers(self, active: Value) -> Value:
        enabled = active & vector(self.enabled, boolean)
        return enabled if self.reads_zero else enabled & self.apply(active, active)
