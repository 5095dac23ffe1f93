"""The registers that an instruction reads and writes, found by watching its semantics."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from wavetank.arithmetic import divide_up
from wavetank.checks.bystander import Bystander, BystanderLanes, Use
from wavetank.checks.state import FIRST_VECTOR_BIT
from wavetank.engine.handlers.frame import Frame, build_handler
from wavetank.engine.state import SCC_REGISTER, VECTOR_FILE, ZERO_REGISTER
from wavetank.ir.types import Type
from wavetank.ir.values import Value
from wavetank.isa.machine import Access, Space
from wavetank.isa.operands import EXEC, EXECZ, SCC, VCC, VCCZ, Operand, Place, Slot
from wavetank.isa.registry import Form
from wavetank.isa.semantics.vector import moves

EVERY_REGISTER = (1 << FIRST_VECTOR_BIT + VECTOR_FILE) - 1
#: An operand that is a constant is read together with these.
ZEROS = 0b11 << ZERO_REGISTER

#: An operand, and how many registers it has.
Span = tuple[Operand, int]


class Registers(NamedTuple):
    """Sets, as in `checks.state`."""

    read: int
    written: int


class Footprint:
    """What a form does, whichever registers its slots name."""

    def __init__(self) -> None:
        self.read: list[Span] = []
        self.written: list[Span] = []
        self.accesses: list[tuple[Use, Space]] = []
        self.is_indexed = False

    def add(self, spans: list[Span], operand: Operand, bits: int) -> None:
        self.is_indexed |= operand.displacement is not None
        spans.append((operand._replace(displacement=None), divide_up(bits, 32)))

    def registers(self, slots: Sequence[Slot]) -> Registers:
        return Registers(_members(self.read, slots), _members(self.written, slots))

    def does(self, use: Use) -> bool:
        return any(use is each for each, _ in self.accesses)


def _members(spans: Sequence[Span], slots: Sequence[Slot]) -> int:
    members = 0
    for operand, count in spans:
        if operand in (VCCZ, EXECZ):
            operand, count = VCC if operand == VCCZ else EXEC, 2
        if operand.place is Place.FIXED:
            first: int | None = SCC_REGISTER if operand == SCC else operand.slot
        else:
            first = slots[operand.slot].register
        if first is not None:
            first += operand.step + FIRST_VECTOR_BIT * (operand.place is Place.VECTOR)
            members |= (1 << count) - 1 << first
    return members & EVERY_REGISTER


class _Lanes(BystanderLanes):
    wave: "_Watcher"

    def read(self, operand: Operand, type: Type) -> Value:
        self.wave.footprint.add(self.wave.footprint.read, operand, type.bits)
        return super().read(operand, type)

    def flags(self, operand: Operand) -> Value:
        self.wave.footprint.add(self.wave.footprint.read, operand, 64)
        return super().flags(operand)

    def write(self, operand: Operand, value: Value) -> None:
        self.wave.footprint.add(self.wave.footprint.written, operand, value.type.bits)


class _Watcher(Bystander):
    lanes_type = _Lanes

    def __init__(self, frame: Frame, footprint: Footprint) -> None:
        super().__init__(frame)
        self.footprint = footprint

    def read(self, operand: Operand, type: Type) -> Value:
        self.footprint.add(self.footprint.read, operand, type.bits)
        return super().read(operand, type)

    def write(self, operand: Operand, value: Value) -> None:
        self.footprint.add(self.footprint.written, operand, value.type.bits * (value.lanes or 1))

    def register_address(self, operand: Operand) -> Value:
        self.footprint.add(self.footprint.read, operand, 32)
        return super().register_address(operand)

    def notice(
        self, lanes: BystanderLanes, use: Use, access: Access, dwords: Sequence[Value]
    ) -> None:
        self.footprint.accesses.append((use, access.space))


def is_matrix(form: Form) -> bool:
    """The family is imported only when a program has one of its opcodes."""
    return ".matrix" in form.function.__module__


def _matrix(footprint: Footprint, arguments: tuple[Any, ...]) -> None:
    shape, _, result, (a, b, c), indices = arguments[:5]
    result_bits = 32 * shape.result_registers
    footprint.add(footprint.read, a.operand, shape.a_items * shape.a.bits)
    footprint.add(footprint.read, b.operand, shape.b_items * shape.b.bits)
    is_vector = c.operand.place is Place.VECTOR
    footprint.add(footprint.read, c.operand, result_bits if is_vector else shape.result.bits)
    footprint.add(footprint.written, result, result_bits)
    if indices:
        footprint.add(footprint.read, indices.operand, 32)


def data_operands(form: Form) -> list[Operand]:
    """Of an access: the registers that it moves, as opposed to those that form its address."""
    return [argument for argument in form.arguments if isinstance(argument, Operand)]


def is_among(operand: Operand, operands: Sequence[Operand]) -> bool:
    return any(operand[:2] == each[:2] for each in operands)


def address_registers(form: Form, slots: Sequence[Slot]) -> int:
    data = data_operands(form)
    return _members([it for it in footprint_of(form).read if not is_among(it[0], data)], slots)


@functools.cache
def footprint_of(form: Form) -> Footprint:
    footprint = Footprint()
    if is_matrix(form):
        _matrix(footprint, form.arguments)
        return footprint
    build_handler(lambda frame: form.emit(_Watcher(frame, footprint)))
    if form.function is moves.v_writelane_b32:
        footprint.written.append(footprint.read.pop(-2))
    if footprint.accesses and footprint.written and not footprint.does(Use.UPDATE):
        # A load of half a register merges it with the other half only when it arrives.
        data = data_operands(form)
        footprint.read = [span for span in footprint.read if not is_among(span[0], data)]
    return footprint
