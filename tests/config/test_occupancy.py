"""Occupancy against cases worked out by hand, and against LLVM's own figure."""

import re

import pytest

from tests.support import binaries
from wavetank.binary.code_object import CodeObject
from wavetank.binary.resources import resources_of
from wavetank.config import load_gpu
from wavetank.config.occupancy import Limiter, Occupancy, occupancy


@pytest.mark.parametrize(
    ("gpu", "group_size", "vgprs", "sgprs", "lds", "expected"),
    [
        ("vega64", 64, 4, 16, 0, Occupancy(40, 40, Limiter.WAVE_SLOTS)),
        ("vega64", 1024, 4, 16, 0, Occupancy(2, 32, Limiter.WAVE_SLOTS)),
        ("vega64", 65, 4, 16, 0, Occupancy(16, 32, Limiter.BARRIERS)),
        ("vega64", 256, 84, 16, 0, Occupancy(3, 12, Limiter.VGPRS)),
        ("vega64", 256, 4, 112, 0, Occupancy(7, 28, Limiter.SGPRS)),
        ("vega64", 1024, 68, 16, 0, Occupancy(0, 0, Limiter.VGPRS)),
        ("mi210", 256, 168, 16, 0, Occupancy(3, 12, Limiter.VGPRS)),
        ("mi210", 256, 8, 16, 32_768, Occupancy(2, 8, Limiter.LDS)),
        # 2,049 bytes take five blocks of 512, and a compute unit has 128.
        ("mi210", 64, 8, 16, 2049, Occupancy(25, 25, Limiter.LDS)),
        ("mi210", 64, 8, 16, 65_537, Occupancy(0, 0, Limiter.LDS)),
    ],
)
def test_each_limit(gpu, group_size, vgprs, sgprs, lds, expected):
    found = occupancy(load_gpu(gpu), group_size=group_size, vgprs=vgprs, sgprs=sgprs, lds=lds)
    assert found == expected


@pytest.mark.parametrize("target", ["gfx900", "gfx908", "gfx90a", "gfx942"])
def test_register_limits_agree_with_llvm(target):
    registers = [f"v{last}" for last in (0, 23, 24, 40, 63, 64, 83, 84, 127, 128, 255)]
    registers += [] if target == "gfx900" else ["a31", "a100", "a255"]
    source = binaries.source(
        "".join(
            f'extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(1, 256))) '
            f'void uses_{name}() {{ asm volatile("" ::: "{name}"); }}\n'
            for name in registers
        )
    )
    flags = [source, "--cuda-device-only", "--no-gpu-bundle-output"]
    assembly = binaries.clang(*flags, "-S", targets=[target]).read_text()
    waves_per_simd = map(int, re.findall(r"; Occupancy: (\d+)", assembly))
    kernels = CodeObject(binaries.clang(*flags, "-c", targets=[target]).read_bytes()).kernels
    gpu = load_gpu(target)
    found = [resources_of(kernels[f"uses_{name}"], gpu).occupancy for name in registers]
    assert [it.waves_per_cu for it in found] == [4 * waves for waves in waves_per_simd]
