import importlib.util

import pytest


@pytest.fixture(autouse=True)
def _needs_pytorch():
    """`make test` goes on where no CPU build can be had. `make test-ml` does not."""
    if not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed: run scripts/install-pytorch")
