"""Puts together the text of an instruction, and the listing of a range of code."""

from collections.abc import Iterator
from typing import NamedTuple

from wavetank.isa.decoder import IllegalInstruction, Instruction, decode
from wavetank.isa.disassembler.immediates import immediate_text
from wavetank.isa.disassembler.modifiers import modifier_text
from wavetank.isa.disassembler.registers import register_text
from wavetank.isa.encodings import DWORD
from wavetank.isa.targets import Target


class Line(NamedTuple):
    """One line of a listing."""

    address: int
    code: bytes
    text: str


def disassemble(instruction: Instruction) -> str:
    """The instruction in LLVM's syntax. A value that has no meaning reads `invalid(value)`."""
    syntax = instruction.syntax
    operands = (
        (register_text if operand.registers else immediate_text)(instruction, operand)
        for operand in syntax.operands
    )
    modifiers = (modifier_text(instruction, modifier) for modifier in syntax.modifiers)
    parts = [instruction.name + syntax.suffix, ", ".join(filter(None, operands)), *modifiers]
    return " ".join(filter(None, parts))


def listing(target: Target, code: bytes | memoryview, address: int = 0) -> Iterator[Line]:
    """A line for each instruction of the code at `address`; what does not decode is data."""
    offset = 0
    while offset < len(code):
        try:
            instruction = decode(target, code, offset)
            size, text = instruction.size, disassemble(instruction)
        except IllegalInstruction:
            size, text = DWORD, _data_text(code[offset : offset + DWORD])
        yield Line(address + offset, bytes(code[offset : offset + size]), text)
        offset += size


def _data_text(data: bytes | memoryview) -> str:
    if len(data) == DWORD:
        return f".long 0x{int.from_bytes(data, 'little'):08x}"
    return ".byte " + ", ".join(f"0x{byte:02x}" for byte in data)
