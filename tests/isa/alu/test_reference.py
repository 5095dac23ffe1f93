"""The reference's own arithmetic agrees with NumPy, and its comparison can fail."""

import random

import numpy as np
import pytest

from tests.support.alu import samples
from tests.support.alu.arithmetic import add, multiply
from tests.support.alu.check import check
from tests.support.alu.formats import FLOATS, Rounding
from tests.support.alu.instruction import OPERATIONS


@pytest.mark.parametrize("format_", FLOATS.values(), ids=FLOATS)
@pytest.mark.parametrize(("exact", "native"), [(add, np.add), (multiply, np.multiply)])
def test_rounding_agrees_with_numpy(format_, exact, native):
    generator = random.Random(4)
    bits = [[samples.sample(format_, generator) for _ in range(2000)] for _ in range(2)]
    a, b = np.array(bits, f"u{format_.width // 8}").view(format_.code)
    with np.errstate(all="ignore"):
        expected = native(a, b)
    for x, y, nearest in zip(a.tolist(), b.tolist(), expected.tolist(), strict=True):
        value = exact(x, y)
        even, up, down, toward_zero = (format_.round(value, mode) for mode in Rounding)
        assert repr(even) == repr(nearest)
        if even == even:
            assert down <= value <= up
            assert even in (down, up)
            assert abs(format_.bits(abs(up)) - format_.bits(abs(down))) == (down != value)
            assert toward_zero == min(down, up, key=abs)


@pytest.mark.parametrize(
    ("text", "impostor"),
    [
        ("v_fma_f32 v0, v4, v8, v12", "v_mad_f32"),
        ("v_mad_u16 v0, v4, v8, v12", "v_mad_legacy_u16"),
        ("v_cmp_lt_f64_e32 vcc, v[4:5], v[8:9]", "v_cmp_nge_f64"),
        ("s_add_u32 s8, s10, s12", "s_add_i32"),
    ],
)
def test_a_nearly_right_opcode_is_caught(monkeypatch, text, impostor):
    monkeypatch.setitem(OPERATIONS, text.split()[0].removesuffix("_e32"), OPERATIONS[impostor])
    with pytest.raises(AssertionError, match="wrong on gfx900"):
        check("gfx900", [text])
