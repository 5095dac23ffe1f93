"""rocRAND's sequences, against the generators' published definitions."""

import numpy as np

SEED = 0x0123_4567_89AB_CDEF
COUNT = 1 << 16
LOW = 0xFFFF_FFFF


def philox(seed, count):
    """Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) on the counters 0, 1, 2 and so on."""
    a = np.arange(count // 4, dtype=np.uint64)
    b = c = d = np.zeros_like(a)
    key_low, key_high = seed & LOW, seed >> 32
    for _ in range(10):
        first, second = a * 0xD251_1F53, c * 0xCD9E_8D57
        a, b = (second >> 32) ^ b ^ key_low, second & LOW
        c, d = (first >> 32) ^ d ^ key_high, first & LOW
        key_low, key_high = (key_low + 0x9E37_79B9) & LOW, (key_high + 0xBB67_AE85) & LOW
    return np.stack([a, b, c, d], axis=1).ravel()


def sobol(count):
    """The first dimension of Sobol's sequence: each index's Gray code, with its bits reversed."""
    return [int(f"{index ^ index >> 1:032b}"[::-1], 2) for index in range(count)]


def test_generators_and_distributions(run_program):
    folder = run_program("rocrand", {}, str(SEED), str(COUNT))

    np.testing.assert_array_equal(folder.read("sobol", np.uint32), sobol(COUNT))
    bits = philox(SEED, COUNT)
    np.testing.assert_array_equal(folder.read("philox", np.uint32), bits)
    uniform = (bits.astype(np.float32) + np.float32(1)) * np.float32(2**-32)
    np.testing.assert_array_equal(folder.read("uniform", np.float32), uniform)

    # Box and Muller's transform. rocRAND uses the fast sine and cosine on an f32 angle of up to
    # 2 pi, which is off by up to 1e-6, and the radius is at most 6.7.
    u, v = uniform.astype(np.float64).reshape(-1, 2).T
    normal = np.sqrt(-2 * np.log(u)) * [np.sin(2 * np.pi * v), np.cos(2 * np.pi * v)]
    np.testing.assert_allclose(folder.read("normal", np.float32), normal.T.ravel(), 0, 1e-5)
