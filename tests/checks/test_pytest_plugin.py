"""A finding fails the test that caused it, and no other."""

import re
import subprocess
import sys

from tests.checks.test_planted_bugs import command
from tests.support import hip
from tests.support.assembly import Kernel, assemble

FILL = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    s_waitcnt lgkmcnt(0)
    global_store_dword v1, v0, s[4:5]
"""
WITH_FIXTURE = """
import numpy as np, pytest

def fill(gpu, size):
    gpu.launch(gpu.load("fill.hsaco")["fill"], 1, 64, np.zeros(size, np.uint32))

def test_overruns(gpu): fill(gpu, 63)
def test_fits(gpu): fill(gpu, 64)

@pytest.mark.allow_findings
def test_is_allowed(gpu):
    fill(gpu, 63)
    assert len(gpu.findings) == 1

@pytest.mark.wavetank(name="gfx942")
def test_chooses(gpu): assert gpu.target == "gfx942"
"""
WITH_PROGRAMS = """
import subprocess

def run(which): subprocess.run([{program!r}, which, "one_byte"], check=True)
def test_overruns(): run("bugs")
def test_fits(): run("twins")
def test_overruns_again(): run("bugs")
"""
PYTEST = [sys.executable, "-m", "pytest", "-p", "wavetank.pytest_plugin", "-v", "test_it.py"]


def outcomes(output):
    return dict(re.findall(r"::test_(\w+) (PASSED|FAILED|ERROR)", output))


def test_the_fixtures_findings_fail_their_test(tmp_path):
    (tmp_path / "fill.hsaco").write_bytes(assemble("gfx90a", Kernel("fill", FILL, "p")))
    (tmp_path / "test_it.py").write_text(WITH_FIXTURE)
    output = subprocess.run(PYTEST, cwd=tmp_path, capture_output=True, text=True).stdout
    passed = dict.fromkeys(("fits", "is_allowed", "chooses"), "PASSED")
    assert outcomes(output) == passed | {"overruns": "FAILED"}
    assert "just past the end of an allocation of 252 bytes" in output


def test_under_a_run_each_test_answers_for_its_own_programs(tmp_path, monkeypatch):
    (program,) = command("system")
    (tmp_path / "test_it.py").write_text(WITH_PROGRAMS.format(program=str(program)))
    monkeypatch.chdir(tmp_path)
    result = hip.run(*PYTEST, options=["--check", "memory"], status=1)
    expected = {"overruns": "FAILED", "fits": "PASSED", "overruns_again": "FAILED"}
    assert outcomes(result.stdout) == expected
    assert result.stderr.count("out-of-bounds") == 1
    assert (tmp_path / "wavetank-out" / "findings.json").exists()
