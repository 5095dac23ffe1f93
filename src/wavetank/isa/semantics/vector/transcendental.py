"""Reciprocals, roots, exponentials and trigonometry.

The hardware is within one unit in the last place. These are computed in f64 and rounded once.
"""

import functools
import math
from collections.abc import Callable, Sequence

from wavetank.ir.memory import gather, stack, store
from wavetank.ir.operations import clamp, fma, maximum, minimum, round_even, sqrt
from wavetank.ir.types import f32, f64, i32, u32, u64
from wavetank.ir.values import Value, constant, select, vector
from wavetank.isa.mode import Rounding
from wavetank.isa.semantics.floats import (
    decompose,
    exponent_field,
    is_nan,
    power_of_two,
    quiet_nan,
    scale,
    with_sign_of,
)
from wavetank.isa.semantics.generic import T
from wavetank.isa.semantics.vector.binding import valu
from wavetank.isa.semantics.vector.operation import Denormals

Unary = Callable[[Value], Value]

# Taylor series, each with enough terms for an error below 2^-34 on its reduced range.
_EXP2 = [math.log(2) ** n / math.factorial(n) for n in range(10)]
_LOG2 = [2 / math.log(2) / (2 * n + 1) for n in range(7)]
_SINE = [(-1) ** n * math.tau ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(8)]

_TWO_OVER_PI_BITS = 1201
_SEGMENT_BITS = 53


def _approximate(
    names: str, over: str = "f16 f32", f32_denormals: Denormals = Denormals.FLUSHED
) -> Callable[[Unary], Unary]:
    """Define opcodes that round to nearest whatever the mode is."""
    declare = functools.partial(valu, T, rounding=Rounding.NEAREST_EVEN, pole=0, bulky=True)

    def decorate(function: Unary) -> Unary:
        for suffix in over.split():
            denormals = f32_denormals if suffix == "f32" else Denormals.BY_MODE
            declare(over=suffix, names=names, denormals=denormals)(function)
        return function

    return decorate


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = constant(coefficients[-1], x.type)
    for coefficient in reversed(coefficients[:-1]):
        result = fma(result, x, coefficient)
    return result


@_approximate("v_rcp", "f16 f32 f64")
@_approximate("v_rcp_iflag", "f32")
def _reciprocal(a: Value) -> Value:
    return 1 / a


_approximate("v_sqrt", "f16 f32 f64")(sqrt)


@_approximate("v_rsq", "f16 f32 f64")
def _reciprocal_root(a: Value) -> Value:
    return (1 / sqrt(a.to(f64))).to(a.type)


@_approximate("v_exp")
@_approximate("v_exp_legacy", "f32")
def _exp2(a: Value) -> Value:
    x = clamp(a.to(f32), -200.0, 200.0)
    whole = round_even(x)
    power = _polynomial((x - whole).to(f64), _EXP2) * power_of_two(whole.to(i32), f64)
    return select(is_nan(a), quiet_nan(a.type), power.to(a.type))


@_approximate("v_log")
@_approximate("v_log_legacy", "f32")
def _log2(a: Value) -> Value:
    x = a.to(f32)
    fraction, exponent = decompose(x)
    low = fraction < math.sqrt(0.5)
    near_one = select(low, fraction * 2, fraction).to(f64)
    ratio = (near_one - 1) / (near_one + 1)
    result = fma(ratio, _polynomial(ratio * ratio, _LOG2), (exponent - low.to(i32)).to(f64))
    special = select(x == 0, -math.inf, select(x > 0, x, quiet_nan(f32))).to(a.type)
    return select((x > 0) & (x < math.inf), result.to(a.type), special)


def _sine_of_turns(x: Value) -> Value:
    """For an angle within a quarter of a turn."""
    return x * _polynomial(x * x, _SINE)


def _fraction_of_turn(a: Value) -> Value:
    return a.to(f64) - round_even(a.to(f64))


@_approximate("v_sin", f32_denormals=Denormals.BY_MODE)
def _sine(a: Value) -> Value:
    x = _fraction_of_turn(a)
    folded = select(abs(x) > 0.25, with_sign_of(constant(0.5, f64), x) - x, x)
    return select(a == 0, a, _sine_of_turns(folded).to(a.type))


@_approximate("v_cos")
def _cosine(a: Value) -> Value:
    return _sine_of_turns(0.25 - abs(_fraction_of_turn(a))).to(a.type)


def _inverse_arctangent(n: int, one: int) -> int:
    terms = range(one.bit_length() // 4)
    return sum((-1) ** k * (one // ((2 * k + 1) * n ** (2 * k + 1))) for k in terms)


def _two_over_pi_words() -> list[int]:
    """The bits after the point that the hardware has, in words of 64, and then two of zeros."""
    one = 1 << _TWO_OVER_PI_BITS + 64
    pi = 16 * _inverse_arctangent(5, one) - 4 * _inverse_arctangent(239, one)
    count = _TWO_OVER_PI_BITS // 64 + 3
    bits = (2 * one << _TWO_OVER_PI_BITS) // pi << 64 * count - _TWO_OVER_PI_BITS
    return [bits >> 64 * index & u64.highest for index in reversed(range(count))]


@valu(f64, u32, rounding=Rounding.TOWARD_ZERO, bulky=True)
def v_trig_preop_f64(a: Value, segment: Value) -> Value:
    """53 bits of 2 / pi, from where they begin to matter for reducing the angle `a`."""
    words = vector(_two_over_pi_words(), u64)
    table = stack(words.lanes * u64.size)
    store(table, words)
    exponent = exponent_field(a).to(i32)
    shift = (segment & 31).signed * _SEGMENT_BITS + maximum(exponent - 1077, 0)
    position = minimum(shift, _TWO_OVER_PI_BITS).bits
    first, second = (gather(table + (position // 64 + i) * u64.size, u64) for i in (0, 1))
    window = first << position % 64 | second >> 1 >> 63 - position % 64
    boost = select(exponent >= 1968, constant(128, i32), 0)
    return scale((window >> 64 - _SEGMENT_BITS).signed.to(f64), boost - _SEGMENT_BITS - shift)
