"""The approximate functions on every f16 and across all of f32, against NumPy's doubles."""

import numpy as np
import pytest

from tests.support.alu.check import ROUNDS
from tests.support.alu.rows import on_rows


def sine_of_turns(turns):
    halves = np.rint(2 * turns)
    return np.sin(2 * np.pi * (turns - halves / 2)) * (1 - 2 * (halves % 2))


FUNCTIONS = {
    "rcp": lambda x: 1 / x,
    "sqrt": np.sqrt,
    "rsq": lambda x: 1 / np.sqrt(x),
    "exp": np.exp2,
    "log": np.log2,
    "sin": sine_of_turns,
    "cos": lambda x: sine_of_turns(x - np.rint(x) + 0.25),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_error_is_at_most_0_51_ulp(name, dtype):
    """Where the input and the result are normal; the reference's tests cover the rest."""
    limits = np.finfo(dtype)
    count = min(1 << limits.bits, ROUNDS << 19)
    bits = np.linspace(0, (1 << limits.bits) - 1, count).astype(f"u{limits.bits // 8}")
    rows = bits.astype(np.uint32).reshape(-1, 4)

    on_rows("\n".join(f"v_{name}_f{limits.bits} v{n}, v{n}" for n in range(4, 8)), rows)

    actual = rows.ravel().astype(bits.dtype).view(dtype)
    with np.errstate(all="ignore"):
        inputs = bits.view(dtype).astype(np.float64)
        exact = FUNCTIONS[name](inputs)
        sizes = abs(np.stack([inputs, exact]))
        normal = ((limits.tiny <= sizes) & (sizes <= limits.max)).all(axis=0)
        ulps = abs(actual - exact) / np.ldexp(1.0, np.frexp(exact)[1] - 1 - limits.nmant)
    assert ulps[normal].max() <= 0.51
