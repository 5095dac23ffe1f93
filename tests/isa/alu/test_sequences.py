"""The helper opcodes do their job together: results that do not depend on the ALU reference."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest

from tests.support.alu import samples
from tests.support.alu.check import ROUNDS
from tests.support.alu.formats import F32, F64
from tests.support.alu.rows import on_rows
from tests.support.alu.spelling import register

# Newton's method as compilers emit it. Single precision refines the quotient where double
# precision refines the reciprocal once more.
START_DIVISION = """
v_div_scale_{f} {bottom}, s[8:9], {b}, {b}, {a}
v_div_scale_{f} {top}, vcc, {a}, {b}, {a}
v_rcp_{f} {inverse}, {bottom}
v_fma_{f} {error}, -{bottom}, {inverse}, 1.0
v_fma_{f} {inverse}, {error}, {inverse}, {inverse}
"""
REFINE = {
    F32: """
v_mul_f32 {quotient}, {top}, {inverse}
v_fma_f32 {error}, -{bottom}, {quotient}, {top}
v_fma_f32 {quotient}, {error}, {inverse}, {quotient}
""",
    F64: """
v_fma_f64 {error}, -{bottom}, {inverse}, 1.0
v_fma_f64 {inverse}, {inverse}, {error}, {inverse}
v_mul_f64 {quotient}, {top}, {inverse}
""",
}
FINISH_DIVISION = """
v_fma_{f} {error}, -{bottom}, {quotient}, {top}
v_div_fmas_{f} {quotient}, {error}, {inverse}, {quotient}
v_div_fixup_{f} {a}, {quotient}, {b}, {a}
"""


@pytest.mark.parametrize("format_", [F32, F64], ids=["f32", "f64"])
def test_division_is_correctly_rounded(format_):
    generator = random.Random(1)
    pairs = [(format_.bits(2**100), format_.bits(2**-20))]
    pairs += itertools.product(samples.edges(format_), repeat=2)
    while len(pairs) < 64 * 400 * ROUNDS:
        pairs.append((samples.sample(format_, generator), samples.sample(format_, generator)))
    rows = np.array(pairs, np.uint64)
    a, b = rows.astype(f"u{format_.width // 8}").view(format_.code).T
    names = ("a", "b", "top", "bottom", "inverse", "error", "quotient")
    registers = {name: register("v", 4 + 2 * index, format_) for index, name in enumerate(names)}
    body = START_DIVISION + REFINE[format_] + FINISH_DIVISION

    on_rows(body.format(f=f"f{format_.width}", **registers), rows)

    actual = rows[:, 0].astype(f"u{format_.width // 8}").view(format_.code)
    with np.errstate(all="ignore"):
        expected = a / b
    same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    wrong = ~(same | (np.isnan(actual) & np.isnan(expected)))
    assert not wrong.any(), list(zip(a[wrong], b[wrong], actual[wrong], strict=True))[:10]


def test_segments_of_two_over_pi_reduce_huge_angles():
    """Three segments give an angle's quarter turns modulo 4 well enough for its sine."""
    angles = np.ldexp(np.random.default_rng(2).uniform(1, 2, 1024), np.arange(1024))
    rows = np.stack([angles, angles], axis=1).repeat(3, axis=0)
    rows.view(np.uint64)[:, 1] = np.arange(len(rows)) % 3

    on_rows("v_trig_preop_f64 v[4:5], v[4:5], v6", rows)

    for angle, segments in zip(angles, rows[:, 0].reshape(-1, 3), strict=True):
        scaled = Fraction(angle) / (2**128 if angle >= 2.0**945 else 1)
        quarter_turns = scaled * sum(map(Fraction, segments)) % 4
        assert np.sin(float(quarter_turns) * np.pi / 2) == pytest.approx(np.sin(angle), abs=1e-14)
