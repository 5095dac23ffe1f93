"""A hung kernel is shown and ended, and one that waits for the host is left alone."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import wavetank
from tests.support import hip
from tests.support.assembly import Kernel, assemble

SOURCE = Path(__file__).with_name("programs") / "hangs.hip"


@pytest.fixture(scope="module")
def program():
    return hip.compile_hip(SOURCE, targets=["gfx90a"], flags=["-gline-tables-only"])


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))
    return f"{SOURCE.name}:{number}\n"


def test_a_hang_says_which_wave_waits_where_and_for_what(program):
    result = hip.run(program, "flag", status=124)
    assert result.stdout == "launched\n"
    assert "hang: no wave can make progress" in result.stderr
    assert line_of("polls") in result.stderr and line_of("waits") in result.stderr
    assert "in device memory, which holds 0x0" in result.stderr
    assert "for wave 1 of its work-group" in result.stderr


@pytest.mark.long
def test_a_barrier_across_more_groups_than_fit_is_a_finding(program, tmp_path):
    options = "--set", "cu.count=4", "--check", "all", "--error-exitcode", "9", "-d", tmp_path
    hip.run(program, "grid", options=options, status=9)
    (finding,) = json.loads((tmp_path / "findings.json").read_text())["findings"]
    assert finding["kind"] == "hang"
    assert f"{SOURCE.name}:{finding['line']}\n" == line_of("meets")
    assert "the GPU holds only 128 at once" in finding["notes"][0]


@pytest.mark.long
def test_a_kernel_that_waits_for_a_sleeping_host_is_no_hang(program):
    assert hip.run(program, "host").stderr == ""


def test_a_timeout_shows_where_a_long_kernel_is(program):
    result = hip.run(program, "long", options=["--timeout", "0.3"], status=124)
    assert "and the limit is 0.3 s" in result.stderr
    assert line_of("counts") in result.stderr


def test_a_signal_shows_a_live_run_and_lets_it_go_on(program):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(hip.run_command(program, "long"), **pipes) as run:
        try:
            assert run.stdout.readline() == "launched\n"
            for _ in range(2):
                first = ""
                while "has been running" not in first:
                    run.send_signal(signal.SIGURG)
                    first = run.stderr.readline()
                assert "count(unsigned int*)" in "".join(run.stderr.readline() for _ in range(5))
            assert run.poll() is None
        finally:
            run.kill()


SPIN_IN_LDS = """
    v_mov_b32 v1, 0
    ds_write_b32 v1, v1 offset:8
1:  ds_read_b32 v2, v1 offset:8
    s_waitcnt lgkmcnt(0)
    v_cmp_eq_u32 vcc, 0, v2
    s_cbranch_vccnz 1b
"""


def test_a_gpu_raises_and_stays_usable():
    code = assemble("gfx90a", Kernel("spin", SPIN_IN_LDS), Kernel("nothing", "", "p"))
    with wavetank.Gpu("gfx90a", threads=1) as gpu:
        module = gpu.load(code)
        with pytest.raises(wavetank.GpuHang, match="for a change at offset 8 of the LDS") as raised:
            gpu.launch(module["spin"], 1, 64, lds=16)
        assert raised.value.finding.kind == "hang"
        assert gpu.launch(module["nothing"], 1, 64, np.zeros(1)).wave_instructions == 1
