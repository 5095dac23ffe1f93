"""kernels.csv, stats.txt and the summary for timed kernels whose counts are worked out by hand."""

import math

import numpy as np
import pytest

from tests.support.assembly import Kernel, assemble
from tests.support.device import BARRIER_BIT, UNMAPPED, Aql, Host, dispatch
from tests.support.results import dumps, kernel_rows, total
from wavetank.cli.text.summary import Summary
from wavetank.config import load_gpu
from wavetank.device.timed.machine import TimedMachine
from wavetank.results.folder import ResultsFolder
from wavetank.results.stats.style import StatsStyle

#: It loads four lines twice, stores to them, and reads the LDS with two lanes on each bank.
MIX = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    v_lshlrev_b32 v3, 3, v0
    s_waitcnt lgkmcnt(0)
    global_load_dword v2, v1, s[4:5]
    s_waitcnt vmcnt(0)
    global_load_dword v2, v1, s[4:5]
    ds_read_b32 v4, v3
    s_waitcnt 0
    global_store_dword v1, v2, s[4:5]
    s_mov_b32 exec_hi, 0
    v_mov_b32 v5, 0
    s_branch 1f
1:  s_nop 0
"""
SHAPE = {"cu.count": 2, "cu.clock_mhz": 1000, "l1.line_size": 64}


def simulate(path, launches=1, gpu="mi210", settings=SHAPE, *, fault=False, barrier=True, **style):
    """Launches one wave of MIX so many times, and returns the summary."""
    config = load_gpu(gpu, settings)
    kernel = Kernel("mix", MIX, "p", {"next_free_vgpr": 8, "accum_offset": None})
    if config.target in ("gfx90a", "gfx942"):
        kernel.options["accum_offset"] = 8
    folder = ResultsFolder(
        path, command=[], config=config, mode="timing", stats=StatsStyle(**style)
    )
    with folder as results, TimedMachine([config]) as machine:
        results.listen(machine.events)
        summary, host = Summary(config, machine.events), Host(machine)
        address = host.load(assemble(config.target, kernel))["mix"]
        data = UNMAPPED if fault else host.place(np.zeros(64, np.uint32))
        shape = {"grid": (64, 1, 1), "group": (64, 1, 1), "lds": 32768}
        packet = dispatch(
            address, host.pointer_argument(data), flags=BARRIER_BIT * barrier, **shape
        )
        Aql(host).run(*[packet] * launches)
    return summary.text(path)


@pytest.fixture(scope="module")
def one(tmp_path_factory):
    path = tmp_path_factory.mktemp("one")
    summary = simulate(path)
    (row,), (dump,) = kernel_rows(path), dumps(path / "stats.txt")
    return row, dump, summary


def test_the_instruction_mix(one):
    mix = {name.removesuffix("_instructions"): int(cell) for name, cell in one[0].items()
           if name.endswith("_instructions")}  # fmt: skip
    assert mix == {
        "wave": 15, "valu": 3, "matrix": 0, "salu": 1, "smem": 1, "vmem": 3, "vmem_read": 2,
        "vmem_write": 1, "vmem_atomic": 0, "flat": 3, "flat_lds": 0, "lds": 1, "gds": 0,
        "branch": 1, "other": 5,
    }  # fmt: skip


def test_occupancy_caches_and_stalls(one):
    row = one[0]
    held = row["occupancy_groups"], row["occupancy_waves"], row["occupancy_limiter"]
    assert held == ("2", "2", "LDS")
    assert (row["l1_hits"], row["l1_misses"], row["lds_bank_conflict_cycles"]) == ("4", "4", "2")
    stalls = sum(int(cell) for name, cell in row.items() if name.startswith("stall_"))
    assert int(row["issue_cycles"]) + stalls == int(row["wave_cycles"])
    assert row["cycles"] == row["duration_ns"]
    achieved = int(row["wave_cycles"]) / int(row["cycles"]) / 2
    assert float(row["achieved_waves"]) == pytest.approx(achieved, abs=1e-6)


def test_gem5s_names(one):
    row, dump, _ = one
    expected = {
        "simTicks": int(row["duration_ns"]) * 1000,
        "system.cpu3.CUs0.vALUInsts": 3,
        "system.cpu3.CUs1.vALUInsts": 0,
        "system.cpu3.CUs0.sALUInstsPerWF": 1,
        "system.cpu3.CUs0.flatVMemInsts": 3,
        "system.cpu3.CUs0.numInstrExecuted": 15,
        "system.cpu3.CUs0.vALUUtilization": 83.333333,
        "system.cpu3.CUs0.ldsBankConflictDist::2-3": 1,
        "system.cpu3.loadLatencyDist::samples": 2,
        "system.cpu3.allLatencyDist::total": 3,
        "system.cpu3.coalsrLineAddresses::mean": 4,
        "system.l1_coalescer0.coalescedAccesses": 12,
        "system.ruby.tcp_cntrl0.L1cache.m_demand_hits": 4,
        "system.ruby.tcp_cntrl0.L1cache.m_demand_accesses": 8,
    }
    assert {name: dump[name] for name in expected} == expected
    assert math.isnan(dump["system.cpu3.CUs1.vALUUtilization"])
    assert total(dump, r".*tcc_cntrl\d+\.L2cache\.m_demand_misses") == int(row["l2_misses"])
    assert dump["system.cpu3.shaderActiveTicks"] == pytest.approx(
        int(row["wave_cycles"]) * 1000, rel=0.05
    )
    hit = load_gpu("mi210").l1.latency * 1000
    assert dump["system.cpu3.loadLatencyDist::min_value"] == pytest.approx(hit, rel=0.2)


def test_the_summary(one):
    row, _, summary = one
    title, _, line = summary.split("\n")
    assert title.startswith(f"1 kernel took {int(row['duration_ns']) / 1000:.2f} us on mi210;")
    assert " 2 (LDS) " in line and " 50% " in line and line.endswith(" mix")


@pytest.mark.parametrize(
    ("gpu", "l3", "matrix"),
    [("vega64", False, False), ("mi100", False, True), ("mi300x", True, True)],
)
def test_what_a_gpu_lacks_is_absent(tmp_path, gpu, l3, matrix):
    simulate(tmp_path, gpu=gpu)
    (row,) = kernel_rows(tmp_path)
    assert ("l3_hits" in row, "matrix_instructions" in row) == (l3, matrix)
    assert ("L3CacheMemory" in (tmp_path / "stats.txt").read_text()) == l3
    assert {name for name, cell in row.items() if not cell} == {"operator", "cycles_error"}


def test_one_dump_joins_what_a_dump_for_each_kernel_keeps_apart(tmp_path):
    simulate(tmp_path, 3)
    simulate(tmp_path, 3, file="each.txt", cpus=1, each_kernel=True)
    (whole,), parts = dumps(tmp_path / "stats.txt"), dumps(tmp_path / "each.txt")
    assert [total(part, r".*\.vALUInsts") for part in parts] == [3, 3, 3]
    assert sum(part["simTicks"] for part in parts) == parts[-1]["finalTick"] == whole["simTicks"]
    for name, join in [
        ("shaderActiveTicks", sum),
        ("loadLatencyDist::samples", sum),
        ("loadLatencyDist::min_value", min),
        ("loadLatencyDist::max_value", max),
    ]:
        assert whole[f"system.cpu3.{name}"] == join(part[f"system.cpu1.{name}"] for part in parts)


def test_kernels_that_overlap_are_active_once(tmp_path):
    simulate(tmp_path, 3, barrier=False)
    (dump,) = dumps(tmp_path / "stats.txt")
    apart = sum(int(row["wave_cycles"]) for row in kernel_rows(tmp_path)) * 1000
    assert apart / 3 <= dump["system.cpu3.shaderActiveTicks"] < min(apart * 0.9, dump["simTicks"])


def test_a_kernel_that_faults_has_no_figures(tmp_path):
    summary = simulate(tmp_path, fault=True)
    (row,), (dump,) = kernel_rows(tmp_path), dumps(tmp_path / "stats.txt")
    assert (row["status"], row["cycles"], row["l1_hits"]) == ("faulted", "", "")
    assert not any(name.startswith("system") for name in dump)
    assert "no kernel was timed" in summary and "faulted" in summary


def test_the_users_counter(tmp_path):
    policy = tmp_path / "lanes.py"
    policy.write_text("def count(instruction):\n    return instruction.active_lanes == 32\n")
    simulate(tmp_path, settings=SHAPE | {"cu.counter": str(policy)})
    # The instructions after the one that halves EXEC, with s_endpgm.
    assert kernel_rows(tmp_path)[0]["lanes"] == "4"
