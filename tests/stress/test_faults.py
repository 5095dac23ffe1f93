"""Runs that are killed, or run out of disk or memory: none hangs, litters or passes for whole."""

import json
import os
import random
import signal
import subprocess
import time

import psutil
import pytest

from tests.support import background, hip
from tests.support.command import wavetank

PASSED, KERNELS = "PASSED mixed_work\n", 150
RECORDING = ["--checkpoint-at-kernel", "100"]
TRACING = ["--trace", "ctf,perfetto,csv"]
KINDS = {
    "functional": [],
    "traced": TRACING,
    "checked": ["--check", "all"],
    "timed": ["--mode", "timing", "--set", "cu.count=8", *RECORDING],
}


def is_whole(folder):
    """What says that it is finished must be; what does not must not be taken for finished."""
    path = folder / "run.json"
    if checkpoints := list(folder.glob("checkpoint/checkpoint.wavetank")):
        replay = [hip.WAVETANK, "replay", *checkpoints, "--mode", "functional", "-d", folder / "r"]
        result = subprocess.run(replay, capture_output=True, text=True)
        assert result.returncode == 0 or "has no kernels" in result.stderr, result.stderr
    if not path.exists() or not json.loads(path.read_text())["finished"]:
        return False
    assert len((folder / "kernels.csv").read_text().splitlines()) == 1 + KERNELS
    wavetank("report", folder)
    return True


@pytest.mark.parametrize("kind", KINDS)
def test_either_process_is_killed_at_random_moments(load, kind, tmp_path):
    generator, temporary = random.Random(kind), tmp_path / "temporary"
    temporary.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    for _ in range(2):  # The first fills the cache.
        began = time.monotonic()
        options = [*KINDS[kind], "-d", (unbroken := tmp_path / str(began))]
        assert hip.run(load, "mixed_work", options=options).stdout == PASSED
    seconds, cut_short = time.monotonic() - began, 0
    assert is_whole(unbroken)
    shared_memory = set(os.listdir("/dev/shm"))
    for attempt in range(12):
        options = [*KINDS[kind], "-d", (folder := tmp_path / f"killed-{attempt}")]
        with background.start(load, "mixed_work", options=options, env=environment) as run:
            time.sleep(generator.uniform(0, seconds))
            kill_one(run, load.name if attempt % 2 else None)
            output = run.process.stdout.read()
            status, errors = run.ending()
        assert status in (0, -signal.SIGKILL) and "Traceback" not in errors
        assert not is_whole(folder) if output != PASSED else status or is_whole(folder)
        cut_short += output != PASSED
    assert cut_short
    # ROCm's compiler library leaves a folder if its program is killed, as it does on hardware.
    assert all(name.startswith("comgr-") for name in os.listdir(temporary))
    assert set(os.listdir("/dev/shm")) <= shared_memory


def kill_one(run, child_name):
    """The child with that name if it is there, and otherwise wavetank."""
    try:
        parent = psutil.Process(run.process.pid)
        next((it for it in parent.children() if it.name() == child_name), parent).kill()
    except psutil.NoSuchProcess:
        pass


@pytest.mark.parametrize("kib", [4, 16, 32, 128, 512, 65536])
@pytest.mark.parametrize("kind", ["traced", "timed"])
def test_a_full_disk(load, kind, kib, tmp_path):
    """The disk is a small tmpfs, in a mount namespace that ends with the run."""
    disk, kept = tmp_path / "disk", tmp_path / "kept"
    disk.mkdir()
    script = """
        mount -t tmpfs -o "size=$1k" tmpfs "$2" || exit 99
        disk=$2 kept=$3; shift 3
        "$@"; status=$?
        cp -r "$disk" "$kept"; exit $status
    """
    run = hip.run_command(load, "mixed_work", options=[*KINDS[kind], "-d", disk])
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", str(kib)]
    result = subprocess.run([*command, disk, kept, *run], capture_output=True, text=True)
    assert is_whole(kept) == (result.returncode == 0), result.stderr
    if result.returncode:
        assert result.returncode == 125 and "Traceback" not in result.stderr, result.stderr
        assert "No space left on device" in result.stderr
    assert result.returncode or kib > 32
    assert not result.returncode or kib < 65536
    assert not list(kept.rglob(".*"))


def test_a_full_disk_under_the_cache_costs_only_time(load, tmp_path):
    script = 'mount -t tmpfs -o size=8k tmpfs "$WAVETANK_CACHE_DIR" && exec "$@"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    environment = os.environ | {"WAVETANK_CACHE_DIR": str(tmp_path)}
    command += hip.run_command(load, "mixed_work")
    assert subprocess.check_output(command, env=environment, text=True) == PASSED


@pytest.mark.parametrize("mib", [64, 128, 192, 256, 384, 512, 1024, 4096])
@pytest.mark.parametrize("mode", ["functional", "timing"])
def test_the_hosts_memory_runs_out(load, mode, mib, tmp_path):
    """Only wavetank is limited: what ROCm does when it lacks memory is its own affair."""
    program = "prlimit", "--data=unlimited:", load, "mixed_work"
    run = hip.run_command(*program, options=["--mode", mode, "-d", tmp_path])
    limited = ["prlimit", f"--data={mib << 20}:", *run]
    result = subprocess.run(limited, capture_output=True, text=True, timeout=120)
    assert is_whole(tmp_path) == (result.returncode == 0), result.stderr
    if result.returncode:
        assert result.returncode == 125 and "memory" in result.stderr.splitlines()[-1], (
            result.stderr
        )
    else:
        assert result.stdout == PASSED
