"""Conversions between number formats, and packing."""

from functools import partial

from wavetank.ir.operations import ceil, clamp, floor, join, round_even, saturate, split
from wavetank.ir.types import Type, f16, f32, f64, i16, i32, u8, u16, u32
from wavetank.ir.values import Value, select
from wavetank.isa.mode import FloatMode, Rounding
from wavetank.isa.semantics.floats import flush, is_nan, to_integer
from wavetank.isa.semantics.generic import T, type_named
from wavetank.isa.semantics.vector.binding import valu

_PLAIN = """f16_f32 f32_f16 f32_f64 f64_f32 f16_i16 f16_u16 f32_i32 f32_u32 f64_i32 f64_u32
            i16_f16 u16_f16 i32_f32 u32_f32 i32_f64 u32_f64"""


def _convert(result: Type, a: Value) -> Value:
    return a.to(result) if result.is_float else to_integer(a, result)


for _pair in _PLAIN.split():
    _result, _source = map(type_named, _pair.split("_"))
    valu(_source, result=_result, names=f"v_cvt_{_pair}")(partial(_convert, _result))


def _byte_to_float(index: int, a: Value) -> Value:
    return a.field(8 * index, 8).signed.to(f32)


for _index in range(4):
    valu(u32, result=f32, names=f"v_cvt_f32_ubyte{_index}")(partial(_byte_to_float, _index))


@valu(i32, result=f32)
def v_cvt_off_f32_i4(a: Value) -> Value:
    return a.field(0, 4).to(f32) / 16


@valu(f32, result=i32)
def v_cvt_flr_i32_f32(a: Value) -> Value:
    """Here a NaN counts as an infinity of its sign."""
    return select(is_nan(a), (a.signed >> 31) ^ i32.highest, to_integer(floor(a), i32))


@valu(f32, result=i32)
def v_cvt_rpi_i32_f32(a: Value) -> Value:
    return v_cvt_flr_i32_f32(a) + (a - floor(a) >= 0.5).to(i32)


def _normalised(result: Type, a: Value) -> Value:
    within = select(is_nan(a), 0.0, clamp(a.to(f64), -1.0 if result.is_signed else 0.0, 1.0))
    return round_even(within * result.highest).to(i32).to(result)


def _pair_normalised(result: Type, a: Value, b: Value) -> Value:
    return join(_normalised(result, a), _normalised(result, b))


for _type in (i16, u16):
    valu(f16, result=_type, names=f"v_cvt_norm_{_type!r}_f16")(partial(_normalised, _type))
    _declare = valu(T, T, result=u32, over="f16 f32", names=f"v_cvt_pknorm_{_type!r}")
    _declare(partial(_pair_normalised, _type))


@valu(i32, i32, result=u32, names="v_cvt_pk_i16_i32")
@valu(u32, u32, result=u32, names="v_cvt_pk_u16_u32")
def _pair_saturated(a: Value, b: Value) -> Value:
    return join(saturate(a, a.type.resized(16)), saturate(b, b.type.resized(16)))


@valu(u32)
def v_sat_pk_u8_i16(a: Value) -> Value:
    low, high = split(a)
    return join(saturate(low.signed, u8), saturate(high.signed, u8)).to(u32)


@valu(f16, f16, result=u32)
def v_pack_b32_f16(a: Value, b: Value) -> Value:
    return join(a, b)


@valu(f32, f32, result=u32, rounding=Rounding.TOWARD_ZERO)
def v_cvt_pkrtz_f16_f32(a: Value, b: Value, *, mode: FloatMode) -> Value:
    halves = a.to(f16), b.to(f16)
    return join(*(map(flush, halves) if mode.flushes_results(f16) else halves))


_WHOLE_NUMBER = {
    Rounding.NEAREST_EVEN: round_even,
    Rounding.UP: ceil,
    Rounding.DOWN: floor,
    Rounding.TOWARD_ZERO: floor,
}


@valu(f32, u32, u32, result=u32)
@valu(f32, u32, u32, result=u32, names="v_cvt_pkaccum_u8_f32", accumulates=True)
def v_cvt_pk_u8_f32(a: Value, index: Value, packed: Value, *, mode: FloatMode) -> Value:
    byte = _WHOLE_NUMBER[mode.rounding(f32)](clamp(a, 0.0, 255.0)).to(i32).bits
    shift = (index & 3) * 8
    return packed & ~(255 << shift) | byte << shift
