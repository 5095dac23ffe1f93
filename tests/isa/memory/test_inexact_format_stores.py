"""Format stores of values that the format cannot hold, or with other components than it has."""

import numpy as np
import pytest

import wavetank
from tests.isa.memory.reference import buffer
from tests.isa.memory.reference.formats import Number
from tests.support.assembly import run
from wavetank.engine.faults import FaultKind

FORMAT_8, FORMAT_16, FORMAT_10_11_11, FORMAT_8_8_8_8 = 1, 2, 6, 10


def stored(components, data_format, number, selectors=(4, 5, 6, 7)):
    """The dword, all ones before, that each row of `components` is stored into."""
    lanes, count = components.shape
    registers, memory = np.zeros((lanes, 4), "u4"), np.full(lanes, 0xFFFF_FFFF, "u4")
    registers[:, :count] = components.view("u4")
    formats = {"data_format": data_format, "number_format": number}
    word = int(buffer.Resource(selectors=buffer.selectors(*selectors), **formats)) >> 96
    body = f"""
        s_load_dwordx4 s[8:11], s[0:1], 0
        v_lshlrev_b32 v1, 4, v0
        v_lshlrev_b32 v0, 2, v0
        s_waitcnt 0
        global_load_dwordx4 v[4:7], v1, s[10:11]
        s_waitcnt 0
        s_mov_b32 s10, {memory.nbytes}
        s_mov_b32 s11, {word}
        buffer_store_format_{"xyzw"[:count]} v[4:{3 + count}], v0, s[8:11], 0 offen
    """
    run("gfx90a", body, memory, registers, group_size=lanes)
    return memory


def column(values, dtype):
    return np.array(values, dtype).reshape(-1, 1)


def test_integers_saturate():
    unsigned = stored(column([7, 256, 2**32 - 1], "u4"), FORMAT_8, Number.UINT)
    signed = stored(column([-7, 128, -129], "i4"), FORMAT_8, Number.SINT)
    assert unsigned.view("u1")[::4].tolist() == [7, 255, 255]
    assert signed.view("i1")[::4].tolist() == [-7, 127, -128]


def test_halves_round_to_nearest_even():
    values = column([1 + 2**-11, 1 + 3 * 2**-11, -0.1, 3e-8, 65519], "f4")
    halves = stored(values, FORMAT_16, Number.FLOAT).view("f2")[::2]
    np.testing.assert_array_equal(halves, values[:, 0].astype("f2"))


def test_unsigned_floats_round_to_the_nearest_finite_value():
    values = column(2.0 ** np.random.default_rng(1).uniform(-23, 18, 256), "f4")
    values[:3, 0] = -1, np.inf, np.nan
    packed = stored(values.repeat(3, axis=1), FORMAT_10_11_11, Number.FLOAT)
    for low, bits in ((0, 11), (11, 11), (22, 10)):
        table = (np.arange(1 << bits, dtype="u2") << 15 - bits).view("f2").astype("f8")
        finite = table[np.isfinite(table)]
        expected = finite[abs(finite - values).argmin(axis=1)]
        expected[1:3] = np.inf, np.nan
        np.testing.assert_array_equal(table[packed >> low & (1 << bits) - 1], expected)


@pytest.mark.parametrize(
    ("components", "selectors", "expected"),
    [
        ([1, 2], (4, 5, 6, 7), [1, 2, 0, 0]),
        ([1, 2, 3, 4], (5, 6, 7, 4), [4, 1, 2, 3]),
        ([1, 2, 3, 4], (4, 4, 1, 7), [1, 0, 0, 4]),
    ],
)
def test_selectors_work_backwards_and_other_components_are_zero(components, selectors, expected):
    memory = stored(np.array([components], "u4"), FORMAT_8_8_8_8, Number.UINT, selectors)
    assert memory.view("u1").tolist() == expected


def test_an_unbound_buffer_drops_the_store():
    assert stored(column([1], "u4"), 0, Number.UINT).tolist() == [0xFFFF_FFFF]


@pytest.mark.parametrize(
    ("data_format", "number"), [(15, Number.UINT), (FORMAT_16, 6), (FORMAT_8, Number.FLOAT)]
)
def test_a_reserved_format_stops_the_kernel(data_format, number):
    with pytest.raises(wavetank.GpuFault) as stop:
        stored(column([1], "u4"), data_format, number)
    assert stop.value.fault.kind is FaultKind.ILLEGAL_INSTRUCTION
