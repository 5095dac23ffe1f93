"""Several processes share the GPUs of one run, and runs share a machine."""

import csv
import os
import signal
import socket
import sys
from contextlib import ExitStack

import pytest

from tests.support import background, hip
from wavetank.driver.protocol import Kind, Request

SMALL = ["--set", "memory.capacity=1GiB"]


def test_a_program_that_forks_first_has_the_gpu_in_both_processes(cases):
    cases.require("forks_before_it_starts_hip")


def test_children_of_a_program_that_uses_the_gpu(cases_on_each_stack):
    cases_on_each_stack.require(
        "goes_on_after_a_fork",
        "a_forked_child_has_its_own_managed_memory",
        "shares_memory_by_a_handle",
    )


def test_exec_frees_memory_and_ends_kernels(cases):
    result = hip.run(cases, "replaces_itself", options=SMALL)
    assert result.stdout.endswith("PASSED takes_most_of_the_memory\n")


def test_processes_share_the_capacity_and_a_killed_one_gives_its_part_back(cases):
    script = f"""
        {cases} takes_most_of_the_memory waits_for_ever &
        read line; {cases} takes_most_of_the_memory
        kill -9 $!; wait
        {cases} takes_most_of_the_memory
    """
    with background.start("sh", "-c", script, options=SMALL) as run:
        run.until_ready()
        refused, passed = run.process.communicate("\n")[0].splitlines()
    assert refused.startswith("FAILED") and "hipErrorOutOfMemory" in refused
    assert passed == "PASSED takes_most_of_the_memory"


def test_a_process_that_faults_does_not_disturb_another(cases):
    script = f"""
        {cases} spins_until_told | {{ read line; {cases} faults; echo ready $?; cat; }}
    """
    with background.start("sh", "-c", script) as run:
        assert run.until_ready() == 128 + signal.SIGABRT
        output, errors = run.process.communicate("\n")
    assert (run.process.returncode, output) == (0, "PASSED spins_until_told\n")
    assert "wavetank: memory fault in kernel" in errors


def test_a_child_with_no_code_for_the_gpu_is_told_what_it_has(cases):
    result = hip.run("sh", "-c", f"{cases} computes", gpu="mi100", status=None)
    assert result.returncode != 0
    assert f"{cases} has no code for gfx908; it has code for gfx90a" in result.stderr


def processes_in(results):
    with open(results / "kernels.csv") as file:
        return {row["process"] for row in csv.DictReader(file)}


def test_ctest_runs_four_tests_at_once(cases, tmp_path):
    tests = "".join(f"add_test(test{n} {cases} computes)\n" for n in range(4))
    (tmp_path / "CTestTestfile.cmake").write_text(tests)
    result = hip.run("ctest", "-j4", "--test-dir", tmp_path, options=["-d", tmp_path / "results"])
    assert "0 tests failed out of 4" in result.stdout
    assert len(processes_in(tmp_path / "results")) == 4


def test_pytest_runs_four_workers_that_load_hip_themselves(tmp_path):
    (tmp_path / "test_gpu.py").write_text(
        "from ctypes import *\n"
        "def test_fill():\n"
        "    hip, device, host = CDLL('libamdhip64.so'), c_void_p(), create_string_buffer(99)\n"
        "    assert hip.hipMalloc(byref(device), c_size_t(99)) == 0\n"
        "    assert hip.hipMemset(device, 7, c_size_t(99)) == 0\n"
        "    assert hip.hipMemcpy(host, device, c_size_t(99), 2) == 0\n"
        "    assert host.raw == bytes([7] * 99)\n"
    )
    arguments = ["-n", "4", "--dist", "each", "-p", "no:hypothesispytest", tmp_path]
    assert "4 passed" in hip.run(sys.executable, "-m", "pytest", *arguments).stdout


def test_runs_on_one_machine_have_a_gpu_each(cases):
    with ExitStack() as stack:
        arguments = (cases, "takes_most_of_the_memory", "idles")
        runs = [stack.enter_context(background.start(*arguments, options=SMALL)) for _ in range(3)]
        for run in runs:
            run.until_ready()
        for run in runs:
            assert run.process.communicate("\n") == ("PASSED idles\n", "")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_cannot_open_the_gpu():
    with background.start("sh", "-c", "echo $WAVETANK_SOCKET; read line") as run:
        name = run.process.stdout.readline().strip()
        replies = [ask_for_the_device(name, user) for user in (0, 65534)]
    assert replies == [1, 0]


def ask_for_the_device(name, user):
    """How many descriptors the run sends to that user."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        os.seteuid(user)
        try:
            connection.connect(f"\0{name}")
        finally:
            os.seteuid(0)
        try:
            connection.send(bytes(Request(Kind.OPEN)) + b"/dev/kfd")
            descriptors = socket.recv_fds(connection, 4096, 1)[1]
        except ConnectionError:
            return 0
    for descriptor in descriptors:
        os.close(descriptor)
    return len(descriptors)
