"""How a vector instruction reads each source and finishes its result."""

from enum import IntEnum
from typing import NamedTuple

from wavetank.ir.operations import clamp
from wavetank.ir.types import Type, boolean, f16, i32, u32
from wavetank.ir.values import Value, constant, select
from wavetank.isa.machine import Access, Lanes, Space, Wave
from wavetank.isa.mode import FloatMode
from wavetank.isa.operands import LDS_DIRECT, M0, Operand, Place
from wavetank.isa.semantics.floats import exponent_field, is_infinite, is_nan, with_sign_of

#: The bit of M0 that makes register indexing apply to source 0; the others and the result follow.
FIRST_INDEXING_BIT = 12
_OUTPUT_FACTORS = {1: 2.0, 2: 4.0, 3: 0.5}
_LARGEST_F16 = 65504.0


class Bits(NamedTuple):
    """A part of a register."""

    low: int
    width: int


WHOLE = Bits(0, 32)
HALVES = Bits(0, 16), Bits(16, 16)


class Unused(IntEnum):
    """What becomes of the destination's bits outside the result."""

    ZERO = 0
    SIGN = 1
    KEEP = 2


class Source(NamedTuple):
    operand: Operand
    type: Type
    part: Bits = WHOLE
    sign_extend: bool = False
    absolute: bool = False
    negate: bool = False
    #: DPP takes it from another lane.
    permuted: bool = False
    #: The bit of M0 that says whether it is indexed, while register indexing is on.
    indexing_bit: int | None = None

    def fetch(self, wave: Wave, lanes: Lanes) -> Value:
        """The bits of the register or pair."""
        if self.type == boolean:
            return lanes.flags(self.operand)
        if self.operand == LDS_DIRECT:
            return _read_lds_directly(wave, lanes)
        operand = _indexed(wave, self.operand, self.indexing_bit)
        return lanes.read(operand, u32.resized(max(self.type.bits, 32)))

    def modify(self, bits: Value) -> Value:
        if self.part != WHOLE:
            bits = (bits.signed if self.sign_extend else bits).field(*self.part)
        bits = bits.to(self.type.unsigned)
        if self.absolute:
            bits &= ~self.type.sign_bit
        if self.negate:
            bits ^= self.type.sign_bit
        return bits.view(self.type)


class Destination(NamedTuple):
    operand: Operand
    part: Bits = WHOLE
    unused: Unused = Unused.ZERO
    indexing_bit: int | None = None

    def write(self, wave: Wave, lanes: Lanes, value: Value) -> None:
        operand = _indexed(wave, self.operand, self.indexing_bit)
        if value.type.bits == 64:
            lanes.write(operand, value)
            return
        low, width = self.part
        bits = value.bits.to(u32)
        if self.part != WHOLE:
            bits = (bits.signed if self.unused is Unused.SIGN else bits).field(0, width).bits << low
            if self.unused is Unused.KEEP:
                bits |= lanes.read(operand, u32) & ~((1 << width) - 1 << low)
        lanes.write(operand, bits)


def _indexed(wave: Wave, operand: Operand, bit: int | None) -> Operand:
    if bit is None or operand.place is not Place.VECTOR:
        return operand
    m0 = wave.read(M0, u32)
    return operand.plus(select(m0.bit(bit), m0 & 0xFF, 0))


def _read_lds_directly(wave: Wave, lanes: Lanes) -> Value:
    """M0 has the address, and above it the size in two bits and whether it is signed."""
    m0 = wave.read(M0, u32)
    dword = wave.scalar_unit().load(Access(Space.LDS, m0 & 0xFFFC, 4))[0][0] >> (m0 & 3) * 8
    spare = 32 - clamp(8 << m0.field(16, 2), 8, 32)
    signed = ((dword << spare).view(i32) >> spare).bits
    return select(m0.bit(18), signed, dword << spare >> spare).broadcast(lanes.width)


def multiply_output(x: Value, omod: int, mode: FloatMode) -> Value:
    """The output modifier, which works only where neither IEEE mode nor denormals are on."""
    if not omod or mode.ieee or not mode.flushes_results(x.type):
        return x
    factor = _OUTPUT_FACTORS[omod]
    # A half that is denormal is flushed before it could round up. Every zero becomes +0.
    vanishes = exponent_field(x) <= int(factor < 1)
    return select(vanishes, 0.0, x * factor)


def clamp_to_unit(x: Value, mode: FloatMode) -> Value:
    clamped = clamp(x, 0.0, 1.0)
    return clamped if mode.clamps_nan else select(is_nan(x), x, clamped)


def limit_overflow(x: Value, sources: list[Value], pole: int | None) -> Value:
    """With FP16_OVFL an f16 that overflows is the largest there is. True infinities stay."""
    overflowed = is_infinite(x) if pole is None else is_infinite(x) & (sources[pole] != 0)
    for source in sources:
        if source.type.is_float:
            overflowed &= ~is_infinite(source)
    return select(overflowed, with_sign_of(constant(_LARGEST_F16, f16), x), x)
