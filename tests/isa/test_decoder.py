"""The fields that the decoder finds in what llvm-mc assembles, and the code that it refuses."""

import re
import subprocess

import pytest

from wavetank.isa.decoder import IllegalInstruction, decode
from wavetank.isa.disassembler import disassemble
from wavetank.isa.targets import TARGETS

# Target, source, form, and the fields that are not zero.
CASES = [
    ("gfx900", "s_add_u32 s1, s2, 0x1234", "SOP2", "sdst=1 ssrc0=2 ssrc1=255 literal=0x1234"),
    ("gfx900", "s_mov_b64 exec, -1", "SOP1", "sdst=126 ssrc0=193"),
    ("gfx900", "s_cmp_lt_u32 s5, 5", "SOPC", "ssrc0=5 ssrc1=133"),
    ("gfx900", "s_movk_i32 s3, 0xfffe", "SOPK", "sdst=3 simm16=0xfffe"),
    (
        "gfx900",
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3",
        "SOPK",
        "simm16=0x901 literal=3",
    ),
    ("gfx900", "s_branch 65535", "SOPP", "simm16=0xffff"),
    (
        "gfx900",
        "s_load_dword s1, s[4:5], s7 offset:-0x8 glc",
        "SMEM",
        "sdata=1 sbase=2 soffset=7 offset=-8 soe=1 imm=1 glc=1",
    ),
    ("gfx900", "v_mov_b32_e32 v7, 0x100", "VOP1", "vdst=7 src0=255 literal=256"),
    ("gfx900", "v_madak_f32 v1, v2, v3, 0x123", "VOP2", "vdst=1 src0=258 vsrc1=3 literal=0x123"),
    ("gfx942", "v_fmamk_f32 v1, v2, 0x123, v3", "VOP2", "vdst=1 src0=258 vsrc1=3 literal=0x123"),
    ("gfx900", "v_cmp_eq_u32_e32 vcc, s1, v2", "VOPC", "src0=1 vsrc1=2"),
    (
        "gfx900",
        "v_add_f32_sdwa v1, -s2, |v3| clamp mul:2 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE "
        "src0_sel:BYTE_1 src1_sel:DWORD",
        "VOP2 SDWA",
        "vdst=1 src0=2 s0=1 src0_neg=1 vsrc1=3 src1_abs=1 clamp=1 omod=1 dst_sel=5 dst_unused=2 "
        "src0_sel=1 src1_sel=6",
    ),
    (
        "gfx900",
        "v_cmp_eq_u32_sdwa s[2:3], sext(v1), s4 src0_sel:BYTE_0 src1_sel:WORD_0",
        "VOPC SDWA",
        "sdst=2 sd=1 src0=1 src0_sext=1 vsrc1=4 s1=1 src1_sel=4",
    ),
    (
        "gfx90a",
        "v_add_f32_dpp v1, -v2, |v3| row_shr:1 row_mask:0xa bank_mask:0x3 bound_ctrl:1",
        "VOP2 DPP",
        "vdst=1 src0=2 src0_neg=1 vsrc1=3 src1_abs=1 dpp_ctrl=0x111 row_mask=10 bank_mask=3 "
        "bound_ctrl=1",
    ),
    (
        "gfx900",
        "v_fma_f16 v1, -v2, |s3|, 1.0 op_sel:[1,0,0,1] clamp div:2",
        "VOP3A",
        "vdst=1 src0=258 src1=3 src2=242 neg=1 abs=2 op_sel=9 clamp=1 omod=3",
    ),
    (
        "gfx900",
        "v_mad_u64_u32 v[2:3], s[4:5], v6, v7, 0 clamp",
        "VOP3B",
        "vdst=2 sdst=4 src0=262 src1=263 src2=128 clamp=1",
    ),
    (
        "gfx900",
        "v_pk_fma_f16 v1, v2, v3, s4 op_sel:[0,1,0] op_sel_hi:[1,0,1] neg_lo:[1,0,0] "
        "neg_hi:[0,0,1]",
        "VOP3P",
        "vdst=1 src0=258 src1=259 src2=4 op_sel=2 op_sel_hi=5 neg=1 neg_hi=4",
    ),
    ("gfx908", "v_accvgpr_read_b32 v1, a2", "VOP3P", "vdst=1 src0=258 op_sel_hi=7"),
    (
        "gfx90a",
        "v_mfma_f32_4x4x1f32 a[4:7], v1, a2, a[8:11] cbsz:1 abid:2 blgp:3",
        "MAI",
        "vdst=4 src0=257 src1=258 src2=264 acc_cd=1 acc=2 cbsz=1 abid=2 blgp=3",
    ),
    (
        "gfx90a",
        "ds_wrxchg2_rtn_b32 a[4:5], v1, a2, a3 offset0:6 offset1:7",
        "DS",
        "vdst=4 addr=1 data0=2 data1=3 offset0=6 offset1=7 acc=1",
    ),
    (
        "gfx900",
        "flat_atomic_add v1, v[2:3], v4 offset:4095 glc",
        "FLAT",
        "vdst=1 addr=2 data=4 offset=4095 glc=1",
    ),
    (
        "gfx942",
        "global_load_dword a1, v2, s[4:5] offset:-4 nt sc1",
        "GLOBAL",
        "vdst=1 acc=1 addr=2 saddr=4 offset=-4 slc=1 scc=1",
    ),
    (
        "gfx942",
        "scratch_store_dword v1, v2, off offset:-8",
        "SCRATCH",
        "addr=1 lds=1 data=2 saddr=127 offset=-8",
    ),
    (
        "gfx900",
        "buffer_load_dword v[1:2], v[4:5], s[8:11], s3 idxen offen offset:12 slc tfe",
        "MUBUF",
        "vdata=1 vaddr=4 srsrc=2 soffset=3 idxen=1 offen=1 offset=12 slc=1 acc=1",
    ),
    (
        "gfx90a",
        "tbuffer_load_format_x v1, off, s[4:7], 0 "
        "format:[BUF_DATA_FORMAT_32,BUF_NUM_FORMAT_FLOAT] glc slc",
        "MTBUF",
        "vdata=1 srsrc=1 soffset=128 dfmt=4 nfmt=7 glc=1 slc=1",
    ),
    ("gfx900", "image_load v1, v2, s[8:15] dmask:0x2", "MIMG", "vdata=1 vaddr=2 srsrc=2 dmask=2"),
    ("gfx900", "exp pos0 v1, off, v3, off done", "EXP", "target=12 en=5 vsrc0=1 vsrc2=3 done=1"),
    ("gfx900", "v_interp_p1_f32_e32 v1, v2, attr3.y", "VINTRP", "vdst=1 vsrc=2 attr=3 attrchan=1"),
]


