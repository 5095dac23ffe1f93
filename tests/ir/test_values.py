"""The builder's operators, compiled and run, against NumPy."""

import ctypes
import operator

import numpy as np
import pytest

from wavetank.engine.native import load_function
from wavetank.ir.control import build, give
from wavetank.ir.memory import load, store
from wavetank.ir.operations import join, split
from wavetank.ir.types import f16, f32, f64, i32, pointer, u32, u64
from wavetank.ir.values import constant

LANES = 16
DTYPES = {f16: "f2", f32: "f4", f64: "f8", i32: "i4", u32: "u4", u64: "u8"}


def compute(function, result, *operands):
    """Apply a function of Values to pairs of a type and an array."""
    arrays = [np.asarray(array, DTYPES[type]) for type, array in operands]
    output = np.zeros(LANES, DTYPES[result])

    def body(target, *sources):
        values = (load(at, type, LANES) for at, (type, _) in zip(sources, operands, strict=True))
        store(target, function(*values).to(result))
        give(constant(0, u32))

    pointers = [array.ctypes.data for array in (output, *arrays)]
    address = load_function(build(body, u32, [pointer] * len(pointers)))
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(pointers))(address)(*pointers)
    return output


def test_booleans_count_and_numbers_may_stand_on_the_left():
    def function(x):
        return (x > 2) + (x > 5) + (x > 7) * x + (9 - (x > 3)) + 100 // x + 100 % x + (999 >> x)

    numbers = range(1, LANES + 1)
    assert compute(function, u32, (u32, numbers)).tolist() == list(map(function, numbers))


def test_a_division_by_zero_is_one_by_one():
    result = compute(
        lambda x, zero: x // zero + x % zero, u32, (u32, [7] * LANES), (u32, [0] * LANES)
    )
    assert result.tolist() == [7] * LANES


@pytest.mark.parametrize("type", [i32, u32, f16, f64], ids=repr)
@pytest.mark.parametrize("operation", [operator.sub, operator.mul, operator.lt])
def test_operators_follow_the_type(type, operation):
    a, b = (np.random.default_rng(seed).normal(0, 50, LANES).astype("i8") for seed in (1, 2))
    a, b = a.astype(DTYPES[type]), b.astype(DTYPES[type])
    assert compute(operation, type, (type, a), (type, b)).tolist() == operation(a, b).tolist()


def test_an_f64_is_rounded_to_f16_once():
    """Through f32, each of these would first become a tie, and then go to the even side."""
    just_above_ties = 1 + (2 * np.arange(LANES) + 1) * 2.0**-11 + 2.0**-40
    expected = just_above_ties.astype("f2")
    assert (just_above_ties.astype("f4").astype("f2") != expected).any()
    assert compute(lambda x: x, f16, (f64, just_above_ties)).tolist() == expected.tolist()


def test_halves_are_split_and_joined_lane_by_lane():
    values = np.random.default_rng(3).integers(0, 1 << 64, LANES, dtype="u8")
    swapped = compute(lambda x: join(*reversed(split(x))), u64, (u64, values))
    assert swapped.tolist() == (values << 32 | values >> 32).tolist()


def test_mixed_types_are_refused():
    with pytest.raises(TypeError, match="mixed types"):
        compute(operator.add, u32, (u32, range(LANES)), (i32, range(LANES)))


def test_a_value_cannot_decide_a_python_branch():
    with pytest.raises(TypeError, match="not known until its code runs"):
        compute(lambda x: x if x > 0 else -x, i32, (i32, range(LANES)))
