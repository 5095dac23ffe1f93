"""The calling thread's floating-point mode does not reach the waves, nor theirs the thread."""

import ctypes

import numpy as np
import pytest

from tests.support.assembly import Kernel, assemble
from wavetank import Gpu

TOWARD_ZERO = 0xC00
ONE_THIRD = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_rcp_f32 v1, 0x40400000
    v_mov_b32 v0, 0
    s_waitcnt lgkmcnt(0)
    global_store_dword v0, v1, s[4:5]
"""


@pytest.mark.parametrize("mode", ["functional", "timing"])
def test_waves_round_to_nearest_whatever_the_thread_does(mode):
    libm, result, third = ctypes.CDLL("libm.so.6"), np.zeros(1, np.float32), np.float32(1 / 3)
    one, three = np.float32(1), np.float32(3)
    with Gpu("gfx900", mode) as gpu:
        kernel = gpu.load(assemble("gfx900", Kernel("third", ONE_THIRD, "p")))["third"]
        libm.fesetround(TOWARD_ZERO)
        try:
            gpu.launch(kernel, 1, 64, result)
            on_the_host = one / three
        finally:
            libm.fesetround(0)
    assert result[0] == third > on_the_host
