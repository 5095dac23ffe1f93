"""Which opcodes each target has, read from the generated table `opcodes.tsv`."""

import functools
import os
from collections.abc import Iterator
from typing import NamedTuple

from wavetank.isa.encodings import Encoding, Extension
from wavetank.isa.syntax import Syntax
from wavetank.isa.targets import Target

TABLE_PATH = os.path.join(os.path.dirname(__file__), "opcodes.tsv")
#: Stands in the table for the names of all targets.
ALL_TARGETS = "all"


class Opcode(NamedTuple):
    """One form of an instruction."""

    encoding: Encoding
    extension: Extension | None
    number: int
    #: LLVM's mnemonic, with no _e32, _e64, _sdwa or _dpp suffix.
    name: str
    syntax: Syntax


@functools.cache
def opcodes(target: Target) -> tuple[Opcode, ...]:
    """Every form of every instruction that the target has."""
    with open(TABLE_PATH, encoding="ascii") as table:
        rows = [line for line in table if not line.startswith("#")]
    return tuple(opcode for row in rows for opcode in _opcodes_in_row(row, target))


def opcode_names(target: Target) -> frozenset[str]:
    """The name of every instruction that the target has."""
    return frozenset(opcode.name for opcode in opcodes(target))


def _opcodes_in_row(row: str, target: Target) -> Iterator[Opcode]:
    encoding, extension, targets, suffix, operands, modifiers, members = row.split("\t")
    if targets != ALL_TARGETS and target.name not in targets.split():
        return
    form = Encoding[encoding], Extension[extension] if extension else None
    syntax = Syntax(suffix, operands, modifiers)
    for member in members.split():
        name, number = member.split("=")
        yield Opcode(*form, int(number), name, syntax)
