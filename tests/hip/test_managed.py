"""Every policy of --managed gives right answers."""

import pytest

from tests.support import hip
from tests.support.hip_cases import PROGRAMS, pass_all_cases
from tests.support.stacks import Stack
from wavetank.driver.simulation import Managed

SOURCE = PROGRAMS / "managed.hip"
MODULE = PROGRAMS / "module_kernels.hip"


def pass_cases(policy, *options, stack=None, seeds=2):
    if stack:
        gpu, program = "gfx942", Stack(stack).compile(SOURCE, ["gfx942"], "-O2")
        module = Stack(stack).compile(MODULE, ["gfx942"], "--genco")
    else:
        gpu, program = "gfx90a", hip.compile_hip(SOURCE, targets=["gfx90a"])
        module = hip.compile_hip(MODULE, flags=["--genco"])
    environment = {"MODULE_BINARY": str(module), "SEEDS": str(seeds)}
    options = ["--managed", policy, "--set", "memory.capacity=128MiB", *options]
    pass_all_cases("managed", gpu, environment, options, program=program)


@pytest.mark.parametrize("policy", Managed)
def test_every_case(policy):
    pass_cases(policy)


def test_every_case_while_pages_migrate(tmp_path):
    pass_cases("xnack", "--mode", "timing", "-d", tmp_path, seeds=1)


@pytest.mark.long
@pytest.mark.parametrize("policy", Managed)
def test_every_case_in_timing_mode_and_traced(policy, tmp_path):
    pass_cases(policy, "--mode", "timing", "--trace", "perfetto", "-d", tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("stack", [None, "gfx942"])
@pytest.mark.parametrize("policy", Managed)
def test_every_case_with_many_seeds(policy, stack):
    pass_cases(policy, stack=stack, seeds=100)
