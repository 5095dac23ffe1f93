"""The text of operands that name registers, or constants in their place."""

from wavetank.isa.decoder import Instruction
from wavetank.isa.disassembler.constants import inline_constant_text, literal_text
from wavetank.isa.encodings import (
    FIRST_VECTOR,
    FLAT_ENCODINGS,
    LITERAL,
    NO_SCALAR_ADDRESS,
    REGISTER_SCALES,
    Encoding,
    Extension,
)
from wavetank.isa.syntax import Operand

_SCALARS = range(102)
_TRAP_TEMPORARIES = range(108, 124)
_VCC = 106
_PAIRS = {102: "flat_scratch", 104: "xnack_mask", _VCC: "vcc", 126: "exec"}
_HALVES = {
    number + index: f"{name}_{half}"
    for number, name in _PAIRS.items()
    for index, half in enumerate(("lo", "hi"))
}
_SPECIALS = {
    124: "m0",
    125: "null",
    235: "src_shared_base",
    236: "src_shared_limit",
    237: "src_private_base",
    238: "src_private_limit",
    239: "src_pops_exiting_wave_id",
    251: "src_vccz",
    252: "src_execz",
    253: "src_scc",
    254: "src_lds_direct",
}
_SOURCE_INDEX = {"src0": 0, "src1": 1, "vsrc1": 1, "src2": 2}
_BUFFER_ENCODINGS = (Encoding.MUBUF, Encoding.MTBUF)


def register_text(instruction: Instruction, operand: Operand) -> str:
    """The operand with its source modifiers; nothing if this instruction leaves it out."""
    if instruction.encoding is Encoding.SMEM and operand.field == "offset":
        return _scalar_offset_text(instruction)
    if _is_left_out(instruction, operand):
        return ""
    count = _register_count(instruction, operand)
    if count == 0:
        return "off"
    number = _operand_number(instruction, operand)
    constant = inline_constant_text(number, operand.traits)
    if number == LITERAL and "literal" in instruction.fields:
        constant = literal_text(instruction.fields["literal"], operand.traits)
    if constant:
        text = constant
    elif number >= FIRST_VECTOR:
        text = _range_text(_vector_bank(instruction, operand), number - FIRST_VECTOR, count)
    else:
        text = _scalar_text(number, count)
    return _with_source_modifiers(instruction, operand, text, is_constant=bool(constant))


def _range_text(bank: str, first: int, count: int) -> str:
    return f"{bank}{first}" if count == 1 else f"{bank}[{first}:{first + count - 1}]"


def _scalar_text(number: int, count: int = 1) -> str:
    for bank, numbers in (("s", _SCALARS), ("ttmp", _TRAP_TEMPORARIES)):
        if number in numbers:
            return _range_text(bank, number - numbers.start, count)
    names = _HALVES if count == 1 else _PAIRS
    return names.get(number) or _SPECIALS.get(number) or f"invalid({number})"


def _scalar_offset_text(instruction: Instruction) -> str:
    fields = instruction.fields
    if not fields["imm"]:
        return _scalar_text(fields["soffset"] if fields["soe"] else fields["offset"] & 0x7F)
    if fields["soe"]:
        return f"{_scalar_text(fields['soffset'])} offset:{fields['offset']:#x}"
    return hex(fields["offset"])


def _is_left_out(instruction: Instruction, operand: Operand) -> bool:
    """A load to LDS has no destination register, nor has an atomic that returns nothing."""
    fields = instruction.fields
    if operand.field not in ("vdst", "vdata"):
        return False
    if instruction.encoding in FLAT_ENCODINGS and "_atomic_" in instruction.name:
        return not fields["glc"]
    return instruction.syntax.takes("lds") and bool(fields["lds"])


def _register_count(instruction: Instruction, operand: Operand) -> int:
    """How many registers the operand spans, which in memory instructions other fields decide."""
    fields, encoding = instruction.fields, instruction.encoding
    match operand.field:
        case "saddr" if fields["saddr"] == NO_SCALAR_ADDRESS:
            return 0
        case "addr" if encoding is Encoding.GLOBAL:
            return 2 if fields["saddr"] == NO_SCALAR_ADDRESS else 1
        case "addr" if encoding is Encoding.SCRATCH:
            if instruction.target.architected_scratch:
                return fields["lds"]  # Here the bit is SVE, the enable of the vector address.
            return 1 if fields["saddr"] == NO_SCALAR_ADDRESS else 0
        case "vaddr" if encoding in _BUFFER_ENCODINGS:
            return fields["offen"] + fields["idxen"]
        case "vdata":
            count = operand.registers
            if encoding is Encoding.MIMG:
                count = _image_data_count(instruction)
            return count + (fields["acc"] if instruction.syntax.takes("tfe") else 0)
    return operand.registers


def _image_data_count(instruction: Instruction) -> int:
    fields = instruction.fields
    channels = 4 if "gather4" in instruction.name else max(fields["dmask"].bit_count(), 1)
    return (channels + 1) // 2 if fields["d16"] else channels


def _operand_number(instruction: Instruction, operand: Operand) -> int:
    """The operand as a 9-bit source would name it."""
    fields = instruction.fields
    value = fields[operand.field] * REGISTER_SCALES.get(operand.field, 1)
    if instruction.extension is Extension.SDWA:
        if operand.field == "sdst" and not fields["sd"]:
            return _VCC
        if operand.field in _SOURCE_INDEX and fields[f"s{_SOURCE_INDEX[operand.field]}"]:
            return value
    is_full_source = operand.field in instruction.syntax.sources and not instruction.extension
    return value if is_full_source or operand.kind == "s" else FIRST_VECTOR + value


def _vector_bank(instruction: Instruction, operand: Operand) -> str:
    if operand.kind != "x":
        return "a" if operand.kind == "a" else "v"
    fields = instruction.fields
    if instruction.encoding is not Encoding.MAI:
        accumulates = fields["acc"]
    elif operand.field in ("src0", "src1"):
        accumulates = fields["acc"] >> _SOURCE_INDEX[operand.field] & 1
    else:
        accumulates = fields["acc_cd"]
    return "a" if accumulates else "v"


def _with_source_modifiers(
    instruction: Instruction, operand: Operand, text: str, *, is_constant: bool
) -> str:
    def is_on(modifier: str) -> bool:
        return modifier in operand.traits and _source_modifier_bit(instruction, operand, modifier)

    if is_on("sext"):
        return f"sext({text})"
    if is_on("abs"):
        return f"-|{text}|" if is_on("neg") else f"|{text}|"
    if is_on("neg"):
        return f"neg({text})" if is_constant else f"-{text}"
    return text


def _source_modifier_bit(instruction: Instruction, operand: Operand, modifier: str) -> bool:
    index = _SOURCE_INDEX[operand.field]
    if modifier == "sext" and instruction.extension is not Extension.SDWA:
        modifier = "neg"  # Only SDWA has a bit for it; elsewhere LLVM reads an integer's neg so.
    if instruction.extension:
        return bool(instruction.fields[f"src{index}_{modifier}"])
    if modifier == "abs" and instruction.encoding is Encoding.VOP3P:
        modifier = "neg_hi"
    return bool(instruction.fields[modifier] >> index & 1)
