"""The modifiers of VOP3 and VOP3P, for every class of operand types."""

import itertools
import re

import pytest

from tests.support.alu.check import Case, check
from tests.support.alu.formats import Float, Mode
from tests.support.alu.instruction import OPERATIONS
from tests.support.alu.operation import Rest
from tests.support.alu.spelling import (
    bit_list,
    by_target,
    forms,
    is_float,
    names_on,
    one_of_each_class,
    source_types,
    spell,
    spell_long,
)

TARGET = "gfx90a"
VOP3 = names_on(TARGET, "VOP3A") + names_on(TARGET, "VOP3B")
FLOAT_RESULTS = [
    name
    for name in VOP3
    if any(isinstance(type_, Float) for type_ in OPERATIONS[name].results)
    and not name.startswith("v_dot")
]
SATURATING = re.compile(
    r"v_(pk_)?((add|sub|subrev)_[iu](16|32)|\w+_co_u32|mad_(legacy_)?[iu].*"
    r"|mul_[iu]32_[iu]24|m?q?sad_.*|dot\dc?_[iu].*)|v_pk_mul_lo_u16"
)
FLUSHING = Mode(float_denorm_mode_32=0, float_denorm_mode_16_64=0, ieee_mode=0)


def selections(count):
    return list(itertools.product((0, 1), repeat=count))


@pytest.mark.parametrize("signs", [("-{}", "|{}|", "-|{}|"), ("-|{}|", "-{}", "|{}|")])
def test_neg_and_abs(signs):
    def spelled(name):
        # The bits that hold abs in VOP3A hold the scalar destination in VOP3B.
        usable = ["-{}"] * 3 if "VOP3B" in forms(name, TARGET) else signs
        sources = [
            sign if is_float(type_) else "{}"
            for sign, type_ in zip(usable, source_types(name), strict=False)
        ]
        return spell_long(name, TARGET, sources=sources)

    names = [name for name in VOP3 if any(map(is_float, source_types(name))) and "dot" not in name]
    cases = [*map(spelled, one_of_each_class(names)), spell("v_cndmask_b32", "_e64", "", signs)]
    check(TARGET, cases, random_waves=2)


def test_float_clamp():
    """A NaN becomes 0 under DX10_CLAMP and stays a NaN without it."""
    cases = [spell_long(name, TARGET, "clamp") for name in one_of_each_class(FLOAT_RESULTS)]
    common = ["v_mul_f16", "v_mul_f32", "v_mul_f64", "v_max_f32", "v_pk_fma_f16", "v_pk_mul_f32"]
    common += ["v_fma_mix_f32", "v_fma_mixlo_f16", "v_fma_mixhi_f16", "v_dot2_f32_f16"]
    cases += [
        Case(spell_long(name, TARGET, "clamp"), Mode(dx10_clamp=enabled))
        for name in common
        for enabled in (0, 1)
    ]
    check(TARGET, cases)


def test_clamp_does_not_change_a_comparison_or_a_conversion_to_integer():
    names = ("v_cmp_lt_f32", "v_cvt_i32_f32", "v_cvt_u32_f64", "v_cvt_i16_f16", "v_cvt_pk_u8_f32")
    check(TARGET, [spell_long(name, TARGET, "clamp") for name in names], random_waves=2)


@pytest.mark.parametrize(("target", "names"), by_target(filter(SATURATING.fullmatch, OPERATIONS)))
def test_integer_clamp(target, names):
    check(target, [spell_long(name, target, "clamp") for name in names], edges=True)


def test_output_scaling():
    scales = itertools.cycle(("mul:2", "mul:4", "div:2"))
    texts = [spell_long(name, TARGET, next(scales)) for name in one_of_each_class(FLOAT_RESULTS)]
    check(TARGET, [Case(text, FLUSHING) for text in texts], random_waves=2)


@pytest.mark.parametrize("name", ["v_mul_f16", "v_mul_f32", "v_mul_f64"])
def test_output_scaling_depends_on_the_mode_and_comes_before_clamp(name):
    scales = ("mul:2", "mul:4", "div:2", "clamp mul:4")
    cases = [Case(spell_long(name, TARGET, scale), FLUSHING) for scale in scales]
    changes = [
        {"ieee_mode": 1},
        {"float_denorm_mode_32": 2, "float_denorm_mode_16_64": 1},
        {"float_denorm_mode_32": 1, "float_denorm_mode_16_64": 2},
        {"float_round_mode_32": 3, "float_round_mode_16_64": 1},
        {"fp16_overflow": 1},
    ]
    cases += [Case(cases[1].text, FLUSHING._replace(**change)) for change in changes]
    check(TARGET, cases, edges=True)


