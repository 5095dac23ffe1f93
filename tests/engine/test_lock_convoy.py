"""A wave that polls under a lock is set aside between attempts, not while it holds the lock."""

import numpy as np
import pytest

from tests.support.assembly import run


@pytest.mark.timeout(120)
def test_waiting_groups_seldom_find_the_lock_taken():
    """The groups take turns from the last to the first, and look at the turn under the lock.

    With one thread, the lock is found taken only if its holder was set aside.
    """
    groups = 32
    body = f"""
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_mov_b64 exec, 1
        v_mov_b32 v1, 0
        v_mov_b32 v6, 1
        v_mov_b32 v7, 0
        s_sub_u32 s6, {groups - 1}, s2
        s_waitcnt 0
        1: global_atomic_add v1, v6, s[4:5] offset:8
        global_atomic_cmpswap v4, v1, v[6:7], s[4:5] glc
        s_waitcnt 0
        global_atomic_add v1, v4, s[4:5] offset:12
        v_cmp_ne_u32 vcc, 0, v4
        s_cbranch_vccnz 1b
        s_mov_b32 s7, 1
        2: s_sub_u32 s7, s7, 1
        s_cbranch_scc0 2b
        global_load_dword v4, v1, s[4:5] offset:4
        s_waitcnt 0
        v_cmp_eq_u32 vcc, s6, v4
        v_addc_co_u32 v4, s[8:9], 0, v4, vcc
        global_store_dword v1, v4, s[4:5] offset:4
        s_waitcnt 0
        global_atomic_swap v1, v1, s[4:5]
        s_cbranch_vccz 1b
    """
    words = np.zeros(4, np.uint32)
    run("gfx90a", body, words, groups=groups, threads=1)
    lock, turn, attempts, failures = words
    assert (lock, turn) == (0, groups)
    assert failures < attempts // 4
