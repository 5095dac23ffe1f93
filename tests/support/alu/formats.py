"""The number formats of the ALU reference: bits to values, and exact values to allowed bits.

A float is decoded to a Python float, which holds every format exactly. An operation returns a
`Fraction` where its result needs rounding. Encoding gives a list of `Pattern`s, because the
hardware's rules leave some results open.
"""

import math
import struct
from dataclasses import dataclass, replace
from enum import IntEnum
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import NamedTuple


class Rounding(IntEnum):
    NEAREST_EVEN = 0
    UP = 1
    DOWN = 2
    TOWARD_ZERO = 3


KEEP_INPUT_DENORMALS = 1
KEEP_OUTPUT_DENORMALS = 2


class Mode(NamedTuple):
    """The MODE register, with the names of the descriptor's directives."""

    float_round_mode_32: int = 0
    float_round_mode_16_64: int = 0
    float_denorm_mode_32: int = 3
    float_denorm_mode_16_64: int = 3
    dx10_clamp: int = 1
    ieee_mode: int = 1
    fp16_overflow: int = 0

    @property
    def register(self):
        positions = (0, 2, 4, 6, 8, 9, 23)
        return sum(value << position for value, position in zip(self, positions, strict=True))


class Pattern(NamedTuple):
    """An allowed result, of which the `ignored` bits may be anything."""

    bits: int
    ignored: int = 0


class Output(NamedTuple):
    """The output modifiers of an instruction."""

    clamp: bool = False
    scale: float = 1


class SignalingNan(float):
    """A NaN that remembers its bits. An operation that returns it may leave it unquieted."""

    def __new__(cls, bits, sign):
        nan = super().__new__(cls, math.copysign(math.nan, sign))
        nan.bits = bits
        return nan


@dataclass(frozen=True)
class Near:
    """A result that is less than `ulps` units in the last place from the exact value."""

    exact: Fraction | float
    ulps: float


#: A finite value that overflows every format.
HUGE = Fraction(2) ** 4096


class Either(tuple):
    """Results between which the sources do not decide."""


def ones(width):
    return (1 << width) - 1


def is_negative(value):
    return math.copysign(1, value) < 0


def round_ratio(numerator, denominator, rounding):
    """Rounds a quotient with a positive denominator to an integer."""
    floor, rest = divmod(numerator, denominator)
    if rounding == Rounding.NEAREST_EVEN:
        return floor + (2 * rest > denominator or (2 * rest == denominator and floor & 1))
    upward = rounding == Rounding.UP or (rounding == Rounding.TOWARD_ZERO and numerator < 0)
    return floor + (upward and rest != 0)


def floor_log2(value):
    numerator, denominator = abs(value).as_integer_ratio()
    guess = numerator.bit_length() - denominator.bit_length()
    return guess - (numerator << max(-guess, 0) < denominator << max(guess, 0))


@dataclass(frozen=True)
class Integer:
    width: int
    signed: bool = False

    @cached_property
    def lowest(self):
        return -(1 << self.width - 1) if self.signed else 0

    @cached_property
    def highest(self):
        return self.lowest + ones(self.width)

    def saturate(self, value):
        return min(max(value, self.lowest), self.highest)

    def wrap(self, value):
        return (value - self.lowest & ones(self.width)) + self.lowest

    def decode(self, bits, mode):
        return self.wrap(bits)

    def encode(self, value, mode, output):
        return [Pattern((self.saturate(value) if output.clamp else value) & ones(self.width))]


