"""Programs give the same answers in timing mode. `make test-timing` runs the rest of them."""

import re
import signal

import pytest

from tests.support import hip
from tests.support.hip_cases import compile_program, pass_all_cases


@pytest.fixture
def timing(tmp_path):
    return ["--mode", "timing", "-d", tmp_path]


@pytest.mark.parametrize("name", ["memory", "execution"])
def test_memory_and_execution(name, timing):
    pass_all_cases(name, "gfx90a", options=timing)


def test_streams_callbacks_graphs_threads_and_cooperative_launch(timing):
    # Its 20,000 launches would take most of a minute.
    pass_all_cases("streams", "gfx90a", options=timing, without="more_launches_than_a_queue_holds")


def test_device_printf_and_malloc(timing):
    _, _, *items = pass_all_cases("host_calls", "gfx90a", options=timing)
    assert sorted(items) == sorted(f"item {item}" for item in range(0, 1000, 7))


def test_a_fault(timing):
    program = compile_program("bad_inputs")
    result = hip.run(program, "load_from_null", options=timing, status=-signal.SIGABRT)
    assert re.search(r"^wavetank: memory fault in kernel 0, load_through", result.stderr, re.M)
