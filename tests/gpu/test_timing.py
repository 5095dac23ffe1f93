import subprocess
import sys

import numpy as np
import pytest

import wavetank

COUNT = 5000


def axpy(gpu, bundle):
    x, y = np.arange(COUNT, dtype=np.float32), np.ones(COUNT, np.float32)
    result = gpu.launch(gpu.load(bundle)["axpy"], 20, 256, 2.0, x, y, COUNT)
    np.testing.assert_array_equal(y, 2 * x + 1)
    return result


def test_a_timed_launch_has_the_same_answer_and_says_how_long_it_took(gpu, bundle):
    with wavetank.Gpu("mi210", "timing", settings={"cu.clock_mhz": 500}) as timed:
        result = axpy(timed, bundle)
    assert result.wave_instructions == axpy(gpu, bundle).wave_instructions
    assert result.duration_ns == pytest.approx(2 * result.cycles, abs=2)
    assert result.counters["waves"] == 20 * 4
    assert result.counters["dram_read_bytes"] >= 2 * 4 * COUNT
    assert result.counters["link_bytes"] == 0


def test_a_functional_launch_has_no_times(gpu, bundle):
    result = axpy(gpu, bundle)
    assert (result.cycles, result.duration_ns, result.counters) == (None, None, {})


def test_a_timed_gpu_is_usable_after_a_fault(bundle):
    with wavetank.Gpu("mi210", "timing") as gpu:
        with pytest.raises(wavetank.GpuFault, match="memory fault in kernel 0"):
            gpu.launch(gpu.load(bundle)["axpy"], 1, 64, 2.0, None, None, 64)
        axpy(gpu, bundle)


def test_functional_mode_does_not_import_the_timing_model():
    script = (
        "import sys, wavetank, wavetank.cli.app, wavetank.driver.supervisor; wavetank.Gpu();"
        "print([name for name in sys.modules if name.startswith('wavetank.timing')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
