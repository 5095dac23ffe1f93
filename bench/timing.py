"""Measures the timing model: its speed on one thread and two, its overheads and its memory."""

import csv
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import throughput
from bench.report import Goal, Table, figure
from tests.support import hip
from tests.support.assembly import Kernel, assemble

_GPUS = {"mi210": "gfx90a", "mi300x": "gfx942"}
_TIMING = ("--mode", "timing")
_WARM_RUNS = 3
#: The launches are numbered from 0, and the first may compile handlers.
_LAST_LAUNCH = 1
_SMALL_LAUNCHES = 4000
_GROUPS = 20_000
_PEAK_MEMORY = """
import resource, sys, wavetank
gpu = wavetank.Gpu("mi300x", mode="timing")
gpu.launch(gpu.load(sys.stdin.buffer.read())["idle"], int(sys.argv[1]), 256)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def report(target: str) -> None:
    for gpu, own_target in _GPUS.items():
        _report_speed(gpu, throughput.build(own_target))
    square = hip.compile_hip(hip.EXAMPLES / "square.hip", targets=[target])
    figure("square, warm cache", _seconds_to_run(target, square), "s", Goal.at_most(5))
    launcher = hip.compile_hip(Path(__file__).with_name("small_kernels.hip"), targets=[target])
    one, more = (_seconds_to_run(target, launcher, str(n)) for n in (1, 1 + _SMALL_LAUNCHES))
    figure("a launch of four waves", 1e3 * (more - one) / _SMALL_LAUNCHES, "ms")
    small, large = (_peak_memory(groups) for groups in (_GROUPS, 10 * _GROUPS))
    figure("peak memory with ten times the grid", large / small, "x", Goal.at_most(1.1))


def _report_speed(gpu: str, program: Path) -> None:
    table = Table(gpu, "wave instructions", "1 thread, M a second", "2 threads, M a second")
    rates = []
    for kernel in throughput.KERNELS:
        alone, helped = (_launches(program, kernel, gpu, threads) for threads in (1, 2))
        if [row["cycles"] for row in alone] != [row["cycles"] for row in helped]:
            raise AssertionError(f"the cycles of {kernel} depend on the number of threads")
        rates.append((_best_rate(alone), _best_rate(helped)))
        table.row(kernel, int(alone[0]["wave_instructions"]), *rates[-1])
    for threads, column in zip(
        ("one thread", "two threads"), zip(*rates, strict=True), strict=True
    ):
        mean = statistics.geometric_mean(column)
        figure(f"wave instructions a second, {threads}", mean, "M", Goal.at_least(5))


def _launches(program: Path, kernel: str, gpu: str, threads: int) -> list[dict[str, str]]:
    options = [*_TIMING, "--threads", str(threads), "--exit-after-gpu-kernel", str(_LAST_LAUNCH)]
    with tempfile.TemporaryDirectory() as results:
        hip.run(program, kernel, "1", gpu=gpu, options=[*options, "-d", results])
        with open(Path(results, "kernels.csv"), newline="") as table:
            return list(csv.DictReader(table))


def _best_rate(rows: list[dict[str, str]]) -> float:
    return max(int(row["wave_instructions"]) / float(row["host_seconds"]) for row in rows) / 1e6


def _seconds_to_run(target: str, *program: hip.Argument) -> float:
    """The median of several runs, after one that fills the cache."""
    seconds = []
    for _ in range(1 + _WARM_RUNS):
        with tempfile.TemporaryDirectory() as results:
            start = time.perf_counter()
            hip.run(*program, gpu=target, options=[*_TIMING, "-d", results])
            seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def _peak_memory(groups: int) -> int:
    code = assemble(
        "gfx942", Kernel("idle", "s_nop 0", options={"next_free_vgpr": 8, "accum_offset": 8})
    )
    command = [sys.executable, "-c", _PEAK_MEMORY, str(groups)]
    return int(subprocess.run(command, input=code, stdout=subprocess.PIPE, check=True).stdout)
