"""The script that unpacks a stack: what it leaves alone, and what it refuses."""

import os
import subprocess
import sys

import pytest

from tests.support import hip
from tests.support.stacks import SCRIPT, Stack


def set_up(*arguments):
    command = [sys.executable, SCRIPT, "gfx942", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def empty_mirror(tmp_path):
    return f"--mirror=file:{tmp_path}/no-mirror"


def test_a_finished_stack_is_not_fetched_again(empty_mirror):
    compiler = Stack("gfx942").command("hipcc")
    result = set_up(empty_mirror)
    assert (result.returncode, result.stderr) == (0, f"Compile with {compiler}\n")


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
    result = set_up(tmp_path, empty_mirror)
    assert result.returncode == 1
    assert "holds other files" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize("name", ["my stack", "a:b", "a,b"])
def test_a_path_that_the_tools_would_split_is_refused(tmp_path, name, empty_mirror):
    result = set_up(tmp_path / name, empty_mirror)
    assert result.returncode == 1
    assert "choose a plainer one" in result.stderr


def test_a_failed_download_shows_apts_error_and_can_be_tried_again(tmp_path, empty_mirror):
    for _ in range(2):
        result = set_up(tmp_path / "stack", empty_mirror)
        assert result.returncode == 1
        assert f"'file:{tmp_path}/no-mirror trixie Release'" in result.stderr
