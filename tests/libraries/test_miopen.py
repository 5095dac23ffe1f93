"""MIOpen's convolutions, whose kernels it compiles while the program runs."""

import itertools

import numpy as np
import pytest

BATCH, CHANNELS, SIZE, FILTERS = 2, 8, 14, 16


def convolve(x, w, dy, padding, stride):
    """The output, and the gradients of the input and the weights, one filter tap at a time."""
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    y, dx, dw = np.zeros(dy.shape), np.zeros(padded.shape), np.zeros(w.shape)
    span = dy.shape[-1] * stride
    for row, column in itertools.product(range(w.shape[-1]), repeat=2):
        window = np.s_[..., row : row + span : stride, column : column + span : stride]
        y += np.einsum("nchw,kc->nkhw", padded[window], w[..., row, column])
        dx[window] += np.einsum("nkhw,kc->nchw", dy, w[..., row, column])
        dw[..., row, column] = np.einsum("nkhw,nchw->kc", dy, padded[window])
    inside = slice(padding, padding + SIZE)
    return {"y": y, "dx": dx[..., inside, inside], "dw": dw}


@pytest.mark.parametrize(("filter_size", "padding", "stride"), [(3, 1, 1), (1, 0, 2)])
def test_every_algorithm_convolves_forward_and_backward(
    run_program, tmp_path, filter_size, padding, stride
):
    output_size = (SIZE + 2 * padding - filter_size) // stride + 1
    shapes = {
        "x": (BATCH, CHANNELS, SIZE, SIZE),
        "w": (FILTERS, CHANNELS, filter_size, filter_size),
        "dy": (BATCH, FILTERS, output_size, output_size),
    }
    random = np.random.default_rng(2)
    # Small integers keep every sum exact, in whatever order an algorithm adds.
    inputs = {
        name: random.integers(-4, 5, shape).astype(np.float32) for name, shape in shapes.items()
    }
    environment = {
        # Empty caches, so that the kernels are really compiled.
        "MIOPEN_CUSTOM_CACHE_DIR": str(tmp_path),
        "MIOPEN_USER_DB_PATH": str(tmp_path),
        "AMD_COMGR_CACHE": "0",
    }
    arguments = (BATCH, CHANNELS, SIZE, FILTERS, filter_size, padding, stride)

    folder = run_program("MIOpen", inputs, *map(str, arguments), environment=environment)

    for name, expected in convolve(**inputs, padding=padding, stride=stride).items():
        results = sorted(tmp_path.glob(f"{name}-*"))
        assert results, f"MIOpen found no algorithm for {name}"
        for path in results:
            result = folder.read(path.name, np.float32, expected.shape)
            np.testing.assert_array_equal(result, expected, err_msg=path.name)
