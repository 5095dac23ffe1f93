"""Splits an instruction into its form, which is compiled, and its operands' numbers, which are not.

`v_add_f32 v1, s2, v3` and `v_add_f32 v4, 1.0, v5` have one form: a vector register, a scalar and a
vector register, each named by a slot. What is in the slots differs.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

from wavetank.arithmetic import sign_extend
from wavetank.ir.types import Type, f32
from wavetank.ir.values import Value
from wavetank.isa.apertures import APERTURE_SIZE, LDS_APERTURE, SCRATCH_APERTURE
from wavetank.isa.decoder import IllegalInstruction, Instruction
from wavetank.isa.encodings import FIRST_VECTOR, INTEGER_OF_SOURCE, LITERAL
from wavetank.isa.mode import FloatMode
from wavetank.isa.targets import Target

SCALAR_REGISTERS = 128
VECTOR_REGISTERS = 256


class Place(Enum):
    #: The slot has a vector register's number.
    VECTOR = auto()
    #: The slot has a scalar register's number, or a constant.
    SCALAR = auto()
    #: The slot has a constant.
    IMMEDIATE = auto()
    #: The form itself names the register, by its operand code.
    FIXED = auto()


class Operand(NamedTuple):
    """A register or a constant, as a form knows it."""

    place: Place
    slot: int
    #: How many registers past the one that is named.
    step: int = 0
    #: The same, for a count that is known only when the wave runs.
    displacement: Value | None = None

    def plus(self, count: int | Value) -> "Operand":
        if isinstance(count, int):
            return self._replace(step=self.step + count)
        return self._replace(displacement=count)


FLAT_SCRATCH, VCC, M0, EXEC, VCCZ, EXECZ, SCC, LDS_DIRECT = (
    Operand(Place.FIXED, code) for code in (102, 106, 124, 126, 251, 252, 253, 254)
)
S0 = Operand(Place.FIXED, 0)
_COMPUTED = {operand.slot: operand for operand in (VCCZ, EXECZ, SCC, LDS_DIRECT)}

_FLOATS = dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0), start=240))
_INVERSE_TWO_PI = 248
#: The hardware's f64 is one unit in the last place below the nearest.
_FLOATS[_INVERSE_TWO_PI] = math.nextafter(1 / math.tau, 0)
_APERTURES = {
    235: LDS_APERTURE,
    236: LDS_APERTURE + APERTURE_SIZE - 1,
    237: SCRATCH_APERTURE,
    238: SCRATCH_APERTURE + APERTURE_SIZE - 1,
    239: 0,  # The id of an exiting pixel shader wave.
}


class Slot(NamedTuple):
    """What one instruction has for one operand of its form."""

    place: Place
    #: None for a constant.
    register: int | None
    constant: int = 0


class Context(NamedTuple):
    """What an instruction's meaning depends on, apart from its own bits."""

    target: Target
    mode: int
    #: The vector register that a0 is.
    first_accumulator: int


class Binder:
    """Makes the operands of one instruction, and collects their slots."""

    def __init__(self, instruction: Instruction, context: Context) -> None:
        self.instruction = instruction
        self.context = context
        self.fields = instruction.fields
        self.target = context.target
        self.slots: list[Slot] = []

    @property
    def float_mode(self) -> FloatMode:
        return FloatMode.of(self.context.mode)

    def vector(self, number: int, accumulator: int = 0) -> Operand:
        number %= VECTOR_REGISTERS
        return self._add(Place.VECTOR, number + self.context.first_accumulator * bool(accumulator))

    def scalar(self, number: int) -> Operand:
        if number >= SCALAR_REGISTERS:
            raise IllegalInstruction(f"{self.instruction.name} needs a scalar register")
        return self._add(Place.SCALAR, number)

    def immediate(self, value: int) -> Operand:
        return self._add(Place.IMMEDIATE, None, value)

    def constant(self, value: int) -> Operand:
        """A constant where the same form may also have a scalar register."""
        return self._add(Place.SCALAR, None, value)

    def source(self, code: int, type: Type, accumulator: int = 0) -> Operand:
        """Any source operand. The type decides what a constant's bits are."""
        if code >= FIRST_VECTOR:
            return self.vector(code, accumulator)
        if code < SCALAR_REGISTERS:
            return self.scalar(code)
        if code in _COMPUTED:
            return _COMPUTED[code]
        return self.constant(self._constant(code, type))

    def _constant(self, code: int, type: Type) -> int:
        if code in INTEGER_OF_SOURCE:
            return INTEGER_OF_SOURCE[code]
        if code in _FLOATS:
            narrow_integer = type.bits < 32 and not type.is_float
            return (f32 if narrow_integer else f32.resized(type.bits)).encode(_FLOATS[code])
        if code in _APERTURES:
            return _APERTURES[code]
        if code != LITERAL or "literal" not in self.fields:
            raise IllegalInstruction(f"{self.instruction.name} cannot have operand code {code}")
        literal = self.fields["literal"]
        if type.bits == 64 and type.is_float:
            return literal << 32
        return sign_extend(literal, 32) if type.is_signed else literal

    def _add(self, place: Place, register: int | None, constant: int = 0) -> Operand:
        self.slots.append(Slot(place, register, constant))
        return Operand(place, len(self.slots) - 1)
