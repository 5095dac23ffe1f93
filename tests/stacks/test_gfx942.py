"""Programs built and run with Debian 13's ROCm, the oldest of Debian's that knows gfx942."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.support import hip
from tests.support.stacks import ArrayFolder, Stack

STACK = Stack("gfx942")
PROGRAMS = Path(__file__).with_name("programs")
FIBONACCI = np.array([0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55])


def test_rocminfo_lists_the_gpu():
    output = hip.run(STACK.command("rocminfo"), gpu="mi300x").stdout
    assert re.search(r"Name: +gfx942\b", output)
    assert re.search(r"Compute Unit: +304\b", output)


def test_a_program_starts_by_itself_and_gets_the_gpu_that_it_was_built_for():
    output = hip.run(STACK.compile(hip.EXAMPLES / "square.hip", ["gfx942"])).stdout
    assert "Running on gfx942" in output
    assert "PASSED" in output


@pytest.mark.parametrize("gpu", ["mi300x", "mi300a"])
def test_compiled_code_that_only_gfx942_runs(gpu, tmp_path):
    random = np.random.default_rng(0)
    # FP8 holds the integers up to 16 exactly.
    a, b = random.integers(-16, 17, (2, 16, 32)).astype(np.float32)
    values = random.integers(0, 1 << 30, 400 * 256) / 2
    folder = ArrayFolder(tmp_path)
    folder.write({"a": a, "b": b, "values": values, "total": np.zeros(1)})

    output = STACK.run(STACK.compile(PROGRAMS / "gfx942.hip", ["gfx942"]), tmp_path, gpu=gpu).stdout

    z, y, x = np.indices((3, 5, 7)).reshape(3, -1)
    np.testing.assert_array_equal(folder.read("fibonacci", np.int32), FIBONACCI[x + y] + 1000 * z)
    np.testing.assert_array_equal(folder.read("fp8", np.float32, (16, 16)), a @ b.T)
    np.testing.assert_array_equal(folder.read("xf32", np.float32, (16, 16)), a @ b.T)
    assert output == f"total {values.sum():.1f}\n"
