"""Simulated time as a HIP program sees it. The cases, and their yardsticks, are in clocks.hip."""

import csv
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import hip
from tests.support.stacks import Stack

SOURCE = Path(__file__).with_name("clocks.hip")
CASES = re.findall(r"^CASE\((\w+)\)", SOURCE.read_text(), re.MULTILINE)
STEADY = [case for case in CASES if not case.startswith("chance_")]
LINK_GB_S = "20"


@dataclass
class Run:
    output: str
    repeatable: bool
    kernels: list[dict[str, str]]

    def time(self, name):
        return float(re.search(rf"^{name}: (.*)", self.output, re.MULTILINE)[1])


def run(program, cases, folder, *options, status=0):
    options = ["--mode", "timing", "--set", f"link.bandwidth={LINK_GB_S}", "-d", folder, *options]
    environment = {"LINK_GB_S": LINK_GB_S}
    output = hip.run(
        program, *cases, options=options, environment=environment, status=status
    ).stdout
    if status == 0:
        assert re.findall(r"^PASSED (\w+)", output, re.MULTILINE) == cases
    with (folder / "kernels.csv").open() as file:
        kernels = [row | {"process": "", "host_seconds": ""} for row in csv.DictReader(file)]
    return Run(output, json.loads((folder / "run.json").read_text())["repeatable"], kernels)


@pytest.fixture(scope="module")
def program():
    return hip.compile_hip(SOURCE, targets=["gfx90a"])


def test_the_program_sees_simulated_time_and_every_run_is_the_same(program, tmp_path):
    first, second = (run(program, STEADY, tmp_path, "--threads", threads) for threads in "14")
    assert first.repeatable
    assert all(int(kernel["cycles"]) > 0 for kernel in first.kernels)
    assert first == second


def test_so_does_a_program_on_a_newer_rocm(tmp_path):
    assert run(Stack("gfx942").compile(SOURCE, ["gfx942"]), STEADY, tmp_path).repeatable


def test_what_is_left_to_chance_works_and_is_recorded(program, tmp_path):
    assert not run(program, [case for case in CASES if case not in STEADY], tmp_path).repeatable


def test_with_the_real_host_clock_only_events_show_simulated_time(program, tmp_path):
    cases = ["events_and_every_clock_show_a_kernels_time", "computing_on_the_host_takes_no_time"]
    result = run(program, cases, tmp_path, "--host-clock", "real", status=1)
    assert 300 < result.time("events") < 340
    assert result.time("computing") >= 5000


def test_launches_follow_one_another_at_the_hosts_pace(program, tmp_path):
    result = run(program, ["launches_take_time"], tmp_path, "--set", "command.submit_ns=50000")
    assert result.time("each launch") == pytest.approx(50, abs=0.01)


def test_results_go_to_a_default_folder(tmp_path):
    command = [hip.WAVETANK, "run", "--mode", "timing", "--", "true"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "wavetank-out" / "run.json").read_text())["mode"] == "timing"
