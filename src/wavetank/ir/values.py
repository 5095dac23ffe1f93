"""Scalars and vectors, whose operators emit instructions.

Python numbers become constants of the other operand's type, and scalars are broadcast to meet
vectors. Integers wrap. A shift by the type's width or more is undefined, so mask the count.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from wavetank.ir.function import current
from wavetank.ir.host import host
from wavetank.ir.pinning import pinned
from wavetank.ir.types import Kind, Type, boolean, f16, f32, f64, i32, i64, u32


class Value:
    """One SSA value or constant. `lanes` is 0 for a scalar."""

    __slots__ = ("lanes", "name", "origin", "type")

    def __init__(self, type: Type, lanes: int, name: str, origin: "Origin" = ()) -> None:
        self.type = type
        self.lanes = lanes
        self.name = name
        self.origin = origin

    def __str__(self) -> str:
        return f"{self.llvm} {self.name}"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Value is not known until its code runs: use when() or select()")

    @property
    def llvm(self) -> str:
        return self.type.llvm(self.lanes)

    @property
    def number(self) -> int:
        """Values are numbered in the order in which they are made. A constant has 0."""
        return int(self.name[2:]) if self.name.startswith("%v") else 0

    def made_by(self, opcode: str, *operands: "Value") -> "Value":
        return Value(self.type, self.lanes, self.name, (opcode, *operands))

    @property
    def bits(self) -> "Value":
        return self.view(self.type.unsigned)

    @property
    def signed(self) -> "Value":
        return self.view(self.type.signed)

    def view(self, type: Type, lanes: int | None = None) -> "Value":
        """The same bits as another type, in as many lanes unless told otherwise."""
        lanes = self.lanes if lanes is None else lanes
        if type.llvm(lanes) == self.llvm:
            return Value(type, lanes, self.name, self.origin)
        if type == boolean and not self.lanes and is_held_wide(lanes):
            return _spread_bits(self, lanes)
        return self._cast("bitcast", type, lanes)

    def to(self, type: Type) -> "Value":
        """Convert as C does. A float outside an integer type's range gives an undefined value."""
        own = self.type
        if own == type:
            return self
        if own == f16:
            return _widen_half(self).to(type)
        if type == f16:
            return _narrow_to_half(_round_to_odd(self) if own == f64 else self.to(f32))
        if (opcode := _conversion(own, type)) is None:
            return self.view(type)
        if opcode == "fptrunc" and not current().rounds_to_nearest:
            return opaque(opaque(self)._cast(opcode, type, self.lanes))
        return self._cast(opcode, type, self.lanes)

    def broadcast(self, lanes: int) -> "Value":
        if self.lanes == lanes:
            return self
        if self.lanes:
            raise TypeError(f"{self.lanes} lanes cannot meet {lanes}")
        if not self.name.startswith("%"):
            return Value(self.type, lanes, f"splat ({self})", ("splat", self))
        one = emit(self.type, 1, f"insertelement {self.type.llvm(1)} poison, {self}, i32 0")
        indices = f"<{lanes} x i32> zeroinitializer"
        expression = f"shufflevector {one}, {one.llvm} poison, {indices}"
        return emit(self.type, lanes, expression, ("splat", self))

    def field(self, low: "int | Value", width: int) -> "Value":
        """`width` bits from bit `low` up, extended as the type's signedness says."""
        if self.type.is_signed:
            return self << (self.type.bits - width - low) >> (self.type.bits - width)
        return self >> low & (1 << width) - 1

    def bit(self, index: "int | Value") -> "Value":
        return self >> index & 1 != 0

    def __getitem__(self, lane: "int | Value") -> "Value":
        return emit(self.type, 0, f"extractelement {self}, {value_of(lane, u32)}")

    def _cast(self, opcode: str, type: Type, lanes: int) -> "Value":
        return emit(type, lanes, f"{opcode} {self} to {type.llvm(lanes)}", (opcode, self))

    def __add__(self, other: "Operand") -> "Value":
        if self.type.kind is Kind.POINTER:
            offset = value_of(other, i64).to(i64)
            lanes = self.lanes or offset.lanes
            return emit(self.type, lanes, f"getelementptr i8, {self}, {offset}")
        return _arithmetic(*_as_numbers(self, other), "add", "add", "fadd")

    def __sub__(self, other: "Operand") -> "Value":
        return _arithmetic(*_as_numbers(self, other), "sub", "sub", "fsub")

    def __rsub__(self, other: float) -> "Value":
        return _arithmetic(*_as_numbers(other, self), "sub", "sub", "fsub")

    def __mul__(self, other: "Operand") -> "Value":
        return _arithmetic(*_as_numbers(self, other), "mul", "mul", "fmul")

    def __truediv__(self, other: "Operand") -> "Value":
        return _arithmetic(self, other, None, None, "fdiv")

    def __rtruediv__(self, other: float) -> "Value":
        return constant(other, self.type) / self

    def __floordiv__(self, other: "Operand") -> "Value":
        return _arithmetic(self, _divisor(other), "udiv", None)

    def __rfloordiv__(self, other: int) -> "Value":
        return constant(other, self.type) // self

    def __mod__(self, other: "Operand") -> "Value":
        return _arithmetic(self, _divisor(other), "urem", None)

    def __rmod__(self, other: int) -> "Value":
        return constant(other, self.type) % self

    def __and__(self, other: "Operand") -> "Value":
        return _arithmetic(self, other, "and", "and")

    def __or__(self, other: "Operand") -> "Value":
        return _arithmetic(self, other, "or", "or")

    def __xor__(self, other: "Operand") -> "Value":
        return _arithmetic(self, other, "xor", "xor")

    def __lshift__(self, count: "int | Value") -> "Value":
        return _arithmetic(self, value_of(count, self.type).to(self.type), "shl", "shl")

    def __rlshift__(self, other: int) -> "Value":
        return constant(other, self.type) << self

    def __rshift__(self, count: "int | Value") -> "Value":
        return _arithmetic(self, value_of(count, self.type).to(self.type), "lshr", "ashr")

    def __rrshift__(self, other: int) -> "Value":
        return constant(other, self.type) >> self

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __invert__(self) -> "Value":
        return self ^ -1

    def __neg__(self) -> "Value":
        if self.type.is_float:
            return (self.bits ^ self.type.sign_bit).view(self.type)
        return 0 - self

    def __abs__(self) -> "Value":
        if self.type.is_float:
            return (self.bits & ~self.type.sign_bit).view(self.type)
        return select(self < 0, -self, self)

    def __eq__(self, other: "Operand") -> "Value":  # type: ignore[override]
        return _comparison(self, other, "eq", "eq", "oeq")

    def __ne__(self, other: "Operand") -> "Value":  # type: ignore[override]
        return _comparison(self, other, "ne", "ne", "une")

    def __lt__(self, other: "Operand") -> "Value":
        return _comparison(self, other, "ult", "slt", "olt")

    def __le__(self, other: "Operand") -> "Value":
        return _comparison(self, other, "ule", "sle", "ole")

    def __gt__(self, other: "Operand") -> "Value":
        return _comparison(self, other, "ugt", "sgt", "ogt")

    def __ge__(self, other: "Operand") -> "Value":
        return _comparison(self, other, "uge", "sge", "oge")


