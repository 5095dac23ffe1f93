"""The operands and modifiers that an opcode takes, and their notation in the opcode table."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

_SOURCE_FIELDS = ("src0", "src1", "src2", "ssrc0", "ssrc1", "soffset")


class Operand(NamedTuple):
    """One operand, written `field:kind[:trait...]`, as in `src0:v2:f64:neg:abs`."""

    field: str
    #: How an immediate is printed, or a register's bank: s, v, a, or x where a bit picks v or a.
    kind: str
    #: How many registers it spans. The table writes this after the bank; an immediate has none.
    registers: int
    #: The source modifiers that it takes, and the type of its constants unless that is b32.
    traits: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> "Operand":
        """Read an operand from the table."""
        field, kind, *traits = text.split(":")
        if kind[1:].isdigit():
            return cls(field, kind[0], int(kind[1:]), frozenset(traits))
        return cls(field, kind, 0, frozenset(traits))


class Modifier(NamedTuple):
    """One modifier, written `name`, or `name:length` if it is a list of bits."""

    name: str
    length: int

    @classmethod
    def parse(cls, text: str) -> "Modifier":
        """Read a modifier from the table."""
        name, _, length = text.partition(":")
        return cls(name, int(length or 0))


@dataclass(frozen=True)
class Syntax:
    """How an opcode is written. The table's columns are parsed on first use."""

    #: What LLVM appends to the name: _e32, _e64, _sdwa, _dpp or nothing.
    suffix: str
    operand_column: str
    modifier_column: str

    @functools.cached_property
    def operands(self) -> tuple[Operand, ...]:
        """The operands, in LLVM's order."""
        return tuple(map(Operand.parse, self.operand_column.split()))

    @functools.cached_property
    def modifiers(self) -> tuple[Modifier, ...]:
        """The modifiers, in LLVM's order."""
        return tuple(map(Modifier.parse, self.modifier_column.split()))

    @functools.cached_property
    def sources(self) -> tuple[str, ...]:
        """The fields in use that can ask for a literal."""
        return tuple(o.field for o in self.operands if o.registers and o.field in _SOURCE_FIELDS)

    @functools.cached_property
    def has_literal(self) -> bool:
        """Whether a literal follows, whatever the sources are."""
        return any(operand.field == "literal" for operand in self.operands)

    def takes(self, modifier: str) -> bool:
        """Whether the opcode has the named modifier."""
        return any(each.name == modifier for each in self.modifiers)
