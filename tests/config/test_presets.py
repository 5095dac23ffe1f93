"""The presets against figures that real GPUs report and that AMD publishes."""

from pathlib import Path

import pytest

from wavetank import config
from wavetank.config import load_gpu, preset_names

GiB = 2**30


@pytest.mark.parametrize(
    ("name", "target", "cus", "engines", "dies", "device_id", "waves_per_cu"),
    [
        ("vega64", "gfx900", 64, 4, 1, 0x687F, 40),
        ("raven", "gfx902", 8, 1, 1, 0x15DD, 40),
        ("radeon-vii", "gfx906", 60, 4, 1, 0x66AF, 40),
        ("mi100", "gfx908", 120, 8, 1, 0x738C, 40),
        ("mi210", "gfx90a", 104, 8, 1, 0x740F, 32),
        ("mi250x", "gfx90a", 110, 8, 1, 0x740C, 32),
        ("mi300x", "gfx942", 304, 32, 8, 0x74A1, 32),
        ("mi300a", "gfx942", 228, 24, 6, 0x74A0, 32),
    ],
)
def test_topology(name, target, cus, engines, dies, device_id, waves_per_cu):
    gpu = load_gpu(name)
    assert (gpu.name, gpu.target, gpu.pci.device_id) == (name, target, device_id)
    assert (gpu.cu.count, gpu.shader_engines, gpu.dies) == (cus, engines, dies)
    assert gpu.cu.simds * gpu.cu.waves_per_simd == waves_per_cu


@pytest.mark.parametrize(
    ("name", "gib", "megabytes_a_second", "transfers_a_clock"),
    [
        ("mi100", 32, 1_228_800, 2),
        ("mi210", 64, 1_638_400, 2),
        ("mi250x", 64, 1_638_400, 2),
        ("mi300x", 192, 5_324_800, 4),
        ("mi300a", 128, 5_324_800, 4),
    ],
)
def test_memory_gives_the_published_bandwidth(name, gib, megabytes_a_second, transfers_a_clock):
    memory = load_gpu(name).memory
    assert memory.capacity == gib * GiB
    assert memory.clock_mhz * transfers_a_clock * memory.bus_bits // 8 == megabytes_a_second


def test_every_preset_file_is_listed():
    files = Path(config.__file__).with_name("presets").glob("*.toml")
    assert sorted(path.stem for path in files) == sorted(["common", *preset_names()])


@pytest.mark.parametrize(
    ("spelling", "name"),
    [("gfx90a", "mi210"), ("gfx942", "mi300x"), ("gfx902", "raven"), ("MI300A", "mi300a")],
)
def test_other_spellings(spelling, name):
    assert load_gpu(spelling).name == name


@pytest.mark.parametrize(
    ("name", "cus", "dies", "engines"),
    [("mi210", 1, 1, 1), ("mi210", 20, 1, 2), ("mi210", 208, 1, 15), ("mi300x", 38, 1, 4),
     ("mi300x", 40, 2, 4)],
)  # fmt: skip
def test_dies_and_shader_engines_follow_the_compute_units(name, cus, dies, engines):
    gpu = load_gpu(name, {"cu.count": cus})
    assert (gpu.dies, gpu.shader_engines) == (dies, engines)