Operand = Value | float
#: The opcode that made a value and then its operands, for `ir.origins`. Empty if it is not known.
Origin = tuple[Any, ...]


def emit(type: Type, lanes: int, expression: str, origin: Origin = ()) -> Value:
    return Value(type, lanes, current().assign(expression), origin)


def constant(number: float, type: Type) -> Value:
    bits = type.encode(number)
    if type.kind is Kind.POINTER:
        return Value(type, 0, f"inttoptr (i64 {bits} to ptr)")
    if type == f32:
        # LLVM spells a float as the double of the same value.
        bits = f64.encode(struct.unpack("<f", bits.to_bytes(4, "little"))[0])
    return Value(type, 0, f"0x{bits:016X}" if type in (f32, f64) else str(bits))


def vector(numbers: Sequence[float], type: Type) -> Value:
    element = type.llvm()
    if type.is_float:
        listed = ", ".join(f"{element} {constant(number, type).name}" for number in numbers)
    else:
        listed = ", ".join([f"{element} {number % (1 << type.bits)}" for number in numbers])
    return Value(type, len(numbers), f"<{listed}>")


def value_of(operand: Operand, type: Type) -> Value:
    """A Value as it is, or a Python number as a constant of the type."""
    return operand if isinstance(operand, Value) else constant(operand, type)


def unify(*operands: Operand) -> list[Value]:
    """Bring operands to one type and width. At least one is a Value, and no two disagree."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    type = values[0].type
    if any(value.type != type for value in values):
        raise TypeError(f"mixed types: {[value.type for value in values]}")
    lanes = max(value.lanes for value in values)
    return [value_of(operand, type).broadcast(lanes) for operand in operands]


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    a, b = (value.broadcast(value.lanes or condition.lanes) for value in unify(if_true, if_false))
    return emit(a.type, a.lanes, f"select {condition}, {a}, {b}", ("select", condition, a, b))


def in_single_precision(operation: Callable[..., Value], *operands: Value) -> Value:
    """Apply an operation to f16 operands. Rounding twice is harmless for + - * / and root."""
    return operation(*(operand.to(f32) for operand in operands)).to(f16)


def _opcode(type: Type, unsigned: str | None, signed: str | None, floating: str | None) -> str:
    opcode = floating if type.is_float else signed if type.is_signed else unsigned
    if opcode is None:
        raise TypeError(f"{type!r} has no {unsigned or floating}")
    return opcode


def _as_numbers(left: Operand, right: Operand) -> tuple[Operand, Operand]:
    """As in Python, a boolean counts as 0 or 1: of the other operand's type, or else of u32."""
    types = (it.type for it in (left, right) if isinstance(it, Value) and it.type != boolean)
    type = next(types, u32)

    def widened(it: Operand) -> Operand:
        return it.to(type) if isinstance(it, Value) and it.type == boolean else it

    return widened(left), widened(right)


