"""Results worked out by hand, on which both wavetank and the reference must agree.

They are examples from AMD's guides, and inputs that other simulators are reported to get wrong.
"""

import pytest

from tests.support.alu.check import Case, check_on
from tests.support.alu.formats import F32, F64, ones
from tests.support.alu.instruction import parse
from tests.support.alu.machine import LANES, Wave, replace_bits

f32, f64 = F32.bits, F64.bits
ALL = ones(LANES)
OR_INTO_WORD_1 = "v_or_b32_sdwa v0, v4, v8 dst_sel:WORD_1 dst_unused:UNUSED_"
START = Wave(ALL << 32 * 10, (0xAAAABBBB,) * LANES)

# Each row has an instruction, its sources, and its results. v0 starts as 0xaaaabbbb.
REPORTED_FAULTS = [
    (OR_INTO_WORD_1 + "PRESERVE", [0x1200, 0x34], [0x1234BBBB]),
    (OR_INTO_WORD_1 + "PAD", [0x1200, 0x34], [0x12340000]),
    (
        "v_pk_mul_f32 v[0:1], s[10:11], v[4:5]",
        [f32(3) << 32 | f32(2), f32(10) << 32 | f32(10)],
        [f32(30) << 32 | f32(20)],
    ),
    ("v_dot2_f32_f16 v0, v4, v8, v12 clamp", [0x44004000, 0x3C004200, f32(1)], [f32(11)]),
    ("v_add_u32_e64 v0, v4, v8 clamp", [0xFFFFFFFF, 1], [0xFFFFFFFF]),
    ("v_sub_u32_e64 v0, v4, v8 clamp", [0, 1], [0]),
    ("v_add_u16_e64 v0, v4, v8 clamp", [0xFFFF, 1], [0xFFFF]),
    ("v_sub_u16_e64 v0, v4, v8 clamp", [0, 1], [0]),
    ("v_cvt_f32_fp8_e32 v0, v4", [0x40], [f32(1)]),
    ("v_mad_u64_u32 v[0:1], vcc, v4, v8, v[12:13]", [ALL] * 3, [0xFFFFFFFE00000000, ALL]),
    ("s_cmp_lt_u32 s10, s12", [5, 5], [0]),
    ("v_perm_b32 v0, v4, v8, v12", [0x77665544, 0x33221100, 0x07050301], [0x77553311]),
    ("v_or3_b32 v0, v4, v8, v12", [1, 2, 4], [7]),
    ("v_div_scale_f32 v0, vcc, v4, v8, v4", [f32(2**100), f32(2**-20)], [f32(2**100), ALL]),
    ("v_div_scale_f32 v0, vcc, v4, v4, v8", [f32(2**-20)] * 2 + [f32(2**100)], [f32(2**44), ALL]),
    ("v_div_fmas_f32 v0, v4, v8, v12", [0, 0, f32(1), ALL], [f32(2**-64)]),
    ("v_div_fmas_f32 v0, v4, v8, v12", [0, 0, f32(2), ALL], [f32(2**65)]),
    ("v_div_fixup_f32 v0, v4, v8, v12", [f32(-3), f32(1), f32(1)], [f32(3)]),
    ("v_cmp_class_f16_e32 vcc, v4, v8", [0x0001, 1 << 7], [ALL]),
    ("v_cmp_class_f16_e32 vcc, v4, v8", [0x0001, 0x3FF ^ 1 << 7], [0]),
    ("v_lshlrev_b64 v[0:1], v4, v[8:9]", [65, 1], [2]),
]
GUIDE_EXAMPLES = [
    ("v_exp_f32_e32 v0, v4", [0xFF800000], [0]),
    ("v_log_f32_e32 v0, v4", [0x80000000], [0xFF800000]),
    ("v_rcp_f32_e32 v0, v4", [0xC0000000], [0xBF000000]),
    ("v_rsq_f32_e32 v0, v4", [0x80000000], [0xFF800000]),
    ("v_sqrt_f32_e32 v0, v4", [0x80000000], [0x80000000]),
    ("v_sin_f32_e32 v0, v4", [0xFF7FFFFF], [0]),
    ("v_sin_f32_e32 v0, v4", [0x80000000], [0x80000000]),
    ("v_sin_f32_e32 v0, v4", [0x3E800000], [0x3F800000]),
    ("v_cos_f32_e32 v0, v4", [0xFF7FFFFF], [0x3F800000]),
    ("v_cos_f32_e32 v0, v4", [0x3E800000], [0]),
    ("v_rsq_f16_e32 v0, v4", [0x4400], [0x3800]),
    ("v_ffbh_u32_e32 v0, v4", [0x100000FF], [3]),
    ("v_ffbl_b32_e32 v0, v4", [0xFFFF0000], [16]),
    ("v_ffbh_i32_e32 v0, v4", [0xFFFFFFFE], [31]),
    ("v_cvt_off_f32_i4_e32 v0, v4", [0b1001], [f32(-0.4375)]),
    ("v_cvt_f32_fp8_e32 v0, v4", [0x7F], [f32(240)]),
    ("v_cvt_f32_bf8_e32 v0, v4", [0x7F], [f32(57344)]),
    ("v_cvt_f32_bf8_e32 v0, v4", [0x01], [f32(2**-17)]),
    ("v_mad_u16 v0, v4, v8, v12 op_sel:[0,0,0,1]", [2, 3, 4], [0x000ABBBB]),
    ("v_mad_legacy_u16 v0, v4, v8, v12", [2, 3, 4], [0x0000000A]),
    ("v_trig_preop_f64 v[0:1], v[4:5], v8", [f64(1), 0], [0x3FE45F306DC9C882]),
]


def with_sources(instruction, values):
    wave = START
    for operand, value in zip(instruction.sources, values, strict=False):
        place = operand.position, operand.type.width, value
        if operand.is_vector:
            wave = wave._replace(lanes=(replace_bits(wave.lanes[0], *place),) * LANES)
        else:
            wave = wave._replace(scalars=replace_bits(wave.scalars, *place))
    return wave._replace(lanes=()) if instruction.is_scalar else wave


def results_in(instruction, wave):
    return [
        (wave.lanes[-1] if operand.is_vector else wave.scalars) >> operand.position
        & ones(max(operand.type.width, 32))
        for operand in instruction.results
    ]


@pytest.mark.parametrize("rows", [REPORTED_FAULTS, GUIDE_EXAMPLES], ids=["reported", "guides"])
def test_known_values(rows):
    inputs = [[with_sources(parse(text), sources)] for text, sources, _ in rows]
    outputs = check_on("gfx942", [Case(text) for text, _, _ in rows], inputs)
    for (text, _, expected), (wave,) in zip(rows, outputs, strict=True):
        assert results_in(parse(text), wave) == expected, text
