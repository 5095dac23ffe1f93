"""Vector floating-point arithmetic."""

import math

from wavetank.ir.operations import ceil, floor, fma, minimum, round_even, truncate
from wavetank.ir.types import f16, f32, i16, i32
from wavetank.ir.values import Value, select
from wavetank.isa.mode import FloatMode
from wavetank.isa.semantics.floats import decompose, flush, greater, is_nan, lesser, scale
from wavetank.isa.semantics.generic import T
from wavetank.isa.semantics.vector.binding import valu
from wavetank.isa.semantics.vector.operation import Denormals, Shape

PACKED, MIXED, FLUSHED = Shape.PACKED, Shape.MIXED, Denormals.FLUSHED
_ALL = "f16 f32 f64"


@valu(T, T, over=_ALL)
@valu(T, T, over="f16 f32", names="v_pk_add", shape=PACKED)
def v_add(a: Value, b: Value) -> Value:
    return a + b


@valu(T, T, over="f16 f32")
def v_sub(a: Value, b: Value) -> Value:
    return a - b


@valu(T, T, over="f16 f32")
def v_subrev(a: Value, b: Value) -> Value:
    return b - a


@valu(T, T, over=_ALL)
@valu(T, T, over="f16 f32", names="v_pk_mul", shape=PACKED)
def v_mul(a: Value, b: Value) -> Value:
    return a * b


@valu(f32, f32)
def v_mul_legacy_f32(a: Value, b: Value) -> Value:
    """Zero times anything is zero."""
    return select((a == 0) | (b == 0), 0.0, a * b)


@valu(T, T, T, over=_ALL)
@valu(T, T, T, over="f32 f64", names="v_fmac", accumulates=True)
@valu(T, T, T, over="f16 f32", names="v_pk_fma", shape=PACKED)
@valu(f16, f16, f16, names="v_fma_legacy_f16")
@valu(f16, f16, f16, names="v_pk_fmac_f16", shape=PACKED, accumulates=True)
@valu(f32, f32, f32, names="v_fmamk_f32", literal=1)
@valu(f32, f32, f32, names="v_fmaak_f32", literal=2)
@valu(f32, f32, f32, names="v_fma_mix_f32", shape=MIXED)
def v_fma(a: Value, b: Value, c: Value) -> Value:
    return fma(a, b, c)


@valu(f32, f32, f32, result=f16, names="v_fma_mixlo_f16", shape=MIXED, half=0)
@valu(f32, f32, f32, result=f16, names="v_fma_mixhi_f16", shape=MIXED, half=1)
def _fma_to_half(a: Value, b: Value, c: Value) -> Value:
    return fma(a, b, c).to(f16)


@valu(T, T, T, over="f16 f32", denormals=FLUSHED)
@valu(f16, f16, f16, names="v_mad_legacy_f16", denormals=FLUSHED)
@valu(f16, f16, f16, names="v_mac_f16", denormals=FLUSHED, accumulates=True, half=0)
@valu(f16, f16, f16, names="v_madmk_f16", denormals=FLUSHED, literal=1, half=0)
@valu(f16, f16, f16, names="v_madak_f16", denormals=FLUSHED, literal=2, half=0)
@valu(f32, f32, f32, names="v_mac_f32", denormals=FLUSHED, accumulates=True)
@valu(f32, f32, f32, names="v_madmk_f32", denormals=FLUSHED, literal=1)
@valu(f32, f32, f32, names="v_madak_f32", denormals=FLUSHED, literal=2)
@valu(f32, f32, f32, names="v_mad_mix_f32", denormals=FLUSHED, shape=MIXED)
def v_mad(a: Value, b: Value, c: Value) -> Value:
    """Unlike a fused multiply-add, this rounds the product."""
    return flush(a * b) + c


@valu(f32, f32, f32, result=f16, names="v_mad_mixlo_f16", denormals=FLUSHED, shape=MIXED, half=0)
@valu(f32, f32, f32, result=f16, names="v_mad_mixhi_f16", denormals=FLUSHED, shape=MIXED, half=1)
def _mad_to_half(a: Value, b: Value, c: Value) -> Value:
    return v_mad(a, b, c).to(f16)


@valu(f32, f32, f32, denormals=FLUSHED)
def v_mad_legacy_f32(a: Value, b: Value, c: Value) -> Value:
    return flush(v_mul_legacy_f32(a, b)) + c


@valu(T, T, over=_ALL)
@valu(f16, f16, names="v_pk_min_f16", shape=PACKED)
def v_min(a: Value, b: Value, *, mode: FloatMode) -> Value:
    return lesser(a, b, ieee=mode.ieee)


@valu(T, T, over=_ALL)
@valu(f16, f16, names="v_pk_max_f16", shape=PACKED)
def v_max(a: Value, b: Value, *, mode: FloatMode) -> Value:
    return greater(a, b, ieee=mode.ieee)


@valu(T, T, T, over="f16 f32", bulky=True)
def v_min3(a: Value, b: Value, c: Value, *, mode: FloatMode) -> Value:
    return v_min(v_min(a, b, mode=mode), c, mode=mode)


@valu(T, T, T, over="f16 f32", bulky=True)
def v_max3(a: Value, b: Value, c: Value, *, mode: FloatMode) -> Value:
    return v_max(v_max(a, b, mode=mode), c, mode=mode)


@valu(T, T, T, over="f16 f32", bulky=True)
def v_med3(a: Value, b: Value, c: Value, *, mode: FloatMode) -> Value:
    """The greater of the two that are left without the first greatest, or with a NaN the least."""
    a_is_greatest = (a >= b) & (a >= c)
    others = select(a_is_greatest, b, a), select(a_is_greatest | (b >= c), c, b)
    median = greater(*others, ieee=False)
    return select(is_nan(a) | is_nan(b) | is_nan(c), v_min3(a, b, c, mode=mode), median)


valu(T, over=_ALL, names="v_floor")(floor)
valu(T, over=_ALL, names="v_ceil")(ceil)
valu(T, over=_ALL, names="v_trunc")(truncate)
valu(T, over=_ALL, names="v_rndne")(round_even)


@valu(T, over=_ALL)
def v_fract(a: Value) -> Value:
    """The result is below 1 even where the difference rounds to 1."""
    return minimum(1 - math.ldexp(1, -a.type.fraction_bits - 1), a - floor(a))


@valu(T, i32, over="f32 f64", bulky=True)
@valu(f16, i16, names="v_ldexp_f16", bulky=True)
def v_ldexp(a: Value, exponent: Value) -> Value:
    return scale(a, exponent)


@valu(T, over=_ALL)
def v_frexp_mant(a: Value) -> Value:
    return decompose(a)[0]


@valu(T, result=i32, over="f32 f64")
def v_frexp_exp_i32(a: Value) -> Value:
    return decompose(a)[1]


@valu(f16, result=i16)
def v_frexp_exp_i16_f16(a: Value) -> Value:
    return decompose(a)[1].to(i16)
