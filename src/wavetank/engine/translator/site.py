"""One instruction of the code that is translated, whose operands are known when it is compiled."""

import functools
from collections.abc import Callable, Hashable
from ctypes import sizeof
from typing import NamedTuple

from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.state import SCC_REGISTER, Record, Region
from wavetank.engine.translator.effects import Effects, effects_of
from wavetank.ir.memory import View
from wavetank.ir.values import Value
from wavetank.isa.decoder import Instruction, decode
from wavetank.isa.operands import (
    EXEC,
    EXECZ,
    FLAT_SCRATCH,
    SCC,
    VCC,
    VCCZ,
    Context,
    Operand,
    Place,
    Slot,
)
from wavetank.isa.registry import Form
from wavetank.isa.semantics import bind

EXEC_REGISTERS = range(EXEC.slot, EXEC.slot + 2)
_FLAT_SCRATCH_REGISTERS = range(FLAT_SCRATCH.slot, FLAT_SCRATCH.slot + 2)
#: The operands that say whether a pair is 0.
TESTED_PAIRS = {VCCZ: VCC, EXECZ: EXEC}

#: A set of registers as bits: the scalar ones by their numbers, and from here on the vector ones.
FIRST_VECTOR = 256


class Uses(NamedTuple):
    """An instruction's `Effects` on registers, as sets."""

    reads: int
    flags: int
    whole_reads: int
    writes: int


class Site(NamedTuple):
    #: In bytes, from the start of the block.
    offset: int
    instruction: Instruction
    form: Form
    slots: list[Slot]
    effects: Effects
    uses: Uses

    @classmethod
    def at(cls, offset: int, code: bytes, context: Context) -> "Site":
        """Of the instruction that `code` begins with. Raises if it is illegal or unsupported."""
        return _site(code[: decode(context.target, code).size], context)._replace(offset=offset)

    @property
    def end(self) -> int:
        return self.offset + self.instruction.size

    @property
    def sets_exec(self) -> bool:
        return bool(self.uses.writes & as_set(EXEC_REGISTERS))

    @property
    def fits(self) -> bool:
        """Whether a trace can hold it. Routines read FLAT_SCRATCH from the wave's memory."""
        return self.effects.fits and not self.uses.writes & as_set(_FLAT_SCRATCH_REGISTERS)

    def registers(self, operand: Operand, dwords: int = 1) -> range:
        return _registers(self.slots, operand, dwords)


def as_set(registers: range) -> int:
    return (1 << len(registers)) - 1 << registers.start


def _registers(slots: list[Slot], operand: Operand, dwords: int) -> range:
    """The numbers of an operand's vector or scalar registers. A constant has none."""
    if operand in TESTED_PAIRS:
        operand, dwords = TESTED_PAIRS[operand], 2
    if operand.place is Place.FIXED:
        first: int | None = SCC_REGISTER if operand == SCC else operand.slot
    else:
        first = slots[operand.slot].register
    return range(0) if first is None else range(first + operand.step, first + operand.step + dwords)


@functools.lru_cache(maxsize=1 << 14)
def _site(code: bytes, context: Context) -> Site:
    instruction = decode(context.target, code)
    form, slots = bind(instruction, context)
    effects = effects_of(form)

    def gathered(operands: dict[Operand, int]) -> int:
        found = 0
        for operand, dwords in operands.items():
            shift = FIRST_VECTOR if operand.place is Place.VECTOR else 0
            found |= as_set(_registers(slots, operand, dwords)) << shift
        return found

    kinds = effects.reads, effects.flags, effects.whole_reads, effects.writes
    return Site(0, instruction, form, slots, effects, Uses(*map(gathered, kinds)))


class SiteFrame(Frame):
    """What a handler's frame would be, `distance` bytes and `number` instructions into a trace."""

    def __init__(self, trace: Frame, distance: int | Value, number: int, size: int) -> None:
        record = trace.record.address + distance * RECORD_BYTES_PER_CODE_BYTE
        count = trace.count + number
        super().__init__(trace.wave.address, record, count, trace.undecoded, size, False)
        self.trace, self.distance = trace, distance

    def hoisted(self, key: Hashable, make: Callable[[], Value]) -> Value:
        return make()

    @property
    def worker(self) -> View:
        return self.trace.worker

    def cached_region(self, *, write: bool) -> View:
        trace = self.trace
        first = trace.hoisted(("region", write), lambda: trace.cached_region(write=write).address)
        records = self.distance * RECORD_BYTES_PER_CODE_BYTE // sizeof(Record)
        return View(Region, first + records * sizeof(Region))
