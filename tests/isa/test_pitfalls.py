"""Memory and matrix inputs on which other simulators went wrong, with the values from the reports.

The tests of each family cover the kind of fault. These pin the answers apart from any reference.
"""

import numpy as np
import pytest

from tests.support.assembly import run
from tests.support.wave import LANES


def lane_results(target, body, data=(0,), groups=1, **options):
    """Runs `body` with s[4:7] a raw 8-byte buffer over `data`. Returns v4 to v7 of each item."""
    program = f"""
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_load_dwordx2 s[8:9], s[0:1], 8
        s_mov_b32 s6, 8
        s_mov_b32 s7, 0x20000
        v_lshl_add_u32 v20, s2, 6, v0
        v_lshlrev_b32 v20, 4, v20
        v_mov_b32 v4, 0xaaaabbbb
        s_waitcnt 0
        {body}
        s_waitcnt 0
        global_store_dwordx4 v20, v[4:7], s[8:9]
    """
    results = np.zeros((groups * LANES, 4), np.uint32)
    run(target, program, np.asarray(data, np.uint32), results, groups=groups, **options)
    return results


def test_fp8_on_gfx942_has_bias_8_and_a_nan_in_place_of_minus_zero():
    body = """
        v_mov_b32 v8, 0x40
        v_mov_b32 v9, 0
        v_cmp_gt_u32 vcc, 16, v0
        v_cndmask_b32 v10, 0, v8, vcc
        v_mov_b32 v11, 0
        v_cmp_eq_u32 vcc, 1, v0
        v_mov_b32 v12, 0x80
        v_cndmask_b32 v8, v8, v12, vcc
        v_mfma_f32_16x16x32_fp8_fp8 v[4:7], v[8:9], v[10:11], 0
    """
    np.testing.assert_array_equal(
        lane_results("gfx942", body).view(np.float32)[0], [1, np.nan, 1, 1]
    )


@pytest.mark.parametrize(("modifier", "expected"), [("", 8), ("blgp:1", 16)])
def test_int8_products_heed_blgp(modifier, expected):
    body = f"""
        v_mov_b32 v8, 0x01010101
        v_cmp_gt_u32 vcc, 32, v0
        v_cndmask_b32 v9, 0, v8, vcc
        v_mfma_i32_16x16x16i8 v[4:7], v8, v9, 0 {modifier}
    """
    assert np.all(lane_results("gfx90a", body) == expected)


@pytest.mark.parametrize(
    ("target", "other_half"),
    [
        ("gfx900", 0xBBBB),
        ("gfx902", 0xBBBB),
        ("gfx906", 0),
        ("gfx908", 0),
        ("gfx90a", 0),
        ("gfx942", 0),
    ],
)
def test_with_sram_ecc_a_16_bit_load_writes_its_whole_register(target, other_half):
    body = "buffer_load_short_d16_hi v4, off, s[4:7], 0"
    assert lane_results(target, body, [0x1234])[0, 0] == 0x1234_0000 | other_half


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param("buffer_load_dwordx4 v[4:7], off, s[4:7], 0", [1, 2, 0, 0], id="each dword"),
        pytest.param("buffer_load_dword v4, off, s[4:7], 8", [0], id="scalar offset"),
        pytest.param(
            """
            v_mov_b32 v1, 0
            ds_write_b32 v1, v4 offset:8
            s_mov_b32 m0, 0
            s_waitcnt 0
            buffer_load_dword off, s[4:7], 0 offset:8 lds
            s_waitcnt 0
            ds_read_b32 v4, v1 offset:8
            """,
            [0],
            id="zero goes to LDS",
        ),
        pytest.param(
            """
            s_mov_b64 s[4:5], 0
            s_mov_b64 s[6:7], 0
            buffer_store_dword v4, off, s[4:7], 0
            buffer_load_dword v4, off, s[4:7], 0
            """,
            [0],
            id="no records",
        ),
    ],
)
def test_buffer_range_rules(body, expected):
    results = lane_results("gfx90a", body, [1, 2, 3, 4], lds=512)
    assert results[0, : len(expected)].tolist() == expected


def test_loads_to_lds_land_in_their_own_work_group():
    """Each group waits for the other between its load and its read, so both are resident."""
    body = """
        s_mov_b32 m0, 0
        s_lshl_b32 s10, s2, 2
        buffer_load_dword off, s[4:7], s10 lds
        s_waitcnt 0
        s_mov_b32 s11, 1
        s_atomic_add s11, s[4:5], 8
        1: s_load_dword s11, s[4:5], 8 glc
        s_waitcnt 0
        s_cmp_lt_u32 s11, 2
        s_cbranch_scc1 1b
        v_mov_b32 v1, 0
        ds_read_b32 v4, v1
    """
    results = lane_results("gfx90a", body, [11, 22, 0], groups=2, lds=512)
    assert results[::LANES, 0].tolist() == [11, 22]
