"""Data-parallel primitives: src0 comes from another lane."""

import itertools

import pytest

from tests.support.alu.check import check
from tests.support.alu.instruction import OPERATIONS
from tests.support.alu.spelling import (
    is_float,
    names_on,
    one_of_each_class,
    source_types,
    spell,
    written,
)

ALL_LANES = "row_mask:0xf bank_mask:0xf"
CONTROLS = [
    *(f"quad_perm:[{order}]" for order in ("0,1,2,3", "3,2,1,0", "1,0,3,2", "2,2,0,1", "3,3,3,3")),
    *(f"row_{move}:{count}" for move in ("shl", "shr", "ror") for count in range(1, 16)),
    *(f"wave_{move}:1" for move in ("shl", "shr", "rol", "ror")),
    *("row_mirror", "row_half_mirror", "row_bcast:15", "row_bcast:31"),
    *(f"row_newbcast:{lane}" for lane in range(16)),
]


def is_wide(name):
    types = source_types(name) + written(OPERATIONS[name].results)[:1]
    return any(type_.width == 64 for type_ in types[:1] + types[-1:])


@pytest.mark.parametrize("bound", ["", "bound_ctrl:1"])
def test_every_control(bound):
    """A source lane that is out of range or inactive gives 0 with bound_ctrl, else no write."""
    cases = [spell("v_sub_u32", "_dpp", f"{control} {ALL_LANES} {bound}") for control in CONTROLS]
    check("gfx90a", cases, random_waves=2)


def test_row_and_bank_masks():
    cases = [
        f"v_mov_b32_dpp v0, v4 row_shr:3 row_mask:{rows:#x} bank_mask:{banks:#x} {bound}"
        for rows, banks in ((1, 15), (2, 15), (12, 15), (15, 1), (15, 4), (15, 10), (6, 9), (0, 15))
        for bound in ("", "bound_ctrl:1")
    ]
    check("gfx900", cases, random_waves=2)


@pytest.mark.parametrize("target", ["gfx906", "gfx942"])
def test_each_class_of_opcode(target):
    """gfx942 adds the opcodes that gfx906 lacks; 64-bit ones take only row_newbcast."""
    names = [name for name in names_on(target, "DPP") if source_types(name)]
    older = {name for name in names_on("gfx906", "DPP") if not is_wide(name)}
    controls = itertools.cycle(("row_shl:2", "wave_ror:1", "row_bcast:15", "quad_perm:[1,3,0,0]"))
    signs = itertools.cycle(("-{}", "|{}|", "-|{}|"))
    bounds = itertools.cycle(("", "bound_ctrl:1"))
    cases = []
    for name in one_of_each_class(
        name for name in names if (name in older) == (target == "gfx906")
    ):
        control = "row_newbcast:5" if is_wide(name) else next(controls)
        takes_sign = [is_float(type_) and "dot" not in name for type_ in source_types(name)]
        sources = [next(signs) if takes else "{}" for takes in takes_sign]
        modifiers = f"{control} row_mask:0xd bank_mask:0x7 {next(bounds)}"
        cases.append(spell(name, "_dpp", modifiers, sources))
    check(target, cases, random_waves=2)


def test_all_lanes_are_read_before_any_is_written():
    controls = ("wave_shr:1", "wave_rol:1", "row_bcast:15", "row_bcast:31", "row_mirror")
    cases = [f"v_add_u32_dpp v4, v4, v4 {control} {ALL_LANES}" for control in controls]
    check("gfx942", [*cases, f"v_mov_b64_dpp v[4:5], v[4:5] row_newbcast:0 {ALL_LANES}"])
