"""Lanes, waves and work-groups that access one address, in an order that is not specified."""

import numpy as np
import pytest

from tests.isa.memory.reference.buffer import Resource
from tests.support.assembly import run
from tests.support.probe import each_probe, probes
from tests.support.wave import LANES
from wavetank.engine.launch import LDS_APERTURE

SHAPE = {"memory": 512, "lds": 512}


def colliding_wave(probe, mask):
    """Returns a wave whose lanes share three dwords, and the memory that has them."""
    wave = probe.wave(mask)
    in_lds = probe.text.startswith(("ds", "flat"))
    offsets = [8 * (lane % 3) for lane in range(LANES)]
    wave.set_lanes("v1", offsets)
    wave.set_lanes("v[2:3]", [LDS_APERTURE + offset for offset in offsets])
    wave.set("s[4:5]", wave.memory.base)
    wave.set("s[8:11]", int(Resource(base=wave.memory.base, records=512)))
    return wave, "lds" if in_lds else "memory"


EXCHANGES = [
    "ds_wrxchg_rtn_b32 v4, v1, v4",
    "global_atomic_swap v4, v1, v4, s[4:5] glc",
    "flat_atomic_swap v4, v[2:3], v4 glc",
    "buffer_atomic_swap v4, v1, s[8:11], 0 offen glc",
]
ADDITIONS = [text.replace("swap", "add").replace("wrxchg_rtn_b", "add_rtn_u") for text in EXCHANGES]


@each_probe(probes("gfx90a", EXCHANGES + ADDITIONS, **SHAPE))
def test_atomics_of_one_wave_take_turns(probe):
    """What the lanes get back must chain from the first value in memory to the last."""
    for mask in probe.masks():
        wave, part = colliding_wave(probe, mask)
        result = probe.run(wave)
        for place in range(3):
            lanes = [lane for lane in wave.active_lanes() if lane % 3 == place]
            data_after = {result.get("v4", lane): wave.get("v4", lane) for lane in lanes}
            value = int(getattr(wave, part).view()[2 * place])
            for _ in lanes:
                value = (data_after.pop(value) + (value if "add" in probe.text else 0)) % (1 << 32)
            assert getattr(result, part).view()[2 * place] == value


STORES = [
    "ds_write_b32 v1, v4",
    "global_store_dword v1, v4, s[4:5]",
    "flat_store_dword v[2:3], v4",
    "buffer_store_dword v4, v1, s[8:11], 0 offen",
]


@each_probe(probes("gfx90a", STORES, **SHAPE))
def test_one_active_lane_wins_a_store(probe):
    wave, part = colliding_wave(probe, 0x0000_00F0_0000_0F00)
    stored = getattr(probe.run(wave), part).view()
    for place in range(3):
        assert stored[2 * place] in [
            wave.get("v4", lane) for lane in wave.active_lanes() if lane % 3 == place
        ]


@pytest.mark.parametrize("threads", [1, 2])
def test_no_update_is_lost_between_work_groups(threads):
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_mov_b32 v1, 0
        v_mov_b32 v2, 1
        v_mov_b32 v3, 1.0
        v_mov_b32 v4, -1
        v_mov_b32 v5, 0
        s_mov_b32 s6, 1
        s_waitcnt 0
        global_atomic_add v1, v2, s[4:5]
        global_atomic_inc v1, v4, s[4:5] offset:4
        global_atomic_add_x2 v1, v[4:5], s[4:5] offset:8
        global_atomic_add_f32 v1, v3, s[4:5] offset:16
        s_atomic_add s6, s[4:5], 20
    """
    totals = np.zeros(
        1, [("add", "u4"), ("inc", "u4"), ("wide", "u8"), ("float", "f4"), ("waves", "u4")]
    )
    run("gfx90a", body, totals.view(np.uint32), groups=2000, group_size=128, threads=threads)
    items = 2000 * 128
    assert totals[0].tolist() == (items, items, items * 0xFFFF_FFFF, items, items // LANES)
