"""Finds a vector operation's operands and modifiers in whichever encoding it came."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, Unpack

from wavetank.ir.types import Type, boolean, f16, u64
from wavetank.ir.values import Value
from wavetank.isa.decoder import IllegalInstruction
from wavetank.isa.encodings import Extension
from wavetank.isa.mode import GPR_INDEXING, FloatMode
from wavetank.isa.operands import VCC, Binder, Operand
from wavetank.isa.registry import Form, register
from wavetank.isa.semantics.generic import instances
from wavetank.isa.semantics.vector.dpp import Permutation
from wavetank.isa.semantics.vector.lowering import VectorInstruction, execute
from wavetank.isa.semantics.vector.modifiers import (
    FIRST_INDEXING_BIT,
    HALVES,
    WHOLE,
    Bits,
    Destination,
    Source,
    Unused,
)
from wavetank.isa.semantics.vector.operation import Operation, Shape, Traits, WithFlag

Function = TypeVar("Function", bound=Callable[..., Value | WithFlag])

_SDWA_PARTS = (*(Bits(low, 8) for low in range(0, 32, 8)), *HALVES, WHOLE)
_DESTINATION = 3
_ALL_HIGH = 0b111


def valu(
    *sources: Type,
    result: Type | None = None,
    over: str = "",
    names: str = "",
    **traits: Unpack[Traits],
) -> Callable[[Function], Function]:
    """Define the opcode that the function is named for, or `names`.

    The result has the first source's type unless it is given. With `over`, there is an opcode
    for each of those suffixes, and `T` stands for its type.
    """

    def decorate(function: Function) -> Function:
        types = (result or sources[0], *sources)
        for instance, (returned, *taken) in instances(names or function.__name__, over, types):
            operation = Operation(function, tuple(taken), returned, **traits)
            register(instance, partial(_bind, operation))
        return function

    return decorate


def _bind(operation: Operation, binder: Binder) -> Form:
    fields, encoded = binder.fields, _Encoded(operation, binder)
    has_floats = any(type.is_float for type in (operation.result, *operation.sources))
    is_dpp = binder.instruction.extension is Extension.DPP
    instruction = VectorInstruction(
        operation,
        encoded.elements(),
        encoded.destination(),
        encoded.flags(),
        binder.float_mode if has_floats or operation.takes("mode") else FloatMode(0),
        bool(fields.get("clamp")) and not operation.ignores_clamp,
        fields.get("omod", 0),
        Permutation.of(binder) if is_dpp else None,
        binder.target if operation.takes("target") else None,
    )
    return Form(execute, (instruction,))


class _Encoded:
    """One instruction's fields, seen as its operation's operands."""

    def __init__(self, operation: Operation, binder: Binder) -> None:
        self._operation, self._binder, self._fields = operation, binder, binder.fields
        self._is_sdwa = binder.instruction.extension is Extension.SDWA
        self._selects_halves = binder.instruction.syntax.takes("op_sel")
        self._result = None if operation.result == boolean else binder.vector(binder.fields["vdst"])

    def elements(self) -> tuple[tuple[Source, ...], ...]:
        types, shape = self._operation.sources, self._operation.shape
        if shape is Shape.HALVES:
            a, b, c = (self._source(i, type) for i, type in enumerate((types[0], *types[-2:])))
            halves = [self._element(s, i, high) for i, s in enumerate((a, b)) for high in (0, 1)]
            return ((*halves, c),)
        if shape is Shape.MIXED:
            return (tuple(self._mixed(index, type) for index, type in enumerate(types)),)
        sources = [self._source(index, type) for index, type in enumerate(types)]
        if shape is Shape.PLAIN:
            return (tuple(self._selected(source, index) for index, source in enumerate(sources)),)
        return tuple(
            tuple(self._element(source, index, high) for index, source in enumerate(sources))
            for high in (0, 1)
        )

    def destination(self) -> Destination | None:
        if self._result is None:
            return None
        operation, width = self._operation, self._operation.result.bits
        part, unused = WHOLE, Unused.ZERO
        if self._is_sdwa:
            part, unused = self._sdwa_part("dst_sel"), self._sdwa_unused()
        elif operation.half is not None:
            part, unused = HALVES[operation.half], Unused.KEEP
        elif width < 32 and operation.shape is Shape.PLAIN and self._selects_halves:
            # The top bit of OP_SEL chooses the half, and the next a byte in it.
            low = (self._fields["op_sel"] >> 2) * 8
            part, unused = Bits(low - low % width, width), Unused.KEEP
        return Destination(self._result, part, unused, self._indexing_bit(_DESTINATION))

    def flags(self) -> Operand | None:
        fields = self._fields
        if self._result is not None and not self._operation.flag:
            return None
        if "sdst" in fields and fields.get("sd", 1):
            return self._binder.scalar(fields["sdst"])
        is_long_comparison = self._result is None and "vdst" in fields
        return self._binder.scalar(fields["vdst"] if is_long_comparison else VCC.slot)

    def _bit(self, field: str, index: int, default: int = 0) -> bool:
        return bool(self._fields.get(field, default) >> index & 1)

    def _indexing_bit(self, index: int) -> int | None:
        return FIRST_INDEXING_BIT + index if self._binder.context.mode & GPR_INDEXING else None

    def _source(self, index: int, type: Type) -> Source:
        """The whole register for the instruction's source `index`, with its sign modifiers."""
        operation, fields = self._operation, self._fields
        if index == operation.literal:
            return Source(self._binder.constant(fields["literal"]), type)
        last = 2 if operation.shape is Shape.HALVES else len(operation.sources) - 1
        if operation.accumulates and index == last and self._result is not None:
            return Source(self._result, type, indexing_bit=self._indexing_bit(_DESTINATION))
        if operation.literal is not None and index > operation.literal:
            index -= 1
        if type == boolean:
            return Source(self._binder.source(fields.get(f"src{index}", VCC.slot), u64), type)
        return Source(
            self._operand(index, type),
            type,
            absolute=self._bit("abs", index) or self._bit(f"src{index}_abs", 0),
            negate=self._bit("neg", index) or self._bit(f"src{index}_neg", 0),
            permuted=index == 0 and self._binder.instruction.extension is Extension.DPP,
            indexing_bit=self._indexing_bit(index),
        )

    def _operand(self, index: int, type: Type) -> Operand:
        fields = self._fields
        is_short = index == 1 and "vsrc1" in fields
        code = fields["vsrc1" if is_short else f"src{index}"]
        if (is_short or self._binder.instruction.extension) and not fields.get(f"s{index}"):
            return self._binder.vector(code)
        return self._binder.source(code, type)

    def _selected(self, source: Source, index: int) -> Source:
        if self._is_sdwa and index < 2 and source.type != boolean:
            part = self._sdwa_part(f"src{index}_sel")
            return source._replace(part=part, sign_extend=self._bit(f"src{index}_sext", 0))
        if source.type.bits == 16 and self._selects_halves and self._bit("op_sel", index):
            return source._replace(part=HALVES[1])
        return source

    def _element(self, source: Source, index: int, high: int) -> Source:
        """What a packed source gives to the low or the high element."""
        half = self._bit("op_sel_hi", index, _ALL_HIGH) if high else self._bit("op_sel", index)
        if high and "neg_hi" in self._fields:
            source = source._replace(negate=self._bit("neg_hi", index))
        if source.type.bits == 16:
            return source._replace(part=HALVES[half])
        return source._replace(operand=source.operand.plus(int(half)))

    def _mixed(self, index: int, type: Type) -> Source:
        is_half = self._bit("op_sel_hi", index)
        source = self._source(index, f16 if is_half else type)
        part = HALVES[self._bit("op_sel", index)] if is_half else WHOLE
        return source._replace(part=part, absolute=self._bit("neg_hi", index))

    def _sdwa_part(self, field: str) -> Bits:
        if self._fields[field] >= len(_SDWA_PARTS):
            raise IllegalInstruction(f"SDWA {field} {self._fields[field]} is reserved")
        return _SDWA_PARTS[self._fields[field]]

    def _sdwa_unused(self) -> Unused:
        if self._fields["dst_unused"] > Unused.KEEP:
            raise IllegalInstruction("SDWA dst_unused 3 is reserved")
        return Unused(self._fields["dst_unused"])
