"""Sweeps, on a local cluster and on a real scheduler with workers of its own."""

import contextlib
import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

import wavetank as package
from tests.support import hip
from tests.support.command import wavetank
from tests.support.study import rows_in
from wavetank.errors import UsageError, WavetankError

THREE_BY_THREE = "--vary", "cu.count=2,8,104", "--vary", "l2.size=512KiB,2MiB,8MiB"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(folder):
    with open(f"{folder}/sweep.csv", newline="") as file:
        return [row | {"host_seconds": ""} for row in csv.DictReader(file)]


def description(folder):
    with contextlib.suppress(FileNotFoundError), open(f"{folder}/sweep.json") as file:
        return json.load(file)
    return {}


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


@contextlib.contextmanager
def started(*command, **keywords):
    with subprocess.Popen(list(map(str, command)), **keywords) as process:
        try:
            yield process
        finally:
            process.kill()


def replays_of(process):
    """Those of its children that are replaying a point."""
    found = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{process.pid}/task"):
            with open(f"/proc/{process.pid}/task/{thread}/children") as file:
                found += map(int, file.read().split())
    return found


def test_a_point_is_a_replay_and_a_failed_one_spares_the_rest(chain):
    varied = {"cu.waves_per_simd": [8, 1], "cu.simds": [2]}
    with pytest.raises(WavetankError, match="1 of 2 points failed"):
        package.sweep(chain, varied, "out", jobs=2, exit_after_gpu_kernel=7)
    ((failed, reason),) = description("out")["failures"].items()
    assert failed == "cu.waves_per_simd=1, cu.simds=2" and "impossible launch" in reason
    assert not description("out")["finished"]
    wavetank("replay", chain, "--set", "cu.simds=2", "--set", "cu.waves_per_simd=8")
    expected = [row | {"host_seconds": ""} for row in rows_in("wavetank-out").values()][:2]
    assert table("out") == [{"cu.waves_per_simd": "8", "cu.simds": "2"} | it for it in expected]
    texts = {it.text for it in ElementTree.parse("out/sweep.svg").iter()}
    assert {"cu.waves_per_simd", "cu.simds=2", "8"} <= texts


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"cu.count": [4, 0]}, "cu.count cannot be '0'"),
        ({"l2.sze": ["1MiB"]}, "did you mean l2.size"),
        ({"l2.size": ["1MiB", "1024KiB"]}, "the same value twice"),
        ({"cu.count": [4], "l2.replacement": ["lru", __file__]}, "at cu.count=4, l2.replacement=/"),
        ({"l2.size": "1MiB"}, "a list of values"),
        ({}, "needs a parameter"),
    ],
)
def test_all_points_are_checked_first(chain, tmp_path, vary, message):
    with pytest.raises(UsageError, match=message):
        package.sweep(chain, vary, "out")
    assert not any(tmp_path.iterdir())


@pytest.mark.long
def test_an_interrupted_sweep_goes_on(chain, tmp_path):
    words = "sweep", chain, "--vary", "cu.count=2,4,8,16", "--jobs", "1", "-d", "out"
    with started(hip.WAVETANK, *words, stderr=subprocess.PIPE, text=True) as first:
        # A replay that is killed is tried again.
        os.kill(until(lambda: replays_of(first))[0], signal.SIGKILL)
        until(lambda: description("out").get("done"))
        first.terminate()
        assert "interrupted" in first.communicate()[1] and first.returncode == -signal.SIGTERM
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/points/*/kernels.csv")}
    assert len(table("out")) == 6 * len(kept) < 24 and not description("out")["finished"]
    assert f"{len(kept)} of 4 points are there already" in wavetank(*words).stderr
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert len(table("out")) == 24 and description("out")["finished"]
    assert "already" not in wavetank(*words, "--set", "l2.size=1MiB").stderr


@pytest.mark.long
def test_a_cluster_that_loses_a_worker(chain, tmp_path):
    """The checkpoint and a policy are deleted once the sweep has begun: no worker reads them."""
    policy = shutil.copy(hip.EXAMPLES / "policies/evict_newest.py", tmp_path)
    words = (
        "sweep",
        shutil.copytree(chain, "saved"),
        *THREE_BY_THREE,
        f"--set=l2.replacement={policy}",
    )
    wavetank(*words, "--jobs", "1", "-d", "serial")
    dask = sys.executable, "-m", "dask"
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with contextlib.ExitStack() as stack:
        note = tmp_path / "scheduler.json"
        stack.enter_context(
            started(*dask, "scheduler", *local, "--port", 0, "--scheduler-file", note)
        )
        address = json.loads(until(lambda: note.exists() and note.read_text()))["address"]
        sweep = stack.enter_context(started(hip.WAVETANK, *words, "--dask", address, "-d", "out"))
        until(lambda: description("out"))
        shutil.rmtree("saved")
        os.remove(policy)
        options = *local, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path / "scratch"
        lost, _ = (stack.enter_context(started(*dask, "worker", address, *options)) for _ in "ab")
        until(lambda: description("out")["done"] and replays_of(lost))
        lost.kill()
        assert description("out")["done"] < 8
        assert sweep.wait(300) == 0
    assert table("out") == table("serial") and len(table("out")) == 9 * 6
    assert len({row["cycles"] for row in table("out") if row["index"] == "7"}) >= 3