@dataclass(frozen=True)
class Float:
    """An IEEE 754 format. `denormals` and `rounding`, where given, override the MODE register."""

    width: int
    fraction_bits: int
    code: str
    denormals: int | None = None
    rounding: Rounding | None = None
    clamps: bool = True

    @cached_property
    def bias(self):
        return ones(self.width - self.fraction_bits - 2)

    @cached_property
    def smallest_normal(self):
        return math.ldexp(1, 1 - self.bias)

    @cached_property
    def largest(self):
        return math.ldexp(ones(self.fraction_bits + 1), self.bias - self.fraction_bits)

    @cached_property
    def flushing(self):
        return replace(self, denormals=0)

    @cached_property
    def keeping(self):
        return replace(self, denormals=KEEP_INPUT_DENORMALS | KEEP_OUTPUT_DENORMALS)

    def denormal_mode(self, mode):
        if self.denormals is not None:
            return self.denormals
        return mode.float_denorm_mode_32 if self.width == 32 else mode.float_denorm_mode_16_64

    def rounding_mode(self, mode):
        if self.rounding is not None:
            return self.rounding
        return mode.float_round_mode_32 if self.width == 32 else mode.float_round_mode_16_64

    def bits(self, value):
        return int.from_bytes(struct.pack(self.code, value), "little")

    def value(self, bits):
        return struct.unpack(self.code, bits.to_bytes(self.width // 8, "little"))[0]

    def exponent_field(self, value):
        return self.bits(abs(value)) >> self.fraction_bits

    def ulp_exponent(self, value):
        return max(floor_log2(value), 1 - self.bias) - self.fraction_bits

    def flush(self, value):
        return math.copysign(0, value) if abs(value) < self.smallest_normal else value

    def decode(self, bits, mode):
        bits &= ones(self.width)
        value = self.value(bits)
        if math.isnan(value):
            sign = -1 if bits >> self.width - 1 else 1
            is_quiet = bits >> self.fraction_bits - 1 & 1
            return math.copysign(math.nan, sign) if is_quiet else SignalingNan(bits, sign)
        return value if self.denormal_mode(mode) & KEEP_INPUT_DENORMALS else self.flush(value)

    def round(self, value, rounding, saturate=False):
        """Rounds once. `Fraction(0)` stands for terms that cancel, whose sign the mode decides."""
        if isinstance(value, float) and (value == 0 or not math.isfinite(value)):
            return value
        if value == 0:
            return -0.0 if rounding == Rounding.DOWN and isinstance(value, Fraction) else 0.0
        exponent = self.ulp_exponent(value)
        numerator, denominator = value.as_integer_ratio()
        units = round_ratio(
            numerator << max(-exponent, 0), denominator << max(exponent, 0), rounding
        )
        sign = -1 if numerator < 0 else 1
        if units.bit_length() + exponent <= self.bias + 1:
            return math.copysign(math.ldexp(units, exponent), sign)
        outward = rounding in (Rounding.NEAREST_EVEN, Rounding.UP if sign > 0 else Rounding.DOWN)
        return sign * (math.inf if outward and not saturate else self.largest)

    def result(self, value, mode):
        """Rounds and flushes as the mode says."""
        saturate = self.width == 16 and mode.fp16_overflow
        rounded = self.round(value, self.rounding_mode(mode), saturate)
        return rounded if self.denormal_mode(mode) & KEEP_OUTPUT_DENORMALS else self.flush(rounded)

    def encode(self, value, mode, output):
        patterns = []
        for result in self._allowed_results(value, mode):
            result = self._modify(result, mode, output)
            if not math.isnan(result):
                patterns.append(Pattern(self.bits(result)))
                continue
            quiet_nan = self.bits(math.inf) | 1 << self.fraction_bits - 1
            patterns.append(Pattern(quiet_nan, ones(self.width) ^ quiet_nan))
            if isinstance(result, SignalingNan):
                patterns.append(Pattern(result.bits))
        return patterns

    def _allowed_results(self, value, mode):
        if isinstance(value, Near):
            value = self._neighbours(value)
        if isinstance(value, Either):
            return [result for one in value for result in self._allowed_results(one, mode)]
        result = self.result(value, mode)
        flushes = not self.denormal_mode(mode) & KEEP_OUTPUT_DENORMALS
        if flushes and abs(result) == self.smallest_normal > abs(value):
            # No source says whether a result is found tiny before or after rounding.
            return [result, math.copysign(0, result)]
        return [result]

    def _neighbours(self, near):
        """The whole numbers of ulps that are close enough."""
        ulp = Fraction(2) ** self.ulp_exponent(near.exact)
        centre = abs(Fraction(near.exact)) / ulp
        error = Fraction(near.ulps)
        steps = range(math.floor(centre - error) + 1, math.ceil(centre + error))
        sign = -1 if near.exact < 0 else 1
        return Either(sign * (step * ulp if step > 0 else 0.0) for step in steps)

    def _modify(self, value, mode, output):
        omod_works = not mode.ieee_mode and not self.denormal_mode(mode) & KEEP_OUTPUT_DENORMALS
        if output.scale != 1 and omod_works and math.isfinite(value):
            scaled = Fraction(value) * Fraction(output.scale)
            value = 0.0 if abs(scaled) < self.smallest_normal else self.result(scaled, mode)
        if not (output.clamp and self.clamps) or (math.isnan(value) and not mode.dx10_clamp):
            return value
        return min(value, 1.0) if value > 0 else 0.0


@dataclass(frozen=True)
class Packed:
    """Several values in one operand, the first in the lowest bits."""

    element: Integer | Float
    count: int

    @cached_property
    def width(self):
        return self.element.width * self.count

    def decode(self, bits, mode):
        step = self.element.width
        return [self.element.decode(bits >> shift, mode) for shift in range(0, self.width, step)]

    def encode(self, values, mode, output):
        step = self.element.width
        return [
            Pattern(
                sum(part.bits << step * index for index, part in enumerate(parts)),
                sum(part.ignored << step * index for index, part in enumerate(parts)),
            )
            for parts in product(*(self.element.encode(value, mode, output) for value in values))
        ]


@dataclass(frozen=True)
class Mixed:
    """A source of the mix instructions: `op_sel_hi` says which of the two formats it has."""

    single: Float
    half: Float
    width = 32


@dataclass(frozen=True)
class LaneBit:
    """This lane's bit of a pair of scalar registers."""

    width = 64


U4, U8, U16, U24, U32, U64 = (Integer(width) for width in (4, 8, 16, 24, 32, 64))
I4, I8, I16, I24, I32, I64 = (Integer(width, signed=True) for width in (4, 8, 16, 24, 32, 64))
F16, F32, F64 = Float(16, 10, "<e"), Float(32, 23, "<f"), Float(64, 52, "<d")
FLOATS = {"f16": F16, "f32": F32, "f64": F64}
INTEGERS = {"i16": I16, "u16": U16, "i32": I32, "u32": U32, "i64": I64, "u64": U64}
LANE_BIT = LaneBit()
