"""`wavetank setup-rocm`: what it leaves alone, and what it refuses."""

import os
import re
import shlex
import subprocess

import pytest

from tests.support import hip
from tests.support.command import wavetank
from tests.support.stacks import Stack


@pytest.fixture
def empty_mirror(tmp_path):
    return f"--mirror=file:{tmp_path}/no-mirror"


def test_a_finished_stack_is_tried_and_not_fetched_again(empty_mirror):
    commands = Stack("gfx942").command("hipcc").parent
    result = wavetank("setup-rocm", "-d", commands.parent, empty_mirror)
    assert result.stdout == f'export PATH={shlex.quote(str(commands))}:"$PATH"\n'
    assert "PASSED: HIP 5.7 has added up 1024 numbers" in result.stderr


def test_doctor_examines_the_stack_that_is_on_the_path():
    commands = Stack("gfx942").command("hipcc").parent
    report = wavetank("doctor", environment={"PATH": f"{commands}:{os.environ['PATH']}"}).stdout
    assert re.search(rf"^HSA runtime +ok +{re.escape(str(commands.parent))}/", report, re.M)
    assert re.search(r"^targets +ok .*gfx942", report, re.M)


def test_programs_load_no_library_of_the_machine():
    stack = Stack("gfx942")
    program = stack.compile(hip.EXAMPLES / "square.hip", ["gfx942"])
    environment = {**os.environ, "LD_TRACE_LOADED_OBJECTS": "1"}
    listing = subprocess.check_output([program], env=environment, text=True)
    libraries = [word for word in listing.split() if word.startswith("/")]
    assert any("libamdhip64" in library for library in libraries)
    folder = stack.command("hipcc").parents[1]
    assert [library for library in libraries if not library.startswith(f"{folder}/")] == []


def test_a_folder_with_other_files_is_left_alone(tmp_path, empty_mirror):
    (tmp_path / "thesis.tex").touch()
    result = wavetank("setup-rocm", "-d", tmp_path, empty_mirror, status=125)
    assert "holds other files" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize("name", ["a$b", "a:b", "a,b"])
def test_a_path_that_the_tools_would_split_is_refused(tmp_path, name, empty_mirror):
    result = wavetank("setup-rocm", "-d", tmp_path / name, empty_mirror, status=125)
    assert "choose a plainer path" in result.stderr


def test_a_failed_download_shows_apts_error_and_can_be_tried_again(tmp_path, empty_mirror):
    for _ in range(2):
        result = wavetank("setup-rocm", "-d", tmp_path / "stack", empty_mirror, status=125)
        assert f"'file:{tmp_path}/no-mirror trixie Release'" in result.stderr
