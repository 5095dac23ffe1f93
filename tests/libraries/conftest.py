from pathlib import Path

import pytest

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
