"""The text of operands that are held in the instruction itself."""

from collections.abc import Callable

from wavetank.isa.decoder import Instruction
from wavetank.isa.disassembler.constants import literal_text
from wavetank.isa.encodings import INTERPOLATION_SOURCE, Encoding, bit_fields
from wavetank.isa.syntax import Operand

_HARDWARE_REGISTER = bit_fields("id:6 offset:5 last:5 _:16")
_WAIT_COUNTS = bit_fields("vm_low:4 exp:3 _:1 lgkm:4 _:2 vm_high:2 _:16")
_MESSAGE = bit_fields("id:4 operation:3 _:1 stream:2 _:22")

_HARDWARE_REGISTERS = {
    **dict(enumerate(["MODE", "STATUS", "TRAPSTS", "HW_ID", "GPR_ALLOC", "LDS_ALLOC"], start=1)),
    7: "IB_STS",
    **dict(enumerate(["SH_MEM_BASES", "TBA_LO", "TBA_HI", "TMA_LO", "TMA_HI"], start=15)),
}
_GFX94_HARDWARE_REGISTERS = _HARDWARE_REGISTERS | {
    20: "XCC_ID",
    21: "SQ_PERF_SNAPSHOT_DATA",
    22: "SQ_PERF_SNAPSHOT_DATA1",
    23: "SQ_PERF_SNAPSHOT_PC_LO",
    24: "SQ_PERF_SNAPSHOT_PC_HI",
}

# By message, operation and stream.
_MESSAGES = {
    (1, 0, 0): "MSG_INTERRUPT",
    (3, 0, 0): "MSG_GS_DONE, GS_OP_NOP",
    (4, 0, 0): "MSG_SAVEWAVE",
    (5, 0, 0): "MSG_STALL_WAVE_GEN",
    (6, 0, 0): "MSG_HALT_WAVES",
    (7, 0, 0): "MSG_ORDERED_PS_DONE",
    (8, 0, 0): "MSG_EARLY_PRIM_DEALLOC",
    (9, 0, 0): "MSG_GS_ALLOC_REQ",
    (10, 0, 0): "MSG_GET_DOORBELL",
    (15, 1, 0): "MSG_SYSMSG, SYSMSG_OP_ECC_ERR_INTERRUPT",
    (15, 2, 0): "MSG_SYSMSG, SYSMSG_OP_REG_RD",
    (15, 4, 0): "MSG_SYSMSG, SYSMSG_OP_TTRACE_PC",
} | {
    (message, operation, stream): f"{message_name}, GS_OP_{operation_name}, {stream}"
    for message, message_name in ((2, "MSG_GS"), (3, "MSG_GS_DONE"))
    for operation, operation_name in ((1, "CUT"), (2, "EMIT"), (3, "EMIT_CUT"))
    for stream in range(4)
}

_INDEXED_OPERANDS = ("SRC0", "SRC1", "SRC2", "DST")
_PARAMETERS = {0: "p10", 1: "p20", 2: "p0"}
_EXPORT_TARGETS = {8: "mrtz", 9: "null"} | {
    first + index: f"{name}{index}"
    for name, first, count in (("mrt", 0, 8), ("pos", 12, 4), ("param", 32, 32))
    for index in range(count)
}


def immediate_text(instruction: Instruction, operand: Operand) -> str:
    """The operand; nothing if this instruction leaves it out."""
    match operand.kind:
        case "implicit":
            return operand.field
        case "hwreg":
            return _hardware_register_text(instruction)
        case "attribute":
            return _attribute_text(instruction)
        case "export":
            return _export_text(instruction)
    return _TEXT_OF_VALUE[operand.kind](instruction.fields[operand.field])


def _hardware_register_text(instruction: Instruction) -> str:
    register = _HARDWARE_REGISTER.unpack(instruction.fields["simm16"])
    is_gfx94 = instruction.target.version >= (9, 4)
    names = _GFX94_HARDWARE_REGISTERS if is_gfx94 else _HARDWARE_REGISTERS
    number, offset, size = register["id"], register["offset"], register["last"] + 1
    name = f"HW_REG_{names[number]}" if number in names else number
    return f"hwreg({name})" if (offset, size) == (0, 32) else f"hwreg({name}, {offset}, {size})"


def _wait_text(value: int) -> str:
    counts = _WAIT_COUNTS.unpack(value)
    counters = [
        ("vmcnt", counts["vm_high"] << 4 | counts["vm_low"], 63),
        ("expcnt", counts["exp"], 7),
        ("lgkmcnt", counts["lgkm"], 15),
    ]
    awaited = [(name, count, most) for name, count, most in counters if count < most]
    return " ".join(f"{name}({count})" for name, count, _ in awaited or counters)


def _message_text(value: int) -> str:
    message = _MESSAGE.unpack(value)
    parts = message["id"], message["operation"], message["stream"]
    if parts in _MESSAGES:
        return f"sendmsg({_MESSAGES[parts]})"
    has_reserved_bits = _MESSAGE.pack(message) != value
    return str(value) if has_reserved_bits else f"sendmsg{parts}"


def _index_mode_text(value: int) -> str:
    if value >> len(_INDEXED_OPERANDS):
        return hex(value)
    names = [name for bit, name in enumerate(_INDEXED_OPERANDS) if value >> bit & 1]
    return f"gpr_idx({','.join(names)})"


def _attribute_text(instruction: Instruction) -> str:
    fields = instruction.fields
    if instruction.encoding is not Encoding.VINTRP:
        fields = INTERPOLATION_SOURCE.unpack(fields["src0"])
    return f"attr{fields['attr']}.{'xyzw'[fields['attrchan']]}"


def _export_text(instruction: Instruction) -> str:
    fields = instruction.fields
    registers = [fields[f"vsrc{channel >> fields['compr']}"] for channel in range(4)]
    sources = [f"v{n}" if fields["en"] >> bit & 1 else "off" for bit, n in enumerate(registers)]
    target = _EXPORT_TARGETS.get(fields["target"], f"invalid_target_{fields['target']}")
    return f"{target} {', '.join(sources)}"


_TEXT_OF_VALUE: dict[str, Callable[[int], str]] = {
    "decimal": str,
    "optional": lambda value: str(value) if value else "",
    "hex": hex,
    "integer": literal_text,
    "waitcnt": _wait_text,
    "sendmsg": _message_text,
    "gpr_idx": _index_mode_text,
    "parameter": lambda value: _PARAMETERS.get(value, f"invalid_param_{value}"),
}
