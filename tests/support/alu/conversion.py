"""The reference for conversions and packing."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

from tests.support.alu.formats import (
    F16,
    F32,
    F64,
    I4,
    I16,
    I32,
    U8,
    U16,
    U32,
    Packed,
    Rounding,
    floor_log2,
    is_negative,
    round_ratio,
)
from tests.support.alu.operation import Rest, Table, destination

OPERATIONS = Table()
define = OPERATIONS.define

BYTES = Packed(U8, 4)
TYPES = {"f16": F16, "f32": F32, "f64": F64, "i16": I16, "u16": U16, "i32": I32, "u32": U32}


def to_integer(type_, value, rounding):
    if math.isnan(value):
        return 0
    return round_ratio(*type_.saturate(value).as_integer_ratio(), rounding)


def truncating(type_):
    return lambda a: to_integer(type_, a, Rounding.TOWARD_ZERO)


def flooring(addend):
    """Unlike the other conversions, these saturate a NaN by its sign."""

    def convert(a):
        if math.isfinite(a):
            return I32.saturate(math.floor(Fraction(a) + addend))
        return I32.lowest if is_negative(a) else I32.highest

    return convert


def normalized(type_):
    lowest = -1 if type_.signed else 0

    def convert(a):
        return 0 if math.isnan(a) else round(Fraction(min(max(a, lowest), 1)) * type_.highest)

    return convert


def quiet(a):
    return a * 1


def on_each(function):
    return lambda *values: list(map(function, values))


def insert_byte(a, position, old, *, mode):
    byte = to_integer(U8, a, F32.rounding_mode(mode))
    return [byte if index == position % 4 else kept for index, kept in enumerate(old)]


def define_byte_conversion(index):
    define(f"v_cvt_f32_ubyte{index}", F32, [BYTES], lambda a: a[index])


@dataclass(frozen=True)
class EightBitFloat:
    """The FNUZ formats of gfx942: no infinities, and one NaN in the place of -0."""

    fraction_bits: int
    bias: int
    NAN = 0x80
    LARGEST = 0x7F

    def value(self, byte):
        if byte == self.NAN:
            return math.nan
        exponent, fraction = divmod(byte & 0x7F, 1 << self.fraction_bits)
        units = fraction + (exponent > 0) * (1 << self.fraction_bits)
        magnitude = math.ldexp(units, max(exponent, 1) - self.bias - self.fraction_bits)
        return -magnitude if byte & 0x80 else magnitude

    def byte(self, a, mode, round_units):
        if math.isnan(a):
            return self.NAN
        code = math.inf if math.isinf(a) else self._magnitude_code(abs(a), round_units)
        if code > self.LARGEST and not mode.fp16_overflow:
            return self.NAN
        return code and min(code, self.LARGEST) | is_negative(a) << 7

    def _magnitude_code(self, magnitude, round_units):
        exponent = max(floor_log2(magnitude), 1 - self.bias) if magnitude else 1 - self.bias
        units = round_units(Fraction(magnitude) / Fraction(2) ** (exponent - self.fraction_bits))
        return (exponent + self.bias - 1 << self.fraction_bits) + units

    def pair(self, a, b, *, mode):
        return self.byte(a, mode, round), self.byte(b, mode, round)

    def stochastic(self, a, random, *, mode):
        """The top bits of `random` are added below the last place, and the sum is truncated."""
        dropped = F32.fraction_bits - self.fraction_bits
        nudge = Fraction(random >> 32 - dropped, 1 << dropped)
        return self.byte(a, mode, lambda units: math.floor(units + nudge))


def define_eight_bit(name, format_):
    pair = Packed(U8, 2)
    define(f"v_cvt_f32_{name}", F32, [U8], format_.value)
    define(f"v_cvt_pk_f32_{name}", Packed(F32, 2), [pair], lambda a: list(map(format_.value, a)))
    define(f"v_cvt_pk_{name}_f32", pair, [F32, F32], format_.pair, rest=Rest.KEPT)
    define(f"v_cvt_sr_{name}_f32", U8, [F32, U32], format_.stochastic, rest=Rest.KEPT)


for narrow, wide in (("f16", "f32"), ("f32", "f64")):
    define(f"v_cvt_{narrow}_{wide}", TYPES[narrow], [TYPES[wide]], quiet)
    define(f"v_cvt_{wide}_{narrow}", TYPES[wide], [TYPES[narrow]], quiet)

for real, width in (("f16", 16), ("f32", 32), ("f64", 32)):
    for whole in (f"i{width}", f"u{width}"):
        define(f"v_cvt_{real}_{whole}", TYPES[real], [TYPES[whole]], lambda a: a)
        define(f"v_cvt_{whole}_{real}", TYPES[whole], [TYPES[real]], truncating(TYPES[whole]))

for s, half, word in (("i", I16, I32), ("u", U16, U32)):
    halves = Packed(half, 2)
    define(f"v_cvt_norm_{s}16_f16", half, [F16], normalized(half))
    define(f"v_cvt_pknorm_{s}16_f16", halves, [F16, F16], on_each(normalized(half)))
    define(f"v_cvt_pknorm_{s}16_f32", halves, [F32, F32], on_each(normalized(half)))
    define(f"v_cvt_pk_{s}16_{s}32", halves, [word, word], on_each(half.saturate))

for index in range(4):
    define_byte_conversion(index)

define("v_cvt_flr_i32_f32", I32, [F32], flooring(0))
define("v_cvt_rpi_i32_f32", I32, [F32], flooring(Fraction(1, 2)))
define("v_cvt_off_f32_i4", F32, [I4], lambda a: a / 16)
define("v_cvt_pk_u8_f32", BYTES, [F32, U32, BYTES], insert_byte)
define("v_cvt_pkaccum_u8_f32", BYTES, [F32, U32, destination(BYTES)], insert_byte)
define("v_sat_pk_u8_i16", Packed(U8, 2), [Packed(I16, 2)], lambda a: list(map(U8.saturate, a)))
define("v_pack_b32_f16", Packed(F16.keeping, 2), [F16, F16], lambda a, b: (a, b))
define(
    "v_cvt_pkrtz_f16_f32",
    Packed(replace(F16, rounding=Rounding.TOWARD_ZERO), 2),
    [F32, F32],
    on_each(quiet),
)
define_eight_bit("fp8", EightBitFloat(fraction_bits=3, bias=8))
define_eight_bit("bf8", EightBitFloat(fraction_bits=2, bias=16))