def assemble(target, source):
    command = ["llvm-mc-19", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-show-encoding"]
    output = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    encoding = re.search(r"encoding: \[(.*)\]", output.stdout).group(1)
    return bytes(int(byte, 16) for byte in encoding.split(","))


@pytest.mark.parametrize(
    ("target", "source", "form", "fields"), CASES, ids=[case[1].split()[0] for case in CASES]
)
def test_assembled_code_decodes_to_its_source(target, source, form, fields):
    code = assemble(target, source)
    instruction = decode(TARGETS[target], memoryview(b"\xff" * 4 + code), 4)

    assert instruction.name == re.sub(r"_(e32|sdwa|dpp)$", "", source.split()[0])
    assert " ".join(filter(None, [instruction.encoding, instruction.extension])) == form
    assert instruction.size == len(code)
    expected = {name: int(value, 0) for name, value in re.findall(r"(\w+)=(\S+)", fields)}
    assert {name: value for name, value in instruction.fields.items() if value} == expected
    assert disassemble(instruction) == source
    for size in range(len(code)):
        with pytest.raises(IllegalInstruction, match="does not lie within the code"):
            decode(TARGETS[target], code[:size])


@pytest.mark.parametrize(
    ("source", "having", "lacking", "message"),
    [
        ("v_mov_b64 v[0:1], 0", "gfx942", "gfx90a", "0x7e007080 is not an instruction of gfx90a"),
        ("v_mad_f32 v0, v0, v0, v0", "gfx90a", "gfx942", "not an instruction of gfx942"),
        ("v_ceil_f64 v[0:1], v[2:3] row_newbcast:1", "gfx90a", "gfx908", "no DPP form on gfx908"),
        ("v_mul_legacy_f32_sdwa v0, v1, v2", "gfx908", "gfx90a", "v_fmac_f64 has no SDWA form"),
    ],
)
def test_a_form_that_the_target_lacks_is_illegal(source, having, lacking, message):
    with pytest.raises(IllegalInstruction, match=message):
        decode(TARGETS[lacking], assemble(having, source))


@pytest.mark.parametrize(
    ("code", "offset", "message"),
    [
        ("ffffffff ffffffff", 0, "0xffffffff is not an instruction"),
        ("00c050dc 00000000", 0, "0xdc50c000 is not an instruction"),  # FLAT's fourth segment
        ("000001d1 ff000000 00000000", 0, "v_add_f32 cannot take a literal in VOP3A"),
        ("000081bf", -4, "does not lie within the code"),
        ("000081bf", 8, "does not lie within the code"),
    ],
)
def test_bad_code_is_refused_with_its_cause(code, offset, message):
    with pytest.raises(IllegalInstruction, match=message):
        decode(TARGETS["gfx90a"], bytes.fromhex(code), offset)


def test_an_unused_source_asks_for_no_literal():
    instruction = decode(TARGETS["gfx90a"], bytes.fromhex("ff1c80be"))
    assert (instruction.name, instruction.size) == ("s_getpc_b64", 4)
