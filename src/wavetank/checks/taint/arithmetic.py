"""The taints of the results of instructions that use only registers."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any, cast

from wavetank.checks.bystander import Bystander
from wavetank.checks.footprint import footprint_of, is_among
from wavetank.checks.routines.sightings import report
from wavetank.checks.state import Symptom
from wavetank.checks.taint.rules import Rule, taints_of_results
from wavetank.checks.taint.wave import TaintLanes, TaintWave, steers_always
from wavetank.engine.handlers.frame import Frame
from wavetank.ir.control import when
from wavetank.ir.memory import Variable
from wavetank.ir.operations import join
from wavetank.ir.types import Type, boolean, u32, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.operands import EXEC, LDS_DIRECT, SCC, Operand, Place
from wavetank.isa.registry import Form
from wavetank.isa.semantics.memory import shuffles
from wavetank.isa.semantics.vector import moves
from wavetank.isa.semantics.vector.lowering import VectorInstruction
from wavetank.isa.semantics.vector.modifiers import Source

#: For the opcodes that move values, which argument says from where or to where.
_SELECTORS: dict[Callable[..., None], int] = {
    moves.v_readlane_b32: 2,
    moves.v_writelane_b32: 2,
    shuffles.ds_bpermute_b32: 1,
    shuffles.ds_permute_b32: 1,
}


def _listed(results: Value | tuple[Value, ...], width: int = 0) -> list[Value]:
    return [it.broadcast(width) for it in (results if isinstance(results, tuple) else [results])]


def _source(
    wave: TaintWave, lanes: TaintLanes, instruction: VectorInstruction, source: Source, type: Type
) -> tuple[Value, Value]:
    """A source's value and taint, as the operation's function gets it."""
    value = source.fetch(wave.real, lanes.values)
    taint = source.fetch(wave, lanes) if source.operand != LDS_DIRECT else value & 0
    if source.permuted and instruction.permutation is not None:
        value, taint = (
            instruction.permutation.apply(it, lanes.flags(EXEC)) for it in (value, taint)
        )
    taint = source._replace(absolute=False, negate=False).modify(taint).bits
    return source.modify(value).to(type), taint.to(type.unsigned)


def spread_vector(wave: TaintWave, rule: Rule, instruction: Any) -> None:
    operation, permutation = instruction.operation, instruction.permutation
    flags = Variable(constant(0, u64))
    if permutation is None:
        chunks = wave.each_lanes()
    else:
        whole = wave.all_lanes()
        chunks = iter([cast(TaintLanes, whole.only(permutation.writers(whole.flags(EXEC))))])
    for lanes in chunks:
        offered = {"mode": instruction.mode, "target": instruction.target, "lane": lanes.index}
        keywords = {name: value for name, value in offered.items() if operation.takes(name)}

        def apply(values: list[Value], width: int = lanes.width, it: Any = keywords) -> list[Value]:
            return _listed(operation.function(*values, **it), width)

        elements = []
        for sources in instruction.elements:
            typed = zip(sources, operation.sources, strict=True)
            values, taints = zip(
                *(_source(wave, lanes, instruction, *it) for it in typed), strict=True
            )
            results = taints_of_results(rule, apply, values, taints)
            elements.append([result.broadcast(lanes.width) for result in results])
        if instruction.flags is not None:
            lanes.collect(flags, elements[0][-1])
        if instruction.destination is not None:
            parts = [results[0] for results in elements]
            instruction.destination.write(wave, lanes, join(*parts) if parts[1:] else parts[0])
    if instruction.flags is not None:
        wave.write(instruction.flags, flags.get())
    if operation.sets_exec:
        wave.write(EXEC, flags.get())


def spread_scalar(
    wave: TaintWave, rule: Rule, function: Any, destination: Any, *typed: Any
) -> None:
    def read(frame: Frame, operand: Operand, type: Type) -> Value:
        return frame.scalar(operand, u32) != 0 if type == boolean else frame.scalar(operand, type)

    values = [read(wave.frame, *each) for each in typed]
    taints = [read(wave.shadow, *each).bits for each in typed]
    for taint in taints_of_results(rule, lambda it: _listed(function(*it)), values, taints):
        wave.write(SCC if taint.type == boolean else destination, taint)


def spread_by_moving(wave: TaintWave, form: Form) -> None:
    """The opcode itself moves the taints, as it is about to move the values."""
    index = _SELECTORS.get(form.function)
    selectors = [] if index is None else [cast(Operand, form.arguments[index])]
    wave.steers = lambda operand: steers_always(operand) or is_among(operand, selectors)
    form.emit(wave)


class _Trial(Bystander):
    """Runs a scalar instruction with other values for its operands, and keeps its results."""

    def __init__(self, frame: Frame, operands: dict[Operand, Value]) -> None:
        super().__init__(frame)
        self._operands = operands
        self.results: dict[Operand, Value] = {}

    def read(self, operand: Operand, type: Type) -> Value:
        return self._operands[operand].to(type.unsigned).view(type)

    def write(self, operand: Operand, value: Value) -> None:
        self.results[operand] = value


def _scalar_sources(form: Form) -> dict[Operand, Type]:
    read = footprint_of(form).read
    return {it: u64 if count > 1 else u32 for it, count in read if it.place is not Place.VECTOR}


def _clear_results(wave: TaintWave, form: Form) -> None:
    for operand, count in footprint_of(form).written:
        if operand.place is not Place.VECTOR:
            wave.write(operand, constant(0, u32).broadcast(count))


def spread_over_masks(wave: TaintWave, rule: Rule, form: Form) -> None:
    """Of the other scalar instructions, only those that combine a mask with EXEC pass taint on."""
    if rule is not Rule.BITWISE:
        _clear_results(wave, form)
        return
    sources = _scalar_sources(form)
    written: dict[Operand, Value] = {}

    def apply(values: list[Value]) -> list[Value]:
        form.emit(trial := _Trial(wave.frame, dict(zip(sources, values, strict=True))))
        written.update(trial.results)
        return list(trial.results.values())

    values, taints = (
        [it.scalar(*each) for each in sources.items()] for it in (wave.frame, wave.shadow)
    )
    results = taints_of_results(rule, apply, values, taints)
    for operand, taint in zip(written, results, strict=True):
        # A tainted EXEC is reported at once, which is enough for all that comes of it.
        wave.write(operand, taint if operand == EXEC else taint & 0)


def check_branch(wave: TaintWave, form: Form) -> None:
    taints = [wave.shadow.scalar(*each) != 0 for each in _scalar_sources(form).items()]
    with when(reduce(or_, taints, constant(0, boolean))):
        report(wave.on, Symptom.UNWRITTEN_BRANCH)
    _clear_results(wave, form)
