"""What must hold for a kernel that uses every part of the model."""

import pytest

from tests.support.hip import EXAMPLES
from tests.support.timed import ROUND_NUMBERS, Loop
from wavetank.config import load_gpu
from wavetank.config.parameters import PARAMETERS
from wavetank.timing.counters import CACHES, WAVE_STATES

SETUP = "v_lshl_add_u32 v1, s2, 8, v0"
EVERYTHING = """
    v_mul_lo_u32 v1, v1, v1
    v_add_u32 v1, 0x9e3779b1, v1
    v_lshrrev_b32 v2, 11, v1
    v_and_b32 v2, 0x1ffffc, v2
    global_load_dword v3, v2, s[4:5]
    v_and_b32 v4, 0x1ffc, v2
    global_load_dword v5, v4, s[4:5]
    global_load_dwordx2 v[12:13], v4, s[4:5]
    global_load_dword v14, v4, s[4:5] sc1
    v_lshlrev_b32 v6, 4, v0
    global_load_dwordx4 v[8:11], v6, s[4:5]
    ds_read_b32 v7, v4
    v_readfirstlane_b32 s7, v4
    s_load_dword s8, s[4:5], s7
    s_waitcnt vmcnt(0) lgkmcnt(0)
    s_barrier
    v_pk_fma_f32 v[8:9], v[8:9], v[8:9], v[8:9]
    v_fma_f64 v[8:9], v[8:9], v[8:9], v[8:9]
    v_mad_u64_u32 v[8:9], vcc, v8, v8, v[8:9]
    v_lshlrev_b64 v[8:9], 1, v[8:9]
    v_exp_f32 v8, v8
    v_rcp_f64 v[8:9], v[8:9]
    v_mfma_f32_16x16x16_f16 a[0:3], v[8:9], v[8:9], a[0:3]
    v_mfma_i32_16x16x32_i8 a[0:3], v[8:9], v[8:9], a[0:3]
    v_mfma_f32_16x16x4_f32 a[0:3], v8, v8, a[0:3]
    v_mfma_f64_16x16x4_f64 a[0:7], v[8:9], v[8:9], a[0:7]
    global_store_dword v2, v1, s[4:5]
    global_atomic_add v4, v1, s[4:5]
    s_bitcmp1_b32 s7, 7
    s_cbranch_scc1 2f
    .rept 230
    s_nop 0
    .endr
2:
"""
#: So small that everything overflows.
SMALL = {
    "cu.count": 8,
    "cu.per_die": 4,
    "cu.per_shader_engine": 2,
    "cu.waves_per_simd": 4,
    "l1.ways": 4,
    "scalar_cache.size": "2KiB",
    "instruction_cache.size": "1KiB",
    "l3.size": "256KiB",
    "tlb.page_size": "16KiB",
    "tlb.l2_entries": 64,
    "memory.channels": 4,
    "memory.refresh_ns": 100,
    "memory.write_batch": 256,
    "memory.bus_bits": 128,
}


def run(settings=None, threads=1):
    loop = Loop(EVERYTHING, SETUP, SMALL | (settings or {}), "gfx942", threads, next_free_sgpr=48)
    return loop.run(3, groups=40, group_size=128, lds=8192)


def outcome(settings=None, threads=1):
    statistics = run(settings, threads)
    return statistics.cycles, statistics.counters


@pytest.fixture(scope="module")
def baseline():
    return outcome()


@pytest.mark.parametrize("cache", CACHES)
def test_hits_and_misses_add_up_to_accesses(baseline, cache):
    hits, misses, total = (baseline[1][f"{cache}_{x}"] for x in ("hits", "misses", "accesses"))
    assert hits > 0 and misses > 0
    assert hits + misses == total


def test_stall_causes_add_up_to_the_waves_cycles(baseline):
    counters = baseline[1]
    assert all(counters[state] > 0 for state in WAVE_STATES if "page_fault" not in state)
    assert sum(counters[state] for state in WAVE_STATES) == counters["wave_cycles"]
    assert (counters["groups"], counters["waves"]) == (40, 80)


def test_results_repeat_with_any_number_of_threads(baseline):
    assert outcome() == outcome(threads=2) == baseline


#: These concern the runtime, the command processor or the host's memory, and are tested with those.
ELSEWHERE = (
    "name",
    "target",
    "pci.",
    "command.",
    "dma.",
    "link.",
    "paging.",
    "memory.capacity",
    "memory.integrated",
)
#: Where halving or doubling is not the way to make a parameter matter.
OTHER_VALUES = {
    "cu.scheduler": "round-robin",
    "cu.counter": str(EXAMPLES / "policies" / "divergent_loads.py"),
    "cu.vgprs_per_simd": 64,
    "cu.sgprs_per_simd": 112,
    "cu.barriers": 1,
    "l1.replacement": "fifo",
    "l2.replacement": "random",
    "l2.scattered": True,
    "l3.replacement": "random",
    "lds.size": "16KiB",
    "l3.bandwidth": 1,
    "dispatcher.group_cycles": 100,
    "dispatcher.wave_cycles": 100,
}


def other_values(key):
    if key in OTHER_VALUES:
        return [OTHER_VALUES[key]]
    value = PARAMETERS[key].value_in(load_gpu("gfx942", ROUND_NUMBERS | SMALL))
    candidates = (value // 2, value * 2 or 16, value // 16, value * 16)
    return [other for other in candidates if other != value and is_allowed(key, other)]


def is_allowed(key, value):
    try:
        PARAMETERS[key].kind.read(value)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("key", [key for key in PARAMETERS if not key.startswith(ELSEWHERE)])
def test_every_parameter_changes_some_result(baseline, key):
    assert any(outcome({key: value}) != baseline for value in other_values(key))


@pytest.mark.parametrize("key", ["command.start_ns", "command.end_ns"])
def test_the_command_processors_overheads_are_in_a_kernels_time(key):
    assert run({key: 3000}).duration_ns - run({key: 1000}).duration_ns == 2000
