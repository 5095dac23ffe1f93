"""A preset's model has its shape compiled in."""

import pytest

from tests.support.assembly import Kernel, assemble
from tests.timing.test_whole_model import EVERYTHING, SETUP
from wavetank import Gpu
from wavetank.config import load_gpu, preset_names
from wavetank.timing import gpu as timed
from wavetank.timing.shape import GENERAL, shape_of


@pytest.mark.parametrize("name", preset_names())
def test_sizes_and_times_leave_a_presets_shape_as_it_is(name):
    varied = load_gpu(name, {"l2.size": "2MiB", "l1.size": "64KiB", "l2.latency": 7})
    assert shape_of(varied) == shape_of(load_gpu(name)) != GENERAL
    assert shape_of(load_gpu(name, {"l2.ways": 5})) == GENERAL


def test_the_general_model_gives_the_same_results(monkeypatch):
    pointer = "s_load_dwordx2 s[4:5], s[0:1], 0\ns_waitcnt lgkmcnt(0)"
    registers = {"next_free_vgpr": 32, "accum_offset": 16, "next_free_sgpr": 48}
    text = "\n".join([pointer, SETUP, EVERYTHING])
    code = assemble("gfx942", Kernel("everything", text, "p", registers))

    def outcome():
        gpu = Gpu("mi300x", "timing", settings={"l2.size": "64KiB", "l3.size": "256KiB"})
        kernel, memory = gpu.load(code)["everything"], gpu.allocate(4 << 20)
        statistics = gpu.launch(kernel, 400, 256, memory, lds=8192)
        return statistics.cycles, statistics.counters

    shaped = outcome()
    monkeypatch.setattr(timed, "shape_of", lambda gpu: GENERAL)
    assert outcome() == shaped
