"""Sub-dword addressing."""

import itertools

import pytest

from tests.support.alu.check import Case, check
from tests.support.alu.formats import LANE_BIT, Mode
from tests.support.alu.instruction import OPERATIONS
from tests.support.alu.machine import SELECTIONS
from tests.support.alu.spelling import is_float, names_on, one_of_each_class, source_types, spell

TARGET = "gfx908"
UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE")


def selects(*sources, result="DWORD", unused="UNUSED_PAD"):
    """A comparison has no `result`."""
    words = [f"dst_sel:{result} dst_unused:{unused}"] if result else []
    return " ".join(words + [f"src{index}_sel:{part}" for index, part in enumerate(sources)])


def test_every_source_selection():
    parts = list(SELECTIONS)
    cases = [
        spell("v_sub_u32", "_sdwa", selects(first, second), extensions)
        for first, second in zip(parts, parts[3:] + parts[:3], strict=True)
        for extensions in (("sext({})", "{}"), ("{}", "sext({})"))
    ]
    check(TARGET, cases, random_waves=2)


@pytest.mark.parametrize("name", ["v_xor_b32", "v_add_u16"])
def test_every_destination_selection(name):
    cases = [
        spell(name, "_sdwa", selects("DWORD", "DWORD", result=part, unused=unused))
        for part in SELECTIONS
        for unused in UNUSED
    ]
    check(TARGET, cases, random_waves=2)


def test_each_class_of_opcode():
    parts, unused = itertools.cycle(SELECTIONS), itertools.cycle(UNUSED)
    signs = itertools.cycle(("-{}", "|{}|", "-|{}|"))
    cases = []
    for name in one_of_each_class(name for name in names_on(TARGET, "SDWA") if name != "v_nop"):
        types = [type_ for type_ in source_types(name) if type_ is not LANE_BIT]
        sources = [next(signs) if is_float(type_) else "sext({})" for type_ in types]
        chosen = [float_part(type_) if is_float(type_) else next(parts) for type_ in types]
        result = OPERATIONS[name].results[0]
        part = (
            None if result is LANE_BIT else float_part(result) if is_float(result) else next(parts)
        )
        modifiers = selects(*chosen, result=part, unused=next(unused))
        cases.append(spell(name, "_sdwa", modifiers, () if "cndmask" in name else sources))
    check(TARGET, cases, random_waves=2)


def float_part(type_):
    return "WORD_1" if type_.width == 16 else "DWORD"


def test_scalar_operands_output_modifiers_and_overlaps():
    halves = selects("WORD_1", "WORD_0", result="WORD_1", unused="UNUSED_PRESERVE")
    flushing = Mode(float_denorm_mode_32=0, float_denorm_mode_16_64=0, ieee_mode=0)
    cases = [
        f"v_sub_u32_sdwa v0, sext(s10), v8 {selects('BYTE_2', 'DWORD')}",
        f"v_sub_u32_sdwa v0, v4, s10 {selects('BYTE_1', 'WORD_1')}",
        f"v_mul_f16_sdwa v0, -s10, v8 {halves}",
        f"v_cmp_lt_i32_sdwa s[8:9], sext(v4), s10 {selects('BYTE_3', 'BYTE_0', result=None)}",
        f"v_cmpx_gt_f16_sdwa s[8:9], v4, -v8 {selects('WORD_1', 'WORD_1', result=None)}",
        f"v_cvt_f32_ubyte0_sdwa v0, v4 {selects('BYTE_3')}",
        f"v_cvt_f32_f16_sdwa v0, v4 {selects('BYTE_1')}",
        f"v_mul_f32_sdwa v0, v4, v8 {selects('WORD_1', 'DWORD')}",
        f"v_mul_f16_sdwa v0, v4, v8 clamp {halves}",
        f"v_add_u16_sdwa v0, v4, v8 clamp {halves}",
        f"v_mul_lo_u16_sdwa v0, v4, v8 clamp {halves}",
        f"v_sub_u32_sdwa v0, v4, v8 clamp {selects('WORD_0', 'WORD_1')}",
        f"v_add_u16_sdwa v4, v4, v4 {halves}",
        Case(f"v_mul_f32_sdwa v0, v4, v8 mul:4 {selects('DWORD', 'DWORD')}", flushing),
        Case(f"v_mul_f16_sdwa v0, v4, v8 div:2 {halves}", flushing),
    ]
    check(TARGET, cases)
