"""Operations on values that have no Python operator."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import and_, or_

from wavetank.ir.function import current
from wavetank.ir.host import host
from wavetank.ir.pinning import pinned
from wavetank.ir.types import Kind, Type, boolean, f16, f32, f64, u32
from wavetank.ir.values import (
    Operand,
    Value,
    constant,
    emit,
    in_single_precision,
    is_held_wide,
    opaque,
    select,
    signs,
    unify,
    vector,
)

_FALSE = constant(0, boolean)
#: The 32-bit lanes of one of AVX2's registers.
_REGISTER = 8


def intrinsic(name: str, type: Type, lanes: int, *arguments: Value) -> Value:
    """Call one of LLVM's own functions, by its whole name less "llvm."."""
    current().declare(f"{type.llvm(lanes)} @llvm.{name}({', '.join(a.llvm for a in arguments)})")
    listed = ", ".join(map(str, arguments))
    return emit(type, lanes, f"call {type.llvm(lanes)} @llvm.{name}({listed})")


def effect(name: str, *arguments: Value) -> None:
    """Call an intrinsic that has no result."""
    current().declare(f"void @llvm.{name}({', '.join(a.llvm for a in arguments)})")
    current().emit(f"call void @llvm.{name}({', '.join(map(str, arguments))})")


def _elementwise(name: str, first: Value, *rest: Value) -> Value:
    if first.type == f16:
        return in_single_precision(lambda value: _elementwise(name, value), first)
    suffix = first.type.suffix(first.lanes)
    return intrinsic(f"{name}.{suffix}", first.type, first.lanes, first, *rest)


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """a * b + c, rounded once."""
    x, y, z = unify(a, b, c)
    if x.type == f16:
        # In f64 this is exact, or the product is too small to matter beyond its sign.
        return fma(x.to(f64), y.to(f64), z.to(f64)).to(f16)
    if name := pinned("fma", x.type, x.lanes, (x.name, y.name, z.name)):
        return Value(x.type, x.lanes, name)
    return _elementwise("fma", x, y, z)


def sqrt(value: Value) -> Value:
    return _elementwise("sqrt", value)


def floor(value: Value) -> Value:
    return _elementwise("floor", value)


def ceil(value: Value) -> Value:
    return _elementwise("ceil", value)


def truncate(value: Value) -> Value:
    return _elementwise("trunc", value)


def round_even(value: Value) -> Value:
    return _elementwise("roundeven", value)


def minimum(a: Operand, b: Operand) -> Value:
    """The smaller operand, or `b` if they are unordered."""
    x, y = unify(a, b)
    return select(x < y, x, y)


def maximum(a: Operand, b: Operand) -> Value:
    """The larger operand, or `b` if they are unordered."""
    x, y = unify(a, b)
    return select(x > y, x, y)


def clamp(value: Value, low: Operand, high: Operand) -> Value:
    """The value within bounds. NaN gives the lower one."""
    return minimum(maximum(value, low), high)


def saturate(value: Value, type: Type) -> Value:
    """An integer in another type, or the nearest that the type has."""
    own = value.type
    return clamp(value, max(type.lowest, own.lowest), min(type.highest, own.highest)).to(type)


def count_ones(value: Value) -> Value:
    return _elementwise("ctpop", value)


def leading_zeros(value: Value) -> Value:
    return _elementwise("ctlz", value, _FALSE)


def trailing_zeros(value: Value) -> Value:
    return _elementwise("cttz", value, _FALSE)


def reverse_bits(value: Value) -> Value:
    return _elementwise("bitreverse", value)


def join(low: Value, high: Value) -> Value:
    """The unsigned integer of twice the width that has these halves."""
    low, high = unify(low.bits, high.bits)
    wide = low.type.resized(2 * low.type.bits)
    if low.lanes and low.type == u32:
        return interleave([low, high]).view(wide, low.lanes).made_by("join", low, high)
    return low.to(wide) | high.to(wide) << low.type.bits


