"""These tests need `wavetank run -- python -m pytest`. The CPU is their reference."""

import pytest
import torch

import wavetank.torch


@pytest.fixture(autouse=True)
def _seeded_and_without_fallback(request):
    torch.manual_seed(0)
    before = wavetank.torch.cpu_fallbacks()
    yield
    if not request.node.get_closest_marker("falls_back"):
        assert wavetank.torch.cpu_fallbacks() == before
