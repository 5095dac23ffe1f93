"""Measures the timing model: its speed beside functional mode, its start-up and its memory."""

import csv
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import throughput
from bench.report import Goal, figure, print_row
from tests.support import hip
from tests.support.assembly import Kernel, assemble

_GPUS = {"mi210": "gfx90a", "mi300x": "gfx942"}
_TIMING = ("--mode", "timing")
_WARM_RUNS = 3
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
    warm = [_seconds_to_run(square, target) for _ in range(1 + _WARM_RUNS)][1:]
    figure("square, warm cache", statistics.median(warm), "s", Goal.at_most(5))
    small, large = (_peak_memory(groups) for groups in (_GROUPS, 10 * _GROUPS))
    figure("peak memory with ten times the grid", large / small, "x", Goal.at_most(1.1))


def _report_speed(gpu: str, program: Path) -> None:
    print_row(gpu, ["functional, ms", "timing, ms", "times functional", "M wave instr./s"])
    ratios, rates = [], []
    for kernel in throughput.BASIC_KERNELS:
        _, functional = _fastest_launch(program, kernel, gpu)
        instructions, timed = _fastest_launch(program, kernel, gpu, *_TIMING)
        ratios.append(timed / functional)
        rates.append(instructions / timed / 1e6)
        cells = 1e3 * functional, 1e3 * timed, ratios[-1], rates[-1]
        print_row(kernel, [f"{cell:.2f}" for cell in cells])
    mean = statistics.geometric_mean
    figure("wave instructions a second", mean(rates), "M", Goal.at_least(2))
    figure("against functional mode on one thread", mean(ratios), "x", Goal.at_most(10))


def _fastest_launch(program: Path, kernel: str, gpu: str, *options: str) -> tuple[int, float]:
    """A kernel's wave instructions, and the least host time that one of its launches took."""
    with tempfile.TemporaryDirectory() as results:
        hip.run(program, kernel, "1", gpu=gpu, options=[*options, "--threads", "1", "-d", results])
        with open(Path(results, "kernels.csv"), newline="") as table:
            rows = list(csv.DictReader(table))
    return int(rows[0]["wave_instructions"]), min(float(row["host_seconds"]) for row in rows)


def _seconds_to_run(program: Path, target: str) -> float:
    with tempfile.TemporaryDirectory() as results:
        start = time.perf_counter()
        hip.run(program, gpu=target, options=[*_TIMING, "-d", results])
        return time.perf_counter() - start


def _peak_memory(groups: int) -> int:
    code = assemble(
        "gfx942", Kernel("idle", "s_nop 0", options={"next_free_vgpr": 8, "accum_offset": 8})
    )
    command = [sys.executable, "-c", _PEAK_MEMORY, str(groups)]
    return int(subprocess.run(command, input=code, stdout=subprocess.PIPE, check=True).stdout)
