"""Which opcodes each target has, read from the generated table `opcodes.tsv`."""

import functools
import os
from typing import NamedTuple

from wavetank.isa.encodings import Encoding, Extension
from wavetank.isa.targets import Target

TABLE_PATH = os.path.join(os.path.dirname(__file__), "opcodes.tsv")


class Opcode(NamedTuple):
    """One form of an instruction."""

    encoding: Encoding
    extension: Extension | None
    number: int
    #: LLVM's mnemonic, with no _e32, _e64, _sdwa or _dpp suffix.
    name: str


@functools.cache
def opcodes(target: Target) -> tuple[Opcode, ...]:
    """Every form of every instruction that the target has."""
    with open(TABLE_PATH, encoding="ascii") as table:
        rows = [line.rstrip("\n").split("\t") for line in table if not line.startswith("#")]
    return tuple(
        Opcode(Encoding[encoding], Extension[extension] if extension else None, int(number), name)
        for encoding, extension, number, name, targets in rows
        if targets == "all" or target.name in targets.split()
    )


def opcode_names(target: Target) -> frozenset[str]:
    """The name of every instruction that the target has."""
    return frozenset(opcode.name for opcode in opcodes(target))
