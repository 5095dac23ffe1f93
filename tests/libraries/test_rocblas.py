"""rocBLAS's GEMM, which runs Tensile's assembly kernels on the matrix cores."""

import numpy as np
import pytest

# The type's storage, and the bits of precision of its values and of its sums.
TYPES = {
    "f64": (np.float64, 53, 53),
    "f32": (np.float32, 24, 24),
    "f16": (np.float16, 11, 24),
    "bf16": (np.uint16, 8, 24),
}


def encode(values, name):
    if name == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(TYPES[name][0])


def decode(stored, name):
    if name == "bf16":
        stored = (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.longdouble)


@pytest.mark.parametrize(
    ("m", "n", "k", "transposes"), [(256, 256, 256, "NN"), (131, 67, 93, "TN"), (40, 300, 17, "NT")]
)
@pytest.mark.parametrize("name", TYPES)
def test_gemm_is_within_its_rounding_error(run_program, name, m, n, k, transposes):
    storage, value_bits, sum_bits = TYPES[name]
    random = np.random.default_rng(1)
    stored = [encode(random.uniform(-1, 1, shape), name) for shape in ((m, k), (k, n), (m, n))]
    # A row-major matrix is its own transpose in column-major order.
    inputs = {
        label: matrix if transpose == "T" else matrix.T
        for label, matrix, transpose in zip("abc", stored, transposes + "N", strict=True)
    }

    folder = run_program("rocblas", inputs, name, str(m), str(n), str(k), transposes)

    result = decode(folder.read("result", storage, (n, m)).T, name)
    a, b, c = (decode(matrix, name) for matrix in stored)
    expected = 2 * a @ b - c
    # The classic bound for a sum of k + 2 terms in any order, then one rounding to the type.
    summing = (k + 2) * 2.0**-sum_bits * (2 * abs(a) @ abs(b) + abs(c))
    np.testing.assert_array_less(abs(result - expected), summing + 2.0**-value_bits * abs(expected))
