from pathlib import Path

import pytest

import wavetank
from tests.support import hip


@pytest.fixture(scope="session")
def bundle():
    source = Path(__file__).with_name("kernels.hip")
    return hip.compile_hip(source, targets=["gfx90a"], flags=["--genco"])


@pytest.fixture
def gpu():
    with wavetank.Gpu("mi210", threads=2) as gpu:
        yield gpu


@pytest.fixture
def module(gpu, bundle):
    return gpu.load(bundle)
