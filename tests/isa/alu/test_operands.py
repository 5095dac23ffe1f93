"""Where operands come from: constants, literals, scalar and special registers, and overlaps."""

import pytest

from tests.support.alu.check import check
from tests.support.alu.formats import LANE_BIT
from tests.support.alu.instruction import OPERATIONS
from tests.support.alu.spelling import (
    forms,
    has_constant,
    names_on,
    one_of_each_class,
    source_types,
    spell,
    spell_long,
    spell_shortest,
    written,
)

TARGET = "gfx942"
INTEGERS = ("0", "1", "64", "-1", "-16")
FLOATS = ("0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494309189532")
#: The guide allows these no scalar source.
ONLY_VECTOR_SOURCES = ("v_cvt_pk_fp8", "v_cvt_pk_bf8", "v_cvt_sr_")
VECTOR_CLASSES = one_of_each_class(
    name
    for name in names_on(TARGET)
    if name.startswith("v_") and source_types(name) and not has_constant(name)
)


@pytest.mark.parametrize(
    "template",
    [
        "s_xor_b32 s8, {}, s10",
        "s_xor_b64 s[8:9], s[10:11], {}",
        "s_ashr_i64 s[8:9], {}, s10",
        "s_bfm_b64 s[8:9], {}, s11",
        "v_xor_b32_e32 v0, {}, v4",
        "v_mul_f32_e64 v0, v4, {}",
        "v_mul_f16_e32 v0, {}, v4",
        "v_fma_f16 v0, v4, v8, {}",
        "v_cvt_f32_f16_e32 v0, {}",
        "v_mul_f64 v[0:1], {}, v[4:5]",
        "v_mov_b64_e32 v[0:1], {}",
        "v_mad_u64_u32 v[0:1], vcc, v4, v8, {}",
        "v_pk_mul_f16 v0, v4, {}",
        "v_pk_mul_f16 v0, v4, {} op_sel_hi:[1,0]",
        "v_pk_add_u16 v0, v4, {}",
        "v_pk_add_u16 v0, v4, {} op_sel:[0,1] op_sel_hi:[1,0]",
        "v_pk_mul_f32 v[0:1], v[4:5], {} op_sel_hi:[1,0]",
        "v_dot2_f32_f16 v0, v4, v8, {}",
        "v_dot4_i32_i8 v0, v4, {}, v12",
        "v_fma_mix_f32 v0, v4, {}, v12 op_sel_hi:[1,1,0]",
        "v_add_u32_sdwa v0, {}, v4 src0_sel:WORD_1 src1_sel:DWORD",
        "v_mul_f16_sdwa v0, v4, {} src0_sel:WORD_1 src1_sel:DWORD",
    ],
)
def test_inline_constants(template):
    check(TARGET, [template.format(constant) for constant in INTEGERS + FLOATS], random_waves=1)


def test_integer_constants_in_narrow_operands_and_masks():
    templates = [
        "v_add_u16_e32 v0, {}, v4",
        "v_mad_i16 v0, v4, {}, v12 op_sel:[0,1,0,0]",
        "v_cmp_lt_i16_e32 vcc, {}, v4",
        "v_cmp_lt_i64_e32 vcc, {}, v[4:5]",
        "v_ldexp_f16_e64 v0, v4, {}",
        "v_ldexp_f64 v[0:1], v[4:5], {}",
        "v_cmp_class_f64_e64 vcc, v[4:5], {}",
        "v_pk_mov_b32 v[0:1], {}, v[4:5]",
        "v_fma_mix_f32 v0, v4, v8, {} op_sel_hi:[1,1,0]",
    ]
    cases = [template.format(constant) for template in templates for constant in INTEGERS]
    check(TARGET, cases, random_waves=1)


def test_modifiers_on_constants():
    cases = [
        "v_mul_f32_e64 v0, v4, neg(2.0)",
        "v_mul_f32_e64 v0, v4, |-4.0|",
        "v_mul_f16_e64 v0, v4, neg(0.5)",
        "v_mul_f64 v[0:1], v[4:5], neg(0)",
        "v_pk_add_f32 v[0:1], v[4:5], 0 neg_hi:[0,1]",
        "v_fma_mix_f32 v0, v4, v8, neg(1.0) op_sel_hi:[1,1,0]",
        "v_pk_add_f16 v0, v4, 1.0 op_sel_hi:[1,0] neg_hi:[0,1]",
    ]
    check(TARGET, cases, random_waves=1)


