"""ROCm's OpenCL runtime, on a kernel that it compiles from source."""

import numpy as np


def test_square_roots_and_histogram(run_program):
    samples = np.random.default_rng(5).random(64 * 500, np.float32) * 64

    folder = run_program("OpenCL", {"samples": samples})

    np.testing.assert_array_equal(folder.read("roots", np.float32), np.sqrt(samples))
    np.testing.assert_array_equal(folder.read("counts", np.uint32), np.bincount(np.uint8(samples)))
