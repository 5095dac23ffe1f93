"""The reference for the steps of a division.

The pseudocode in AMD's guides does not divide correctly. The thresholds and the direction of the
final scaling are those that AMD's rocJITsu project measured on gfx1100 and gfx1201.
"""

import math
from dataclasses import replace

from tests.support.alu.arithmetic import fused, is_finite, scale
from tests.support.alu.formats import (
    F16,
    F32,
    F64,
    HUGE,
    KEEP_INPUT_DENORMALS,
    LANE_BIT,
    Rounding,
    is_negative,
)
from tests.support.alu.operation import VCC_BIT, Rest, Table

OPERATIONS = Table()
define = OPERATIONS.define


def define_scaling(suffix, format_, step, far, tiny):
    """`step` is the scaling's power of two, and exponents that differ by `far` need it."""

    def powers(numerator, denominator):
        """The powers of two by which the two are scaled."""
        top, bottom = format_.exponent_field(numerator), format_.exponent_field(denominator)
        if top - bottom >= far:
            return 0, step
        if bottom == 0:
            return step, step
        if bottom >= 2 * format_.bias - 1:
            return 0 if bottom - top >= far else -step, -step
        if bottom - top >= far:
            return step, 0
        return (step, step) if top <= tiny else (0, 0)

    def scale_operand(a, denominator, numerator):
        top, bottom = powers(numerator, denominator)
        if numerator == 0 or denominator == 0:
            return math.nan, top != bottom
        return scale(a, bottom if a == denominator else top), top != bottom

    def fused_and_scaled(a, b, c, was_scaled):
        result = fused(a, b, c)
        return scale(result, step if abs(c) >= 2 else -step) if was_scaled else result

    def near_a_tie(a, b, c):
        """Makes a third of the results denormal, with a product that decides their rounding."""
        if c % 3:
            return a, b, c
        half_unit = math.ldexp(format_.smallest_normal, step - format_.fraction_bits - 1)
        size = format_.round(scale(half_unit, a % 32 - 16 - b % 2 * step), Rounding.NEAREST_EVEN)
        tie = half_unit * (c % 4096 - 2048)
        return format_.bits(1 + a % 1021 / 1021), format_.bits(size), format_.bits(tie)

    define(
        f"v_div_scale_{suffix}",
        [format_, LANE_BIT],
        [format_] * 3,
        scale_operand,
        shape=lambda a, *operands: (operands[a.bit_count() % 2], *operands),
    )
    unflushed = replace(format_, denormals=KEEP_INPUT_DENORMALS)
    sources = [unflushed] * 3 + [VCC_BIT]
    define(f"v_div_fmas_{suffix}", format_, sources, fused_and_scaled, shape=near_a_tie)


def define_fixup(name, format_, **options):
    def magnitude(quotient, denominator, numerator):
        if numerator == denominator == 0 or numerator == denominator == math.inf:
            return math.nan
        if denominator == 0 or numerator == math.inf:
            return math.inf
        if numerator == 0 or denominator == math.inf:
            return 0.0
        gap = format_.exponent_field(denominator) - format_.exponent_field(numerator)
        if format_ is not F16 and gap > format_.bias + format_.fraction_bits:
            return 1 / HUGE
        return quotient if is_finite(quotient) else HUGE

    def fix(quotient, denominator, numerator):
        if math.isnan(denominator) or math.isnan(numerator):
            return math.nan
        result = magnitude(abs(quotient), abs(denominator), abs(numerator))
        return -result if is_negative(denominator) != is_negative(numerator) else result

    define(name, format_, [format_] * 3, fix, **options)


define_scaling("f32", F32, step=64, far=96, tiny=24)
define_scaling("f64", F64, step=128, far=768, tiny=53)
define_fixup("v_div_fixup_f16", F16, rest=Rest.KEPT)
define_fixup("v_div_fixup_legacy_f16", F16)
define_fixup("v_div_fixup_f32", F32)
define_fixup("v_div_fixup_f64", F64)
