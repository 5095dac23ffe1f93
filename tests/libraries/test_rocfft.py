"""rocFFT, which generates and compiles a kernel for each plan."""

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("precision", "kind", "shape"),
    [
        ("single", "complex", (1024,)),
        ("double", "complex", (127,)),  # A prime, which takes Bluestein's algorithm.
        ("single", "real", (48, 100)),
        ("double", "complex", (8, 12, 20)),
    ],
)
def test_forward_transform(run_program, precision, kind, shape):
    spectrum_type = {"single": np.complex64, "double": np.complex128}[precision]
    parts = np.random.default_rng(3).normal(size=(2, *shape))
    signal = (parts[0] + 1j * parts[1]).astype(spectrum_type)
    if kind == "real":
        signal = signal.real
        expected = np.fft.rfftn(signal.astype(np.float64))
    else:
        expected = np.fft.fftn(signal.astype(np.complex128))

    folder = run_program("rocfft", {"signal": signal}, precision, kind, *map(str, shape[::-1]))

    error = folder.read("spectrum", spectrum_type, expected.shape) - expected
    # An FFT's relative error grows no faster than the logarithm of its size.
    bound = np.finfo(spectrum_type).eps * np.log2(signal.size)
    assert np.linalg.norm(error) <= bound * np.linalg.norm(expected)
