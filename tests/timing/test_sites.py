"""What is charged to each instruction, in kernels whose stalls can be worked out."""

import numpy as np
import pytest

import wavetank
from tests.support.timed import ROUND_NUMBERS, Loop
from wavetank.device.events import KernelEnded, WavesRan
from wavetank.isa.disassembler import listing
from wavetank.isa.targets import TARGETS
from wavetank.timing.counters import CHARGED_STATES


def run(loop, *arguments, **shape):
    """The kernel's timing, and its sites by the text of their instructions."""
    ended = []
    loop.gpu._launcher._machine.events.subscribe(KernelEnded, ended.append)
    loop.run(*arguments, **shape)
    timing, space = ended[0].dispatch.timing, loop.gpu._memory.space
    return timing, {
        next(listing(TARGETS["gfx90a"], space.read(int(site["address"]), 8))).text: site
        for site in timing.by_instruction
    }


def test_a_wait_is_charged_to_the_load_that_missed():
    miss, hit = "global_load_dword v2, v1, s[4:5]", "global_load_dword v3, v4, s[4:5]"
    body = f"v_add_u32 v1, 256, v1\n{miss}\n{hit}\ns_waitcnt vmcnt(0)"
    timing, sites = run(Loop(body, "v_mov_b32 v1, 0\nv_mov_b32 v4, 0"), 50)
    waits = {text: site["stall_vector_memory_cycles"] for text, site in sites.items()}
    assert sites[miss]["l1_misses"] == sites[miss]["l2_misses"] == 50
    assert sites[hit]["l1_misses"] == 1
    assert waits["s_waitcnt vmcnt(0)"] == 0
    assert waits[miss] > 0.95 * timing.counters["stall_vector_memory_cycles"] > 50 * 600


@pytest.mark.parametrize(
    ("cheap", "costly", "states"),
    [
        (
            "global_load_dword v3, v4, s[4:5]",
            "global_load_dword v2, v1, s[4:5]",
            ["stall_vector_memory_cycles"],
        ),
        (
            "ds_read_b32 v3, v4",
            "ds_read_b32 v2, v5",
            ["stall_lds_scalar_cycles", "stall_queue_cycles"],
        ),
    ],
    ids=["a miss", "a conflict"],
)
def test_a_wait_behind_another_waves_access_is_charged_to_that(cheap, costly, states):
    """Each of 16 waves goes through lines of its own, or has all its lanes in one bank."""
    setup = "v_lshrrev_b32 v1, 6, v0\nv_lshlrev_b32 v1, 16, v1\nv_mov_b32 v4, 0\n"
    setup += "v_and_b32 v5, 63, v0\nv_lshlrev_b32 v5, 7, v5"
    body = f"{cheap}\ns_waitcnt 0\nv_add_u32 v1, 256, v1\n{costly}\ns_waitcnt 0"
    _, sites = run(Loop(body, setup), 100, group_size=1024, lds=16384)
    innocent, guilty = (sum(sites[text][state] for state in states) for text in (cheap, costly))
    assert guilty > 5 * innocent


def test_conflicts_barriers_and_sleeps_are_charged_where_they_happen():
    conflicted, plain = "ds_read_b32 v2, v1", "ds_read_b32 v3, v4"
    body = f"{plain}\n{conflicted}\ns_waitcnt lgkmcnt(0)\ns_barrier\ns_nop 7"
    setup = "v_lshlrev_b32 v1, 7, v0\nv_lshlrev_b32 v4, 2, v0"
    timing, sites = run(Loop(body, setup), 10, group_size=128, lds=16384)
    assert sites[conflicted]["lds_bank_conflict_cycles"] == 2 * 10 * 2 * 31
    assert sites[plain]["lds_bank_conflict_cycles"] == 0
    assert sites["s_nop 7"]["stall_idle_cycles"] == 2 * 10 * 8 * ROUND_NUMBERS["cu.issue_cycles"]
    assert sites["s_barrier"]["stall_barrier_cycles"] == timing.counters["stall_barrier_cycles"] > 0
    assert (sites["s_barrier"]["executions"], sites["s_barrier"]["active_lanes"]) == (20, 20 * 64)


MIXED = """
    v_lshl_add_u32 v1, v0, 6, s6
    v_and_b32 v1, 0xfffc, v1
    global_load_dword v2, v1, s[4:5]
    ds_write_b32 v1, v0
    v_rcp_f32 v5, v0
    v_add_f32 v5, v5, v5
    v_mfma_f32_4x4x1f32 a[0:3], v0, v0, a[0:3]
    s_load_dword s8, s[4:5], 0
    s_waitcnt vmcnt(0) lgkmcnt(0)
    global_store_dword v1, v2, s[4:5]
    s_sleep 1
    s_barrier
"""


def test_sites_add_up_to_the_kernels_counters_each_time():
    loop = Loop(MIXED)
    for groups in (40, 3):
        timing, _ = run(loop, 5, groups=groups, group_size=256, lds=16384)
        sites, counters = timing.by_instruction, timing.counters
        for name in (
            *CHARGED_STATES,
            "coalesced_requests",
            "lds_bank_conflict_cycles",
            "l1_misses",
        ):
            assert sites[name].sum() == counters[name], name
        assert sites["executions"].sum() == sum(timing.instructions.values())


def test_a_kernel_that_faults_leaves_nothing_to_the_next():
    loop = Loop("v_lshlrev_b32 v1, 12, s6\nglobal_load_dword v2, v1, s[4:5]\ns_waitcnt vmcnt(0)")
    with pytest.raises(wavetank.GpuFault):
        loop.run(1 << 19)
    timing, _ = run(loop, 3)
    assert timing.by_instruction["executions"].sum() == sum(timing.instructions.values())


def test_listing_waves_changes_no_cycle_and_misses_none():
    groups = 5000
    plain, listed = Loop("s_nop 0"), Loop("s_nop 0")
    listed.gpu._launcher._machine.events.subscribe(WavesRan, lambda _: None)
    (expected, _), (timing, _) = (
        run(it, 1, groups=groups, group_size=256) for it in (plain, listed)
    )
    assert (expected.waves, timing.cycles) == (None, expected.cycles)
    waves = np.sort(timing.waves, order=["compute_unit", "simd", "slot", "start"])
    assert np.bincount(waves["group"]).tolist() == [4] * groups
    assert (waves["end"] - waves["start"]).sum() == timing.counters["wave_cycles"]
    places = waves[["compute_unit", "simd", "slot"]]
    assert (waves["start"][1:] > waves["start"][:-1])[places[1:] == places[:-1]].all()
