"""Reads one line of LLVM's assembly syntax for the ALU reference."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from tests.support.alu import (
    arithmetic,
    comparison,
    conversion,
    division,
    integer,
    scalar,
    transcendental,
)
from tests.support.alu.formats import Mixed
from tests.support.alu.operation import Implicit, Operation

OPERATIONS = {
    name: operation
    for family in (scalar, integer, comparison, arithmetic, conversion, transcendental, division)
    for name, operation in family.OPERATIONS.items()
}

#: The scalar state of a test is one row of dwords: s8 to s15, and then these.
FIRST_SGPR = 8
SPECIAL_DWORDS = {
    "vcc": 8,
    "vcc_lo": 8,
    "vcc_hi": 9,
    "exec": 10,
    "exec_lo": 10,
    "exec_hi": 11,
    "m0": 12,
    "src_scc": 13,
}


class Operand(NamedTuple):
    """`place` is a register or a constant without its modifiers."""

    type: object
    place: str
    is_vector: bool
    #: The register's first bit in a lane's or in the scalar state, or None for a constant.
    position: int | None
    negated: bool
    absolute: bool
    sign_extended: bool


@dataclass(frozen=True)
class Instruction:
    name: str
    operation: Operation
    results: tuple[Operand, ...]
    sources: tuple[Operand, ...]
    #: What follows the operands: `clamp` gives True, `mul:2` "2" and `op_sel:[0,1]` [0, 1].
    modifiers: dict

    @property
    def is_scalar(self):
        return self.name.startswith("s_")

    def modifier_bit(self, name, index, default=0):
        values = self.modifiers.get(name, [])
        return values[index] if index < len(values) else default


def parse(text):
    mnemonic, *words = text.split()
    name = re.sub(r"_(e32|e64|sdwa|dpp)$", "", mnemonic)
    operation = OPERATIONS[name]
    count = sum(not isinstance(type_, Implicit) for type_ in operation.results + operation.sources)
    written = [word.rstrip(",") for word in words[:count]]
    modifiers = dict(map(_modifier, words[count:]))
    remaining = iter(written)

    def operand(type_):
        if not isinstance(type_, Implicit):
            return _operand(next(remaining), type_)
        place = type_.place
        return _operand(written[place] if isinstance(place, int) else place, type_.type)

    results = tuple(map(operand, operation.results))
    halves = modifiers.get("op_sel_hi", [0, 0, 0])
    sources = tuple(
        operand(
            (type_.half if halves[index] else type_.single) if isinstance(type_, Mixed) else type_
        )
        for index, type_ in enumerate(operation.sources)
    )
    return Instruction(name, operation, results, sources, modifiers)


def _modifier(word):
    name, _, value = word.partition(":")
    if value.startswith("["):
        return name, [int(item) for item in value.strip("[]").split(",")]
    return name, value or True


def _operand(text, type_):
    negated = bool(re.match(r"neg\(|-[^\d]", text))
    place = re.sub(r"^-(?=[^\d])|neg\(|sext\(|[|)]", "", text)
    register = re.match(r"([sv])\[?(\d+)", place)
    is_vector = bool(register) and register[1] == "v"
    if register:
        position = 32 * (int(register[2]) - (0 if is_vector else FIRST_SGPR))
    else:
        position = 32 * SPECIAL_DWORDS[place] if place in SPECIAL_DWORDS else None
    return Operand(type_, place, is_vector, position, negated, "|" in text, "sext(" in text)
