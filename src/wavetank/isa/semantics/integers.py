"""Integer rules that the scalar and the vector unit share."""

from wavetank.ir.halves import halves
from wavetank.ir.operations import leading_zeros, trailing_zeros
from wavetank.ir.types import u32
from wavetank.ir.values import Value, select


def shift_count(count: Value, shifted: Value) -> Value:
    """The hardware uses only as many bits of a count as the operand's width needs."""
    return count.bits & shifted.type.bits - 1


def low_mask(width: Value) -> Value:
    """For widths below the type's own."""
    return (1 << width) - 1


def extract(value: Value, offset: Value, width: Value) -> Value:
    """A field of 0 or more bits, extended as the type's signedness says."""
    bits, shifted = value.type.bits, value >> shift_count(offset, value)
    spare = select(width >= bits, 0, bits - width) & bits - 1
    return select(width == 0, 0, shifted << spare >> spare)


def first_one_from_top(value: Value) -> Value:
    return select(value == 0, -1, leading_zeros(value).to(u32))


def first_one_from_bottom(value: Value) -> Value:
    return select(value == 0, -1, trailing_zeros(value).to(u32))


def first_change_of_sign(value: Value) -> Value:
    return first_one_from_top(select(value < 0, ~value, value))


def widened(value: Value) -> Value:
    return value.to(value.type.resized(2 * value.type.bits))


def high_product(a: Value, b: Value) -> Value:
    return halves(widened(a) * widened(b))[1].view(a.type)


def add_with_carry(a: Value, b: Value, carry: Value) -> tuple[Value, Value]:
    total = a + b + carry.to(a.type)
    return total, (total < a) | carry & (total == a)


def subtract_with_borrow(a: Value, b: Value, borrow: Value) -> tuple[Value, Value]:
    return a - b - borrow.to(a.type), (a < b) | borrow & (a == b)
