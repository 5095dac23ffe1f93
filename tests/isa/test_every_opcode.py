"""No opcode of any target goes without a test."""

import subprocess
import sys
from pathlib import Path

import pytest

from wavetank.isa.opcodes import opcode_names
from wavetank.isa.targets import TARGETS


@pytest.fixture(scope="module")
def declared(pytestconfig):
    """Collects in a fresh process, so that it does not matter which tests this run selected."""
    command = [sys.executable, "-m", "pytest", "--collect-only", "-qq", Path(__file__).parent]
    result = subprocess.run(
        command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout
    return set(result.stdout.partition("declared opcodes:")[2].partition("\n")[0].split())


def test_declared_opcodes_are_those_of_the_targets(declared):
    existing = set().union(*map(opcode_names, TARGETS.values()))
    assert not existing - declared, f"no test runs {' '.join(sorted(existing - declared))}"
    assert not declared - existing, f"no target has {' '.join(sorted(declared - existing))}"
