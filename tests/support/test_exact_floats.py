"""The references' own float arithmetic agrees with NumPy's."""

import itertools

import numpy as np
import pytest

from tests.support.exact_floats import F16, F32, F64


@pytest.mark.parametrize("number", [F16, F32, F64], ids=lambda number: f"f{number.bits}")
def test_addition(number):
    size = number.bits // 8
    randoms = np.frombuffer(np.random.default_rng(1).bytes(20 * size), f"u{size}").tolist()
    values = [*number.edges(), *randoms, *(word ^ number.sign ^ 0x1FF for word in randoms)]
    pairs = np.array(list(itertools.product(values, repeat=2)), f"u{size}")
    with np.errstate(all="ignore"):
        sums = np.add(*pairs.view(f"f{size}").T)
    expected = np.where(np.isnan(sums), number.quiet_nan, sums.view(f"u{size}"))
    assert [number.add(a, b) for a, b in pairs.tolist()] == expected.tolist()
