"""CuPy's own kernels, a user's, and those of the libraries. Usage: cupy_arrays.py FOLDER"""

import sys
from pathlib import Path

import cupy
import numpy as np

COUNT = r"""
extern "C" __global__ void count(const int *keys, unsigned *counts) {
    atomicAdd(&counts[keys[blockIdx.x * blockDim.x + threadIdx.x]], 1u);
}
"""

folder = Path(sys.argv[1])
a, b, keys = (cupy.asarray(np.load(folder / "inputs.npz")[name]) for name in ("a", "b", "keys"))
counts = cupy.zeros(64, cupy.uint32)
cupy.RawKernel(COUNT, "count")((keys.size // 128,), (128,), (keys, counts))
results = {
    "elementwise": a * 3 - b.T,
    "reduction": a.sum(axis=0),
    "product": a @ b,
    "scan": cupy.cumsum(keys),
    "sorted": cupy.sort(keys),
    "counts": counts,
}
np.savez(folder / "results.npz", **{name: result.get() for name, result in results.items()})
