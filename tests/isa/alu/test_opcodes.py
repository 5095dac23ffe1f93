"""Every ALU opcode on edge values and random ones, under full, partial and empty EXEC."""

import pytest

from tests.support.alu.check import check
from tests.support.alu.instruction import OPERATIONS
from tests.support.alu.spelling import (
    by_target,
    forms,
    source_types,
    spell,
    spell_long,
    spell_shortest,
)

IMMEDIATES = ("0x0", "0x1", "0x7fff", "0x8000", "0xfffe", "0xffff")
WITH_IMMEDIATE = [name for name in OPERATIONS if "SOPK" in forms(name, "gfx900")]
OTHERS = [name for name in OPERATIONS if name not in WITH_IMMEDIATE]


@pytest.mark.parametrize(("target", "names"), by_target(OTHERS, declare=True))
def test_shortest_encoding(target, names):
    check(target, [spell_shortest(name, target) for name in names], random_waves=4, edges=True)


@pytest.mark.parametrize(
    ("target", "names"), by_target(name for name in OTHERS if name.startswith("v_"))
)
def test_vop3_encoding_of_short_opcodes(target, names):
    short = [name for name in names if forms(name, target) & {"VOP1", "VOP2", "VOPC"}]
    both = [name for name in short if forms(name, target) & {"VOP3A", "VOP3B"}]
    check(target, [spell_long(name, target) for name in both], random_waves=2)


@pytest.mark.opcodes(*WITH_IMMEDIATE)
def test_scalar_immediates():
    cases = [
        spell(name, sources=["{}"] * (len(source_types(name)) - 1) + [immediate])
        for name in WITH_IMMEDIATE
        for immediate in IMMEDIATES
    ]
    check("gfx906", cases, random_waves=1, edges=True)
