"""The pager as a library of its own."""

import os
import re
import signal
import subprocess

import pytest

from tests.support import hip
from tests.support.binaries import tool
from tests.support.command import wavetank
from tests.support.hip_cases import paging_program
from wavetank.driver.environment import PAGER

FUNCTIONS = hip.REPOSITORY / "src" / "wavetank" / "driver" / "traced_functions.txt"


def test_it_builds_alone_and_needs_only_the_c_library(tmp_path):
    sources = sorted((hip.REPOSITORY / "native" / "pager").glob("*.c"))
    library = tmp_path / "pager.so"
    flags = "-shared", "-fPIC", "-fvisibility=hidden", "-Wall", "-Werror", "-Wl,--no-undefined"
    tool("cc", *flags, *sources, "-o", library, "-ldl", "-lpthread")
    assert re.findall(r"NEEDED +(\S+)", tool("objdump", "-p", library)) == ["libc.so.6"]


def test_it_has_every_function_of_hip_that_launches_copies_or_fills():
    wanted = re.findall(r"^hip\w*(?:Launch|Memcpy|Memset)\w*", FUNCTIONS.read_text(), re.MULTILINE)
    # These build a graph, or copy between arrays.
    wanted = {name for name in wanted if not re.search("Node|AtoA|ArrayToArray", name)}
    assert len(wanted) > 80
    assert not wanted - set(tool("nm", "-D", "--defined-only", PAGER).split())


@pytest.mark.parametrize(("mode", "migrates"), [("DEVICE", False), ("ADVISE", True)])
def test_a_user_preloads_it(mode, migrates, tmp_path):
    environment = {"LD_PRELOAD": wavetank("pager").stdout.strip(), "UTPX_MODE": mode}
    options = "--mode=timing", "-d", tmp_path
    result = hip.run(paging_program(), "kernel", options=options, environment=environment)
    assert ("Paging took" in result.stderr) == migrates


def test_an_unknown_mode_is_refused():
    environment = os.environ | {"LD_PRELOAD": str(PAGER), "UTPX_MODE": "mirror"}
    result = subprocess.run(["true"], env=environment, capture_output=True, text=True)
    assert result.returncode == 125
    assert '"mirror", and must be MIRROR, DEVICE or ADVISE' in result.stderr


def test_the_programs_own_crash_is_a_crash():
    options = ["--managed=mirror"]
    hip.run(paging_program(), "kernel", "read", "crash", options=options, status=-signal.SIGSEGV)


def test_it_says_when_it_stands_aside():
    result = hip.run(
        paging_program(), "kernel", "read", options=["--managed=mirror", "--gpu-count=2"]
    )
    assert result.stderr.count("several GPUs") == 1
