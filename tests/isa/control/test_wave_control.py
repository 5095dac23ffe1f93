"""Instructions that end a wave, skip vector work, read a clock or have no visible effect."""

import numpy as np
import pytest

from tests.isa.memory.reference.buffer import Resource
from tests.support.assembly import Kernel, Module
from tests.support.probe import each_probe, probes

HINTS = [
    "s_nop 0",
    "s_nop 15",
    "s_waitcnt vmcnt(3) lgkmcnt(1)",
    "s_barrier",
    "s_sleep 127",
    "s_wakeup",
    "s_setprio 3",
    "s_incperflevel 1",
    "s_decperflevel 1",
    "s_ttracedata",
    "s_sethalt 0",
    "s_setkill 0",
    "s_trap 3",
    "s_sendmsg sendmsg(MSG_INTERRUPT)",
    "ds_nop",
    "s_icache_inv",
    "s_dcache_inv",
    "s_dcache_inv_vol",
    "s_dcache_wb",
    "s_dcache_wb_vol",
    "s_dcache_discard s[4:5], 0",
    "s_dcache_discard_x2 s[4:5], 0",
    "s_atc_probe 7, s[4:5], 0",
    "s_atc_probe_buffer 7, s[8:11], 0",
    "buffer_wbinvl1",
    "buffer_wbinvl1_vol",
    "buffer_wbl2",
    "buffer_invl2",
]


@each_probe(
    probes("gfx90a", HINTS, memory=256, lds=512),
    probes("gfx942", ["buffer_inv sc0 sc1", "buffer_wbl2 sc1"], memory=256),
)
def test_hints_and_cache_controls_change_nothing(probe):
    wave = probe.wave(probe.masks()[1])
    wave.set("s[4:5]", wave.memory.base)
    wave.set("s[8:11]", int(Resource(base=wave.memory.base, records=256)))
    with probe.expecting(wave):
        pass


ENDINGS = ["s_endpgm", "s_endpgm_saved", "s_endpgm_ordered_ps_done", "s_setkill 1"]
STORE = "global_store_dword v1, v2, s[4:5] offset:{}"


@each_probe(
    *(
        probes(
            "gfx900", [f"{STORE.format(0)}\n{end}\n{STORE.format(4)}"], end.split()[:1], memory=8
        )
        for end in ENDINGS
    )
)
def test_ending_a_wave(probe):
    wave = probe.wave(mask=1)
    wave.set("s[4:5]", wave.memory.base)
    wave.set("v1", 0)
    with probe.expecting(wave):
        wave.memory.write(wave.memory.base, 4, wave.get("v2"))


SKIPPED = """
    s_setvskip s6, s7
    s_nop 1
    v_mov_b32 v4, 7
    v_cmp_eq_u32 vcc, v1, v1
    ds_write_b32 v1, v2
    global_store_dword v1, v2, s[4:5]
    s_getreg_b32 s9, hwreg(HW_REG_MODE, 28, 1)
    s_setvskip 0, 0
    s_nop 1
    v_mov_b32 v5, 8
"""


@each_probe(probes("gfx900", [SKIPPED], memory=4, lds=512))
def test_vskip_skips_vector_instructions_only(probe):
    for bits, position, skips in ((0x10, 4, 1), (0x10, 36, 1), (~0x10, 4, 0), (1 << 31, 31, 1)):
        wave = probe.wave(mask=1)
        for operand, value in {
            "s[4:5]": wave.memory.base,
            "s6": bits,
            "s7": position,
            "v1": 0,
        }.items():
            wave.set(operand, value)
        with probe.expecting(wave):
            wave.set("s9", skips)
            wave.set("v5", 8)
            if not skips:
                wave.set("v4", 7)
                wave.set("vcc", 1)
                for part in (wave.lds, wave.memory):
                    part.write(part.base, 4, wave.get("v2"))


CLOCKS = Kernel(
    "clocks",
    """
    s_load_dwordx4 s[4:7], s[0:1], 0
    s_memtime s[8:9]
    s_memrealtime s[10:11]
    s_waitcnt 0
    1: s_sub_u32 s6, s6, 1
    s_cbranch_scc0 1b
    s_memtime s[12:13]
    s_memrealtime s[14:15]
    s_waitcnt 0
    s_store_dwordx4 s[8:11], s[4:5], 0
    s_store_dwordx4 s[12:15], s[4:5], 16
    s_dcache_wb
    """,
    "pq",
)


def clock_readings(*loop_counts):
    """For each launch, [[cycles, real time] before the loop, and after it]."""
    readings = np.zeros((len(loop_counts), 2, 2), np.uint64)
    with Module("gfx90a", CLOCKS) as module:
        for reading, count in zip(readings, loop_counts, strict=True):
            module.launch("clocks", reading, np.uint64(count))
    return readings.astype(np.int64)


@pytest.mark.opcodes("s_memtime", "s_memrealtime")
def test_clocks_are_repeatable_and_grow_with_the_work():
    readings = clock_readings(10_000, 100_000)
    assert np.all(np.diff(readings.reshape(4, 2), axis=0, prepend=0) > 0)
    short, long = readings[:, 1] - readings[:, 0]
    assert long / short == pytest.approx([10, 10], rel=0.01)
    assert long[0] / long[1] == pytest.approx(1700 / 100, rel=0.01), "MI210: 1700 MHz to 100 MHz"
    assert readings.tolist() == clock_readings(10_000, 100_000).tolist()
