"""Programs on MI300X, with Debian 13's ROCm."""

import re

import pytest

from tests.support import guests, hip
from tests.support.hip_cases import PROGRAMS
from tests.support.results import kernel_rows
from tests.support.stacks import Stack

STACK = Stack("gfx942")


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with guests.shell(tmp_path_factory.mktemp("mi300x"), "--gpu", "mi300x") as shell:
        yield shell


def test_the_driver_binds_with_no_trouble_and_rocminfo_shows_a_true_gfx942(guest):
    listing = guest.run(STACK.command("rocminfo")).text.partition("Agent 2")[2]
    assert re.search(r"Name: +gfx942", listing)
    assert re.search(r"Compute Unit: +304 ", listing)
    assert "IP DISCOVERY" in guest.log
    assert guests.troubles(guest.log) == []


def test_square_does_the_same_work_as_without_a_guest(guest, tmp_path):
    square = STACK.compile(hip.EXAMPLES / "square.hip", ["gfx942"])
    hip.run(square, options=["-d", tmp_path])
    outcome = guest.run(square)
    assert "PASSED" in outcome.text
    ((ours,), (usual,)) = outcome.kernels, kernel_rows(tmp_path)
    assert ours["wave_instructions"] == usual["wave_instructions"]


def test_printf_and_malloc(guest):
    outcome = guest.run(STACK.compile(PROGRAMS / "host_calls.hip", ["gfx942"], "-O2"))
    assert outcome.text.count("PASSED") == 5
    assert guests.troubles(guest.log) == []


def test_a_trap_reaches_the_runtime_as_an_exception_from_the_driver(guest):
    program = STACK.compile(PROGRAMS / "bad_inputs.hip", ["gfx942"], "-O2")
    assert "HSA_STATUS_ERROR_EXCEPTION" in guest.run(program, "trap", status=134).text
