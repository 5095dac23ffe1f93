import numpy as np
import pytest

import wavetank
from wavetank.errors import UsageError, WavetankError


def test_a_kernel_has_three_names(module):
    kernel = module["axpy"]
    assert kernel is module["_Z4axpyfPKfPfi"] is module["axpy(float, float const*, float*, int)"]
    assert kernel in module.kernels
    assert "reverse<int>" in module
    assert "axby" not in module


def test_names_that_find_no_single_kernel(module):
    with pytest.raises(UsageError, match="did you mean axpy"):
        module["axby"]
    with pytest.raises(UsageError, match=r"may mean .*reverse<int>.* or .*reverse<double>"):
        module["reverse"]


def test_variables_are_initialised_relocated_and_writable(gpu, module):
    gpu.launch(module["sum_globals"], 1, 1)
    assert module.variable("total", np.int32).numpy()[0] == 20 + 30
    module.variable("table", np.int32).numpy()[:] = [1, 2, 3, 4]
    gpu.launch(module["sum_globals"], 1, 1)
    assert module.variable("total", np.int32).numpy()[0] == 50 + 2 + 3
    with pytest.raises(UsageError, match="4 bytes: no whole number of int64"):
        module.variable("total", np.int64)


def test_each_load_has_its_own_variables(gpu, module, bundle):
    gpu.launch(gpu.load(bundle.read_bytes())["sum_globals"], 1, 1)
    assert not module.variable("total").numpy().any()


def test_code_for_another_gpu(bundle):
    with wavetank.Gpu("vega64") as gpu, pytest.raises(WavetankError, match=r"gfx900.*gfx90a"):
        gpu.load(bundle)


@pytest.mark.parametrize(
    ("source", "message"),
    [(b"text", "not a program"), ("missing.hsaco", "No such file"), (3, "a path or bytes")],
)
def test_what_is_no_code(gpu, source, message):
    with pytest.raises(WavetankError, match=message):
        gpu.load(source)
