"""Very many launches, streams, runs, work-items and bytes."""

import json
import os
import subprocess

import psutil
import pytest

from tests.support import background, hip

MIB = 1 << 20


def footprint(pid):
    process = psutil.Process(pid)
    return process.memory_info().rss // MIB, process.num_fds(), process.num_threads()


def test_a_million_launches_keep_memory_and_descriptors_flat(load, tmp_path):
    seen = []
    with background.start(load, "a_million_launches", options=["-d", tmp_path]) as run:
        for _ in range(5):
            program = run.until_ready()
            seen.append((footprint(run.process.pid), footprint(program)))
            run.tell()
        assert run.process.stdout.read() == "PASSED a_million_launches\n"
        assert run.process.wait() == 0
    print("MiB, descriptors and threads of wavetank and of the program:", *seen, sep="\n")
    for first, last in zip(seen[0], seen[-1], strict=True):
        # 800,000 launches lie between these, so that a leak of 11 bytes for each would show.
        assert last[0] <= first[0] + 8 and last[1:] == first[1:]
    assert json.loads((tmp_path / "run.json").read_text())["kernels"] == 1_000_000


@pytest.mark.parametrize("queues", ["4", "64"])
@pytest.mark.parametrize("mode", ["functional", "timing"])
def test_sixty_four_streams(load, mode, queues, tmp_path):
    options, environment = ["--mode", mode, "-d", tmp_path], {"GPU_MAX_HW_QUEUES": queues}
    result = hip.run(load, "sixty_four_streams", options=options, environment=environment)
    assert result.stdout == "PASSED sixty_four_streams\n"


@pytest.mark.parametrize(
    "case",
    [
        "a_grid_of_2_to_the_31",
        "five_gib_in_one_allocation",
        "device_memory_runs_out",
        "pinned_memory_runs_out",
    ],
)
def test_sizes(load, case):
    assert hip.run(load, case).stdout == f"PASSED {case}\n"


def test_sixteen_runs_at_once_on_one_cold_cache(load, tmp_path):
    cache = tmp_path / "cache"
    environment = os.environ | {"WAVETANK_CACHE_DIR": str(cache)}
    timed = [["--mode", "timing", "-d", tmp_path / str(index)] for index in range(2)]
    commands = [hip.run_command(load, "mixed_work", options=it) for it in timed + [[]] * 14]
    runs = [subprocess.Popen(it, env=environment, stdout=subprocess.PIPE) for it in commands]
    endings = [(run.communicate()[0], run.returncode) for run in runs]
    assert endings == [(b"PASSED mixed_work\n", 0)] * 16
    entries = [path.name for path in cache.rglob("*") if path.is_file()]
    assert entries and not [name for name in entries if name.startswith(".")]
