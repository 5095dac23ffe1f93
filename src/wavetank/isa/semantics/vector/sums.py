"""Dot products and sums of differences, over the elements that are packed in a register."""

from collections.abc import Iterable
from functools import partial, reduce
from operator import add

from wavetank.ir.operations import fma, join, maximum, minimum
from wavetank.ir.types import f16, f32, i16, i32, u16, u32, u64
from wavetank.ir.values import Value, select
from wavetank.isa.machine import Wave
from wavetank.isa.mode import Rounding
from wavetank.isa.operands import Operand
from wavetank.isa.registry import define, given, opcode, source, static, vector
from wavetank.isa.semantics.floats import flush
from wavetank.isa.semantics.vector.binding import valu
from wavetank.isa.semantics.vector.operation import Denormals, Shape
from wavetank.isa.targets import Target

_QUAD = range(4)


def _total(values: Iterable[Value]) -> Value:
    return reduce(add, values)


def _elements(packed: Value, width: int) -> list[Value]:
    return [packed.bits >> low & (1 << width) - 1 for low in range(0, 32, width)]


_integer_dot = partial(valu, shape=Shape.HALVES, saturates=True)
_float_dot = partial(
    valu,
    shape=Shape.HALVES,
    denormals=Denormals.ACCEPTED,
    rounding=Rounding.NEAREST_EVEN,
    ignores_clamp=True,
)


@_float_dot(f16, f16, f16, f16, f32, result=f32)
@_float_dot(f16, f16, f16, f16, f32, result=f32, names="v_dot2c_f32_f16", accumulates=True)
def v_dot2_f32_f16(
    a0: Value, a1: Value, b0: Value, b1: Value, c: Value, *, target: Target
) -> Value:
    """The mode has no say. A sum of these products and a normal addend is never denormal."""
    a0, a1, b0, b1 = (
        (flush(half) if target.flushing_dot_products else half).to(f32) for half in (a0, a1, b0, b1)
    )
    return fma(a1, b1, fma(a0, b0, flush(c)))


@_integer_dot(u16, u16, u16, u16, u32, result=u32, names="v_dot2_u32_u16")
@_integer_dot(i16, i16, i16, i16, i32, result=i32, names="v_dot2_i32_i16")
@_integer_dot(i16, i16, i16, i16, i32, result=i32, names="v_dot2c_i32_i16", accumulates=True)
def _dot2(a0: Value, a1: Value, b0: Value, b1: Value, c: Value) -> Value:
    return a0.to(c.type) * b0.to(c.type) + a1.to(c.type) * b1.to(c.type) + c


def _dot(width: int, signed: bool, a: Value, b: Value, c: Value) -> Value:
    a, b = (packed.to(i32 if signed else u32) for packed in (a, b))
    products = (a.field(low, width) * b.field(low, width) for low in range(0, 32, width))
    return _total(products).to(c.type) + c


for _count, _width in ((4, 8), (8, 4)):
    _unsigned, _signed = partial(_dot, _width, False), partial(_dot, _width, True)
    valu(u32, u32, u32, names=f"v_dot{_count}_u32_u{_width}", saturates=True)(_unsigned)
    valu(i32, i32, i32, names=f"v_dot{_count}_i32_i{_width}", saturates=True)(_signed)
    valu(i32, i32, i32, names=f"v_dot{_count}c_i32_i{_width}", saturates=True, accumulates=True)(
        _signed
    )


def _distance(a: Value, b: Value) -> Value:
    return maximum(a, b) - minimum(a, b)


def _differences(a: Value, b: Value, width: int, *, masked: bool = False) -> Value:
    """If `masked`, elements of `b` that are 0 do not count."""
    pairs = zip(_elements(a, width), _elements(b, width), strict=True)
    terms = (select(y == 0, 0, _distance(x, y)) if masked else _distance(x, y) for x, y in pairs)
    return _total(terms).view(a.type)


@valu(u32, u32, u32, saturates=True)
def v_sad_u8(a: Value, b: Value, c: Value) -> Value:
    return _differences(a, b, 8) + c


@valu(u32, u32, u32, saturates=True)
def v_sad_hi_u8(a: Value, b: Value, c: Value) -> Value:
    return (_differences(a, b, 8) << 16) + c


@valu(u32, u32, u32, saturates=True)
def v_sad_u16(a: Value, b: Value, c: Value) -> Value:
    return _differences(a, b, 16) + c


@valu(u32, u32, u32, saturates=True)
def v_sad_u32(a: Value, b: Value, c: Value) -> Value:
    return _distance(a, b) + c


@valu(u32, u32, u32, saturates=True)
def v_msad_u8(a: Value, b: Value, c: Value) -> Value:
    return _differences(a, b, 8, masked=True) + c


def _sliding_differences(window: Value, reference: Value, masked: bool) -> list[Value]:
    return [_differences((window >> 8 * i).to(u32), reference, 8, masked=masked) for i in _QUAD]


def _accumulate(total: Value, term: Value, highest: int, clamp: int) -> Value:
    return total + minimum(term, highest - total) if clamp else total + term & highest


def _packed_quad(
    wave: Wave, masked: bool, result: Operand, a: Operand, b: Operand, c: Operand, clamp: int
) -> None:
    for lanes in wave.lanes(bulky=True):
        terms = _sliding_differences(lanes.read(a, u64), lanes.read(b, u32), masked)
        totals = [lanes.read(c, u64).field(16 * i, 16).to(u32) for i in _QUAD]
        sums = [_accumulate(totals[i], terms[i], u16.highest, clamp) for i in _QUAD]
        lanes.write(result, join(sums[0] | sums[1] << 16, sums[2] | sums[3] << 16))


_OPERANDS = vector("vdst"), source("src0", u64), source("src1", u32), source("src2", u64)
define("v_qsad_pk_u16_u8", _packed_quad, given(False), *_OPERANDS, static("clamp"))
define("v_mqsad_pk_u16_u8", _packed_quad, given(True), *_OPERANDS, static("clamp"))


@opcode(*_OPERANDS, static("clamp"))
def v_mqsad_u32_u8(
    wave: Wave, result: Operand, a: Operand, b: Operand, c: Operand, clamp: int
) -> None:
    for lanes in wave.lanes(bulky=True):
        terms = _sliding_differences(lanes.read(a, u64), lanes.read(b, u32), masked=True)
        totals = [lanes.read(c.plus(i), u32) for i in _QUAD]
        for i in _QUAD:
            lanes.write(result.plus(i), _accumulate(totals[i], terms[i], u32.highest, clamp))


@valu(u32, u32, u32)
def v_lerp_u8(a: Value, b: Value, round_up: Value) -> Value:
    elements = zip(*(_elements(packed, 8) for packed in (a, b, round_up)), strict=True)
    return _total(x + y + (z & 1) >> 1 << 8 * i for i, (x, y, z) in enumerate(elements))
