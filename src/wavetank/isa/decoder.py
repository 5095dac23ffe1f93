"""Turns machine code into instructions: a name and the value of each field."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

from wavetank.arithmetic import sign_extend
from wavetank.errors import WavetankError
from wavetank.isa.encodings import (
    DWORD,
    EXTENSION_LAYOUTS,
    EXTENSION_OF_SOURCE,
    LAYOUTS,
    LITERAL,
    Encoding,
    Extension,
    Layout,
    opcode_bits,
    without_operands,
)
from wavetank.isa.opcodes import Opcode, opcodes
from wavetank.isa.syntax import Syntax
from wavetank.isa.targets import Target

#: In bytes.
LONGEST_INSTRUCTION = 8

_EXTENSIBLE = frozenset(encoding for encoding, _ in EXTENSION_LAYOUTS)


class IllegalInstruction(WavetankError):
    """The bytes are not an instruction of the target."""


@dataclass(frozen=True, slots=True)
class Instruction:
    """One decoded instruction."""

    #: LLVM's mnemonic, with no _e32, _e64, _sdwa or _dpp suffix.
    name: str
    encoding: Encoding
    extension: Extension | None
    #: In bytes, with the extension or the literal.
    size: int
    #: The fields of the layout and of its extension, and `literal` if one follows.
    fields: Mapping[str, int]
    target: Target = field(repr=False)
    syntax: Syntax = field(repr=False)

    @property
    def branch_distance(self) -> int | None:
        """For a relative branch, the bytes from its own address to its target."""
        if not self.name.startswith(("s_branch", "s_cbranch_")) or "simm16" not in self.fields:
            return None
        return self.size + DWORD * sign_extend(self.fields["simm16"], 16)


def decode(target: Target, code: bytes | memoryview, offset: int = 0) -> Instruction:
    """Decode the instruction that starts at `offset`, or raise `IllegalInstruction`.

    Reserved bits, and fields that the opcode does not use, may hold anything.
    """
    word = _read_dword(code, offset)
    bits = without_operands(word)
    table = _opcodes_by_bits(target)
    opcode = table.get((bits, None))
    if opcode is None:
        raise IllegalInstruction(f"0x{word:08x} is not an instruction of {target.name}")
    encoding = opcode.encoding
    size = LAYOUTS[encoding].size
    fields = _read_fields(LAYOUTS[encoding], code, offset)

    if encoding in _EXTENSIBLE and (extension := EXTENSION_OF_SOURCE.get(fields["src0"])):
        if (bits, extension) not in table:
            raise IllegalInstruction(f"{opcode.name} has no {extension} form on {target.name}")
        opcode = table[bits, extension]
        fields |= _read_fields(EXTENSION_LAYOUTS[encoding, extension], code, offset + size)
        size += DWORD
    elif opcode.syntax.has_literal or LITERAL in map(fields.get, opcode.syntax.sources):
        if size != DWORD:
            raise IllegalInstruction(f"{opcode.name} cannot take a literal in {encoding}")
        fields["literal"] = _read_dword(code, offset + size)
        size += DWORD
    elif encoding is Encoding.VOP3P:
        fields["op_sel_hi"] |= fields.pop("op_sel_hi2") << 2
    return Instruction(opcode.name, encoding, opcode.extension, size, fields, target, opcode.syntax)


@functools.cache
def _opcodes_by_bits(target: Target) -> dict[tuple[int, Extension | None], Opcode]:
    return {(opcode_bits(o.encoding, o.number), o.extension): o for o in opcodes(target)}


def _read_dword(code: bytes | memoryview, offset: int) -> int:
    _require_bytes(code, offset, DWORD)
    return int.from_bytes(code[offset : offset + DWORD], "little")


def _read_fields(layout: type[Layout], code: bytes | memoryview, offset: int) -> dict[str, int]:
    _require_bytes(code, offset, layout.size)
    return layout.from_buffer_copy(code, offset).operands()


def _require_bytes(code: bytes | memoryview, offset: int, size: int) -> None:
    if not 0 <= offset <= len(code) - size:
        raise IllegalInstruction("the instruction does not lie within the code")
