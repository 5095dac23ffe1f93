"""C++ names."""

import pytest

from wavetank.binary.demangle import demangle


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("_Z5tiledILi5000EEvPi", "void tiled<5000>(int*)"),
        ("_Z4gemmPKDF16_Pfi", "gemm(half const*, float*, int)"),
        ("_Z6xDF16_i", "xDF16_(int)"),
        ("f", "f"),
        ("_Znonsense", "_Znonsense"),
    ],
)
def test_demangle(name, expected):
    assert demangle(name) == expected
