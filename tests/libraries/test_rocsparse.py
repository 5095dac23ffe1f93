"""rocSPARSE's conversion to CSR, matrix-vector product and triangular solver."""

import numpy as np

SIZE = 700


def test_compress_multiply_and_solve(run_program):
    random = np.random.default_rng(4)
    # Integers and a diagonal of twos keep the product and the solution exact.
    entries = random.integers(-9, 10, (SIZE, SIZE)) * (random.random((SIZE, SIZE)) < 0.05)
    dense = np.tril(entries, -1) + 2 * np.eye(SIZE)
    x = random.integers(-99, 100, SIZE).astype(np.float64)

    folder = run_program("rocsparse", {"dense": dense.T, "x": x}, str(SIZE))

    rows, columns = dense.nonzero()
    np.testing.assert_array_equal(folder.read("columns", np.int32), columns)
    np.testing.assert_array_equal(folder.read("values", np.float64), dense[rows, columns])
    np.testing.assert_array_equal(folder.read("product", np.float64), dense @ x)
    np.testing.assert_array_equal(folder.read("solution", np.float64), x)
