"""Traces of runs that have several threads, streams and processes, or that end badly."""

import signal
import subprocess
import time
from collections import Counter

import pytest

from tests.support import hip, traced
from tests.support.command import wavetank
from tests.support.results import kernel_rows
from tests.support.stacks import Stack
from tests.support.traced import SCALE, calls_in, ctf_events, named, table

long = pytest.mark.long


def run(folder, *case, options=(), **keywords):
    options = [*options, *traced.ALL, "-d", folder]
    return hip.run(traced.program(), *case, options=options, **keywords)


@pytest.mark.parametrize("mode", ["functional", pytest.param("timing", marks=long)])
def test_threads_and_children_are_in_one_trace(tmp_path, mode):
    run(tmp_path, "family", options=["--mode", mode])
    events = ctf_events(tmp_path)
    launches = {
        entry.fields["correlation_id"]: (entry.fields["vpid"], entry.fields["vtid"])
        for entry, _, _ in calls_in(events)
        if entry.fields["name"] == "hipLaunchKernel"
    }
    assert list(Counter(launches.values()).values()) == [10, 10, 10]
    assert len({process for process, _ in launches.values()}) == 2
    for name in ("kernel_start", "kernel_end"):
        kernels = [event.fields for event in named(events, name)]
        assert len(kernels) == 30
        assert {it["correlation_id"]: (it["vpid"], it["vtid"]) for it in kernels} == launches
    times = [it.timestamp for it in traced.perfetto_packets(tmp_path) if it.HasField("timestamp")]
    assert times == sorted(times)


def test_tracing_changes_no_simulated_time(tmp_path):
    def outcome(folder, *options):
        options = ["--mode", "timing", *options, "-d", folder]
        output = hip.run(traced.program(), "streams", "20", options=options).stdout
        return output, [row | {"process": 0, "host_seconds": 0} for row in kernel_rows(folder)]

    plain = outcome(tmp_path / "plain")
    assert outcome(tmp_path / "traced", *traced.ALL, "--trace-waves") == plain
    assert len({row["queue"] for row in plain[1]}) == 3
    rows = sorted(table(tmp_path / "traced", "kernel_trace"), key=lambda it: int(it["Dispatch_Id"]))
    assert [row["Start_Timestamp"] for row in rows] == [row["start_ns"] for row in plain[1]]


def test_more_calls_than_the_ring_holds_all_arrive(tmp_path):
    hip.run(traced.program(), "calls", "150000", options=["--trace", "csv", "-d", tmp_path])
    numbers = [int(row["Correlation_Id"]) for row in table(tmp_path, "hip_api_trace")]
    assert len(numbers) == 150000 and numbers == sorted(set(numbers))


def test_a_fault_is_in_the_trace_and_the_calls_that_it_cut_short_are_closed(tmp_path):
    run(tmp_path, "fault", status=-signal.SIGABRT)
    events = ctf_events(tmp_path)
    [fault] = named(events, "wavetank:fault")
    assert "wild(float*)" in fault.fields["report"]
    assert len(named(events, "kernel_start")) == len(named(events, "kernel_end")) == 2
    [left] = [it for entry, it, _ in calls_in(events) if "Synchronize" in entry.fields["name"]]
    assert events.index(left) > events.index(named(events, "wavetank:process_ended")[0])


def test_a_killed_program_loses_no_call(tmp_path):
    run(tmp_path, "killed", status=-signal.SIGKILL)
    assert table(tmp_path, "hip_api_trace")[-1]["Function"] == "hipDeviceSynchronize"


def test_the_trace_can_be_read_after_wavetank_is_killed(tmp_path):
    def has_caught_up():
        calls, last = tmp_path / "hip_api_trace.csv", tmp_path / "trace.pftrace"
        if not (calls.exists() and last.exists() and "Synchronize" in calls.read_text()):
            return False
        return last.stat().st_mtime_ns >= calls.stat().st_mtime_ns

    command = hip.run_command(traced.program(), "hang", options=[*traced.ALL, "-d", tmp_path])
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"waiting\n"
            deadline = time.monotonic() + 60
            while not has_caught_up():
                assert time.monotonic() < deadline
                time.sleep(0.1)
        finally:
            process.kill()
    assert [it.fields["kernel_name"] for it in named(ctf_events(tmp_path), "kernel_end")] == [SCALE]
    assert SCALE in [packet.track_event.name for packet in traced.perfetto_packets(tmp_path)]


@long
@pytest.mark.parametrize("mode", ["functional", "timing"])
def test_a_newer_rocm_is_traced_too(tmp_path, mode):
    stack = Stack("gfx942")
    program = stack.compile(traced.SOURCE, ["gfx942"], "-O2", "-g")
    options = ["--mode", mode, *traced.ALL, "-d", tmp_path]
    assert hip.run(program, "everything", options=options).stdout == "28\n"
    events = ctf_events(tmp_path)
    names = {it.fields["correlation_id"]: it.fields["name"] for it, _, _ in calls_in(events)}
    origins = [names[event.fields["correlation_id"]] for event in named(events, "kernel_end")]
    assert origins == ["hipLaunchKernel"] * 5


def test_a_later_run_removes_the_trace_and_nothing_else(tmp_path):
    (tmp_path / "kernel_stats.csv").write_text("the user's")
    wavetank("run", "--trace", "ctf", "--trace", "perfetto", "-d", tmp_path, "--", "true")
    assert ctf_events(tmp_path) == list(traced.perfetto_packets(tmp_path)) == []
    wavetank("run", "-d", tmp_path, "--", "true")
    left = {"config.toml", "kernel_stats.csv", "kernels.csv", "run.json"}
    assert {path.name for path in tmp_path.iterdir()} == left


def test_a_trace_that_cannot_be_written_fails_the_run(tmp_path):
    (tmp_path / "ctf").symlink_to(tmp_path / "nowhere")
    result = wavetank("run", "--trace", "ctf", "-d", tmp_path, "--", "true", status=125)
    assert result.stderr.startswith(f"wavetank: cannot write results to {tmp_path}")
    assert '"finished": false' in (tmp_path / "run.json").read_text()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--trace", "ctf,json"], "no format 'json'; it takes ctf,perfetto,csv"),
        (["--trace", "csv", "--mode", "timing", "--trace-waves"], "needs --trace perfetto"),
        (["--trace", "perfetto", "--trace-waves"], "needs --mode timing"),
    ],
)
def test_a_wrong_option_is_refused(options, complaint):
    assert complaint in wavetank("run", *options, "--", "true", status=2).stderr
