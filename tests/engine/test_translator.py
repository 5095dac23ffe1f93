"""Traces do what handlers do, and take their place once code is hot."""

import random
import time

import numpy as np
import pytest

import wavetank
from tests.support.assembly import Kernel, Module
from tests.support.probe import Batch, Probe, assert_same
from tests.support.wave import LANES
from wavetank.engine import heat
from wavetank.engine.translator import background
from wavetank.errors import UsageError

SIZE = 4096
#: v12 to v15 hold offsets in the ways that decide how an access is done, and v[10:11] addresses.
OFFSETS = {
    "v12": lambda lane: 4 * lane,
    "v13": lambda lane: 4 * (LANES - 1 - lane),
    "v14": lambda lane: 8,
    "v15": lambda lane: 16 * lane,
}
TEMPLATES = """
    v_add_u32 {v}, {any}, {v}
    v_mul_lo_u32 {v}, {any}, {v}
    v_lshlrev_b64 {vv}, 3, {vv}
    v_mad_u64_u32 {vv}, {mask}, {v}, {v}, {vv}
    v_add_co_u32 {v}, {mask}, {v}, {v}
    v_addc_co_u32 {v}, {mask}, {v}, {v}, {mask}
    v_cmp_lt_u32 {mask}, {any}, {v}
    v_cmpx_ne_u16 vcc, {any}, {v}
    v_cndmask_b32 {v}, {v}, {v}, {mask}
    v_mov_b32 {v}, vcc_lo
    v_cvt_f32_u32 v0, {v}; v_fma_f32 {v}, -v0, 1.0, v0
    v_cvt_f64_i32 v[0:1], {v}; v_mul_f64 {vv}, v[0:1], v[0:1]
    v_mov_b32_dpp {v}, {v} row_shr:1
    v_add_u16_sdwa {v}, {v}, {v} dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE
    v_readlane_b32 {s}, {v}, 40
    s_add_u32 {s}, {s}, {s}
    s_cselect_b32 {s}, {s}, 7
    s_and_b64 {mask}, {mask}, {mask}
    s_bcnt1_i32_b64 {s}, {mask}
    s_or_saveexec_b64 {mask}, {mask}
    s_mov_b64 exec, {mask}
    s_mov_b64 exec, -1
    s_mov_b32 {s}, src_vccz
    s_load_dword {s}, s[16:17], {offset}
    ds_read_b32 {v}, {at} offset:{offset}
    ds_read2_b32 {vv}, {at} offset0:1 offset1:16
    ds_read_b64 {vv}, v15 offset:4080
    ds_write_b32 {at}, {v} offset:{offset}
    ds_add_rtn_u32 {v}, {at}, {v}
    global_load_dword {v}, {at}, s[16:17] offset:{offset}
    global_load_ubyte {v}, v[10:11], off offset:{offset}
    global_load_dwordx4 v[0:3], v15, s[16:17]
    global_store_dword {at}, {v}, s[16:17] offset:{offset}
    flat_store_dword v[10:11], {v} offset:{offset}
    flat_load_dword {v}, v[10:11] offset:{offset}
"""


class Operands(dict):
    def __init__(self, generator):
        self.choose = generator.choice

    def __missing__(self, kind):
        choices = {
            "v": [f"v{number}" for number in range(6)],
            "vv": ["v[0:1]", "v[2:3]", "v[4:5]"],
            "s": [f"s{number}" for number in range(6)],
            "mask": ["vcc", "vcc", "s[0:1]", "s[2:3]"],
            "any": ["v0", "v1", "s0", "s4", "5"],
            "at": list(OFFSETS),
            "offset": ["0", "4", "64"],
        }
        return self.choose(choices[kind])


def sequence(seed):
    generator, templates = random.Random(seed), TEMPLATES.strip().splitlines()
    lines = (line.format_map(Operands(generator)) for line in generator.choices(templates, k=40))
    return "\n".join(lines).replace(";", "\n")


def final_states(batch, when, monkeypatch):
    monkeypatch.setenv("WAVETANK_TRANSLATE", when)
    with batch.open() as module:
        for index in range(len(batch.texts)):
            probe = Probe(module, index)
            for mask in probe.masks():
                wave = probe.wave(mask)
                for register, offset in OFFSETS.items():
                    wave.set_lanes(register, map(offset, range(LANES)))
                wave.set("s[16:17]", wave.memory.base)
                wave.set_lanes("v[10:11]", range(wave.memory.base, wave.memory.base + 256, 4))
                yield probe.run(wave)


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 100), marks=pytest.mark.long)])
def test_random_sequences_end_in_the_same_state(seeds, monkeypatch):
    batch = Batch("gfx906", map(sequence, seeds), lds=SIZE, memory=SIZE)
    expected = list(final_states(batch, "never", monkeypatch))
    for actual, wanted in zip(final_states(batch, "always", monkeypatch), expected, strict=True):
        assert_same(actual, wanted)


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
