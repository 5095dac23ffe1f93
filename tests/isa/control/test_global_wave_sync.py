"""The barriers and semaphores that all waves of a launch share (ds_gws_*)."""

import numpy as np
import pytest

from tests.support.assembly import Kernel, Module, run

GROUPS = 12
pytestmark = pytest.mark.parametrize("threads", [1, 2])


@pytest.mark.opcodes("ds_gws_init", "ds_gws_barrier")
def test_barrier(threads):
    """As in a cooperative launch, an earlier kernel sets the barrier up.

    Each wave counts itself in, and must see the full count after the barrier, three times over.
    """
    start = f"""
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_mov_b32 m0, 0x10000
        s_mov_b64 exec, 4
        v_mov_b32 v2, {2 * GROUPS - 1}
    """
    rounds = "".join(
        f"""
        global_atomic_add v1, v4, s[4:5] offset:{8 * turn}
        s_waitcnt 0
        ds_gws_barrier v2 offset:2 gds
        s_waitcnt 0
        global_load_dword v3, v1, s[4:5] offset:{8 * turn} glc
        s_waitcnt 0
        global_atomic_umin v1, v3, s[4:5] offset:{8 * turn + 4}
        """
        for turn in range(3)
    )
    kernels = (
        Kernel("prepare", f"{start}\nds_gws_init v2 offset:2 gds", "p"),
        Kernel("meet", f"{start}\nv_mov_b32 v1, 0\nv_mov_b32 v4, 1\ns_waitcnt 0\n{rounds}", "p"),
    )
    counts = np.array([0, 999] * 3, np.uint32)
    with Module("gfx90a", *kernels, threads=threads) as module:
        module.launch("prepare", counts)
        module.launch("meet", counts, groups=GROUPS, group_size=128)
    assert counts.tolist() == [2 * GROUPS] * 6


def semaphore_kernel(initial, release):
    """Group 0 makes permits, and each other group takes one.

    The dwords are: the semaphore is ready, permits made, groups let through, and the most
    by which the third was ever ahead of the second.
    """
    return f"""
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_mov_b32 m0, 0
        s_mov_b64 exec, 1
        v_mov_b32 v1, 0
        v_mov_b32 v4, 1
        s_waitcnt 0
        s_cmp_eq_u32 s2, 0
        s_cbranch_scc0 2f
        v_mov_b32 v2, {initial}
        ds_gws_init v2 offset:5 gds
        global_store_dword v1, v2, s[4:5] offset:4
        s_waitcnt 0
        global_store_dword v1, v4, s[4:5]
        s_mov_b32 s6, 50
        1: s_sleep 10
        s_sub_u32 s6, s6, 1
        s_cbranch_scc0 1b
        {release}
        s_endpgm

        2: global_load_dword v2, v1, s[4:5] glc
        s_waitcnt 0
        v_cmp_eq_u32 vcc, 0, v2
        s_cbranch_vccnz 2b
        ds_gws_sema_p offset:5 gds
        s_waitcnt 0
        global_atomic_add v2, v1, v4, s[4:5] offset:8 glc
        s_waitcnt 0
        global_load_dword v3, v1, s[4:5] offset:4 glc
        s_waitcnt 0
        v_add_u32 v2, 1, v2
        v_sub_u32 v2, v2, v3
        global_atomic_smax v1, v2, s[4:5] offset:12
    """


def permits(count, instruction):
    return f"""
        v_mov_b32 v2, {count}
        global_atomic_add v1, v2, s[4:5] offset:4
        s_waitcnt 0
        {instruction} offset:5 gds
        s_sleep 10
    """


# Only waves that already wait are released, so this repeats until all are through.
RELEASE_ALL = f"""
    1: {permits(GROUPS, "ds_gws_sema_release_all")}
    global_load_dword v3, v1, s[4:5] offset:8 glc
    s_waitcnt 0
    v_cmp_gt_u32 vcc, {GROUPS}, v3
    s_cbranch_vccnz 1b
"""


def semaphore_case(name, initial, release):
    return pytest.param(initial, release, id=name, marks=pytest.mark.opcodes(name, "ds_gws_sema_p"))


@pytest.mark.parametrize(
    ("initial", "release"),
    [
        semaphore_case("ds_gws_init", GROUPS, ""),
        semaphore_case("ds_gws_sema_v", 2, permits(1, "ds_gws_sema_v") * (GROUPS - 2)),
        semaphore_case("ds_gws_sema_br", 0, permits(GROUPS // 3, "ds_gws_sema_br v2") * 3),
        semaphore_case("ds_gws_sema_release_all", 0, RELEASE_ALL),
    ],
)
def test_semaphore(threads, initial, release):
    counts = np.zeros(4, np.int32)
    run("gfx90a", semaphore_kernel(initial, release), counts, groups=GROUPS + 1, threads=threads)
    _, _, through, ahead = counts.tolist()
    assert (through, ahead) == (GROUPS, 0)
