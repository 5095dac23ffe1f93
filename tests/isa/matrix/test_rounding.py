"""The order of a matrix opcode's additions, its denormals, and FP16_OVFL."""

import numpy as np
import pytest

from tests.support.assembly import run

LARGEST = np.finfo(np.float32).max


def multiply(target, name, a, b, c, **options):
    """D = A B + C for one 16 by 16 block. A is [i, k] and B is [j, k]; both are raw elements."""
    by_lane = [
        np.ascontiguousarray(x.reshape(16, 4, -1).transpose(1, 0, 2)).reshape(64, -1).view("u4")
        for x in (a, b, c.T)
    ]
    count = by_lane[0].shape[1]
    lanes = np.zeros((64, 8), np.uint32)
    lanes[:, :count], lanes[:, 2 : 2 + count], lanes[:, 4:] = by_lane
    sources = "v[4:5], v[6:7]" if count == 2 else "v4, v6"
    body = "\n".join(
        [
            "s_load_dwordx2 s[4:5], s[0:1], 0",
            "v_lshlrev_b32 v0, 5, v0",
            "s_waitcnt 0",
            "global_load_dwordx4 v[4:7], v0, s[4:5]",
            "global_load_dwordx4 v[8:11], v0, s[4:5] offset:16",
            "s_waitcnt 0",
            *(f"v_accvgpr_write_b32 a{n}, v{8 + n}" for n in range(4)),
            f"{name} a[0:3], {sources}, a[0:3]",
            *(f"v_accvgpr_read_b32 v{8 + n}, a{n}" for n in range(4)),
            "global_store_dwordx4 v0, v[8:11], s[4:5] offset:16",
        ]
    )
    run(target, body, lanes, **options)
    return lanes[:, 4:].view(c.dtype).reshape(4, 16, 4).transpose(0, 2, 1).reshape(16, 16)


def random_elements(random, kind, depth):
    """Raw elements, and their values."""
    values = random.normal(size=(16, depth)) * 2.0 ** random.integers(-4, 5, (16, depth))
    if kind == "f16":
        return values.astype("f2"), values.astype("f2").astype("f4")
    words = (values.astype("f4").view("u4") >> 16).astype("u2")
    return words, (words.astype("u4") << 16).view("f4")


@pytest.mark.parametrize(
    ("target", "name", "kind", "depth", "group"),
    [
        ("gfx908", "v_mfma_f32_16x16x16f16", "f16", 16, 4),
        ("gfx90a", "v_mfma_f32_16x16x16f16", "f16", 16, 4),
        ("gfx90a", "v_mfma_f32_16x16x16bf16_1k", "bf16", 16, 4),
        ("gfx90a", "v_mfma_f32_16x16x8bf16", "bf16", 8, 2),
        ("gfx942", "v_mfma_f32_16x16x16_f16", "f16", 16, 1),
    ],
)
def test_products_are_added_pairwise_in_groups(target, name, kind, depth, group):
    random = np.random.default_rng(1)
    (a, a_values), (b, b_values) = (random_elements(random, kind, depth) for _ in range(2))
    c = random.normal(size=(16, 16)).astype("f4")
    sums = a_values[:, None] * b_values[None]
    while sums.shape[2] > depth // group:
        sums = sums[..., ::2] + sums[..., 1::2]
    expected = c.copy()
    for index in range(sums.shape[2]):
        expected += sums[..., index]
    np.testing.assert_array_equal(multiply(target, name, a, b, c), expected)


@pytest.mark.parametrize(
    ("target", "name", "kept"),
    [("gfx90a", "v_mfma_f32_16x16x16bf16_1k", 0), ("gfx942", "v_mfma_f32_16x16x16_bf16", 1)],
)
def test_only_gfx90a_flushes_denormal_addends_and_results(target, name, kept):
    a, b, c = np.zeros((16, 16), "f4"), np.zeros((16, 16), "f4"), np.zeros((16, 16), "f4")
    a[:2, 0], b[:2, 0] = (2.0**-70, 2.0**-56), 2.0**-70
    c[1, 0] = 2.0**-130
    d = multiply(target, name, *((x.view("u4") >> 16).astype("u2") for x in (a, b)), c)
    assert d[:2, 0].tolist() == [kept * 2.0**-140, 2.0**-126 + kept * 2.0**-130]


@pytest.mark.parametrize(("saturates", "limit"), [(0, np.inf), (1, LARGEST)])
def test_fp16_ovfl_limits_overflow_and_keeps_infinities(saturates, limit):
    a, b, c = np.zeros((16, 4), "f4"), np.full((16, 4), 4, "f4"), np.zeros((16, 16), "f4")
    a[:4, 1], c[3] = (LARGEST, -LARGEST, np.inf, 1), -np.inf
    d = multiply("gfx942", "v_mfma_f32_16x16x4_f32", a, b, c, fp16_overflow=saturates)
    assert d[:5, 0].tolist() == [limit, -limit, np.inf, -np.inf, 0]


def test_fp16_ovfl_saturates_integers():
    a, b, c = np.ones((16, 32), "i1"), np.ones((16, 32), "i1"), np.zeros((16, 16), "i4")
    a[1], c[0], c[1] = -1, 2**31 - 5, 5 - 2**31
    d = multiply("gfx942", "v_mfma_i32_16x16x32_i8", a, b, c, fp16_overflow=1)
    assert d[:3, 0].tolist() == [2**31 - 1, -(2**31), 32]
