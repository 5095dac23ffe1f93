"""Waves that spin until a clock shows a later time."""

import numpy as np
import pytest

from tests.engine.direct import DATA, execute, map_array, prepare
from tests.support.assembly import Kernel

DELAY_CYCLES = 20_000_000
DELAY = Kernel(
    "delay",
    f"""
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_memtime s[8:9]
    1: s_memtime s[10:11]
    s_waitcnt 0
    s_sub_u32 s10, s10, s8
    s_cmp_lt_u32 s10, {DELAY_CYCLES}
    s_cbranch_scc1 1b
    s_store_dword s10, s[4:5], 0
    s_dcache_wb
    """,
    "p",
)


def delay(waves):
    """The cycles that a wave saw pass, and the instructions that all executed."""
    waited = np.zeros(1, np.uint32)
    launch = prepare("gfx90a", DELAY, grid=(64 * waves, 1, 1))
    map_array(launch.space, DATA, waited)
    execution = execute(launch)
    return int(waited[0]), execution.wave_instructions


def test_many_waves_wait_as_long_as_one_and_execute_no_more():
    (alone, work_alone), (together, work_together) = delay(1), delay(64)
    assert alone == pytest.approx(DELAY_CYCLES, abs=100)
    assert together == pytest.approx(DELAY_CYCLES, rel=1 / 64)
    assert work_together <= work_alone
