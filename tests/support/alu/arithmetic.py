"""The reference for floating-point arithmetic, on exact fractions."""

import math
from dataclasses import replace
from fractions import Fraction

from tests.support.alu.formats import (
    F16,
    F32,
    F64,
    FLOATS,
    HUGE,
    I16,
    I32,
    Mixed,
    Packed,
    Rounding,
    SignalingNan,
    is_negative,
)
from tests.support.alu.operation import Rest, Table, destination

OPERATIONS = Table()
define = OPERATIONS.define

DOT_SUM = replace(F32.flushing, rounding=Rounding.NEAREST_EVEN, clamps=False)


def is_finite(value):
    return not isinstance(value, float) or math.isfinite(value)


def multiply(a, b):
    """Zeros, infinities and NaNs stay floats, whose own rules are the right ones."""
    if a and b and is_finite(a) and is_finite(b):
        return Fraction(a) * Fraction(b)
    return a * b


def add(a, b):
    if not (is_finite(a) and is_finite(b)):
        return sum(0.0 if is_finite(term) else term for term in (a, b))
    if a == b == 0 and is_negative(a) == is_negative(b):
        return a
    return Fraction(a) + Fraction(b)


def fused(a, b, c):
    return add(multiply(a, b), c)


def legacy_multiply(a, b):
    return 0.0 if a == 0 or b == 0 else multiply(a, b)


def round_step(format_, value, mode, *inputs):
    """Rounds an intermediate result. FP16_OVFL acts only on the last, so an overflow stays huge."""
    result = format_.result(value, mode._replace(fp16_overflow=0))
    overflowed = math.isinf(result) and all(map(is_finite, inputs))
    return (-HUGE if result < 0 else HUGE) if overflowed and mode.fp16_overflow else result


def unfused(format_, product=multiply):
    return lambda a, b, c, *, mode: add(round_step(format_, product(a, b), mode, a, b, c), c)


def scale(a, exponent):
    """Beyond 2**4096 every format has overflowed or underflowed."""
    return multiply(a, Fraction(2) ** min(max(exponent, -4096), 4096)) if a and is_finite(a) else +a


def choose(pick):
    def function(a, b, *, mode):
        if mode.ieee_mode and (isinstance(a, SignalingNan) or isinstance(b, SignalingNan)):
            return math.nan
        if math.isnan(a) or math.isnan(b):
            return b if math.isnan(a) else a
        return pick(a, b, key=lambda value: (value, not is_negative(value)))

    return function


minimum, maximum = choose(min), choose(max)


def minimum3(a, b, c, *, mode):
    return minimum(minimum(a, b, mode=mode), c, mode=mode)


def maximum3(a, b, c, *, mode):
    return maximum(maximum(a, b, mode=mode), c, mode=mode)


def median(a, b, c, *, mode):
    values = [a, b, c]
    if any(map(math.isnan, values)):
        return minimum3(a, b, c, mode=mode)
    values.remove(max(values))
    return maximum(*values, mode=mode)


def integral(function):
    return lambda a: math.copysign(function(a), a) if is_finite(a) else a * 1


def fractional_part(format_):
    below_one = 1 - Fraction(1, 2 << format_.fraction_bits)
    floor = integral(math.floor)
    return lambda a: min(add(a, -floor(a)), below_one) if is_finite(a) else math.nan


def cube(x, y, z):
    """The face, its two coordinates and twice the major axis."""
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        return (5, negate(x), negate(y), z) if z < 0 else (4, x, negate(y), z)
    if abs(y) >= abs(x):
        return (3, x, negate(z), y) if y < 0 else (2, x, z, y)
    return (1, z, negate(y), x) if x < 0 else (0, negate(z), negate(y), x)


def negate(a):
    return SignalingNan(a.bits ^ 1 << 31, 1) if isinstance(a, SignalingNan) else -a


def define_mix(verb, single, half, function):
    def in_single(a, b, c, *, mode):
        """As LLVM has it, the rounding mode of f16 holds for every step."""
        mode = mode._replace(float_round_mode_32=mode.float_round_mode_16_64)
        steps = single if single.denormals == 0 else single.keeping
        result = round_step(steps, function(a, b, c, mode=mode), mode, a, b, c)
        return result if result == result else math.nan

    sources = [Mixed(single, half)] * 3
    define(f"v_{verb}_mix_f32", single, sources, function)
    define(f"v_{verb}_mixlo_f16", half, sources, in_single, rest=Rest.KEPT)
    define(f"v_{verb}_mixhi_f16", half, sources, in_single, rest=Rest.LOW_KEPT)


def dot2(a, b, c, *, mode, target):
    if target in ("gfx90a", "gfx942"):
        a, b = ([F16.flush(value) for value in pair] for pair in (a, b))
    return fused(a[1], b[1], DOT_SUM.result(fused(a[0], b[0], c), mode))


