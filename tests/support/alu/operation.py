"""What the ALU reference knows of an opcode: the types of its operands and its arithmetic."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from tests.support.alu.formats import LANE_BIT, U32, U64, Packed


class Implicit(NamedTuple):
    """An operand that the text leaves out: a register's name, or the index of another operand."""

    place: str | int
    type: object


SCC = Implicit("src_scc", U32)
EXEC = Implicit("exec", U64)
VCC_BIT = Implicit("vcc", LANE_BIT)


def destination(type_):
    """The old value of the destination, as a source."""
    return Implicit(0, type_)


class Rest(Enum):
    """What a result of less than 32 bits does to the rest of its register."""

    ZEROED = auto()
    #: The rest is kept, and the last bits of `op_sel` say where the result goes.
    KEPT = auto()
    #: The result goes to the high half.
    LOW_KEPT = auto()


@dataclass(frozen=True)
class Operation:
    """`function` takes a value for each source and returns one for each result.

    It may also have the keyword-only parameters `mode`, `lane` and `target`. `shape`, where given,
    turns a row of sampled source bits into one that the opcode is defined for.
    """

    results: tuple
    sources: tuple
    function: Callable
    rest: Rest = Rest.ZEROED
    shape: Callable | None = None

    @cached_property
    def context(self):
        return inspect.getfullargspec(self.function).kwonlyargs


class Table(dict):
    """Operations by mnemonic."""

    def define(self, names, results, sources, function, **options):
        results = tuple(results) if isinstance(results, list) else (results,)
        for name in names.split():
            assert name not in self, name
            self[name] = Operation(results, tuple(sources), function, **options)

    def define_packed(self, name, single):
        """Defines an opcode that does the operation `single` on both halves of its operands."""

        def both(*pairs, mode):
            context = {"mode": mode} if single.context else {}
            return [single.function(*values, **context) for values in zip(*pairs, strict=True)]

        self.define(name, _pair(*single.results), map(_pair, single.sources), both)


def _pair(operand):
    if isinstance(operand, Implicit):
        return Implicit(operand.place, _pair(operand.type))
    return Packed(operand, 2)
