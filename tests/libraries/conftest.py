from pathlib import Path

import pytest

from tests.support import hip
from tests.support.stacks import ArrayFolder, Stack

PROGRAMS = Path(__file__).with_name("programs")
TARGETS = ("gfx90a", "gfx942")
NEWEST = Stack("newest")


@pytest.fixture(params=TARGETS)
def run_program(request, tmp_path):
    """Run programs/LIBRARY.cpp on arrays, and return the folder that has its results."""

    def run(library, inputs, *arguments, environment=None):
        program = NEWEST.compile(PROGRAMS / f"{library.lower()}.cpp", TARGETS, f"-l{library}")
        folder = ArrayFolder(tmp_path)
        folder.write(inputs)
        NEWEST.run(program, tmp_path, *arguments, gpu=request.param, environment=environment)
        return folder

    return run


@pytest.fixture(params=TARGETS)
def run_python(request):
    """Run programs/NAME.py in the environment of scripts/rocm_python.py, and return its output."""

    def run(name, *arguments, **keywords):
        python = NEWEST.command("hipcc").parents[1] / "python/bin/python"
        assert python.exists(), f"{python} is missing: run scripts/rocm_python.py"
        script = PROGRAMS / f"{name}.py"
        return hip.run(python, script, *arguments, gpu=request.param, **keywords).stdout

    return run
