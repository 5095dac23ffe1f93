"""Faults, migration and the link in timing mode, against figures worked out by hand."""

import csv
import json
from typing import NamedTuple

import pytest

from tests.support import hip
from tests.support.command import wavetank
from tests.support.hip_cases import paging_program
from tests.support.results import dumps, kernel_rows

MIB = 1 << 20
BLOCK = 2 * MIB
#: The MI210's parameters, in microseconds.
FAULT = 30
MOVE = BLOCK / 4096 * 0.25 + BLOCK / 22_000


class Run(NamedTuple):
    microseconds: list[float]
    kernels: list[dict[str, str]]
    paging: dict[str, int]
    stderr: str

    def column(self, name):
        return [int(row[name]) for row in self.kernels]


@pytest.fixture
def run(tmp_path):
    def run(policy, steps, *options, gpu="mi210", **environment):
        options = [*["--managed", policy] * bool(policy), "--mode=timing", "-d", tmp_path, *options]
        result = hip.run(
            paging_program(), *steps.split(), gpu=gpu, options=options, environment=environment
        )
        paging = json.loads((tmp_path / "run.json").read_text()).get("paging", {})
        times = list(map(float, result.stdout.split()))
        return Run(times, kernel_rows(tmp_path), paging, result.stderr)

    return run


def trace_rows(folder, name):
    with open(folder / f"{name}.csv", newline="") as file:
        return list(csv.DictReader(file))


def test_blocks_follow_whoever_touches_them(run, tmp_path):
    steps = "kernel-on-half kernel kernel read kernel to-host kernel"
    result = run("xnack", steps, "--trace=csv")
    assert result.column("page_faults") == [2, 2, 0, 1, 1]
    assert result.column("migrated_bytes") == [2 * BLOCK, 2 * BLOCK, 0, BLOCK, BLOCK]
    _, faulting, plain, reading, *_ = result.microseconds
    assert faulting - plain == pytest.approx(2 * (FAULT + MOVE), abs=3)
    assert reading == pytest.approx(FAULT + MOVE, abs=1)

    totals = {"gpu_faults": 6, "host_faults": 1, "prefetched_bytes": BLOCK, "evicted_bytes": 0}
    totals |= {"bytes_to_gpu": 6 * BLOCK, "bytes_to_host": 2 * BLOCK}
    assert totals.items() <= result.paging.items()
    [dump] = dumps(tmp_path / "stats.txt")
    assert {name: dump[f"system.paging.{name}"] for name in totals} == totals
    causes = [row["Cause"] for row in trace_rows(tmp_path, "page_migration_trace")]
    assert causes == [*["gpu_fault"] * 4, "host_fault", "gpu_fault", "prefetch", "gpu_fault"]
    report = wavetank("report", tmp_path).stdout
    assert "Bound by page faults" in report
    assert "6 GPU faults, 1 host fault" in report and "6 GPU faults" in result.stderr


def test_the_parameters_of_a_fault(run):
    settings = ["paging.block_size=512KiB", "paging.fault_ns=1000", "paging.page_ns=2000"]
    result = run(None, "copy kernel kernel", *(f"--set={it}" for it in settings), HSA_XNACK="1")
    assert result.column("page_faults") == [8, 8, 0]
    each = 1 + 128 * 2 + 512 * 1024 / 22_000
    assert result.microseconds[1] - result.microseconds[2] == pytest.approx(8 * each, abs=3)


