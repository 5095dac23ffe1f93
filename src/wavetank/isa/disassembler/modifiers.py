"""The text of the modifiers that follow an instruction's operands."""

from collections.abc import Callable, Mapping

from wavetank.isa.decoder import Instruction
from wavetank.isa.encodings import INTERPOLATION_SOURCE, Encoding, bit_fields
from wavetank.isa.syntax import Modifier

Fields = Mapping[str, int]

# The modifiers whose field has another name.
_FIELDS = {"sc0": "glc", "nt": "slc", "sc1": "scc", "tfe": "acc", "neg_lo": "neg", "neg": "blgp"}
_NUMBERS = ("offset", "offset0", "offset1", "cbsz", "abid", "blgp", "bound_ctrl")
_OUTPUT_MODIFIERS = ("", "mul:2", "mul:4", "div:2")

_SELECTORS = dict(enumerate(["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"]))
_SDWA_NAMES = {
    "dst_sel": _SELECTORS,
    "src0_sel": _SELECTORS,
    "src1_sel": _SELECTORS,
    "dst_unused": dict(enumerate(["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"])),
}

_DPP_CONTROLS = {
    0x130: "wave_shl:1",
    0x134: "wave_rol:1",
    0x138: "wave_shr:1",
    0x13C: "wave_ror:1",
    0x140: "row_mirror",
    0x141: "row_half_mirror",
    0x142: "row_bcast:15",
    0x143: "row_bcast:31",
} | {
    base + lanes: f"{name}:{lanes}"
    for name, base, least in [
        ("row_shl", 0x100, 1),
        ("row_shr", 0x110, 1),
        ("row_ror", 0x120, 1),
        ("row_newbcast", 0x150, 0),
    ]
    for lanes in range(least, 16)
}

_DATA_FORMATS = (
    *("INVALID", "8", "16", "8_8", "32", "16_16", "10_11_11", "11_11_10", "10_10_10_2"),
    *("2_10_10_10", "8_8_8_8", "32_32", "16_16_16_16", "32_32_32", "32_32_32_32", "RESERVED_15"),
)
_NUMBER_FORMATS = ("UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT")

_SWIZZLE_MASKS = bit_fields("keep:5 set:5 flip:5 _:17")
_SWIZZLE_QUAD_MODE = 0x80
_SWIZZLE_LANES = 32


def modifier_text(instruction: Instruction, modifier: Modifier) -> str:
    """The modifier; nothing if it has its default value."""
    name = modifier.name
    if modifier.length:
        return _bit_list_text(instruction, modifier)
    if name in _TEXT_OF_FIELDS:
        return _TEXT_OF_FIELDS[name](instruction.fields)
    if name == "offset" and instruction.encoding is Encoding.DS:
        value = _joined_offset(instruction.fields)
    else:
        value = instruction.fields[_FIELDS.get(name, name)]
    if name in _SDWA_NAMES:
        return f"{name}:{_SDWA_NAMES[name].get(value, f'invalid({value})')}"
    if not value:
        return ""
    return f"{name}:{value}" if name in _NUMBERS else name


def _bit_list_text(instruction: Instruction, modifier: Modifier) -> str:
    positions = list(range(modifier.length))
    if instruction.encoding is Encoding.VOP3A:
        positions[-1] = 3  # The list ends with the destination's bit, however many sources.
    value = instruction.fields[_FIELDS.get(modifier.name, modifier.name)]
    bits = [value >> position & 1 for position in positions]
    default = modifier.name == "op_sel_hi" and "_mix" not in instruction.name
    if all(bit == default for bit in bits):
        return ""
    return f"{modifier.name}:[{','.join(map(str, bits))}]"


def _joined_offset(fields: Fields) -> int:
    return fields["offset1"] << 8 | fields["offset0"]


def _quad_text(value: int) -> str:
    return ",".join(str(value >> 2 * lane & 3) for lane in range(4))


def _dpp_control_text(fields: Fields) -> str:
    control = fields["dpp_ctrl"]
    if control <= 0xFF:
        return f"quad_perm:[{_quad_text(control)}]"
    return _DPP_CONTROLS.get(control, f"dpp_ctrl:invalid({control})")


def _format_text(fields: Fields) -> str:
    data, number = _DATA_FORMATS[fields["dfmt"]], _NUMBER_FORMATS[fields["nfmt"]]
    names = [] if data == "8" else [f"BUF_DATA_FORMAT_{data}"]
    names += [] if number == "UNORM" else [f"BUF_NUM_FORMAT_{number}"]
    return f"format:[{','.join(names)}]" if names else ""


def _swizzle_text(fields: Fields) -> str:
    offset = _joined_offset(fields)
    if fields["offset1"] == _SWIZZLE_QUAD_MODE:
        return f"offset:swizzle(QUAD_PERM,{_quad_text(offset)})"
    if fields["offset1"] & _SWIZZLE_QUAD_MODE:
        return f"offset:{offset}"
    return f"offset:swizzle({_lane_masks_text(_SWIZZLE_MASKS.unpack(offset))})" if offset else ""


def _lane_masks_text(masks: Fields) -> str:
    """The pattern in which each lane reads from lane `(lane & keep | set) ^ flip`."""
    keep, force, flip = masks["keep"], masks["set"], masks["flip"]
    group = _SWIZZLE_LANES - keep
    if group == 1 and not force and flip:
        if flip.bit_count() == 1:
            return f"SWAP,{flip}"
        if (flip + 1).bit_count() == 1:
            return f"REVERSE,{flip + 1}"
    if group > 1 and group.bit_count() == 1 and force < group and not flip:
        return f"BROADCAST,{group},{force}"
    from_zero, from_one = force ^ flip, (keep | force) ^ flip
    letters = ("0pi1"[(from_zero >> bit & 1) * 2 + (from_one >> bit & 1)] for bit in range(5))
    return f'BITMASK_PERM,"{"".join(letters)[::-1]}"'


_TEXT_OF_FIELDS: dict[str, Callable[[Fields], str]] = {
    "omod": lambda fields: _OUTPUT_MODIFIERS[fields["omod"]],
    "dpp_ctrl": _dpp_control_text,
    "row_mask": lambda fields: f"row_mask:{fields['row_mask']:#x}",
    "bank_mask": lambda fields: f"bank_mask:{fields['bank_mask']:#x}",
    "dmask": lambda fields: f"dmask:{fields['dmask']:#x}" if fields["dmask"] else "",
    "format": _format_text,
    "swizzle": _swizzle_text,
    "high": lambda fields: "high" if INTERPOLATION_SOURCE.unpack(fields["src0"])["high"] else "",
}
