import pickle
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wavetank
from tests.support import device
from tests.support.assembly import Kernel, assemble
from wavetank.errors import UsageError


def test_arrays_are_used_in_place(gpu, module):
    x, y = np.arange(1000, dtype=np.float32), np.ones(1000, np.float32)
    gpu.launch(module["axpy"], 4, 256, 2.5, x, y, 1000)
    assert np.array_equal(y, 2.5 * np.arange(1000) + 1)


def test_three_dimensions(gpu, module):
    out = np.zeros(6, np.uint32)
    gpu.launch(module["shape"], (2, 3, 4), np.array([5, 6, 7]), out)
    assert list(out) == [2, 3, 4, 5, 6, 7]


def test_a_grid_in_work_items_and_its_statistics(gpu):
    count = np.zeros(1, np.uint32)
    kernel = gpu.load(assemble("gfx90a", Kernel("count", device.COUNT, "p")))["count"]
    statistics = gpu.launch(kernel, wavetank.WorkItems(70), 64, count)
    assert count[0] == 70
    assert statistics.wave_instructions == 2 * 6
    assert statistics.host_seconds > 0


def test_a_kernel_that_requires_one_shape_of_group(gpu):
    count = np.zeros(1, np.uint32)
    source = Kernel("count", device.COUNT, "p", metadata={".reqd_workgroup_size": [8, 4, 1]})
    kernel = gpu.load(assemble("gfx90a", source))["count"]
    with pytest.raises(UsageError, match=re.escape("groups of (8, 4, 1), not (32, 1, 1)")):
        gpu.launch(kernel, 1, 32, count)
    gpu.launch(kernel, 1, (8, 4), count)
    assert count[0] == 32


def test_dynamic_lds(gpu, module):
    values = np.arange(200.0)
    gpu.launch(module["reverse<double>"], 1, 200, values, lds=values.nbytes)
    assert np.array_equal(values, np.arange(200.0)[::-1])


def test_recursion_gets_a_stack(gpu, module):
    values = np.arange(10, dtype=np.int32)
    gpu.launch(module["recurse"], 1, 10, values)
    assert list(values) == [0, 1, 1, 2, 3, 5, 8, 13, 21, 34]


def test_threads_share_a_gpu(gpu, module):
    def scaled(factor):
        y = np.zeros(64, np.float32)
        gpu.launch(module["axpy"], 1, 64, factor, np.ones(64, np.float32), y, 64)
        return y.sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scaled, range(40))) == [64 * factor for factor in range(40)]


def test_an_overrun_is_reported_and_the_gpu_goes_on(gpu, module):
    x, y = np.ones(200, np.float32), np.zeros(133, np.float32)
    with pytest.raises(wavetank.GpuFault) as raised:
        gpu.launch(module["axpy"], 2, 128, 1, x, y, 134)
    heading, place, instruction, address, nearest = str(raised.value).splitlines()
    assert heading == "memory fault in kernel 0, axpy(float, float const*, float*, int)"
    assert place.endswith("(1, 0, 0), wave 0, lane 5")
    assert re.search(r"global_load_dword .* \(entry \+ 0x\w+\)$", instruction)
    assert address.endswith(f"{raised.value.fault.address:#x} (read)")
    assert re.search("argument 2 at 0x.*, 532 bytes; the address is just past its end", nearest)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    y[:] = 0
    gpu.launch(module["axpy"], 2, 128, 1, x, y, 133)
    assert y.sum() == 133


def test_a_read_only_array_stays_so(gpu, module):
    out = np.frombuffer(bytes(24), np.uint32)
    with pytest.raises(wavetank.GpuFault, match="write to read-only memory"):
        gpu.launch(module["shape"], 1, 1, out)
    assert not out.any()


def test_printf_says_that_it_needs_rocm(gpu, module):
    with pytest.raises(wavetank.GpuFault, match=r"printf.* need ROCm"):
        gpu.launch(module["talk"], 1, 1)


def test_ctrl_c_stops_a_kernel_that_never_ends(gpu):
    kernels = [Kernel("forever", f"1: {device.COUNT}\ns_branch 1b", "p"), Kernel("empty", "")]
    module = gpu.load(assemble("gfx90a", *kernels))
    count, stop = np.zeros(1, np.uint32), threading.Event()

    def interrupt_once_running():
        while count[0] < 1_000_000 and not stop.wait(0.01):
            pass
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_once_running, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            gpu.launch(module["forever"], 4, 64, count)
    finally:
        signal.signal(signal.SIGINT, previous)
    stopped_at = count[0]
    gpu.launch(module["empty"], 1000, 64)
    assert count[0] == stopped_at


@pytest.mark.parametrize(
    ("groups", "group_size", "lds", "message"),
    [
        (0, 64, 0, "groups is one to three positive integers, not 0"),
        (1.5, 64, 0, "groups is one to three"),
        (1, (1, 1, 1, 1), 0, "group_size is one to three"),
        (1 << 26, 64, 0, r"fewer than 2\*\*32"),
        ((1 << 31, 1 << 31, 4), 1, 0, "would never end"),
        (1, 65, 0, "at most 64 work-items, not 65"),
        (1, 64, -1, "lds is a whole number"),
        (1, 64, 1 << 32, "4294967296 bytes of LDS"),
    ],
)
def test_impossible_shapes(gpu, module, groups, group_size, lds, message):
    with pytest.raises(UsageError, match=message):
        gpu.launch(module["recurse"], groups, group_size, None, lds=lds)


def test_too_many_registers_for_the_group(gpu):
    kernel = gpu.load(assemble("gfx90a", Kernel("large", "")))["large"]
    with pytest.raises(UsageError, match="too few VGPRs for 512 work-items"):
        gpu.launch(kernel, 1, 512)


def test_more_scratch_than_a_wave_can_have(gpu):
    large = Kernel("large", "", options={"private_segment_fixed_size": 1 << 17})
    with pytest.raises(UsageError, match="131072 bytes of scratch"):
        gpu.launch(gpu.load(assemble("gfx90a", large))["large"], 1, 64)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "mi201"}, "did you mean mi210"),
        ({"mode": "fast"}, "no mode 'fast'"),
        ({"threads": 0}, "at least 1"),
        ({"settings": {"cu.cout": 1}}, "did you mean cu.count"),
    ],
)
def test_impossible_gpus(options, message):
    with pytest.raises(UsageError, match=message):
        wavetank.Gpu(**options)


def test_kernels_and_buffers_belong_to_one_gpu(gpu, module):
    with wavetank.Gpu() as other:
        with pytest.raises(UsageError, match="not a kernel from a module that this Gpu loaded"):
            other.launch(module["sum_globals"], 1, 1)
        with pytest.raises(UsageError, match="belongs to another Gpu"):
            gpu.launch(module["shape"], 1, 1, other.allocate(24))


def test_a_closed_gpu_has_no_threads_and_takes_no_work(bundle):
    before = set(threading.enumerate())
    with wavetank.Gpu(threads=2) as gpu:
        kernel = gpu.load(bundle)["shape"]
        gpu.launch(kernel, 5000, 64, np.zeros(6, np.uint32))
    assert set(threading.enumerate()) <= before
    with pytest.raises(UsageError, match="closed"):
        gpu.launch(kernel, 1, 1, None)


def test_a_gpu_that_is_never_closed_lets_python_exit(bundle):
    script = f"""
import sys, wavetank
assert "numpy" not in sys.modules
gpu = wavetank.Gpu(threads=2)
gpu.launch(gpu.load({str(bundle)!r})["shape"], 5000, 64, gpu.allocate(24))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")
