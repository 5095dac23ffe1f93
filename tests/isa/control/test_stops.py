"""Instructions that stop a kernel: traps, graphics, images, and words that are no instruction."""

import pytest

import wavetank
from tests.support.assembly import Kernel, Module, launched_opcodes
from wavetank.engine.faults import FaultKind
from wavetank.isa.encodings import Encoding
from wavetank.isa.opcodes import opcodes
from wavetank.isa.targets import TARGETS


def faults_of(target, texts):
    """Runs each text after an s_nop, in a kernel of its own, and lists the errors."""
    kernels = [Kernel(f"kernel{index}", f"s_nop 0\n{text}") for index, text in enumerate(texts)]
    errors = []
    with Module(target, *kernels) as module:
        for kernel in kernels:
            with pytest.raises(wavetank.GpuFault) as caught:
                module.launch(kernel.name)
            assert caught.value.fault.pc % 256 == 4, kernel.body
            errors.append(caught.value)
    return errors


def check_unsupported(error, name, reason):
    assert error.fault.kind == FaultKind.UNSUPPORTED, name
    assert error.fault.instruction.startswith(name)
    assert reason in error.fault.detail.lower(), name
    assert name in str(error)
    assert error.fault.detail in str(error)


IMAGE_OPCODES = {
    opcode.name: opcode.number
    for opcode in opcodes(TARGETS["gfx900"])
    if opcode.encoding == Encoding.MIMG
}


@pytest.mark.opcodes(*IMAGE_OPCODES)
def test_image_instructions():
    """They are given as words, since each has operands of its own."""
    words = [f".long {0xF000_0100 | number << 18}, 0" for number in IMAGE_OPCODES.values()]
    for name, error in zip(IMAGE_OPCODES, faults_of("gfx900", words), strict=True):
        check_unsupported(error, name, "image")
    launched_opcodes.update(IMAGE_OPCODES)


REFUSED = {
    "graphics": [
        "exp mrt0 v0, v0, v0, v0",
        "v_interp_p1_f32 v1, v0, attr0.x",
        "v_interp_p2_f32 v1, v0, attr0.x",
        "v_interp_mov_f32 v1, p0, attr0.x",
        "v_interp_p1_f32_e64 v1, v0, attr0.x",
        "v_interp_p1ll_f16 v1, v0, attr0.x",
        "v_interp_p1lv_f16 v1, v0, attr0.x, v2",
        "v_interp_p2_f16 v1, v0, attr0.x, v2",
        "v_interp_p2_legacy_f16 v1, v0, attr0.x, v2",
        "v_screen_partition_4se_b32 v0, v1",
        "s_sendmsg sendmsg(MSG_GS_DONE, GS_OP_NOP)",
    ],
    "global data share": [
        "ds_ordered_count v1, v0 gds",
        "ds_add_u32 v0, v1 gds",
        "ds_read_b32 v1, v0 gds",
        "ds_append v1 gds",
    ],
    "texture": ["buffer_load_dword v[1:2], off, s[4:7], 0 tfe"],
    "hardware register": ["s_getreg_b32 s4, hwreg(40)", "s_setreg_b32 hwreg(HW_REG_HW_ID), s4"],
    "trap handler": ["s_rfe_b64 s[0:1]", "s_rfe_restore_b64 s[0:1], 0"],
    "debugger": ["s_sethalt 1", "s_sendmsghalt sendmsg(MSG_INTERRUPT)"],
}


def name_in(text):
    return text.split()[0].removesuffix("_e64")


@pytest.mark.parametrize(
    "reason",
    [
        pytest.param(reason, marks=pytest.mark.opcodes(*map(name_in, texts)))
        for reason, texts in REFUSED.items()
    ],
)
def test_what_a_compute_kernel_cannot_have(reason):
    for text, error in zip(REFUSED[reason], faults_of("gfx900", REFUSED[reason]), strict=True):
        check_unsupported(error, name_in(text), reason)


@pytest.mark.opcodes("s_trap")
def test_traps():
    """2 is what abort() and a failed assertion compile to."""
    errors = faults_of("gfx90a", ["s_trap 2", "s_trap 0xfe"])
    assert [(error.fault.kind, error.fault.trap_id) for error in errors] == [
        (FaultKind.TRAP, 2),
        (FaultKind.TRAP, 0xFE),
    ]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        pytest.param("gfx90a", "0xffffffff, 0xffffffff", id="no such encoding"),
        pytest.param("gfx90a", "0xbfff0000", id="no such SOPP opcode"),
        pytest.param("gfx900", "0xd3c20000, 0x04020100", id="v_mfma on gfx900"),
        pytest.param("gfx90a", "0xd9000000, 0", id="ds_add_src2_u32 on gfx90a"),
        pytest.param("gfx942", "0xf0000100, 0", id="image_load on gfx942"),
        pytest.param("gfx90a", "0x7e0002d1", id="a reserved source operand"),
        pytest.param("gfx90a", "0xe8780000, 0x80010100", id="a reserved buffer format"),
        pytest.param("gfx90a", "0xd3c08200, 0x04020100", id="a broadcast over too many blocks"),
    ],
)
def test_illegal_instructions(target, words):
    (error,) = faults_of(target, [f".long {words}"])
    assert error.fault.kind == FaultKind.ILLEGAL_INSTRUCTION


def test_what_is_jumped_over_does_no_harm():
    body = "s_cmp_eq_u32 0, 0\ns_cbranch_scc1 1f\n.long 0xffffffff\nexp mrt0 v0, v0, v0, v0\n1:"
    with Module("gfx900", Kernel("kernel", body)) as module:
        assert module.launch("kernel").wave_instructions == 3
