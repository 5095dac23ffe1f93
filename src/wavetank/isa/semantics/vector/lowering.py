"""Carries out a vector operation: the one place for EXEC, modes, modifiers and write-back."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from wavetank.ir.control import host_float_mode
from wavetank.ir.memory import Variable
from wavetank.ir.operations import join, saturate
from wavetank.ir.pinning import pinned_operands
from wavetank.ir.types import Type, boolean, f16, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.machine import Lanes, Wave
from wavetank.isa.mode import FloatMode, Rounding
from wavetank.isa.operands import EXEC, Operand
from wavetank.isa.semantics.floats import flush
from wavetank.isa.semantics.vector.dpp import Permutation
from wavetank.isa.semantics.vector.modifiers import (
    Destination,
    Source,
    clamp_to_unit,
    limit_overflow,
    multiply_output,
)
from wavetank.isa.semantics.vector.operation import Denormals, Operation
from wavetank.isa.targets import Target

_HOST_ROUNDING = {Rounding.DOWN: 1, Rounding.UP: 2, Rounding.TOWARD_ZERO: 3}


class VectorInstruction(NamedTuple):
    """An operation with the operands and modifiers that one encoding gave it."""

    operation: Operation
    #: The sources for each element of the result: two sets if it is packed.
    elements: tuple[tuple[Source, ...], ...]
    destination: Destination | None
    #: Where the lanes' flags go.
    flags: Operand | None
    mode: FloatMode
    clamp: bool = False
    omod: int = 0
    permutation: Permutation | None = None
    #: Given only to an operation that asks, so that the targets share the other forms.
    target: Target | None = None


def execute(wave: Wave, instruction: VectorInstruction) -> None:
    mask = Variable(constant(0, u64))
    with _rounding(instruction), pinned_operands():
        for lanes in _lanes(wave, instruction):
            elements = [
                _compute(instruction, [_read(wave, lanes, instruction, s) for s in sources], lanes)
                for sources in instruction.elements
            ]
            if instruction.flags is not None:
                lanes.collect(mask, elements[0][-1])
            if instruction.destination is not None:
                values = [results[0] for results in elements]
                instruction.destination.write(
                    wave, lanes, join(*values) if values[1:] else values[0]
                )
    if instruction.flags is not None:
        wave.write(instruction.flags, mask.get())
    if instruction.operation.sets_exec:
        wave.write(EXEC, mask.get())


def _rounding(instruction: VectorInstruction) -> AbstractContextManager[None]:
    operation = instruction.operation
    rounding = operation.rounding
    if rounding is None and operation.result.is_float:
        rounding = instruction.mode.rounding(operation.result)
    return host_float_mode(_HOST_ROUNDING[rounding]) if rounding else nullcontext()


def _lanes(wave: Wave, instruction: VectorInstruction) -> Iterator[Lanes]:
    if instruction.permutation is None:
        yield from wave.lanes(bulky=instruction.operation.bulky)
    else:
        lanes = wave.all_lanes()
        yield lanes.only(instruction.permutation.writers(lanes.flags(EXEC)))


def _read(wave: Wave, lanes: Lanes, instruction: VectorInstruction, source: Source) -> Value:
    bits = source.fetch(wave, lanes)
    if source.type.is_float:
        bits = lanes.isolated(bits)
    if source.permuted and instruction.permutation is not None:
        bits = instruction.permutation.apply(bits, lanes.flags(EXEC))
    value, denormals = source.modify(bits), instruction.operation.denormals
    if not value.type.is_float or denormals is Denormals.ACCEPTED:
        return value
    flushed = denormals is Denormals.FLUSHED or instruction.mode.flushes_inputs(value.type)
    return flush(value) if flushed else value


def _compute(instruction: VectorInstruction, sources: list[Value], lanes: Lanes) -> list[Value]:
    """One element's result, and after it the flag if there is one."""
    operation = instruction.operation
    offered = {"mode": instruction.mode, "target": instruction.target, "lane": lanes.index}
    keywords = {name: value for name, value in offered.items() if operation.takes(name)}
    sources = [value.to(type) for value, type in zip(sources, operation.sources, strict=True)]

    def apply(values: list[Value]) -> list[Value]:
        results = operation.function(*values, **keywords)
        listed = results if isinstance(results, tuple) else [results]
        return [result.broadcast(lanes.width) for result in listed]

    result, *flag = apply(sources)
    if result.type.is_float:
        result = _finish_float(instruction, result, sources)
    elif instruction.clamp and operation.saturates:
        wide = _exact_type(operation.result)
        exact = apply([value if value.type == boolean else value.to(wide) for value in sources])[0]
        result = saturate(exact, operation.result)
    return [result, *flag]


def _exact_type(result: Type) -> Type:
    """A signed type in which an operation with this result does not overflow."""
    return result.signed.resized({16: 64, 32: 64, 64: 128}[result.bits])


def _finish_float(instruction: VectorInstruction, result: Value, sources: list[Value]) -> Value:
    mode = instruction.mode
    if instruction.operation.denormals is Denormals.FLUSHED or mode.flushes_results(result.type):
        result = flush(result)
    result = multiply_output(result, instruction.omod, mode)
    if result.type == f16 and mode.saturates_f16:
        result = limit_overflow(result, sources, instruction.operation.pole)
    return clamp_to_unit(result, mode) if instruction.clamp else result
