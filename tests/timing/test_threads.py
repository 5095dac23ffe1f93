"""The recorder's jobs, on the model's thread or on a second one."""

import os
import threading

import numpy as np
import pytest

from tests.support.timed import Loop
from wavetank import GpuFault

#: All waves add to the same words with no atomics, so the sums depend on the order of the jobs.
RACE = """
    global_load_dword v2, v1, s[4:5]
    ds_read_b32 v3, v1
    s_waitcnt vmcnt(0) lgkmcnt(0)
    v_mad_u32_u24 v2, v2, 3, s2
    v_add_u32 v2, v2, v0
    ds_write_b32 v1, v2
    global_store_dword v1, v2, s[4:5]
    s_barrier
    s_and_b32 s7, s6, 63
    s_cbranch_scc1 2f
    global_atomic_add v3, v1, v2, s[4:5] offset:2048 glc
2:
    v_and_b32 v2, 3, v2
    v_cmp_eq_u32 vcc, 0, v2
    s_cbranch_vccz 3f
    v_exp_f32 v2, v2
3:
"""
SETUP = "v_lshlrev_b32 v1, 2, v0"
LARGE = {"groups": 200, "group_size": 256, "lds": 1024}

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core")


def helpers():
    return {thread for thread in threading.enumerate() if thread.name == "wavetank recorder"}


def race(threads):
    """Its outcome, and the threads that it started."""
    loop, before = Loop(RACE, SETUP, {"cu.count": 16}, threads=threads), helpers()
    statistics = loop.run(100, **LARGE)
    outcome = statistics.cycles, statistics.counters, loop.memory.numpy()[:1024].tolist()
    return outcome, helpers() - before


@needs_two_cores
def test_waves_that_race_give_the_same_values_and_times_with_a_second_thread():
    (alone, none), (helped, (helper,)) = race(1), race(2)
    assert not none
    assert helped == alone
    helper.join(60)
    assert not helper.is_alive()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_fault_far_ahead_of_the_model_is_reported_and_leaves_nothing_behind(threads):
    wild = "s_cmp_eq_u32 s6, 150\ns_cselect_b32 s7, 0x7f000000, 0\nv_or_b32 v2, s7, v1\n"
    loop, fresh = (
        Loop(wild + "global_store_dword v2, v0, s[4:5]", SETUP, threads=threads) for _ in range(2)
    )
    with pytest.raises(GpuFault, match="global_store_dword"):
        loop.run(400, **LARGE)
    after, expected = (it.run(20, **LARGE) for it in (loop, fresh))
    assert after.wave_instructions == expected.wave_instructions
    for name in ("waves", "coalesced_requests", "issue_cycles"):
        assert after.counters[name] == expected.counters[name]
    assert np.array_equal(loop.memory.numpy()[:256], np.arange(256))


def test_a_wave_that_polls_the_lds_sees_a_later_waves_store():
    body = """
        v_readfirstlane_b32 s7, v0
        v_mov_b32 v2, 0
        s_cmp_eq_u32 s7, 0
        s_cbranch_scc1 2f
        s_sleep 100
        v_mov_b32 v3, 77
        ds_write_b32 v2, v3
        s_endpgm
    2:
        ds_read_b32 v3, v2
        s_waitcnt lgkmcnt(0)
        v_cmp_eq_u32 vcc, 77, v3
        s_cbranch_vccz 2b
        global_store_dword v2, v3, s[4:5]
    """
    loop = Loop(body)
    assert loop.run(1, group_size=128, lds=256).cycles > 100 * 64
    assert loop.memory.numpy()[0] == 77


def test_waves_that_take_turns_through_the_lds_wait_only_briefly_for_each():
    """Wave 0 goes on when the count is even, and wave 1 when it is odd."""
    setup = """
        v_readfirstlane_b32 s7, v0
        s_lshr_b32 s7, s7, 6
        v_mov_b32 v2, 0
        ds_write_b32 v2, v2
        s_waitcnt lgkmcnt(0)
        s_barrier
    """
    body = """
    2:
        ds_read_b32 v3, v2
        s_waitcnt lgkmcnt(0)
        v_cmp_eq_u32 vcc, s7, v3
        s_cbranch_vccz 2b
        v_add_u32 v3, 1, v3
        ds_write_b32 v2, v3
        s_add_u32 s7, s7, 2
    """
    one_poll = 100
    assert Loop(body, setup).cycles_for_each(50, group_size=128, lds=256) < 2 * 12 * one_poll
