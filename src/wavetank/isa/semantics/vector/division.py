"""The helpers from which compilers build a correctly rounded division."""

import math

from wavetank.ir.control import when
from wavetank.ir.memory import Variable
from wavetank.ir.operations import any_lane, fma
from wavetank.ir.types import Type, boolean, f16
from wavetank.ir.values import Value, constant, select
from wavetank.isa.semantics.floats import (
    exponent_field,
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


@valu(T, T, T, over="f32 f64", flag=True, bulky=True)
def v_div_scale(value: Value, denominator: Value, numerator: Value) -> WithFlag:
    """Scale one operand, `value`, away from denormals. The flag says that the quotient moved."""
    type = value.type
    n, d = exponent_field(numerator), exponent_field(denominator)
    up, down = value * _step(type), value * (1 / _step(type))
    is_denominator = value == denominator
    huge, small = n - d >= _FAR[type.bits], d - n >= _FAR[type.bits]
    result = select(n < _TINY[type.bits], up, value)
    result = select(small, select(value == numerator, up, value), result)
    reciprocal_is_denormal = d >= 2 * type.exponent_bias - 1
    result = select(reciprocal_is_denormal, select(small & ~is_denominator, value, down), result)
    result = select(d == 0, up, result)
    result = select(huge, select(is_denominator, up, value), result)
    either_zero = (numerator == 0) | (denominator == 0)
    return select(either_zero, quiet_nan(type), result), (huge | small) & ~either_zero


def _fma_scaled_down(a: Value, b: Value, c: Value, total: Value) -> Value:
    """Scale `total`, which is a * b + c rounded, as if it had not been rounded before."""
    type = a.type
    step = _step(type)
    half_unit = math.ldexp(step, -type.exponent_bias - type.fraction_bits)
    is_tie = abs(total - total * (1 / step) * step) == half_unit
    error = select(abs(c) * 2 >= abs(total), fma(a, b, c - total), fma(a, b, -total) + c)
    nudged = total + with_sign_of(constant(half_unit, type), error)
    scaled = with_sign_of(select(is_tie & (error != 0), nudged, total) * (1 / step), total)
    return select(is_infinite(total), fma(a * (1 / step), b, c * (1 / step)), scaled)


@valu(T, T, T, boolean, over="f32 f64", denormals=Denormals.ACCEPTED, bulky=True)
def v_div_fmas(a: Value, b: Value, c: Value, scaled: Value) -> Value:
    """A fused multiply-add that undoes v_div_scale. The addend's size says in which direction."""
    total = fma(a, b, c)
    result = Variable(total)
    with when(any_lane(scaled), likely=False):
        undone = select(abs(c) < 2, _fma_scaled_down(a, b, c, total), total * _step(a.type))
        result.set(select(scaled, undone, total))
    return result.get()


@valu(T, T, T, over="f16 f32 f64", bulky=True)
@valu(f16, f16, f16, names="v_div_fixup_legacy_f16", bulky=True)
def v_div_fixup(quotient: Value, denominator: Value, numerator: Value) -> Value:
    """Give the quotient its sign, and handle the operands that iteration cannot."""
    type = quotient.type
    size = select(is_finite(quotient), quotient, math.inf) if type != f16 else quotient
    if type != f16:
        gap = exponent_field(denominator) - exponent_field(numerator)
        size = select(gap > type.exponent_bias + type.fraction_bits, 0.0, size)
    zero = is_infinite(denominator) | (numerator == 0)
    infinite = is_infinite(numerator) | (denominator == 0)
    size = select(infinite, math.inf, select(zero, 0.0, size))
    invalid = is_nan(numerator) | is_nan(denominator) | zero & infinite
    sign = (numerator.bits ^ denominator.bits).view(type)
    return select(invalid, quiet_nan(type), with_sign_of(size, sign))
