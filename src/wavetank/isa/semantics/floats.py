"""Floating-point rules that several families of instructions share."""

import math

from wavetank.ir.operations import clamp
from wavetank.ir.types import Type, f16, f32, i32
from wavetank.ir.values import Value, constant, select


def infinity_bits(type: Type) -> int:
    return type.encode(math.inf)


def exponent_field(x: Value) -> Value:
    """The biased exponent, as a signed integer of the same width."""
    return (abs(x).bits >> x.type.fraction_bits).signed


def is_nan(x: Value) -> Value:
    return abs(x).bits > infinity_bits(x.type) if x.type == f16 else x != x


def is_infinite(x: Value) -> Value:
    return abs(x).bits == infinity_bits(x.type)


def is_finite(x: Value) -> Value:
    return abs(x).bits < infinity_bits(x.type)


def _quiet_bit(type: Type) -> int:
    return 1 << type.fraction_bits - 1


def is_signalling(x: Value) -> Value:
    return abs(x).bits - (infinity_bits(x.type) + 1) < _quiet_bit(x.type) - 1


def quiet_nan(type: Type) -> Value:
    return constant(math.nan, type)


def with_sign_of(magnitude: Value, sign: Value) -> Value:
    return (abs(magnitude).bits | sign.bits & sign.type.sign_bit).view(magnitude.type)


def flush(x: Value) -> Value:
    """A denormal becomes a zero of its sign."""
    denormal = x.bits & infinity_bits(x.type) == 0
    return select(denormal, x.bits & x.type.sign_bit, x.bits).view(x.type)


def power_of_two(exponent: Value, type: Type) -> Value:
    """For exponents in the type's normal range."""
    return (exponent.to(type.signed) + type.exponent_bias << type.fraction_bits).view(type)


def decompose(x: Value) -> tuple[Value, Value]:
    """C's frexp. Zero, infinity and NaN stay as they are, with an exponent of 0."""
    type = x.type
    if type == f16:
        fraction, exponent = decompose(x.to(f32))
        return fraction.to(f16), exponent
    denormal = exponent_field(x) == 0
    normal = select(denormal, x * 2.0**type.bits, x)
    half = type.exponent_bias - 1
    exponent = exponent_field(normal).to(i32) - select(
        denormal, constant(type.bits + half, i32), half
    )
    fraction = (normal.bits & ~infinity_bits(type) | type.encode(0.5)).view(type)
    ordinary = is_finite(x) & (x != 0)
    return select(ordinary, fraction, x * 1.0), select(ordinary, exponent, 0)


def scale(x: Value, exponent: Value) -> Value:
    """C's ldexp, rounded once."""
    type = x.type
    if type == f16:
        return scale(x.to(f32), clamp(exponent, -64, 64)).to(f16)
    fraction, own = decompose(x)
    reach = type.exponent_bias + type.fraction_bits + 4
    total = clamp(own + clamp(exponent.to(i32), -2 * reach, 2 * reach), -reach, reach)
    return fraction * power_of_two(total >> 1, type) * power_of_two(total - (total >> 1), type)


def to_integer(x: Value, type: Type) -> Value:
    """Cut toward zero and saturate. NaN gives 0."""
    x = x.to(f32) if x.type == f16 else x
    within = select(x > float(type.lowest), x, float(type.lowest)).to(type)
    return select(x >= float(type.highest + 1), type.highest, select(is_nan(x), 0, within))


def _extreme(a: Value, b: Value, a_wins: Value, tie: Value, ieee: bool) -> Value:
    result = select(a == b, tie.view(a.type), select(a_wins | is_nan(b), a, b))
    if ieee:
        return select(is_signalling(a) | is_signalling(b), quiet_nan(a.type), result)
    return select(is_nan(a), b, result)


def lesser(a: Value, b: Value, *, ieee: bool) -> Value:
    """-0 is less than +0, and a NaN loses, unless it signals in IEEE mode."""
    return _extreme(a, b, a < b, a.bits | b.bits, ieee)


def greater(a: Value, b: Value, *, ieee: bool) -> Value:
    return _extreme(a, b, a > b, a.bits & b.bits, ieee)