def test_without_xnack_only_a_prefetch_brings_pages(run):
    result = run("host", "kernel to-gpu kernel read kernel")
    assert result.column("page_faults") == [0, 0, 0]
    # Each page has a line read and a sector written. Arguments come over the link too.
    assert [traffic // (64 + 64) // 512 for traffic in result.column("link_bytes")] == [4, 0, 1]
    assert result.microseconds[1] == pytest.approx(FAULT + 4 * MOVE, abs=10)


@pytest.mark.parametrize(("advice", "faults"), [("prefer-host", 4), ("in-place", 0)])
def test_advice_keeps_pages_on_the_host(run, advice, faults):
    result = run("xnack", f"{advice} kernel kernel")
    assert result.column("page_faults") == [faults, 0]
    assert result.column("migrated_bytes") == [0, 0]
    assert min(result.column("link_bytes")) >= 2048 * 128


def test_the_oldest_blocks_make_room(run, tmp_path):
    result = run("xnack", "kernel crowd kernel kernel", "--set=memory.capacity=64MiB")
    assert result.column("evicted_bytes")[0] == 0
    assert result.column("evicted_bytes")[2] == result.column("migrated_bytes")[2] > 0
    assert result.paging["bytes_to_gpu"] - result.paging["evicted_bytes"] in (2 * BLOCK, 3 * BLOCK)
    assert "had to be evicted" in " ".join(wavetank("report", tmp_path).stdout.split())


def test_memory_from_malloc_migrates(run):
    result = run("xnack", "malloc kernel kernel write kernel")
    assert result.column("migrated_bytes") == [4 * BLOCK, 0, BLOCK]
    assert result.paging["host_faults"] == 1


def test_an_apu_has_one_memory(run):
    result = run("xnack", "to-gpu kernel read kernel", gpu="raven")
    assert result.column("link_bytes") == result.column("page_faults") == [0, 0]
    assert not result.paging


def test_reads_ask_for_their_data_over_the_link(run, tmp_path):
    """A copy's writes share their direction with 24 bytes for each 128 that it reads."""
    result = run("host", "copy add", gpu="radeon-vii")
    copying, adding = result.column("duration_ns")
    assert 2 * BLOCK / copying == pytest.approx(2 * 13 * 128 / (128 + 24), rel=0.05)
    assert 3 * BLOCK / adding == pytest.approx(1.5 * 13, rel=0.05)
    report = " ".join(wavetank("report", tmp_path).stdout.split())
    assert "Bound by the host link" in report and "--managed mirror" in report

    settings = "--set=link.request_size=32", "--set=link.read_size=64"
    [copying] = run("host", "copy", *settings, gpu="radeon-vii").column("duration_ns")
    assert 2 * BLOCK / copying == pytest.approx(2 * 13 * 64 / (64 + 32), rel=0.05)


def test_a_gpu_without_xnack(run):
    command = "run", "--gpu=radeon-vii", "--managed=xnack", "--", paging_program()
    assert "radeon-vii has no XNACK" in wavetank(*command, status=2).stderr
    assert run(None, "kernel", gpu="radeon-vii", HSA_XNACK="1").column("page_faults") == [0]
    given = run("xnack", "kernel", "--set=paging.xnack=true", gpu="radeon-vii")
    assert given.column("page_faults") == [4]


@pytest.mark.parametrize("policy", ["mirror", "device", "advise"])
def test_the_pager_keeps_kernels_off_the_link(run, policy):
    result = run(policy, "write kernel read kernel")
    assert max(result.column("link_bytes")) < 4096
    assert "wavetank pager" not in result.stderr


def test_the_mirror_copies_only_what_has_changed(run, tmp_path):
    steps = "kernel read kernel kernel write fill-elsewhere read kernel"
    run("mirror", steps, "--trace=csv")
    calls = [row["Function"] for row in trace_rows(tmp_path, "hip_api_trace")]
    assert calls.count("hipLaunchKernel") == 4
    copies = [row["Direction"] for row in trace_rows(tmp_path, "memory_copy_trace")]
    directions = [copy.removeprefix("MEMORY_COPY_") for copy in copies if "HOST" in copy]
    assert directions[-3:] == ["DEVICE_TO_HOST", "DEVICE_TO_HOST", "HOST_TO_DEVICE"]
    assert directions.count("DEVICE_TO_HOST") == 2
