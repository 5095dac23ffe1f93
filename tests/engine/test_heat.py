"""Traces take the place of handlers once code is hot, and give it up when code changes."""

import ctypes
import time

import numpy as np
import pytest

import wavetank
from tests.support.assembly import Kernel, Module
from tests.support.wave import LANES
from wavetank.engine import heat
from wavetank.engine.state import IRREGULAR
from wavetank.engine.translator import background
from wavetank.errors import UsageError

#: Each lane adds its own word to itself, as often as the second argument says.
LOOP = Kernel(
    "loop",
    """
    s_load_dwordx4 s[4:7], s[0:1], 0
    v_lshlrev_b32 v0, 2, v0
    v_mov_b32 v1, 0
    s_waitcnt 0
    1: v_add_u32 v1, 1, v1
    global_load_dword v2, v0, s[4:5]
    s_sub_u32 s6, s6, 1
    s_waitcnt 0
    v_add3_u32 v1, v1, v2, -1
    s_cmp_lg_u32 s6, 0
    s_cbranch_scc1 1b
    global_store_dword v0, v1, s[4:5]
    """,
    "pq",
)


@pytest.fixture
def installed(monkeypatch, tmp_path):
    """The code of each trace that has been put in place, with an empty cache."""
    monkeypatch.setenv("WAVETANK_TRANSLATE", "hot")
    monkeypatch.setenv("WAVETANK_CACHE_DIR", str(tmp_path))
    background.background.cache_clear()  # An earlier translator has another cache folder.
    codes, load = [], heat.load_code
    monkeypatch.setattr(heat, "load_code", lambda *it: codes.append(it[0]) or load(*it))
    return codes


def run_loop(module, turns):
    words = np.arange(LANES, dtype=np.uint32)
    result = module.launch("loop", words, np.uint64(turns))
    assert words.tolist() == [lane * turns for lane in range(LANES)]
    return result


def test_a_hot_loop_is_translated_in_the_background_and_then_cached(installed, monkeypatch):
    with Module("gfx90a", LOOP) as module:
        run_loop(module, 1000)
        assert not installed
        before = run_loop(module, 20_000).wave_instructions
        while not installed:
            time.sleep(0.05)
        assert run_loop(module, 20_000).wave_instructions == before
    monkeypatch.delattr(background.Background, "submit")
    with Module("gfx90a", LOOP) as module:
        run_loop(module, 1000)
    assert len(installed) == 2 and installed[0] == installed[1]


def test_a_fault_within_a_trace_names_its_instruction_and_lane(monkeypatch):
    faults = []
    for when in ("never", "always"):
        monkeypatch.setenv("WAVETANK_TRANSLATE", when)
        with Module("gfx90a", LOOP) as module, pytest.raises(wavetank.GpuFault) as caught:
            words = module.gpu.allocate(1024, np.uint32)
            module.launch("loop", words.address + 4096 - 4 * 37, np.uint64(1))
        faults.append(caught.value.fault)
    assert faults[1] == faults[0]
    assert (faults[1].lane, faults[1].instruction.split()[0]) == (37, "global_load_dword")


def test_an_unknown_choice_is_refused(monkeypatch):
    monkeypatch.setenv("WAVETANK_TRANSLATE", "yes")
    with pytest.raises(UsageError, match="one of hot, never, always"):
        heat.Translation.chosen()


#: Its first block leaves v2, which the instruction after the branch reads only once it is changed.
PATCHED = Kernel(
    "patched",
    """
    s_load_dwordx4 s[4:7], s[0:1], 0
    s_getpc_b64 s[8:9]
    v_lshlrev_b32 v0, 2, v0
    v_add_u32 v2, s6, v0
    s_branch 1f
    s_nop 0
    1: v_mov_b32 v1, 7
    v_mov_b32 v2, s8
    v_mov_b32 v3, s9
    global_store_dwordx3 v0, v[1:3], s[4:5]
    """,
    "pq",
)
MOVE_7, MOVE_V2 = (0x7E020287).to_bytes(4, "little"), (0x7E020302).to_bytes(4, "little")


def test_a_trace_goes_when_code_that_it_relied_on_changes(monkeypatch):
    monkeypatch.setenv("WAVETANK_TRANSLATE", "always")
    spaces, add = [], heat.Heat.add
    monkeypatch.setattr(heat.Heat, "add", lambda *it: spaces.append(it[1]) or add(*it))
    words = np.zeros(3, np.uint32)
    with Module("gfx906", PATCHED) as module:
        module.launch("patched", words, np.uint64(1234), group_size=1)
        assert words[0] == 7
        place = int(words[1:].copy().view(np.uint64)[0]) + 16
        assert spaces[0].read(place, 4) == MOVE_7
        ctypes.memmove(spaces[0].pointer(place, 4), MOVE_V2, 4)
        spaces[0].invalidate_code()
        module.launch("patched", words, np.uint64(1234), group_size=1)
    assert words[0] == 1234


def test_accesses_are_sampled_for_their_strides(monkeypatch):
    monkeypatch.setenv("WAVETANK_TRANSLATE", "hot")
    jobs = []
    monkeypatch.setattr(heat.Job, "cached", lambda job, read: jobs.append(job))
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_mul_u32_u24 v1, 12, v0
        v_mov_b32 v2, 8
        v_xor_b32 v3, 12, v1
        global_load_dword v4, v1, s[4:5]
        global_load_dword v4, v2, s[4:5]
        global_load_dword v4, v3, s[4:5]
    """
    with Module("gfx90a", Kernel("loads", body, "p")) as module:
        module.launch("loads", np.zeros(1024, np.uint8), groups=300)
    assert [usual for _, usual in jobs[0].strides] == [(12,), (0,), (IRREGULAR,)]
