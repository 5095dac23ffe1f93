"""The helpers from which compilers build a correctly rounded division."""

import math

from wavetank.ir.control import when
from wavetank.ir.memory import Variable
from wavetank.ir.operations import any_lane, fma
from wavetank.ir.types import Type, boolean, f16
from wavetank.ir.values import Value, constant, select
from wavetank.isa.mode import FloatMode, Rounding
from wavetank.isa.semantics.floats import (
    exponent_field,
    infinity_bits,
    is_finite,
    is_infinite,
    is_nan,
    quiet_nan,
    with_sign_of,
)
from wavetank.isa.semantics.generic import T
from wavetank.isa.semantics.vector.binding import valu
from wavetank.isa.semantics.vector.operation import Denormals, WithFlag

#: Exponents this far apart put a quotient near the end of the type's range.
_FAR = {32: 96, 64: 768}
#: Below this exponent, a numerator's residual could be denormal.
_TINY = {32: 25, 64: 54}


def _step(type: Type) -> float:
    return math.ldexp(1, 2 * type.bits)


def _largest(type: Type) -> Value:
    return constant(infinity_bits(type) - 1, type.unsigned).view(type)


@valu(T, T, T, over="f32 f64", flag=True, bulky=True)
def v_div_scale(value: Value, denominator: Value, numerator: Value) -> WithFlag:
    """Scale one operand, `value`, away from denormals. The flag says that the quotient moved."""
    type = value.type
    n, d = exponent_field(numerator), exponent_field(denominator)
    up, down = constant(_step(type), type), constant(1 / _step(type), type)
    is_denominator = value == denominator
    huge, small = n - d >= _FAR[type.bits], d - n >= _FAR[type.bits]
    factor = select(small, select(is_denominator, 1.0, up), select(n < _TINY[type.bits], up, 1.0))
    reciprocal_is_denormal = d >= 2 * type.exponent_bias - 1
    factor = select(reciprocal_is_denormal, select(small & ~is_denominator, 1.0, down), factor)
    factor = select(huge, select(is_denominator, up, 1.0), select(d == 0, up, factor))
    factor = select((numerator == 0) | (denominator == 0), quiet_nan(type), factor)
    return value * factor, huge | small


def _break_false_tie(a: Value, b: Value, c: Value, total: Value) -> Value:
    """If rounding put `total` just between two results, move it to the side of a * b + c."""
    type = a.type
    step = _step(type)
    half_unit = math.ldexp(step, -type.exponent_bias - type.fraction_bits)
    is_tie = abs(total - total * (1 / step) * step) == half_unit
    error = select(abs(c) * 2 >= abs(total), fma(a, b, c - total), fma(a, b, -total) + c)
    nudged = with_sign_of(total + with_sign_of(constant(half_unit, type), error), total)
    return select(is_tie & (error != 0), nudged, total)


def _fma_scaled_down(a: Value, b: Value, c: Value, total: Value, rounding: Rounding) -> Value:
    """Scale `total`, which is a * b + c rounded, as if it had not been rounded before."""
    down = 1 / _step(a.type)
    rounds_twice = rounding is Rounding.NEAREST_EVEN
    scaled = (_break_false_tie(a, b, c, total) if rounds_twice else total) * down
    # Beside a product that overflows, only the sign of the small addend counts.
    a_is_larger = abs(a) > abs(b)
    huge = fma(select(a_is_larger, a, b) * down, select(a_is_larger, b, a), c)
    return select(abs(total) >= _largest(a.type), huge, scaled)


@valu(T, T, T, boolean, over="f32 f64", denormals=Denormals.ACCEPTED, bulky=True)
def v_div_fmas(a: Value, b: Value, c: Value, scaled: Value, *, mode: FloatMode) -> Value:
    """A fused multiply-add that undoes v_div_scale. The addend's size says in which direction."""
    total = fma(a, b, c)
    result = Variable(total)
    with when(any_lane(scaled), likely=False):
        smaller = _fma_scaled_down(a, b, c, total, mode.rounding(a.type))
        result.set(select(scaled, select(abs(c) < 2, smaller, total * _step(a.type)), total))
    return result.get()


def _out_of_range(sign: Value, mode: FloatMode) -> tuple[Value, Value]:
    """The sizes to which the mode rounds an underflow and an overflow that have this sign."""
    type, rounding = sign.type, mode.rounding(sign.type)
    tiniest = constant(1, type.unsigned).view(type)
    infinity = _largest(type) if type == f16 and mode.saturates_f16 else constant(math.inf, type)
    if rounding is Rounding.NEAREST_EVEN:
        return constant(0.0, type), infinity
    if rounding is Rounding.TOWARD_ZERO:
        return constant(0.0, type), _largest(type)
    outward = sign.signed < 0 if rounding is Rounding.DOWN else sign.signed >= 0
    return select(outward, tiniest, 0.0), select(outward, infinity, _largest(type))


@valu(T, T, T, over="f16 f32 f64", pole=1, bulky=True)
@valu(f16, f16, f16, names="v_div_fixup_legacy_f16", pole=1, bulky=True)
def v_div_fixup(quotient: Value, denominator: Value, numerator: Value, *, mode: FloatMode) -> Value:
    """Give the quotient its sign, and handle the operands that iteration cannot."""
    type = quotient.type
    sign = (numerator.bits ^ denominator.bits).view(type)
    underflow, overflow = _out_of_range(sign, mode)
    size = select(is_finite(quotient), quotient, overflow)
    if type != f16:
        gap = exponent_field(denominator) - exponent_field(numerator)
        size = select(gap > type.exponent_bias + type.fraction_bits, underflow, size)
    zero = is_infinite(denominator) | (numerator == 0)
    infinite = is_infinite(numerator) | (denominator == 0)
    size = select(infinite, math.inf, select(zero, 0.0, size))
    invalid = is_nan(numerator) | is_nan(denominator) | zero & infinite
    return select(invalid, quiet_nan(type), with_sign_of(size, sign))