def cancelling(format_):
    """Makes a third of the addends cancel the rounded product, which shows what is fused."""

    def shape(a, b, c):
        x, y = format_.value(a), format_.value(b)
        if c % 3 or not (is_finite(x) and is_finite(y)):
            return a, b, c
        return a, b, format_.bits(-format_.round(multiply(x, y), Rounding.NEAREST_EVEN))

    return shape


def define_multiply_add(names, format_, function, accumulates=False, **options):
    sources = [format_, format_, destination(format_) if accumulates else format_]
    define(names, format_, sources, function, shape=cancelling(format_), **options)


for suffix, format_ in FLOATS.items():
    exponent = I16 if format_ is F16 else I32
    define(f"v_add_{suffix}", format_, [format_] * 2, add)
    define(f"v_mul_{suffix}", format_, [format_] * 2, multiply)
    define(f"v_min_{suffix}", format_, [format_] * 2, minimum)
    define(f"v_max_{suffix}", format_, [format_] * 2, maximum)
    define_multiply_add(f"v_fma_{suffix}", format_, fused, rest=Rest.KEPT)
    define(f"v_ldexp_{suffix}", format_, [format_, exponent], scale)
    define(f"v_trunc_{suffix}", format_, [format_], integral(math.trunc))
    define(f"v_floor_{suffix}", format_, [format_], integral(math.floor))
    define(f"v_ceil_{suffix}", format_, [format_], integral(math.ceil))
    define(f"v_rndne_{suffix}", format_, [format_], integral(round))
    define(f"v_fract_{suffix}", format_, [format_], fractional_part(format_))
    define(
        f"v_frexp_mant_{suffix}",
        format_,
        [format_],
        lambda a: math.frexp(a)[0] if is_finite(a) else a,
    )
    define(
        f"v_frexp_exp_i{exponent.width}_{suffix}", exponent, [format_], lambda a: math.frexp(a)[1]
    )

for suffix, format_ in (("f16", F16), ("f32", F32)):
    define(f"v_sub_{suffix}", format_, [format_] * 2, lambda a, b: add(a, -b))
    define(f"v_subrev_{suffix}", format_, [format_] * 2, lambda a, b: add(b, -a))
    define(f"v_min3_{suffix}", format_, [format_] * 3, minimum3, rest=Rest.KEPT)
    define(f"v_max3_{suffix}", format_, [format_] * 3, maximum3, rest=Rest.KEPT)
    define(f"v_med3_{suffix}", format_, [format_] * 3, median, rest=Rest.KEPT)
    # The text of madmk and madak has the constant in its place in a * b + c.
    mad, flushing = unfused(format_.flushing), format_.flushing
    names = f"v_mad_{suffix} v_madmk_{suffix} v_madak_{suffix}"
    define_multiply_add(names, flushing, mad, rest=Rest.KEPT)
    define_multiply_add(f"v_mac_{suffix}", flushing, mad, accumulates=True, rest=Rest.KEPT)

define_multiply_add("v_mad_legacy_f16", F16.flushing, unfused(F16.flushing))
define_multiply_add("v_mad_legacy_f32", F32.flushing, unfused(F32.flushing, legacy_multiply))
define_multiply_add("v_fma_legacy_f16", F16, fused)
define_multiply_add("v_fmamk_f32 v_fmaak_f32", F32, fused)
define_multiply_add("v_fmac_f32", F32, fused, accumulates=True)
define_multiply_add("v_fmac_f64", F64, fused, accumulates=True)
define("v_mul_legacy_f32", F32, [F32, F32], legacy_multiply)

define("v_cubeid_f32", F32, [F32] * 3, lambda *axes: cube(*axes)[0])
define("v_cubesc_f32", F32, [F32] * 3, lambda *axes: cube(*axes)[1])
define("v_cubetc_f32", F32, [F32] * 3, lambda *axes: cube(*axes)[2])
define("v_cubema_f32", F32, [F32] * 3, lambda *axes: multiply(cube(*axes)[3], 2.0))

define_mix("mad", F32.flushing, F16.flushing, unfused(F32.flushing))
define_mix("fma", F32, F16, lambda a, b, c, *, mode: fused(a, b, c))

HALVES = Packed(F16, 2)
DOT_SOURCES = [Packed(F16.keeping, 2)] * 2
define("v_dot2_f32_f16", DOT_SUM, [*DOT_SOURCES, DOT_SUM], dot2)
define("v_dot2c_f32_f16", DOT_SUM, [*DOT_SOURCES, destination(DOT_SUM)], dot2)
define(
    "v_pk_fmac_f16",
    HALVES,
    [HALVES, HALVES, destination(HALVES)],
    lambda a, b, c: list(map(fused, a, b, c)),
)
for name in (
    "add_f16",
    "mul_f16",
    "fma_f16",
    "min_f16",
    "max_f16",
    "add_f32",
    "mul_f32",
    "fma_f32",
):
    OPERATIONS.define_packed(f"v_pk_{name}", OPERATIONS[f"v_{name}"])
