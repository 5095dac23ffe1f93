"""A processor with no AVX, fused multiply-add or f16 gives the same answers."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.support.assembly import run
from tests.support.hip import REPOSITORY
from wavetank.errors import UsageError
from wavetank.ir.host import host

#: Each needs an instruction that the first x86-64 processors lack.
BODY = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_lshlrev_b32 v4, 4, v0
    s_waitcnt 0
    global_load_dwordx4 v[0:3], v4, s[4:5]
    s_waitcnt 0
    v_fma_f32 v0, v0, v0, -v1
    v_floor_f32 v1, v1
    v_cvt_f16_f32 v2, v2
    v_cvt_f32_f16 v2, v2
    v_rndne_f32 v3, v3
    global_store_dwordx4 v4, v[0:3], s[4:5]
"""


def check_the_answers():
    numbers = np.random.default_rng(1).normal(0, 9, (64, 4)).astype(np.float32)
    numbers[:, 1] = numbers[:, 0] ** 2
    a, b, c, d = numbers.T.copy()
    run("gfx900", BODY, numbers)
    expected = a.astype(np.float64) ** 2 - b, np.floor(b), c.astype(np.float16), np.rint(d)
    np.testing.assert_array_equal(numbers.T, expected)


@pytest.mark.parametrize("translate", ["never", "always"])
def test_the_oldest_processor(translate):
    environment = os.environ | {"WAVETANK_HOST_CPU": "x86-64", "WAVETANK_TRANSLATE": translate}
    command = "from tests.ir.test_host import check_the_answers as check; check()"
    subprocess.run([sys.executable, "-c", command], env=environment, check=True, cwd=REPOSITORY)


def test_an_unknown_processor_is_refused(monkeypatch):
    monkeypatch.setenv("WAVETANK_HOST_CPU", "pentium")
    with pytest.raises(UsageError, match="here it can be x86-64"):
        host.__wrapped__()
