"""The MODE register's hold on every opcode that reads or writes a float."""

import pytest

from tests.support.alu.check import Case, check
from tests.support.alu.formats import Mode, Rounding
from tests.support.alu.instruction import OPERATIONS
from tests.support.alu.spelling import (
    by_target,
    is_float,
    one_of_each_class,
    spell,
    spell_long,
    spell_shortest,
)

# Each value of each field occurs, and the fields of the two precisions always differ.
MODES = [
    Mode(1, 2, float_denorm_mode_32=3, float_denorm_mode_16_64=0),
    Mode(2, 3, float_denorm_mode_32=0, float_denorm_mode_16_64=3, ieee_mode=0),
    Mode(3, 0, float_denorm_mode_32=1, float_denorm_mode_16_64=2, fp16_overflow=1),
    Mode(0, 1, float_denorm_mode_32=2, float_denorm_mode_16_64=1, dx10_clamp=0),
]
WITH_FLOATS = [
    name
    for name, operation in OPERATIONS.items()
    if any(map(is_float, operation.results + operation.sources))
]
COMPARISONS = [name for name in WITH_FLOATS if name.startswith(("v_cmp_lt", "v_cmp_class"))]
ARITHMETIC = [name for name in WITH_FLOATS if not name.startswith("v_cmp")]


@pytest.mark.parametrize(
    ("target", "names"), by_target(ARITHMETIC + one_of_each_class(COMPARISONS))
)
def test_modes_from_the_descriptor(target, names):
    cases = [Case(spell_shortest(name, target), mode) for name in names for mode in MODES]
    check(target, cases)


@pytest.mark.parametrize("mode", [Mode(), *MODES])
def test_modes_from_s_setreg(mode):
    names = ("v_fma_f16", "v_fma_f32", "v_fma_f64", "v_max_f32", "v_cvt_f16_f32")
    texts = [spell_long(name, "gfx90a") for name in names] + [spell("v_fma_f32", "", "clamp")]
    check("gfx90a", [Case(text, mode, setreg=True) for text in texts])


@pytest.mark.parametrize("width", [16, 32, 64])
def test_signed_zeros_and_overflow_in_each_rounding_mode(width):
    cases = [
        Case(spell_long(f"v_{verb}_f{width}", "gfx908"), Mode(rounding, rounding))
        for verb in ("add", "mul", "fma")
        for rounding in (1, 2, 3)
    ]
    check("gfx908", cases, random_waves=1, edges=True)


@pytest.mark.parametrize("rounding", [Rounding.UP, Rounding.DOWN])
def test_host_compiler_does_not_assume_rounding_to_nearest(rounding):
    """Otherwise it may move a negation or a comparison to the other side of a rounding."""
    texts = [
        "v_cvt_f16_f32_e64 v0, -v4",
        "v_cvt_f32_f64_e64 v0, -|v[4:5]|",
        "v_cvt_f32_f64_e64 v0, v[4:5] clamp",
        "v_cvt_f16_f32_e64 v0, v4 clamp",
        "v_mul_f32_e64 v0, -v4, v8",
        "v_mul_f32_e64 v0, |v4|, |v8|",
        "v_add_f32_e64 v0, -v4, -v8",
        "v_sub_f16_e64 v0, -v4, v8",
        "v_mul_f64 v[0:1], v[4:5], -v[8:9]",
        "v_fma_f32 v0, -v4, v8, -v12",
        "v_fma_f16 v0, -v4, v8, -v12",
        "v_mad_f32 v0, -v4, v8, -v12",
        "v_fma_mixlo_f16 v0, -v4, v8, -v12 op_sel_hi:[1,1,1]",
        "v_ldexp_f32 v0, -v4, v8",
        "v_fract_f16_e64 v0, -|v4|",
    ]
    check("gfx90a", [Case(text, Mode(rounding, rounding)) for text in texts], random_waves=12)


def test_signaling_nans_without_ieee_mode():
    names = ("v_min_f16", "v_max_f32", "v_min_f64", "v_pk_max_f16", "v_min3_f32", "v_med3_f32")
    cases = [Case(spell_long(name, "gfx900"), Mode(ieee_mode=0)) for name in names]
    check("gfx900", cases, random_waves=0, edges=True)


def test_overflow_saturates_and_infinity_stays_under_fp16_ovfl():
    names = ["v_add_f16", "v_pk_mul_f16", "v_cvt_f16_f32", "v_cvt_f16_u16", "v_ldexp_f16"]
    names += [
        "v_rcp_f16",
        "v_exp_f16",
        "v_div_fixup_f16",
        "v_fma_mixlo_f16",
        "v_cvt_pk_fp8_f32",
        "v_cvt_sr_bf8_f32",
    ]
    cases = [Case(spell_long(name, "gfx942"), Mode(fp16_overflow=1)) for name in names]
    check("gfx942", cases, random_waves=2, edges=True)