def test_literals():
    """A 64-bit operand gets it zero-extended, sign-extended, or as the high half of a double."""
    wide = [
        "s_add_u32 s8, s10, {}",
        "s_xor_b32 s8, {0}, {0}",
        "s_cmp_lt_i32 s10, {}",
        "s_mov_b64 s[8:9], {}",
        "s_and_saveexec_b64 s[8:9], {}",
        "s_lshr_b64 s[8:9], {}, s10",
        "s_ashr_i64 s[8:9], {}, s10",
        "s_bfe_i64 s[8:9], s[10:11], {}",
        "v_add_u32_e32 v0, {}, v4",
        "v_mul_f32_e32 v0, {}, v4",
        "v_mov_b64_e32 v[0:1], {}",
        "v_fract_f64_e32 v[0:1], {}",
        "v_fmac_f64_e32 v[0:1], {}, v[4:5]",
        "v_cmp_lt_f64_e32 vcc, {}, v[4:5]",
        "v_cmp_lt_u64_e32 vcc, {}, v[4:5]",
        "v_cmp_lt_i64_e32 vcc, {}, v[4:5]",
        "v_dot2c_f32_f16_e32 v0, {}, v4",
        "v_dot4c_i32_i8_e32 v0, {}, v4",
        "v_fmamk_f32 v0, {0}, {0}, v4",
    ]
    narrow = ["v_add_u16_e32 v0, {}, v4", "v_mul_f16_e32 v0, {}, v4", "v_cvt_f32_f16_e32 v0, {}"]
    cases = [text.format(bits) for text in wide for bits in ("0x40213456", "0xc0053456")]
    cases += [text.format(bits) for text in narrow for bits in ("0x4248", "0xc248")]
    check(TARGET, cases, random_waves=1)


def test_scalar_register_as_each_source():
    cases = [
        spell_long(name, TARGET, sources=["{}"] * index + ["{scalar}"])
        for name in VECTOR_CLASSES
        if not name.startswith((*ONLY_VECTOR_SOURCES, "v_div_fmas", "v_pk_fmac"))
        and LANE_BIT not in source_types(name)
        for index, type_ in enumerate(source_types(name))
        if type_.width <= 64
    ]
    check(TARGET, cases, random_waves=1)


def test_scalar_register_in_the_short_encodings():
    names = ("v_sub_f32", "v_cvt_f32_f64", "v_cmp_lt_u16", "v_subrev_co_u32", "v_pk_fmac_f16")
    cases = [spell_shortest(name, TARGET, ["{scalar}"]) for name in names]
    check(TARGET, [*cases, "v_fma_f32 v0, s10, -s10, |s10|"])


def test_special_registers():
    words = ("vcc_lo", "vcc_hi", "exec_lo", "exec_hi", "m0")
    flags = ("src_scc", "src_vccz", "src_execz")
    cases = [f"s_sub_u32 s8, {name}, s10" for name in words + flags]
    cases += [f"v_sub_u32_e32 v0, {name}, v4" for name in words + flags]
    cases += [f"s_xor_b32 {name}, s10, s12" for name in words]
    for name in ("vcc", "exec"):
        cases += [
            f"s_xor_b64 {name}, {name}, s[10:11]",
            f"s_andn2_saveexec_b64 s[8:9], {name}",
            f"v_lshrrev_b64 v[0:1], v4, {name}",
            f"v_cndmask_b32_e64 v0, v4, v8, {name}",
            f"v_cmp_lt_u32_e64 {name}, v4, v8",
            f"v_cmpx_lt_u32_e64 {name}, v4, v8",
        ]
    check("gfx900", cases, random_waves=4)


def test_result_in_a_source_register():
    cases = [
        spell(name, "_e64" if len(forms(name, TARGET)) > 1 else "", first_result=first)
        for name in VECTOR_CLASSES
        # The quad SADs may not overwrite a source.
        if written(OPERATIONS[name].results)[0] is not LANE_BIT and "qsad" not in name
        for first in (4, 8, 12)[: len(source_types(name))][-2:]
    ]
    check(TARGET, cases, random_waves=1)


def test_registers_that_overlap_in_part():
    """Before gfx90a a pair may start at an odd register. All sources are read first."""
    cases = [
        "v_lshlrev_b64 v[4:5], v4, v[5:6]",
        "v_ashrrev_i64 v[5:6], v6, v[4:5]",
        "v_add_f64 v[5:6], v[4:5], v[6:7]",
        "v_cvt_f64_f32_e32 v[3:4], v4",
        "v_cvt_f32_f64_e32 v5, v[4:5]",
        "v_mad_u64_u32 v[4:5], s[8:9], v5, v4, v[3:4]",
        "v_mad_u64_u32 v[0:1], s[8:9], s9, v4, v[8:9]",
        "v_addc_co_u32_e64 v4, s[8:9], v4, v4, s[8:9]",
        "v_add_co_u32_e64 v0, s[8:9], s8, v4",
        "v_cmp_lt_u64_e64 s[8:9], s[8:9], v[4:5]",
        "v_cmp_lt_u32_e32 vcc, vcc_hi, v4",
        "v_div_scale_f32 v0, s[8:9], s8, s8, v4",
        "v_mac_f32_e32 v4, v4, v4",
        "v_swap_b32 v4, v4",
        "s_lshl_b64 s[8:9], s[8:9], s9",
        "s_bitreplicate_b64_b32 s[8:9], s8",
        "s_bitset1_b64 s[8:9], s8",
        "s_add_i32 s8, s8, s8",
        "s_min_i32 s8, s8, s10",
        "s_xor_saveexec_b64 s[8:9], s[8:9]",
    ]
    check("gfx906", cases)
