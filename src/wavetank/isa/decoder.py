"""Turns machine code into instructions: a name and the value of each field."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from wavetank.errors import WavetankError
from wavetank.isa.encodings import (
    EXTENSION_LAYOUTS,
    EXTENSION_OF_SOURCE,
    LAYOUTS,
    LITERAL,
    PREFIXES,
    Encoding,
    Extension,
    opcode_bits,
)
from wavetank.isa.opcodes import Opcode, opcodes
from wavetank.isa.targets import Target

_DWORD = 4
_PREFIX_BITS = 9
_EXTENSIBLE = frozenset({Encoding.VOP1, Encoding.VOP2, Encoding.VOPC})
_ALWAYS_LITERAL = ("v_madak", "v_madmk", "v_fmaak", "v_fmamk", "s_setreg_imm32")


class IllegalInstruction(WavetankError):
    """The bytes are not an instruction of the target."""


@dataclass(frozen=True, slots=True)
class Instruction:
    """One decoded instruction."""

    name: str
    encoding: Encoding
    extension: Extension | None
    size: int
    fields: Mapping[str, int]


def _opcode_masks() -> list[int]:
    """For each value of a dword's top bits, the mask of the bits that select the opcode."""
    masks = [0xFFFF_FFFF] * (1 << _PREFIX_BITS)
    for encoding in sorted(Encoding, key=lambda each: LAYOUTS[each].widths["prefix"]):
        layout = LAYOUTS[encoding]
        selectors = {name: -1 for name in ("prefix", "op", "seg") if name in layout.widths}
        mask = int.from_bytes(bytes(layout(**selectors)), "little")
        span = 1 << (_PREFIX_BITS - layout.widths["prefix"])
        first = PREFIXES[encoding] * span
        masks[first : first + span] = [mask] * span
    return masks


_OPCODE_MASKS = _opcode_masks()


@functools.cache
def _opcodes_by_bits(target: Target) -> dict[tuple[int, Extension | None], Opcode]:
    return {(opcode_bits(o.encoding, o.number), o.extension): o for o in opcodes(target)}


def decode(target: Target, code: bytes | memoryview, offset: int = 0) -> Instruction:
    """Decode the instruction that starts at `offset`, or raise `IllegalInstruction`."""
    word = _dword(code, offset)
    bits = word & _OPCODE_MASKS[word >> (32 - _PREFIX_BITS)]
    table = _opcodes_by_bits(target)
    opcode = table.get((bits, None))
    if opcode is None:
        raise IllegalInstruction(f"0x{word:08x} is not an instruction of {target.name}")
    layout = LAYOUTS[opcode.encoding]
    size = layout.size
    _dword(code, offset + size - _DWORD)
    fields = layout.from_buffer_copy(code, offset).operands()
    extension = EXTENSION_OF_SOURCE.get(fields["src0"]) if opcode.encoding in _EXTENSIBLE else None
    if extension:
        if (bits, extension) not in table:
            raise IllegalInstruction(f"{opcode.name} has no {extension} form on {target.name}")
        _dword(code, offset + size)
        extension_layout = EXTENSION_LAYOUTS[opcode.encoding, extension]
        fields |= extension_layout.from_buffer_copy(code, offset + size).operands()
        size += _DWORD
    elif size == _DWORD and (
        LITERAL in (fields.get("src0"), fields.get("ssrc0"), fields.get("ssrc1"))
        or opcode.name.startswith(_ALWAYS_LITERAL)
    ):
        fields["literal"] = _dword(code, offset + size)
        size += _DWORD
    elif opcode.encoding is Encoding.VOP3P:
        fields["op_sel_hi"] |= fields.pop("op_sel_hi2") << 2
    return Instruction(opcode.name, opcode.encoding, extension, size, fields)


def _dword(code: bytes | memoryview, offset: int) -> int:
    if not 0 <= offset <= len(code) - _DWORD:
        raise IllegalInstruction("the code ends in the middle of an instruction")
    return int.from_bytes(code[offset : offset + _DWORD], "little")
