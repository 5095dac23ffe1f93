"""Programs on MI210, one after another in one guest."""

import csv
import re
from collections import Counter

import pytest

from tests.support import guests, hip
from tests.support.hip_cases import PROGRAMS, compile_program
from tests.support.results import kernel_rows

#: They need the driver's SVM, which Debian 13's kernel is built without.
NEEDS_SVM = {
    "managed_memory_takes_advice_prefetches_and_memset",
    "device_memory_has_no_range_attributes",
}
#: How often their waves go round depends on the host, another kernel or another thread's waves.
SPINNERS = re.compile(
    r"spin|Gate|rotate_groups|case_printf|expect_separate_blocks|expect_atomic<(float|double)"
)


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with guests.shell(tmp_path_factory.mktemp("mi210")) as shell:
        yield shell


def work_of(rows):
    steady = (row for row in rows if not SPINNERS.search(row["name"]))
    return Counter((row["name"], row["wave_instructions"]) for row in steady)


def test_the_driver_binds_with_no_trouble_and_rocminfo_shows_the_gpu(guest):
    listing = guest.run("rocminfo").text.partition("Agent 2")[2]
    assert re.search(r"Name: +gfx90a", listing)
    assert re.search(r"Compute Unit: +104 ", listing)
    assert "Initialized amdgpu" in guest.log
    assert guests.troubles(guest.log) == []


def test_square_does_the_same_work_as_without_a_guest(guest, tmp_path):
    square = hip.compile_hip(hip.EXAMPLES / "square.hip")
    hip.run(square, options=["-d", tmp_path])
    outcome = guest.run(square)
    assert "PASSED" in outcome.text
    assert len(outcome.kernels) == 1
    assert work_of(outcome.kernels) == work_of(kernel_rows(tmp_path))


@pytest.mark.parametrize("name", ["memory", "streams", "modules", "host_calls", "execution"])
def test_a_program_of_the_host_api_passes_with_the_same_work(guest, tmp_path, name):
    """`host_calls` has printf, and `execution` has scratch."""
    declared = re.findall(r"^CASE\((\w+)\)", (PROGRAMS / f"{name}.hip").read_text(), re.MULTILINE)
    cases = [case for case in declared if case not in NEEDS_SVM]
    command = [compile_program(name), *cases]
    if name == "modules":
        source = PROGRAMS / "module_kernels.hip"
        binary = hip.compile_hip(source, flags=["--genco"])
        command[:0] = "env", f"MODULE_SOURCE={source}", f"MODULE_BINARY={binary}"
    usual = hip.run(*command, gpu="mi210", options=["-d", tmp_path])
    outcome = guest.run(*command)
    assert re.findall(r"^PASSED (\w+)", outcome.text, re.MULTILINE) == cases
    assert sorted(outcome.text.splitlines()) == sorted(usual.stdout.splitlines())
    assert len(outcome.kernels) == len(kernel_rows(tmp_path))
    assert work_of(outcome.kernels) == work_of(kernel_rows(tmp_path))


def test_events_measure_the_same_times_as_without_a_guest(guest, work):
    assert guest.run(work, "events").text == hip.run(work, "events").stdout


def test_a_kernel_runs_for_30_seconds_while_another_process_starts_and_works(guest, work):
    outcome = guest.run(work, "long", "30", f"{work} steps")
    assert outcome.text.count(" right\n") == 6
    assert outcome.text.endswith("counts agree\n")
    long, *steps = outcome.kernels
    assert float(long["host_seconds"]) >= 30
    assert len(steps) == 6
    assert long["process"] not in {row["process"] for row in steps}


def test_two_processes_work_at_once(guest, work):
    outcome = guest.run("sh", "-c", f"{work} steps & {work} steps && wait $!")
    assert outcome.text.count(" right\n") == 12
    assert sorted(Counter(row["process"] for row in outcome.kernels).values()) == [6, 6]


def test_the_kernel_of_a_killed_process_is_cancelled(guest, work):
    outcome = guest.run(work, "long", "0", "kill -9 $PPID", status=137)
    outcome.kernels += guest.run("sleep", "3").kernels
    assert [row["status"] for row in outcome.kernels] == ["cancelled"]


def test_nothing_so_far_has_troubled_the_driver(guest):
    assert guests.troubles(guest.log) == []


def test_a_wild_address_is_a_page_fault_in_the_log(guest, work):
    outcome = guest.run(work, "wild", status=134)
    assert "wavetank: memory fault in kernel" in outcome.text
    assert "Memory access fault by GPU" in outcome.text
    fault = r"page fault.*\n.*for process work.*\n.*at address 0x0000123456789000"
    assert re.search(fault, guest.log)


def test_a_trap_ends_its_program_alone(guest):
    outcome = guest.run(compile_program("bad_inputs"), "trap", status=134)
    assert "HSA_STATUS_ERROR_EXCEPTION" in outcome.text


def test_the_files_of_the_host_are_read_only_but_for_the_working_folder(guest, tmp_path):
    (tmp_path / "given").write_text("from the host\n")
    assert guest.run("cat", tmp_path / "given").text == "from the host\n"
    guest.run("sh", "-c", "echo from the guest > made")
    assert (guest.results.parent / "made").read_text() == "from the guest\n"
    guest.run("touch", tmp_path / "temporary")
    assert not (tmp_path / "temporary").exists()
    refused = hip.REPOSITORY / "build" / "written-by-a-guest"
    assert "Read-only" in guest.run("touch", refused, status=1).text


def test_there_is_no_network(guest):
    assert guest.run("ls", "/sys/class/net").text == "lo\n"


def test_copies_go_through_a_users_sdma_queue_and_into_the_trace(work, tmp_path):
    guests.run(work, "steps", folder=tmp_path, options=["--trace", "csv"])
    hip.run(work, "steps", options=["--trace", "csv", "-d", tmp_path / "usual"])
    in_guest, usual = (
        Counter(row["Direction"] for row in csv.DictReader(trace.read_text().splitlines()))
        for trace in (tmp_path / it / "memory_copy_trace.csv" for it in ("wavetank-out", "usual"))
    )
    assert in_guest == usual
    assert (usual["MEMORY_COPY_HOST_TO_DEVICE"], usual["MEMORY_COPY_DEVICE_TO_HOST"]) == (1, 6)