def _divisor(operand: Operand) -> Operand:
    """A division by 0 would end the process, so it is one by 1."""
    return operand + (operand == 0)


def _arithmetic(
    left: Operand, right: Operand, unsigned: str | None, signed: str | None, real: str | None = None
) -> Value:
    a, b = unify(left, right)
    opcode = _opcode(a.type, unsigned, signed, real)
    if a.type == boolean and is_held_wide(a.lanes) and (flags := _logic(opcode, a, b)) is not None:
        return flags

    def apply(x: Value, y: Value) -> Value:
        if x.type.is_float and (name := pinned(opcode, x.type, x.lanes, (x.name, y.name))):
            return Value(x.type, x.lanes, name)
        return emit(x.type, x.lanes, f"{opcode} {x}, {y.name}", (opcode, x, y))

    return in_single_precision(apply, a, b) if a.type == f16 else apply(a, b)


def is_held_wide(lanes: int) -> bool:
    """Whether logic on so many booleans is done on the signs of 32-bit lanes.

    Where the host has no mask registers, LLVM would pack them into bytes and back each time.
    """
    return lanes >= 16 and lanes.bit_count() == 1 and not host().has_avx512


def signs(flags: Value) -> Value:
    """Lanes of i32 that are negative where booleans are true."""
    match flags.origin:
        case ("icmp slt", wide, zero) if wide.type == i32 and zero.name == "splat (i32 0)":
            return Value(i32, wide.lanes, wide.name)
    wide = flags._cast("sext", i32, flags.lanes)
    return _hidden(wide) if flags.number else wide


def _hidden(wide: Value) -> Value:
    return opaque(wide.view(f32)).view(i32)


def _logic(opcode: str, a: Value, b: Value) -> Value | None:
    """None where LLVM does well by itself."""
    is_inversion = opcode == "xor" and not b.number and a.origin[:1] != ("icmp slt",)
    if is_inversion or any(it.name.startswith("splat") for it in (a, b) if opcode != "xor"):
        return None
    return _arithmetic(signs(a), signs(b), opcode, opcode) < 0


def _spread_bits(bits: Value, lanes: int) -> Value:
    words = bits.bits.to(u32.resized(max(lanes, 32))).view(i32, max(lanes // 32, 1))
    picks = vector([lane // 32 for lane in range(lanes)], u32)
    spread = emit(i32, lanes, f"shufflevector {words}, {words.llvm} poison, {picks}")
    return _hidden(spread << vector([31 - lane % 32 for lane in range(lanes)], i32)) < 0


def _comparison(left: Value, right: Operand, unsigned: str, signed: str, real: str) -> Value:
    a, b = (value.to(f32) if value.type == f16 else value for value in unify(left, right))
    opcode = _opcode(a.type, f"icmp {unsigned}", f"icmp {signed}", f"fcmp {real}")
    return emit(boolean, a.lanes, f"{opcode} {a}, {b.name}", (opcode, a, b))


def _conversion(own: Type, type: Type) -> str | None:
    if Kind.POINTER in (own.kind, type.kind):
        return "ptrtoint" if own.kind is Kind.POINTER else "inttoptr"
    if own.is_float and type.is_float:
        return "fpext" if type.bits > own.bits else "fptrunc"
    if own.is_float:
        return "fptosi" if type.is_signed else "fptoui"
    if type.is_float:
        return "sitofp" if own.is_signed else "uitofp"
    if type.bits > own.bits:
        return "sext" if own.is_signed else "zext"
    return "trunc" if type.bits < own.bits else None


def _halves(lanes: int) -> str:
    return f"<{lanes} x half>" if lanes else "half"


def _widen_half(value: Value) -> Value:
    halves = _halves(value.lanes)
    name = current().assign(f"bitcast {value} to {halves}")
    return emit(f32, value.lanes, f"fpext {halves} {name} to {f32.llvm(value.lanes)}")


def _narrow_to_half(value: Value) -> Value:
    halves = _halves(value.lanes)
    name = current().assign(f"fptrunc {opaque(value)} to {halves}")
    half = emit(f16, value.lanes, f"bitcast {halves} {name} to {f16.llvm(value.lanes)}")
    if current().rounds_to_nearest:
        return half
    return opaque(half.bits.to(u32).view(f32)).bits.to(f16.unsigned).view(f16)


def opaque(value: Value) -> Value:
    """Keep LLVM from merging the arithmetic behind a float with what is done to it."""
    name = f"llvm.arithmetic.fence.{value.type.suffix(value.lanes)}"
    current().declare(f"{value.llvm} @{name}({value.llvm})")
    return emit(value.type, value.lanes, f"call {value.llvm} @{name}({value})")


def _round_to_odd(value: Value) -> Value:
    """Narrow an f64 to an f32 that rounds to the same f16, in every rounding mode."""
    near = value.to(f32)
    back = near.to(f64)
    toward_zero = near.bits - (abs(back) > abs(value)).to(u32)
    return (toward_zero | (back != value).to(u32)).view(f32)
