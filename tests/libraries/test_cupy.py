"""CuPy built for ROCm, which compiles kernels with hiprtc and calls hipBLAS and rocThrust."""

import numpy as np


def test_array_operations_and_a_raw_kernel(run_python, tmp_path):
    random = np.random.default_rng(7)
    # Small integers keep every sum exact, in whatever order a kernel adds.
    a, b = (np.float32(random.integers(-9, 10, shape)) for shape in ((70, 130), (130, 70)))
    keys = random.integers(64, size=128 * 100, dtype=np.int32)
    np.savez(tmp_path / "inputs.npz", a=a, b=b, keys=keys)

    run_python("cupy_arrays", tmp_path, environment={"CUPY_CACHE_DIR": str(tmp_path)})

    results = np.load(tmp_path / "results.npz")
    expected = {
        "elementwise": a * 3 - b.T,
        "reduction": a.sum(axis=0),
        "product": a @ b,
        "scan": np.cumsum(keys),
        "sorted": np.sort(keys),
        "counts": np.bincount(keys),
    }
    for name, array in expected.items():
        np.testing.assert_array_equal(results[name], array, err_msg=name)
