"""Float arithmetic whose operands stay in their order.

Of two NaNs the host passes on the first, and LLVM takes the freedom to swap them, or to move a
negation from one to the other or to the result.
So the same expression could give other bits in another function.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from wavetank.ir.function import current
from wavetank.ir.host import host
from wavetank.ir.types import Type

_MNEMONICS = {"fadd": "add", "fsub": "sub", "fmul": "mul", "fdiv": "div"}


@contextmanager
def pinned_operands() -> Iterator[None]:
    current().pins_operands = True
    yield
    current().pins_operands = False


def pinned(opcode: str, type: Type, lanes: int, operands: Sequence[str]) -> str | None:
    """Emit an operation as assembly and return its result's name, unless there is no need."""
    width = host().vector_size // type.size
    is_constant = not any(name.startswith("%") for name in operands)
    if not current().pins_operands or is_constant or lanes < width:
        return None
    if (assembly := _assembly(opcode, "ps" if type.bits == 32 else "pd")) is None:
        return None
    whole, part = type.llvm(lanes), type.llvm(width)
    results = []
    for first in range(0, lanes, width):
        parts = (_picked(whole, name, "poison", range(first, first + width)) for name in operands)
        listed = ", ".join(f"{part} {name}" for name in parts)
        results.append(current().assign(f"call {part} asm {assembly}({listed}) #1"))
    while len(results) > 1:
        pairs = zip(results[::2], results[1::2], strict=True)
        results = [_picked(type.llvm(width), *pair, range(2 * width)) for pair in pairs]
        width *= 2
    return results[0]


def _assembly(opcode: str, suffix: str) -> str | None:
    if opcode == "fma":
        return f'"vfmadd231{suffix} $2, $1, $0", "=v,v,v,0"' if host().has_avx2 else None
    if opcode not in _MNEMONICS:
        return None
    if host().has_avx:
        # Even the assembler swaps operands, where that shortens an instruction.
        prefix = "" if host().has_avx512 else "{vex3} "
        return f'"{prefix}v{_MNEMONICS[opcode]}{suffix} $2, $1, $0", "=v,v,v"'
    return f'"{_MNEMONICS[opcode]}{suffix} $2, $0", "=x,0,x"'


def _picked(type: str, first: str, second: str, lanes: range) -> str:
    picks = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
    return current().assign(f"shufflevector {type} {first}, {type} {second}, {picks}")
