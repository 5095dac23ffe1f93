"""However a run ends, even in a kernel that does not, nothing of it is left."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.support import background

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]


def socket_name(pid):
    variables = Path(f"/proc/{pid}/environ").read_text().split("\0")
    return next(it.split("=")[1] for it in variables if it.startswith("WAVETANK_SOCKET="))


def is_listed(socket):
    return socket in Path("/proc/net/unix").read_text()


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
@pytest.mark.parametrize("receiver", ["wavetank", "program"])
def test_a_signal_to_either_process_ends_both(cases, tmp_path, receiver, number):
    environment = {**os.environ, "TMPDIR": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    with background.start(cases, "waits_for_ever", cwd=tmp_path, env=environment) as run:
        program = run.until_ready()
        socket = socket_name(program)
        assert is_listed(socket) and {run.process.pid, program} <= set(run.members())
        os.kill(program if receiver == "program" else run.process.pid, number)
        assert run.ending() == (-number, "")
    assert not is_listed(socket)
    assert list(tmp_path.iterdir()) == []


def test_the_memory_that_a_dying_process_loses_is_not_reported_as_a_fault(cases):
    with background.start(cases, "waits_for_ever_on_its_own_memory") as run:
        os.kill(run.until_ready(), signal.SIGKILL)
        assert run.ending() == (-signal.SIGKILL, "")


def test_a_crash_ends_wavetank_too(cases):
    with background.start(cases, "crashes_during_a_kernel") as run:
        run.until_ready()
        run.tell()
        assert run.ending() == (-signal.SIGSEGV, "")


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
def test_a_grandchild_that_uses_the_gpu_ends_too(cases, number):
    with background.start("sh", "-c", f"{cases} waits_for_ever; true") as run:
        run.until_ready()
        run.process.send_signal(number)
        assert run.ending()[0] == -number


def test_a_program_that_ignores_the_signal_is_ended_if_its_kernel_goes_on(cases):
    with background.start(cases, "ignores_requests_to_end", "waits_for_ever") as run:
        run.until_ready()
        run.process.terminate()
        status, errors = run.ending()
    assert status == -signal.SIGTERM
    assert "a kernel is still running after SIGTERM" in errors


def test_a_gpu_process_that_outlives_the_program_is_ended_and_named(cases):
    with background.start("sh", "-c", f"{cases} waits_for_ever & read line; exit 3") as run:
        orphan = run.until_ready()
        run.tell()
        status, errors = run.ending()
    assert status == 3
    assert errors.endswith(f"ending its GPU processes: {orphan}\n")


def test_a_killed_run_keeps_its_results_and_does_not_look_finished(cases, tmp_path):
    with background.start(cases, "computes", "waits_for_ever", options=["-d", tmp_path]) as run:
        run.until_ready()
        run.process.terminate()
        run.ending()
    assert json.loads((tmp_path / "run.json").read_text())["finished"] is False
    assert "fill(" in (tmp_path / "kernels.csv").read_text()
