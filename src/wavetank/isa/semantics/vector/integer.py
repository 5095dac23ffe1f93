"""Vector integer arithmetic."""

from wavetank.ir.operations import maximum, minimum
from wavetank.ir.types import boolean, i16, i32, i64, u16, u32, u64
from wavetank.ir.values import Value
from wavetank.isa.semantics import integers
from wavetank.isa.semantics.generic import T
from wavetank.isa.semantics.vector.binding import valu
from wavetank.isa.semantics.vector.operation import Shape, WithFlag

PACKED = Shape.PACKED
_ALL = "i16 u16 i32 u32"


@valu(T, T, over=_ALL, saturates=True)
@valu(T, T, over="i16 u16", names="v_pk_add", shape=PACKED, saturates=True)
def v_add(a: Value, b: Value) -> Value:
    return a + b


@valu(T, T, over=_ALL, saturates=True)
@valu(T, T, over="i16 u16", names="v_pk_sub", shape=PACKED, saturates=True)
def v_sub(a: Value, b: Value) -> Value:
    return a - b


@valu(T, T, over="u16 u32", saturates=True)
def v_subrev(a: Value, b: Value) -> Value:
    return b - a


@valu(u32, u32, flag=True, saturates=True)
def v_add_co_u32(a: Value, b: Value) -> WithFlag:
    return a + b, a + b < a


@valu(u32, u32, flag=True, saturates=True)
def v_sub_co_u32(a: Value, b: Value) -> WithFlag:
    return a - b, a < b


@valu(u32, u32, flag=True, saturates=True)
def v_subrev_co_u32(a: Value, b: Value) -> WithFlag:
    return b - a, b < a


@valu(u32, u32, boolean, flag=True, saturates=True)
def v_addc_co_u32(a: Value, b: Value, carry: Value) -> WithFlag:
    return integers.add_with_carry(a, b, carry)


@valu(u32, u32, boolean, flag=True, saturates=True)
def v_subb_co_u32(a: Value, b: Value, borrow: Value) -> WithFlag:
    return integers.subtract_with_borrow(a, b, borrow)


@valu(u32, u32, boolean, flag=True, saturates=True)
def v_subbrev_co_u32(a: Value, b: Value, borrow: Value) -> WithFlag:
    return integers.subtract_with_borrow(b, a, borrow)


@valu(u32, u32, u32)
def v_add3_u32(a: Value, b: Value, c: Value) -> Value:
    return a + b + c


@valu(u32, u32, u32)
def v_xad_u32(a: Value, b: Value, c: Value) -> Value:
    return (a ^ b) + c


@valu(u32, u32, u32)
def v_add_lshl_u32(a: Value, b: Value, count: Value) -> Value:
    return a + b << (count & 31)


@valu(u32, u32, u32)
def v_lshl_add_u32(a: Value, count: Value, b: Value) -> Value:
    return (a << (count & 31)) + b


@valu(u64, u32, u64)
def v_lshl_add_u64(a: Value, count: Value, b: Value) -> Value:
    return (a << (count & 7)) + b


@valu(u32, u32, names="v_mul_lo_u32")
@valu(u16, u16, names="v_mul_lo_u16", saturates=True)
@valu(u16, u16, names="v_pk_mul_lo_u16", shape=PACKED, saturates=True)
def _multiply(a: Value, b: Value) -> Value:
    return a * b


valu(T, T, over="i32 u32", names="v_mul_hi")(integers.high_product)


def _unsigned_24(a: Value) -> Value:
    return a & 0xFF_FFFF


def _signed_24(a: Value) -> Value:
    return a.field(0, 24)


@valu(u32, u32, saturates=True)
def v_mul_u32_u24(a: Value, b: Value) -> Value:
    return _unsigned_24(a) * _unsigned_24(b)


@valu(i32, i32, saturates=True)
def v_mul_i32_i24(a: Value, b: Value) -> Value:
    return _signed_24(a) * _signed_24(b)


@valu(u32, u32)
def v_mul_hi_u32_u24(a: Value, b: Value) -> Value:
    return integers.high_product(_unsigned_24(a), _unsigned_24(b))


@valu(i32, i32)
def v_mul_hi_i32_i24(a: Value, b: Value) -> Value:
    return integers.high_product(_signed_24(a), _signed_24(b))


@valu(u32, u32, u32, saturates=True)
def v_mad_u32_u24(a: Value, b: Value, c: Value) -> Value:
    return v_mul_u32_u24(a, b) + c


@valu(i32, i32, i32, saturates=True)
def v_mad_i32_i24(a: Value, b: Value, c: Value) -> Value:
    return v_mul_i32_i24(a, b) + c


@valu(T, T, T, over="i16 u16", names="v_mad v_mad_legacy", saturates=True)
@valu(T, T, T, over="i16 u16", names="v_pk_mad", shape=PACKED, saturates=True)
@valu(u16, u16, u32, result=u32, names="v_mad_u32_u16", saturates=True)
@valu(i16, i16, i32, result=i32, names="v_mad_i32_i16", saturates=True)
def _multiply_add(a: Value, b: Value, c: Value) -> Value:
    return a.to(c.type) * b.to(c.type) + c


@valu(u32, u32, u64, result=u64, flag=True, saturates=True)
def v_mad_u64_u32(a: Value, b: Value, c: Value) -> WithFlag:
    total = _multiply_add(a, b, c)
    return total, total < c


@valu(i32, i32, i64, result=i64, flag=True, saturates=True)
def v_mad_i64_i32(a: Value, b: Value, c: Value) -> WithFlag:
    """The flag is bit 64 of the exact sum, which is its sign."""
    product = a.to(c.type) * b.to(c.type)
    return product + c, (product & c) + ((product ^ c) >> 1) < 0


valu(T, T, over=_ALL, names="v_min")(minimum)
valu(T, T, over=_ALL, names="v_max")(maximum)
valu(T, T, over="i16 u16", names="v_pk_min", shape=PACKED)(minimum)
valu(T, T, over="i16 u16", names="v_pk_max", shape=PACKED)(maximum)


@valu(T, T, T, over=_ALL)
def v_min3(a: Value, b: Value, c: Value) -> Value:
    return minimum(minimum(a, b), c)


@valu(T, T, T, over=_ALL)
def v_max3(a: Value, b: Value, c: Value) -> Value:
    return maximum(maximum(a, b), c)


@valu(T, T, T, over=_ALL)
def v_med3(a: Value, b: Value, c: Value) -> Value:
    return maximum(minimum(a, b), minimum(maximum(a, b), c))
