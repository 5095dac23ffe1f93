"""Kernels that are each built to be held back by one thing."""

import re

import pytest

from tests.support import hip
from tests.support.command import wavetank
from tests.support.reports import reports
from tests.support.stacks import Stack
from wavetank.config import load_gpu
from wavetank.config.parameters import PARAMETERS

SOURCE = hip.REPOSITORY / "tests" / "results" / "programs" / "bounds.hip"
#: The line that is marked for each kernel.
LINES = {
    match[1]: number
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (match := re.search(r"// <- (\w+)$", line))
}
BOUNDS = {
    "stream": "memory bandwidth",
    "chase": "memory latency",
    "scalar_chase": "scalar memory latency",
    "polynomial": "vector compute",
    "products": "matrix compute",
    "uniform": "scalar compute",
    "conflicts": "LDS bank conflicts",
    "lds_stream": "LDS bandwidth",
    "lds_chase": "LDS latency",
    "strided": "L1 bandwidth",
    "cached": "L2 bandwidth",
    "from_host": "the host link",
    "tally": "atomics",
    "serial": "barriers",
    "short_waves": "starting waves",
    "tiny": "launch overhead",
}
#: For some bounds, a parameter that is behind it, and a factor that makes it worse.
LEVERS = {
    "memory bandwidth": ("memory.clock_mhz", 0.8),
    "memory latency": ("memory.latency_ns", 1.25),
    "vector compute": ("alu.basic_cycles", 1.25),
    "matrix compute": ("matrix.f32_rate", 0.8),
    "LDS bandwidth": ("lds.width", 0.8),
    "LDS latency": ("lds.latency", 1.25),
    "L2 bandwidth": ("l2.read_width", 0.8),
    "the host link": ("link.bandwidth", 0.8),
    "starting waves": ("dispatcher.wave_cycles", 1.25),
}


def run(folder, *options):
    program = hip.compile_hip(SOURCE, targets=["gfx90a"], flags=["-g"])
    hip.run(program, options=["--mode", "timing", *options, "-d", folder])
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return run(tmp_path_factory.mktemp("bounds"))


@pytest.fixture(scope="module")
def kernels(folder):
    return reports(folder)


def findings(kernels):
    culprits = {name: kernel.verdict.culprit for name, kernel in kernels.items()}
    return {
        name: (it.bound, culprits[name] and culprits[name].place.line)
        for name, it in kernels.items()
    }


def test_each_kernel_has_its_bound_and_its_line(kernels):
    assert findings(kernels) == {name: (bound, LINES.get(name)) for name, bound in BOUNDS.items()}


def test_the_advice_names_the_flaw_and_no_other(kernels):
    said = {name: " ".join(it.verdict.advice + it.verdict.remarks) for name, it in kernels.items()}
    assert [name for name, text in said.items() if "scattered" in text] == ["strided"]
    assert "64 requests where 4 would" in said["strided"]
    assert [name for name, text in said.items() if "Pad the LDS" in text] == ["conflicts"]
    assert "leaves 103 of 104 compute units idle" in said["chase"]


def test_arithmetic_is_counted_exactly_and_the_peaks_are_amds(kernels):
    """AMD gives the MI210 22.6 TFLOP/s in vector f32, and 45.3 in matrix f32."""
    waves = 4 * 104 * 4
    vector, matrix = kernels["polynomial"].roofline, kernels["products"].roofline
    assert vector.operations == waves * 64 * 500 * 2
    assert matrix.operations == waves * 100 * (16 * 16 * 4) * 2
    assert (vector.peak, matrix.peak) == pytest.approx((22.6e12, 45.3e12), rel=0.005)
    assert kernels["chase"].roofline is None
    for kernel in kernels.values():
        assert not kernel.roofline or kernel.roofline.rate <= kernel.roofline.attainable


def test_a_stream_has_the_same_traffic_at_each_level(kernels):
    traffic = {level.name: level.bytes for level in kernels["stream"].levels}
    read, written = 16 << 20, 4 << 20
    assert traffic["L2"] == pytest.approx(read + written, rel=0.03)
    assert read <= traffic["DRAM"] <= 1.01 * (read + written)
    assert traffic["L1"] == read + written + written


def test_the_terminal_shows_the_sentence_the_line_and_what_is_exact(folder):
    text = wavetank("report", folder, "--kernel", "^conf").stdout
    assert re.search(r"\n  Bound by LDS bank conflicts: [^.]+\.\n", text)
    assert f"bounds.hip:{LINES['conflicts']} has 100% of the conflicts:" in text
    exact, modelled = text.partition("\n  Exact\n")[2].split("\n  Modelled\n")
    assert "104 groups of 256" in exact and "LDS size 8,192 B" in exact and " us" not in exact
    assert "tile[threadIdx.x % 64][round % 32]" in modelled.partition("stalls")[2].split("\n")[1]


@pytest.mark.long
def test_worsening_the_bound_costs_a_kernel_more_than_worsening_anything_else(kernels, tmp_path):
    times = {}
    for bound, (key, factor) in LEVERS.items():
        value = round(PARAMETERS[key].value_in(load_gpu("mi210")) * factor)
        times[bound] = reports(run(tmp_path / key, "--set", f"{key}={value}"))
    judged = {name: kernel.bound for name, kernel in kernels.items() if kernel.bound in LEVERS}
    assert len(judged) == len(LEVERS)
    assert judged == {
        name: max(times, key=lambda it: times[it][name].nanoseconds) for name in judged
    }


@pytest.mark.long
def test_the_same_holds_on_the_mi300x_with_a_newer_compiler(tmp_path):
    """Its fabric is about as fast as its DRAM, and its L1 holds what `cached` reads."""
    program = Stack("gfx942").compile(SOURCE, ["gfx942"], "-O2", "-g")
    hip.run(program, options=["--mode", "timing", "-d", tmp_path])
    found = findings(reports(tmp_path))
    assert found.pop("stream") in [
        (f"{it} bandwidth", LINES["stream"]) for it in ("memory", "fabric")
    ]
    assert found.pop("cached") == ("L1 bandwidth", LINES["cached"])
    assert found == {name: (BOUNDS[name], LINES.get(name)) for name in found}
