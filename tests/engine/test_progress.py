"""A wave that waits for another wave, work-group or host thread does not keep it from running."""

import threading
import time

import numpy as np
import pytest

from tests.support.assembly import run

pytestmark = [pytest.mark.timeout(120), pytest.mark.parametrize("threads", [1, 2])]

# Each way of looking leaves the dword at s[4:5] in s8. v1 is 0, v[2:3] is s[4:5].
POLLS = {
    "vector": "global_load_dword v4, v1, s[4:5] glc\ns_waitcnt 0\nv_readfirstlane_b32 s8, v4",
    "flat": "flat_load_dword v4, v[2:3]\ns_waitcnt 0\nv_readfirstlane_b32 s8, v4",
    "atomic": "global_atomic_or v4, v1, v1, s[4:5] glc\ns_waitcnt 0\nv_readfirstlane_b32 s8, v4",
    "scalar": "s_load_dword s8, s[4:5], 0 glc\ns_waitcnt 0",
    "sleeping": "s_sleep 2\ns_load_dword s8, s[4:5], 0 glc\ns_waitcnt 0",
}
START = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_mov_b64 exec, 1
    v_mov_b32 v1, 0
    v_mov_b32 v5, 1
    s_waitcnt 0
    v_mov_b32 v2, s4
    v_mov_b32 v3, s5
"""


@pytest.mark.parametrize("poll", POLLS)
def test_groups_wait_for_later_groups(threads, poll):
    """The groups take turns from the last to the first, and each notes the turn that it got."""
    groups = 20
    body = f"""
        {START}
        s_sub_u32 s6, {groups - 1}, s2
        1: {POLLS[poll]}
        s_cmp_eq_u32 s8, s6
        s_cbranch_scc0 1b
        global_atomic_add v4, v1, v5, s[4:5] glc
        v_lshlrev_b32 v6, 2, s2
        s_waitcnt 0
        global_store_dword v6, v4, s[4:5] offset:4
    """
    turns = np.zeros(1 + groups, np.uint32)
    run("gfx90a", body, turns, groups=groups, threads=threads)
    assert turns.tolist() == [groups, *reversed(range(groups))]


def test_all_groups_that_the_real_gpu_would_hold_are_resident(threads):
    """Each of the MI210's 104 compute units holds 32 waves that have few registers."""
    waves = 104 * 32
    body = f"""
        {START}
        global_atomic_add v1, v5, s[4:5]
        1: {POLLS["vector"]}
        s_cmp_lt_u32 s8, {waves}
        s_cbranch_scc1 1b
        global_atomic_add v1, v5, s[4:5] offset:4
    """
    counts = np.zeros(2, np.uint32)
    few = {"next_free_vgpr": 8, "accum_offset": 8, "next_free_sgpr": 16}
    run("gfx90a", body, counts, groups=waves // 4, group_size=256, threads=threads, **few)
    assert counts.tolist() == [waves, waves]


def test_a_spin_lock_guards_a_plain_counter(threads):
    """There are more groups than are resident, and the holder sleeps between its load and store."""
    body = f"""
        {START}
        v_mov_b32 v6, 1
        v_mov_b32 v7, 0
        1: global_atomic_cmpswap v4, v1, v[6:7], s[4:5] glc
        s_waitcnt 0
        v_cmp_ne_u32 vcc, 0, v4
        s_cbranch_vccnz 1b
        global_load_dword v4, v1, s[4:5] offset:4 glc
        s_waitcnt 0
        s_sleep 1
        v_add_u32 v4, 1, v4
        global_store_dword v1, v4, s[4:5] offset:4
        s_waitcnt 0
        global_atomic_swap v1, v1, s[4:5]
    """
    words = np.zeros(2, np.uint32)
    run("gfx90a", body, words, groups=220, group_size=128, threads=threads)
    assert words.tolist() == [0, 440]


def test_waves_wait_for_later_waves_of_their_group_in_lds(threads):
    body = f"""
        {START}
        ds_write_b32 v1, v1
        s_waitcnt 0
        s_barrier
        v_lshrrev_b32 v0, 6, v0
        v_sub_u32 v0, 3, v0
        1: ds_read_b32 v4, v1
        s_waitcnt 0
        v_cmp_ne_u32 vcc, v0, v4
        s_cbranch_vccnz 1b
        ds_add_u32 v1, v5
        global_atomic_add v1, v5, s[4:5]
    """
    count = np.zeros(1, np.uint32)
    run("gfx900", body, count, groups=5, group_size=256, lds=4, threads=threads)
    assert count[0] == 20


def test_a_loop_that_closes_with_an_indirect_jump_yields_too(threads):
    body = f"""
        {START}
        global_atomic_add v1, v5, s[4:5]
        s_getpc_b64 s[10:11]
        {POLLS["scalar"]}
        s_cmp_eq_u32 s8, 8
        s_cbranch_scc1 1f
        s_setpc_b64 s[10:11]
        1:
    """
    count = np.zeros(1, np.uint32)
    run("gfx90a", body, count, groups=8, threads=threads)
    assert count[0] == 8


@pytest.mark.parametrize("poll", ["vector", "sleeping"])
def test_a_kernel_and_a_host_thread_answer_each_other(threads, poll):
    body = START + "".join(
        f"""
        global_atomic_add v1, v5, s[4:5] offset:4
        1: {POLLS[poll]}
        s_cmp_eq_u32 s8, {turn}
        s_cbranch_scc0 1b
        """
        for turn in (1, 2, 3)
    )
    words = np.zeros(2, np.uint32)

    def answer():
        for turn in (1, 2, 3):
            while words[1] < turn:
                time.sleep(0.001)
            words[0] = turn

    host = threading.Thread(target=answer, daemon=True)
    host.start()
    run("gfx90a", body, words, threads=threads)
    host.join()
    assert words.tolist() == [3, 3]


def test_a_wave_can_wait_for_the_clock(threads):
    body = f"""
        {START}
        s_memrealtime s[8:9]
        1: s_sleep 10
        s_memrealtime s[10:11]
        s_waitcnt 0
        s_sub_u32 s10, s10, s8
        s_cmp_lt_u32 s10, 100000
        s_cbranch_scc1 1b
        s_store_dword s10, s[4:5], 0
        s_dcache_wb
    """
    ticks = np.zeros(1, np.uint32)
    run("gfx90a", body, ticks, threads=threads)
    assert 100_000 <= ticks[0] < 101_000


def test_groups_that_start_together_all_load_before_one_has_taken_a_lock(threads):
    """Semaphores in real programs read their limit from the live count as the kernel begins."""
    groups = 16
    body = f"""
        {START}
        global_load_dword v4, v1, s[4:5]
        v_lshlrev_b32 v6, 2, s2
        s_waitcnt 0
        global_store_dword v6, v4, s[4:5] offset:4
        global_atomic_swap v4, v1, v5, s[4:5] glc
        s_waitcnt 0
    """
    words = np.full(1 + groups, 7, np.uint32)
    run("gfx90a", body, words, groups=groups, threads=threads)
    assert words.tolist() == [1] + [7] * groups
