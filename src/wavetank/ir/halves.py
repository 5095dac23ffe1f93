"""Does the 64-bit integer arithmetic of vectors on their 32-bit halves.

A wave keeps the halves in different registers, and weaving them together and apart again costs
more than the arithmetic does. What was emitted for the whole value is then dead.
"""

import operator

from wavetank.ir.operations import shuffle, split
from wavetank.ir.origins import literal
from wavetank.ir.types import i32, i64, u32, u64
from wavetank.ir.values import Value, constant

Halves = tuple[Value, Value]

_LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def halves(value: Value) -> Halves:
    """As `split`."""
    is_wide_vector = value.lanes > 1 and value.type in (u64, i64)
    return (_from_origin(value) if is_wide_vector else None) or split(value)


def _from_origin(value: Value) -> Halves | None:
    match value.origin:
        case ("join", low, high, *_):
            return low, high
        case ("splat", scalar):
            low, high = split(scalar)
            return low.broadcast(value.lanes), high.broadcast(value.lanes)
        case ("zext", narrow):
            return narrow.bits.to(u32), constant(0, u32).broadcast(value.lanes)
        case ("sext", narrow):
            return narrow.signed.to(i32).bits, (narrow.signed.to(i32) >> 31).bits
        case ("mul", left, right):
            return _product(left, right)
        case ("shl" | "lshr" | "ashr" as opcode, whole, count):
            distance, parts = literal(count), _from_origin(whole)
            return _shifted(opcode, *parts, distance) if parts and distance is not None else None
        case ("add" | "and" | "or" | "xor" as opcode, left, right):
            a, b = _from_origin(left), _from_origin(right)
            return _combined(opcode, a, b) if a and b else None
    return None


def _combined(opcode: str, a: Halves, b: Halves) -> Halves:
    if opcode in _LOGIC:
        return _LOGIC[opcode](a[0], b[0]), _LOGIC[opcode](a[1], b[1])
    low = a[0] + b[0]
    return low, a[1] + b[1] + (low < a[0])


def _shifted(opcode: str, low: Value, high: Value, count: int) -> Halves:
    zero = constant(0, u32).broadcast(low.lanes)
    if count == 0:
        return low, high
    if opcode == "shl":
        if count >= 32:
            return zero, low << count - 32
        return low << count, high << count | low >> 32 - count
    top = high.signed if opcode == "ashr" else high
    if count >= 32:
        return (top >> count - 32).bits, (top >> 31).bits if opcode == "ashr" else zero
    return low >> count | high << 32 - count, (top >> count).bits


def _product(left: Value, right: Value) -> Halves | None:
    """The host multiplies the even lanes of two vectors into twice the width, and then the odd."""
    extension = left.origin[:1]
    if extension not in (("zext",), ("sext",)) or right.origin[:1] != extension:
        return None
    narrow, wide = (u32, u64) if extension == ("zext",) else (i32, i64)
    if any(it.origin[1].type != narrow for it in (left, right)):
        return None
    lanes = left.lanes
    a, b = (it.origin[1].view(wide, lanes // 2) for it in (left, right))
    even = (a.field(0, 32) * b.field(0, 32)).view(u32, lanes)
    odd = ((a >> 32) * (b >> 32)).view(u32, lanes)
    picks = [lane - lane % 2 + lane % 2 * lanes for lane in range(lanes)]
    return shuffle(even, picks, odd), shuffle(even, (pick + 1 for pick in picks), odd)
