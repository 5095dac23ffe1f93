"""The caches and DRAM, against cases worked out by hand."""

import re

import numpy as np
import pytest

from tests.support.timed import LOOP_CYCLES, Loop

LINE = 64
CHASE = "global_load_dword v1, v1, s[4:5]\ns_waitcnt vmcnt(0)"
STREAM = "global_load_dwordx4 v[4:7], v1, s[4:5]\nv_add_u32 v1, 16384, v1\ns_waitcnt vmcnt(0)"
#: The L1 takes a wave's dwords in four cycles, before its latency.
L1_HIT = 4 + 100 + LOOP_CYCLES


def chase(size, settings=None, body=CHASE, setup="v_mov_b32 v1, 0"):
    """A loop that goes round `size` bytes line by line, which LRU misses always or never."""
    loop = Loop(body, setup, settings)
    starts = np.arange(0, size, LINE, dtype=np.uint32)
    loop.memory.numpy()[starts // 4] = np.roll(starts, -1)
    return loop


@pytest.mark.parametrize(
    ("size", "settings", "cycles"),
    [
        (2 << 10, {}, L1_HIT),
        (32 << 10, {}, L1_HIT + 200),
        (256 << 10, {"l3.size": "1MiB"}, L1_HIT + 200 + 300),
        (256 << 10, {}, L1_HIT + 200 + 400),
        (256 << 10, {"l3.size": "64KiB"}, L1_HIT + 200 + 300 + 400),
    ],
    ids=["L1", "L2", "L3", "DRAM", "DRAM behind L3"],
)
def test_a_pointer_chase_takes_the_latencies_down_to_its_level(size, settings, cycles):
    laps = max(size // LINE, 256)
    assert chase(size, settings).cycles_for_each(laps) == pytest.approx(cycles, rel=0.005)


@pytest.mark.parametrize(
    ("integrated", "cycles"), [(False, L1_HIT + 200 + 900), (True, L1_HIT + 200)]
)
def test_the_hosts_memory_is_across_the_link_and_uncached_except_on_an_apu(integrated, cycles):
    loop = chase(32 << 10, {"link.latency_ns": 900, "memory.integrated": integrated})
    loop.move_to_host()
    assert loop.cycles_for_each(512) == pytest.approx(cycles, rel=0.005)


def test_a_saturated_link_gives_its_bandwidth():
    loop = Loop(
        STREAM, "v_lshlrev_b32 v1, 4, v0", {"link.bandwidth": 4, "memory.integrated": False}
    )
    loop.move_to_host()
    assert loop.cycles_for_each(100, group_size=1024) == pytest.approx(16384 / 4, rel=0.005)


def test_a_coherent_load_goes_past_the_l1():
    loop = chase(2 << 10, body=CHASE.replace("s[4:5]", "s[4:5] glc"))
    assert loop.cycles_for_each() == pytest.approx(L1_HIT + 40 + 200, abs=0.05)


def test_a_scalar_chase_takes_the_scalar_caches_latency():
    body = "s_load_dword s7, s[4:5], s7\ns_waitcnt lgkmcnt(0)"
    loop = chase(2 << 10, {"scalar_cache.latency": 30}, body, "s_mov_b32 s7, 0")
    assert loop.cycles_for_each() == pytest.approx(30 + LOOP_CYCLES, abs=0.05)


def test_the_l2_lasts_from_kernel_to_kernel_and_the_l1_does_not():
    loop, lines = chase(2 << 10), (2 << 10) // LINE
    first, second = (loop.run(2 * lines).counters for _ in range(2))
    assert first["l1_misses"] == second["l1_misses"] == second["l1_hits"] == lines
    assert first["dram_read_bytes"] >= lines * LINE > second["dram_read_bytes"]


@pytest.mark.parametrize(("copied", "read"), [(0, 32), (1 << 10, 16), (2 << 10, 0)])
def test_the_memory_side_cache_keeps_what_a_dma_engine_wrote(copied, read):
    warm, cold = (chase(2 << 10, {"l3.size": "1MiB"}) for _ in range(2))
    warm.note_copy(copied)
    saved = cold.run(32).counters["dram_read_bytes"] - warm.run(32).counters["dram_read_bytes"]
    assert saved == (32 - read) * LINE


@pytest.mark.parametrize(("stride", "lines"), [(0, 1), (4, 4), (8, 8), (64, 64), (256, 64)])
def test_lanes_in_one_line_share_a_request(stride, lines):
    loop = Loop("global_load_dword v2, v1, s[4:5]", f"v_mul_u32_u24 v1, {stride}, v0")
    assert loop.run(3).counters["coalesced_requests"] == 3 * lines


def test_a_saturated_channel_gives_its_bandwidth():
    """One channel of 8 bytes a cycle, and 16 waves that each read a KiB in a pass."""
    one_channel = {
        "memory.channels": 1,
        "memory.bus_bits": 64,
        "memory.clock_mhz": 1000,
        "memory.transfers_per_clock": 1,
        "memory.read_efficiency": 100,
    }
    loop = Loop(STREAM, "v_lshlrev_b32 v1, 4, v0", one_channel)
    assert loop.cycles_for_each(100, group_size=1024) == pytest.approx(16384 / 8, rel=0.005)


def test_written_lines_reach_dram_when_they_are_evicted():
    body = "global_store_dword v1, v0, s[4:5]\nv_add_u32 v1, 256, v1"
    loop = Loop(body, "v_lshlrev_b32 v1, 2, v0")
    loop.run(1024)
    assert loop.run(1024).counters["dram_write_bytes"] == pytest.approx(256 << 10, rel=0.005)


@pytest.mark.parametrize(("addresses", "turns"), [(1, 64), (4, 16), (16, 4)])
def test_atomics_on_one_line_take_turns_and_different_words_share_one(addresses, turns):
    setup = f"v_and_b32 v1, {addresses - 1}, v0\nv_lshlrev_b32 v1, 2, v1"
    loop = Loop("global_atomic_add v1, v0, s[4:5]", setup, {"l2.atomic_cycles": 10})
    assert loop.cycles_for_each(50, groups=4) == pytest.approx(4 * turns * 10, rel=0.005)


def test_a_chase_waits_for_each_refresh():
    """A load that meets a refresh leaves at its end, so four loads fit in each period."""
    refreshing = {
        "memory.channels": 1,
        "memory.refresh_ns": 1500,
        "memory.between_refreshes_ns": 2500,
    }
    loop = chase(256 << 10, refreshing)
    assert loop.cycles_for_each(4096) == pytest.approx(4000 / 4, rel=0.005)


@pytest.mark.parametrize(("per_die", "written"), [(0, 0), (2, 16 * 256)])
def test_only_several_dies_write_their_l2s_back_at_a_kernels_end(per_die, written):
    body = "global_store_dword v1, v0, s[4:5]\nv_add_u32 v1, 256, v1"
    loop = Loop(body, "v_lshlrev_b32 v1, 2, v0", {"cu.per_die": per_die})
    assert [loop.run(16).counters["dram_write_bytes"] for _ in range(2)] == [written, written]


def test_a_die_loses_its_copy_of_a_line_that_another_has_written():
    """Both groups read a line, and the first then writes it."""
    body = """
        global_load_dword v2, v1, s[4:5]
        s_cmp_lg_u32 s2, 0
        s_cbranch_scc1 2f
        global_store_dword v1, v0, s[4:5]
    2:"""
    read = []
    for text in (body, body.replace("global_store_dword v1, v0, s[4:5]", "")):
        loop = Loop(text, "v_mov_b32 v1, 0", {"cu.per_die": 2})
        loop.run(1, groups=2)
        read.append(loop.run(1, groups=2).counters["dram_read_bytes"])
    assert read[0] - read[1] == LINE


def test_a_stride_that_stays_in_one_bank_has_only_that_banks_share_of_the_l2():
    """64 lines of 1024, all in one of 32 banks."""
    loop = Loop(CHASE, "v_mov_b32 v1, 0", {"l2.banks": 32, "l2.interleave": 64, "l1.size": "1KiB"})
    starts = np.arange(64, dtype=np.uint32) * 32 * LINE
    loop.memory.numpy()[starts // 4] = np.roll(starts, -1)
    assert loop.cycles_for_each(256) == pytest.approx(L1_HIT + 200 + 400, rel=0.005)


@pytest.mark.parametrize(
    ("level", "settings", "body"),
    [
        ("l2", {"l2.banks": 1, "l2.read_width": 4}, STREAM),
        ("fabric", {"l2.fabric_bandwidth": 4}, STREAM),
        ("dram", {"memory.channels": 1, "memory.bus_bits": 32}, STREAM),
        ("atomic", {"l2.atomic_cycles": 100}, "v_mov_b32 v1, 0\nglobal_atomic_add v1, v0, s[4:5]"),
        ("link", {"memory.integrated": False}, STREAM),
    ],
)
def test_a_requests_time_is_charged_to_the_queue_that_held_it_up(level, settings, body):
    loop = Loop(body, "v_lshlrev_b32 v1, 4, v0", settings)
    if level == "link":
        loop.move_to_host()
    counters = loop.run(20, group_size=1024).counters
    parts = [it for name, it in counters.items() if re.fullmatch(r"request_\w+_cycles", name)]
    assert counters[f"request_{level}_cycles"] > 0.95 * sum(parts)
    assert 0.5 < sum(parts) / counters["request_cycles"] <= 1


def test_a_lone_request_takes_only_the_latencies():
    counters = chase(256 << 10).run(100).counters
    assert counters["request_cycles"] == pytest.approx(100 * (200 + 400), rel=0.005)
    assert counters["fabric_bytes"] == counters["dram_read_bytes"] >= 100 * LINE


@pytest.mark.parametrize(("integrated", "again"), [(False, 64), (True, 0)])
def test_constants_from_across_the_link_are_fetched_once_for_each_kernel(integrated, again):
    body = "s_load_dword s8, s[4:5], 0\ns_waitcnt lgkmcnt(0)\ns_dcache_inv"
    loop = Loop(body, settings={"memory.integrated": integrated})
    loop.move_to_host()
    _, second = (loop.run(5).counters for _ in range(2))
    assert second["link_bytes"] == again
