"""The reference for the approximate functions and for the table of 2/pi."""

import math
from dataclasses import replace
from fractions import Fraction

from tests.support.alu.formats import F16, F32, F64, U32, Either, Near, Rounding, ones
from tests.support.alu.operation import Table

OPERATIONS = Table()
define = OPERATIONS.define

TABLE_BITS = 1201
ZERO_OF_EITHER_SIGN = Either((0.0, -0.0))


def reciprocal(a):
    if a == 0 or math.isinf(a):
        return math.copysign(0 if a else math.inf, a)
    return 1 / Fraction(a)


def square_root(a):
    if a <= 0 or math.isinf(a):
        return math.nan if a < 0 else a
    return Fraction(math.isqrt(int(Fraction(a) * 4**700)), 2**700)


def reciprocal_square_root(a):
    root = square_root(a)
    return math.nan if root != root else 1 / root if isinstance(root, Fraction) else reciprocal(a)


def logarithm(a):
    if a <= 0:
        return math.nan if a < 0 else -math.inf
    return math.log2(a)


def exponential(a):
    return 2.0 ** (a if math.isinf(a) else min(max(a, -500), 500))


def sine_of_turns(turns):
    """Reduces exactly to a quarter turn, so that doubles are precise enough."""
    halves = round(2 * turns)
    rest = turns - Fraction(halves, 2)
    return (-1) ** (halves % 2) * math.sin(math.tau * rest) if rest else ZERO_OF_EITHER_SIGN


def sine(a):
    return math.nan if math.isinf(a) else a and sine_of_turns(Fraction(a))


def cosine(a):
    return math.nan if math.isinf(a) else sine_of_turns(Fraction(a) + Fraction(1, 4))


def define_approximate(names, format_, function, ulps):
    def approximate(a):
        exact = math.nan if math.isnan(a) else function(a)
        is_special = isinstance(exact, float) and (exact == 0 or not math.isfinite(exact))
        return exact if is_special or isinstance(exact, Either) else Near(exact, ulps)

    define(names, replace(format_, rounding=Rounding.NEAREST_EVEN), [format_], approximate)


def two_over_pi(bits):
    """Its first bits, from Machin's formula."""
    one = 1 << bits + 64

    def arccotangent(x):
        return sum((-1) ** k * (one // x ** (2 * k + 1) // (2 * k + 1)) for k in range(bits // 4))

    return (2 * one << bits) // (16 * arccotangent(5) - 4 * arccotangent(239))


TWO_OVER_PI = two_over_pi(TABLE_BITS)


def segment_of_two_over_pi(a, segment):
    exponent = F64.exponent_field(a)
    end = 53 * (segment % 32 + 1) + max(exponent - 1077, 0)
    window = (TWO_OVER_PI << end >> TABLE_BITS) & ones(53)
    return window * Fraction(2) ** (128 * (exponent >= 1968) - end) or 0.0


for name, function in (
    ("rcp", reciprocal),
    ("sqrt", square_root),
    ("rsq", reciprocal_square_root),
    ("log", logarithm),
    ("exp", exponential),
):
    define_approximate(f"v_{name}_f16", F16, function, ulps=0.51)
    define_approximate(f"v_{name}_f32", F32.flushing, function, ulps=1)

for name, function in (("sin", sine), ("cos", cosine)):
    define_approximate(f"v_{name}_f16", F16, function, ulps=1)
    define_approximate(f"v_{name}_f32", F32, function, ulps=1)

define_approximate("v_rcp_iflag_f32", F32.flushing, reciprocal, ulps=1)
define_approximate("v_log_legacy_f32", F32.flushing, logarithm, ulps=1)
define_approximate("v_exp_legacy_f32", F32.flushing, exponential, ulps=1)
# The guides allow 2**29 ulps in double precision; wavetank's manual promises these.
define_approximate("v_rcp_f64", F64, reciprocal, ulps=1)
define_approximate("v_sqrt_f64", F64, square_root, ulps=1)
define_approximate("v_rsq_f64", F64, reciprocal_square_root, ulps=2)
define(
    "v_trig_preop_f64",
    replace(F64, rounding=Rounding.TOWARD_ZERO),
    [F64, U32],
    segment_of_two_over_pi,
)
