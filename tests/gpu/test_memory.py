import numpy as np
import pytest

import wavetank
from wavetank.errors import UsageError


def test_buffers_start_at_zero_and_last_between_launches(gpu, module):
    x, y = gpu.to_device(np.ones((4, 16), np.float32)), gpu.allocate((4, 16), np.float32)
    for _ in range(3):
        gpu.launch(module["axpy"], 1, 64, 2, x, y, 64)
    assert np.array_equal(y.numpy(), np.full((4, 16), 6))


@pytest.mark.parametrize("array", [np.arange(12).reshape(3, 4).T, np.zeros(0), np.array(5.0)])
def test_to_device_copies(gpu, array):
    held = gpu.to_device(array).numpy()
    assert (held.dtype, held.shape, held.tolist()) == (array.dtype, array.shape, array.tolist())
    assert not np.shares_memory(held, array)


def test_an_address_is_valid_until_its_buffer_goes(gpu, module):
    target = gpu.allocate(1, np.int32)
    pointer, view = np.array([target.address], np.uint64), target.numpy()
    gpu.launch(module["follow"], 1, 1, pointer)
    del target
    with pytest.raises(wavetank.GpuFault, match=f"{pointer[0]:#x} .write"):
        gpu.launch(module["follow"], 1, 1, pointer)
    assert view[0] == 7


def test_capacity_is_counted_and_untouched_memory_is_free():
    with wavetank.Gpu("mi300x") as gpu:
        held = gpu.allocate(150 << 30)
        with pytest.raises(UsageError, match="out of GPU memory"):
            gpu.allocate(50 << 30)
        del held
        assert gpu.allocate(190 << 30).numpy()[-1] == 0


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        (-1, "f4", "not negative"),
        (2.0, "f4", "whole number"),
        (1, object, "plain little-endian"),
        (1, ">i4", "plain little-endian"),
        (1, "flaot", "not a NumPy data type"),
    ],
)
def test_impossible_buffers(gpu, shape, dtype, message):
    with pytest.raises(UsageError, match=message):
        gpu.allocate(shape, dtype)
