"""The disassembler against LLVM's, and listings of code that does not all decode."""

import random

import pytest

from tools.llvm_disassembler import llvm_disassemble
from tools.opcode_probe import Form
from wavetank.isa.decoder import decode
from wavetank.isa.disassembler import Line, disassemble, listing
from wavetank.isa.encodings import EXTENSION_OF_SOURCE
from wavetank.isa.opcodes import opcodes
from wavetank.isa.targets import TARGETS

every_target = pytest.mark.parametrize("target", TARGETS.values(), ids=list(TARGETS))
GFX90A = TARGETS["gfx90a"]

# Literals that are inline constants in some types and not in others.
LITERALS = [0, 64, 65, 0xFFF0, 0xFFFF_FFF0, 0x3C00, 0x1_3C00, 0x3118, 0x3E22_F983, 0xC010_0000]
# Those beyond are reserved, and LLVM's behaviour on them is undefined.
SELECTOR_COUNTS = {"dst_sel": 7, "src0_sel": 7, "src1_sel": 7, "dst_unused": 3}
LARGEST_IMAGE_DATA = 5


def random_value(generator, name, width):
    """A value for a field, drawn so that the rare kinds of operand come up often."""
    if name in SELECTOR_COUNTS:
        return generator.randrange(SELECTOR_COUNTS[name])
    anything = generator.getrandbits(width)
    if name == "literal":
        return generator.choice([anything, generator.choice(LITERALS)])
    if name == "dpp_ctrl":
        return generator.choice([anything, generator.randrange(0x150, 0x160)])
    choices = [anything, anything & ~3, anything & 0x7F]
    if width >= 7:
        special = generator.choice([0x7F, 255, 248, generator.randrange(235, 256)])
        choices.append(special % (1 << width))
    return generator.choice(choices)


def has_data_size_in_llvm(text, fields):
    """False for the image instructions whose data LLVM has no variant for, and sizes wrongly."""
    if not text.startswith("image_"):
        return True
    if fields.get("vdata", 0) + LARGEST_IMAGE_DATA > 256:
        return False
    if text.startswith("image_atomic"):
        masks = (0x3, 0xF) if "cmpswap" in text else (0x1, 0x3)
        return fields.get("dmask") in masks and "tfe" not in text
    return not (text.startswith("image_gather4") and "tfe" in text and "d16" in text)


def random_instructions(generator, form):
    """Valid code and LLVM's view of it, at least once, as one field after another changes.

    LLVM alone says which fields the opcode takes, so that one which the table lacks shows up.
    """
    fields = form.start()
    shown = form.show(fields)
    widths = list((form.widths | {"literal": 32}).items())
    is_covered = False
    for _ in range(1000):
        began_valid = not shown.complaints
        for name, width in generator.sample(widths, len(widths)):
            trial = fields | {name: random_value(generator, name, width)}
            if not form.extension and trial.get("src0") in EXTENSION_OF_SOURCE:
                continue
            result = form.show(trial)
            if result and result.complaints <= shown.complaints:
                fields, shown = trial, result
                if not shown.complaints and has_data_size_in_llvm(shown.text, fields):
                    is_covered = True
                    yield form.encode(fields), shown
        if began_valid and is_covered:
            return
    pytest.fail(f"no valid operands were found for {shown.text}")


@every_target
def test_every_opcode_reads_as_in_llvm(target):
    generator = random.Random(target.name)
    differences = []
    for opcode in opcodes(target):
        form = Form(target, opcode.encoding, opcode.extension, opcode.number)
        for code, expected in random_instructions(generator, form):
            instruction = decode(target, code)
            if (disassemble(instruction), instruction.size) != expected:
                differences.append((code.hex(), disassemble(instruction), expected))
    assert differences == []


@pytest.mark.parametrize("target", ["gfx900", "gfx942"])
@pytest.mark.parametrize(
    ("bits", "shift", "width"),
    [
        pytest.param(0xBF8C_0000, 0, 16, id="s_waitcnt"),
        pytest.param(0xBF90_0000, 0, 16, id="s_sendmsg"),
        pytest.param(0xB880_0000, 0, 16, id="s_getreg_b32"),
        pytest.param(0xB880_F800, 0, 6, id="s_getreg_b32 of a whole register"),
        pytest.param(0xBF9D_0000, 0, 5, id="s_set_gpr_idx_mode"),
        pytest.param(0xD87A_0000, 0, 16, id="ds_swizzle_b32"),
        pytest.param(0x7E00_0200, 0, 9, id="v_mov_b32 source"),
        pytest.param(0x7E00_02FA, 40, 9, id="v_mov_b32 dpp_ctrl"),
        pytest.param(0xBE80_0100, 0, 8, id="s_mov_b64 source"),
        pytest.param(0xE800_0000, 19, 7, id="tbuffer_load_format_x format"),
    ],
)
def test_symbolic_operands_read_as_in_llvm(target, bits, shift, width):
    target = TARGETS[target]
    values = [value for value in range(1 << width) if value < 1100 or value % 31 == 0]
    codes = [(bits | value << shift).to_bytes(8, "little") for value in values]
    views = {code: llvm_disassemble(target, code) for code in codes}
    expected = {code: view.text for code, view in views.items() if view and not view.complaints}
    assert len(expected) > len(values) // 2
    assert {code: disassemble(decode(target, code)) for code in expected} == expected


@every_target
def test_random_bytes_have_a_listing_that_covers_them(target):
    code = random.Random(target.name).randbytes(20_001)
    lines = list(listing(target, code, 0x1000))
    assert b"".join(line.code for line in lines) == code
    assert all(code.startswith(line.code, line.address - 0x1000) for line in lines)
    assert all(line.text for line in lines)


def test_a_listing_goes_on_after_what_does_not_decode():
    code = bytes.fromhex("ff02007e 78563412 ffffffff 000081bf 008050dc 0102")
    assert list(listing(GFX90A, memoryview(code), 0x100)) == [
        Line(0x100, code[:8], "v_mov_b32_e32 v0, 0x12345678"),
        Line(0x108, code[8:12], ".long 0xffffffff"),
        Line(0x10C, code[12:16], "s_endpgm"),
        Line(0x110, code[16:20], ".long 0xdc508000"),
        Line(0x114, code[20:], ".byte 0x01, 0x02"),
    ]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("d10080be", "s_mov_b32 s0, invalid(209)"),
        (
            "f902007e 01070600",
            "v_mov_b32_sdwa v0, v1 dst_sel:invalid(7) dst_unused:UNUSED_PAD src0_sel:DWORD",
        ),
        (
            "fa02007e 01ff01ff",
            "v_mov_b32_dpp v0, v1 dpp_ctrl:invalid(511) row_mask:0xf bank_mask:0xf",
        ),
    ],
)
def test_reserved_values_are_marked(code, text):
    assert disassemble(decode(GFX90A, bytes.fromhex(code))) == text
