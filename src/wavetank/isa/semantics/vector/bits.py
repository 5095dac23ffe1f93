"""Vector logic, shifts and bit fields."""

import operator

from wavetank.ir.operations import count_ones, reverse_bits
from wavetank.ir.types import i32, u16, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.semantics import integers
from wavetank.isa.semantics.generic import T
from wavetank.isa.semantics.integers import low_mask, shift_count
from wavetank.isa.semantics.vector.binding import valu
from wavetank.isa.semantics.vector.operation import Shape

valu(u32, u32, names="v_and_b32")(operator.and_)
valu(u32, u32, names="v_or_b32")(operator.or_)
valu(u32, u32, names="v_xor_b32")(operator.xor)
valu(u32, names="v_not_b32")(operator.invert)
valu(u32, names="v_bfrev_b32")(reverse_bits)
valu(u32, names="v_ffbh_u32")(integers.first_one_from_top)
valu(u32, names="v_ffbl_b32")(integers.first_one_from_bottom)
valu(i32, names="v_ffbh_i32")(integers.first_change_of_sign)


@valu(u32, u32)
def v_xnor_b32(a: Value, b: Value) -> Value:
    return ~(a ^ b)


@valu(u32, u32, u32)
def v_or3_b32(a: Value, b: Value, c: Value) -> Value:
    return a | b | c


@valu(u32, u32, u32)
def v_and_or_b32(a: Value, b: Value, c: Value) -> Value:
    return a & b | c


@valu(u32, u32, u32)
def v_lshl_or_b32(a: Value, count: Value, b: Value) -> Value:
    return a << shift_count(count, a) | b


@valu(T, T, over="b16 b32")
@valu(u32, u64, result=u64, names="v_lshlrev_b64")
@valu(u16, u16, names="v_pk_lshlrev_b16", shape=Shape.PACKED)
def v_lshlrev(count: Value, a: Value) -> Value:
    return a << shift_count(count, a)


@valu(T, T, over="b16 b32")
@valu(T, T, over="i16 i32", names="v_ashrrev")
@valu(u32, T, result=T, over="b64")
@valu(u32, T, result=T, over="i64", names="v_ashrrev")
@valu(T, T, over="b16", names="v_pk_lshrrev", shape=Shape.PACKED)
@valu(T, T, over="i16", names="v_pk_ashrrev", shape=Shape.PACKED)
def v_lshrrev(count: Value, a: Value) -> Value:
    return a >> shift_count(count, a)


@valu(T, u32, u32, over="u32 i32")
def v_bfe(a: Value, offset: Value, width: Value) -> Value:
    return integers.extract(a, offset, width & 31)


@valu(u32, u32, u32)
def v_bfi_b32(mask: Value, a: Value, b: Value) -> Value:
    return mask & a | ~mask & b


@valu(u32, u32)
def v_bfm_b32(width: Value, offset: Value) -> Value:
    return low_mask(width & 31) << (offset & 31)


@valu(u32, u32, u32)
def v_alignbit_b32(high: Value, low: Value, count: Value) -> Value:
    return low >> (count & 31) | high << 1 << (~count & 31)


@valu(u32, u32, u32)
def v_alignbyte_b32(high: Value, low: Value, count: Value) -> Value:
    return v_alignbit_b32(high, low, count * 8)


def _selected_byte(high: Value, low: Value, selector: Value, at: int) -> Value:
    """0 to 7 pick a byte, 8 to 11 the sign of a half, 12 is 0, and anything above is 255."""
    byte = select(selector < 8, selector, (selector & 3) * 2 + 1)
    on_top = select(byte >= 4, high, low) << (~byte & 3) * 8
    moved = (on_top.signed >> select(selector < 8, constant(24 - at, i32), 31)).bits
    ones = constant(255 << at, u32)
    return moved & select(selector < 12, ones, 0) | select(selector > 12, ones, 0)


@valu(u32, u32, u32, bulky=True)
def v_perm_b32(high: Value, low: Value, selectors: Value) -> Value:
    a, b, c, d = (_selected_byte(high, low, selectors.field(at, 8), at) for at in range(0, 32, 8))
    return a | b | c | d


@valu(u32, u32)
def v_bcnt_u32_b32(a: Value, b: Value) -> Value:
    return count_ones(a) + b


@valu(u32, u32)
def v_mbcnt_lo_u32_b32(mask: Value, b: Value, *, lane: Value) -> Value:
    return count_ones(select(lane < 32, mask & low_mask(lane & 31), mask)) + b


@valu(u32, u32)
def v_mbcnt_hi_u32_b32(mask: Value, b: Value, *, lane: Value) -> Value:
    return count_ones(select(lane < 32, 0, mask & low_mask(lane & 31))) + b