def test_op_sel_of_sixteen_bit_operands():
    """Each source chooses a half, and the result keeps the half that it does not write."""
    names = [name for name in VOP3 if OPERATIONS[name].rest is Rest.KEPT]
    names = [name for name in names if OPERATIONS[name].results[0].width == 16]
    names.remove("v_mac_f16")
    names += ["v_mad_u32_u16", "v_mad_i32_i16", "v_pack_b32_f16", "v_cvt_pknorm_i16_f16"]
    cases = []
    for name in one_of_each_class(names):
        halves = [type_.width == 16 for type_ in (*source_types(name), *OPERATIONS[name].results)]
        for parity in (0, 1):
            bits = [int(half and index % 2 == parity) for index, half in enumerate(halves)]
            cases.append(spell(name, modifiers=bit_list("op_sel", bits)))
    cases += [spell("v_mad_u16", modifiers=bit_list("op_sel", bits)) for bits in selections(4)]
    cases.append("v_fma_f16 v0, -v4, |v8|, -|v12| op_sel:[1,1,1,1] clamp")
    check(TARGET, cases, random_waves=2)


@pytest.mark.parametrize("name", ["v_pk_sub_i16", "v_pk_mul_f32", "v_pk_mov_b32"])
def test_every_packed_selection(name):
    highs = [(1, 1)] if name == "v_pk_mov_b32" else selections(2)
    cases = [
        spell(name, modifiers=f"{bit_list('op_sel', low)} {bit_list('op_sel_hi', high)}")
        for low in selections(2)
        for high in highs
    ]
    check(TARGET, cases, random_waves=1)


def test_packed_selection_and_negation_of_each_class():
    names = [name for name in names_on(TARGET, "VOP3P") if name.startswith("v_pk_")]
    cases = []
    for name in one_of_each_class(name for name in names if name != "v_pk_mov_b32"):
        count = len(source_types(name))
        lists = ["op_sel", "op_sel_hi"] + ["neg_lo", "neg_hi"] * is_float(source_types(name)[0])
        for rows in (
            [(1, 0, 1), (0, 1, 0), (1, 0, 0), (0, 1, 1)],
            [(0, 1, 0), (0, 0, 1), (0, 1, 1), (1, 0, 0)],
        ):
            modifiers = map(bit_list, lists, (row[:count] for row in rows))
            cases.append(spell(name, modifiers=" ".join(modifiers)))
    cases += [
        "v_pk_fma_f32 v[0:1], s[10:11], v[8:9], v[12:13] op_sel:[1,0,0] op_sel_hi:[0,1,1]",
        "v_pk_add_f16 v0, v4, s10 op_sel:[0,1] op_sel_hi:[1,0] neg_lo:[0,1]",
        "v_pk_mov_b32 v[4:5], v[4:5], v[4:5] op_sel:[1,0]",
        "v_pk_mul_f32 v[4:5], v[4:5], v[8:9] op_sel:[1,0] op_sel_hi:[0,1]",
    ]
    check(TARGET, cases, random_waves=2)


def test_modifiers_of_dot_products():
    cases = [
        "v_dot2_f32_f16 v0, v4, v8, v12 neg_lo:[1,0,0] neg_hi:[0,1,0]",
        "v_dot2_f32_f16 v0, v4, v8, v12 neg_lo:[0,0,1]",
        "v_dot2_f32_f16 v0, v4, v8, v12 op_sel:[1,0,0] op_sel_hi:[0,0,1]",
        "v_dot2_i32_i16 v0, v4, v8, v12 op_sel:[0,1,0] op_sel_hi:[0,1,1]",
    ]
    check("gfx906", cases)


@pytest.mark.parametrize("target", ["gfx906", "gfx908", "gfx90a", "gfx942"])
def test_half_precision_denormals_in_dot_products(target):
    check(target, [spell("v_dot2_f32_f16")], edges=True)


@pytest.mark.parametrize(("target", "verb"), [("gfx902", "mad"), ("gfx908", "fma")])
def test_mixed_precision_sources(target, verb):
    variants = [
        (bit_list("op_sel_hi", halves), ()) for halves in ((1, 0, 0), (0, 1, 0), (1, 1, 1))
    ] + [
        ("op_sel:[1,0,1] op_sel_hi:[1,1,1]", ("-{}", "|{}|", "-|{}|")),
        ("op_sel:[1,1,0] op_sel_hi:[0,1,0]", ("-|{}|", "-{}", "|{}|")),
        ("op_sel:[0,1,0] op_sel_hi:[1,1,0] clamp", ("{}", "{scalar}")),
    ]
    cases = [
        spell(f"v_{verb}_{result}", "", modifiers, sources)
        for result in ("mix_f32", "mixlo_f16", "mixhi_f16")
        for modifiers, sources in variants
    ]
    check(target, cases)


@pytest.mark.parametrize("kind", ["fp8", "bf8"])
def test_places_of_eight_bit_floats(kind):
    cases = [f"v_cvt_sr_{kind}_f32 v0, v4, v8 op_sel:[0,0,{a},{b}]" for a, b in selections(2)]
    cases += [f"v_cvt_f32_{kind}_sdwa v0, v4 src0_sel:BYTE_{index}" for index in range(4)]
    cases += [
        f"v_cvt_pk_{kind}_f32 v0, -v4, |v8| op_sel:[0,0,1]",
        f"v_cvt_sr_{kind}_f32 v0, -|v4|, v8",
        f"v_cvt_pk_f32_{kind}_sdwa v[0:1], v4 src0_sel:WORD_0",
        f"v_cvt_pk_f32_{kind}_sdwa v[4:5], v4 src0_sel:WORD_1",
    ]
    check("gfx942", cases, random_waves=5)