def split(value: Value) -> tuple[Value, Value]:
    """The low and the high half of each lane, as unsigned integers."""
    half = Type(Kind.UNSIGNED, value.type.bits // 2)
    if value.lanes and half == u32:
        low, high = deinterleave(value.view(half, 2 * value.lanes), 2)
        return low, high
    return value.bits.to(half), (value.bits >> half.bits).to(half)


def shuffle(first: Value, indices: Iterable[int], second: Value | None = None) -> Value:
    """Pick lanes, counting on from the first vector into the second."""
    picks = vector(list(indices), u32)
    other = f"{first.llvm} poison" if second is None else second
    return emit(first.type, picks.lanes, f"shufflevector {first}, {other}, {picks}")


def concatenate(parts: Sequence[Value]) -> Value:
    """One vector of the lanes of several that have the same width."""
    total = sum(part.lanes for part in parts)
    while len(parts) > 1:
        padded = [*parts, parts[-1]]
        width = 2 * parts[0].lanes
        parts = [shuffle(padded[i], range(width), padded[i + 1]) for i in range(0, len(parts), 2)]
    return parts[0] if parts[0].lanes == total else shuffle(parts[0], range(total))


def interleave(parts: Sequence[Value]) -> Value:
    """Lane 0 of every part, then lane 1 of every part, and so on."""
    if len(parts) == 1:
        return parts[0]
    lanes = parts[0].lanes
    if len(parts) == 4 and parts[0].type.bits == 32 and lanes == 16 and not host().has_avx512:
        return _transposed_back(parts)
    order = (part * lanes + lane for lane in range(lanes) for part in range(len(parts)))
    return shuffle(concatenate(parts), order)


def deinterleave(value: Value, count: int) -> list[Value]:
    if count == 1:
        return [value]
    if count == 4 and value.type.bits == 32 and value.lanes == 64 and not host().has_avx512:
        return _transposed(value)
    return [shuffle(value, range(part, value.lanes, count)) for part in range(count)]


def _transposed(value: Value) -> list[Value]:
    """As `deinterleave` by 4, in the shuffles that AVX2 has, which LLVM does not find."""
    results = []
    for first in range(0, value.lanes, 4 * _REGISTER):
        starts = range(first, first + 16, 4)
        rows = [shuffle(value, [*range(i, i + 4), *range(i + 16, i + 20)]) for i in starts]
        results.append(_turned([opaque(row.view(f32)) for row in rows]))
    return [concatenate(parts).view(value.type) for parts in zip(*results, strict=True)]


def _transposed_back(parts: Sequence[Value]) -> Value:
    quarters = []
    for first in range(0, parts[0].lanes, _REGISTER):
        rows = _turned([shuffle(it.view(f32), range(first, first + _REGISTER)) for it in parts])
        quarters += [shuffle(row, range(half, half + 4)) for half in (0, 4) for row in rows]
    return concatenate(quarters).view(parts[0].type)


def _turned(rows: Sequence[Value]) -> list[Value]:
    """Transposes the lower halves of four registers, and likewise the upper."""

    def mixed(a: Value, b: Value, *picks: int) -> Value:
        return opaque(shuffle(a, [*picks, *(pick + 4 for pick in picks)], b))

    a, b, c, d = rows
    pairs = [(mixed(a, b, *picks), mixed(c, d, *picks)) for picks in ((0, 8, 1, 9), (2, 10, 3, 11))]
    return [mixed(*pair, *picks) for pair in pairs for picks in ((0, 1, 8, 9), (2, 3, 10, 11))]


def mask_bits(mask: Value) -> Value:
    """A vector of booleans as an integer with one bit for each lane."""
    type = Type(Kind.UNSIGNED, mask.lanes)
    if not is_held_wide(mask.lanes):
        return mask.view(type, 0)
    parts = enumerate(_in_registers(mask))
    return reduce(or_, (mask_bits(part < 0).to(type) << _REGISTER * i for i, part in parts))


def any_lane(mask: Value) -> Value:
    return mask_bits(_folded(mask, or_)) != 0


def every_lane(mask: Value) -> Value:
    return mask_bits(_folded(mask, and_)) == -1


def _folded(mask: Value, logic: Callable[[Value, Value], Value]) -> Value:
    return reduce(logic, _in_registers(mask)) < 0 if is_held_wide(mask.lanes) else mask


def _in_registers(mask: Value) -> list[Value]:
    wide = signs(mask)
    return [shuffle(wide, range(i, i + _REGISTER)) for i in range(0, mask.lanes, _REGISTER)]


def _reduce(operation: str, value: Value) -> Value:
    return intrinsic(
        f"vector.reduce.{operation}.{value.type.suffix(value.lanes)}", value.type, 0, value
    )


def sum_of_lanes(value: Value) -> Value:
    return _reduce("add", value)


def union_of_lanes(value: Value) -> Value:
    return _reduce("or", value)


def least_lane(value: Value) -> Value:
    return _reduce("smin" if value.type.is_signed else "umin", value)


def greatest_lane(value: Value) -> Value:
    return _reduce("smax" if value.type.is_signed else "umax", value)
