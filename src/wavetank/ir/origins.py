"""What can be told of an integer from the instructions that made it.

Beside LLVM's opcodes, an origin may be "splat" of a scalar, "join" of two halves, or "same" as a
value that was made elsewhere.
"""

from collections.abc import Callable, Sequence
from operator import add, and_, mul, rshift

from wavetank.ir.operations import join
from wavetank.ir.values import Value, emit, select

_CASTS = ("zext", "sext", "trunc")
_BINARY = ("add", "sub", "mul", "udiv", "urem", "and", "or", "xor", "shl", "lshr", "ashr", "icmp")
_FOLDED: dict[str, Callable[[int, int], int]] = {
    "add": add,
    "mul": mul,
    "and": and_,
    "lshr": rshift,
}


def original(value: Value) -> Value:
    return original(value.origin[1]) if value.origin[:1] == ("same",) else value


def literal(value: Value, depth: int = 12) -> int | None:
    """The bits that every lane has, if they are plain to see."""
    if value.name.isdigit():
        return int(value.name)
    match value.origin if depth else ():
        case ("splat" | "same" | "zext", source):
            return literal(source, depth - 1)
        case (opcode, left, right) if opcode in _FOLDED:
            if (b := literal(right, depth - 1)) is None or (a := literal(left, depth - 1)) is None:
                return None
            return _FOLDED[opcode](a, b) % (1 << value.type.bits)
    return None


def is_lanewise(value: Value) -> bool:
    """Whether `on_scalars` can do what made this value."""
    opcode = value.origin[0].split()[0] if value.origin else None
    return opcode in (*_CASTS, *_BINARY, "select", "join", "same")


def on_scalars(value: Value, scalars: Sequence[Value]) -> Value:
    """Do to scalars what was done to the vectors that a value was made of."""
    opcode, first = value.origin[0], scalars[0]
    if opcode == "same":
        return first.view(value.type)
    if opcode == "join":
        return join(first, scalars[1]).view(value.type)
    if opcode == "select":
        return select(first, *(it.view(value.type) for it in scalars[1:]))
    if opcode in _CASTS:
        return emit(value.type, 0, f"{opcode} {first} to {value.type.llvm()}", (opcode, first))
    return emit(value.type, 0, f"{opcode} {first}, {scalars[1].name}", (opcode, *scalars))
