"""s_barrier holds a work-group's live waves until they have all arrived."""

import numpy as np
import pytest

from tests.support.assembly import run
from wavetank.gpu import WorkItems

SMALL = {"next_free_vgpr": 16, "accum_offset": 16, "next_free_sgpr": 24}


def passing_round(size, rounds, before=""):
    """Items 0 to `size` - 1 hand their values on through LDS, 65 places at a time."""
    return f"""
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_lshl_add_u32 v1, s2, 10, v0
        v_lshlrev_b32 v2, 2, v0
        v_lshlrev_b32 v4, 2, v1
        v_add_u32 v3, 65, v0
        v_subrev_u32 v5, {size}, v3
        v_min_u32 v3, v3, v5
        v_lshlrev_b32 v3, 2, v3
        s_mov_b32 s6, {rounds - 1}
        {before}
        1: ds_write_b32 v2, v1
        s_waitcnt 0
        s_barrier
        ds_read_b32 v1, v3
        s_waitcnt 0
        s_barrier
        s_sub_u32 s6, s6, 1
        s_cbranch_scc0 1b
        global_store_dword v4, v1, s[4:5]
    """


def check_passing(size, rounds, groups, group_size, before="", grid=None, threads=1):
    result = np.zeros((groups, 1024), np.uint32)
    body = passing_round(size, rounds, before)
    run(
        "gfx90a",
        body,
        result,
        groups=grid or groups,
        group_size=group_size,
        lds=4096,
        threads=threads,
        **SMALL,
    )
    items = np.arange(groups * 1024).reshape(groups, 1024)[:, :size]
    np.testing.assert_array_equal(result[:, :size], np.roll(items, -65 * rounds, axis=1))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("size", "groups"), [(100, 3), (256, 3000), (1024, 20)])
def test_a_released_wave_waits_again_only_at_the_next_barrier(size, groups, threads):
    check_passing(size, 7, groups, size, threads=threads)


def test_a_partial_group_waits_only_for_the_waves_that_it_has():
    check_passing(130, 3, 1, 512, grid=WorkItems(130))


@pytest.mark.parametrize(
    "last_acts",
    [
        pytest.param("", id="at once"),
        pytest.param("s_barrier\ns_barrier", id="after two barriers"),
        pytest.param("s_mov_b32 s7, 100000\n3: s_sub_u32 s7, s7, 1\ns_cbranch_scc0 3b", id="late"),
    ],
)
def test_waves_that_end_are_not_waited_for(last_acts):
    before = f"""
        v_cmp_gt_u32 vcc, 128, v0
        s_cbranch_vccnz 2f
        {last_acts}
        s_endpgm
        2:
    """
    check_passing(128, 5, 4, 320, before)


def test_waves_may_meet_at_different_barriers_and_with_no_active_lane():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_mov_b32 v1, 0
        v_cmp_gt_u32 vcc, 64, v0
        s_waitcnt 0
        s_cbranch_vccz 1f
        s_mov_b64 exec, 0
        s_barrier
        s_mov_b64 exec, 1
        global_load_dword v2, v1, s[4:5] glc
        s_waitcnt 0
        global_store_dword v1, v2, s[4:5] offset:4
        s_endpgm
        1: s_mov_b32 s7, 100000
        2: s_sub_u32 s7, s7, 1
        s_cbranch_scc0 2b
        v_mov_b32 v2, 42
        global_store_dword v1, v2, s[4:5]
        s_waitcnt 0
        s_barrier
    """
    result = np.zeros(2, np.uint32)
    run("gfx900", body, result, group_size=128)
    assert result.tolist() == [42, 42]
