"""rocminfo lists each preset as the GPU that it stands for."""

import re

import pytest

from tests.support import hip
from tests.support.stacks import Stack
from wavetank.config import preset_names

# Each product's target, compute units and GiB of memory. The memory of the Raven APU is the
# host's, so its size is the preset's own choice.
SPECIFICATIONS = {
    "vega64": ("gfx900", 64, 8),
    "raven": ("gfx902", 8, 8),
    "radeon-vii": ("gfx906", 60, 16),
    "mi100": ("gfx908", 120, 32),
    "mi210": ("gfx90a", 104, 64),
    "mi250x": ("gfx90a", 110, 64),
    "mi300x": ("gfx942", 304, 192),
    "mi300a": ("gfx942", 228, 128),
}


def field(agent, name):
    """The first value of that name in an agent's listing, without its hexadecimal repeat."""
    return re.search(rf"^ +{name}: +([^(\s]+)", agent, re.MULTILINE)[1]


@pytest.mark.parametrize("preset", preset_names())
def test_rocminfo_lists_the_gpu(preset):
    target, compute_units, memory = SPECIFICATIONS[preset]
    rocminfo = Stack("gfx942").command("rocminfo") if target == "gfx942" else "rocminfo"
    _, cpu, gpu = re.split(r"^Agent \d+", hip.run(rocminfo, gpu=preset).stdout, flags=re.MULTILINE)
    assert (field(cpu, "Device Type"), field(gpu, "Device Type")) == ("CPU", "GPU")
    assert field(gpu, "Name") == target
    assert int(field(gpu, "Compute Unit")) == compute_units
    assert int(field(gpu, "Wavefront Size")) == 64
    assert int(field(gpu, "Size")) == memory << 20
    assert f"amdgcn-amd-amdhsa--{target}" in gpu
