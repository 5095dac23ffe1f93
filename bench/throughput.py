"""Times each kernel under wavetank beside the same work in C."""

import csv
import json
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.report import Goal, figure, print_row
from tests.support import hip
from tests.support.stacks import Stack

KERNELS = ("stream", "gemm", "stencil", "reduction", "mandelbrot", "gather", "histogram")

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Timing:
    """The best time of one launch, and of one call of its C counterpart."""

    gpu_seconds: float
    c_seconds: float
    wave_instructions: int

    @property
    def instruction_rate(self) -> float:
        return self.wave_instructions / self.gpu_seconds


def build(target: str) -> Path:
    flags = ("-O3", "-march=native", "-c")
    host = hip.build("gcc", *flags, _FOLDER / "host_kernels.c", name="host_kernels.o")
    if target == "gfx942":
        return Stack(target).compile(
            _FOLDER / "kernels.hip", [target], "-O3", "-x", "none", str(host)
        )
    device = hip.compile_hip(
        _FOLDER / "kernels.hip", targets=[target], flags=["-O3", "-c"], name="kernels.o"
    )
    return hip.compile_hip(device, host, targets=[target])


def measure(target: str, kernel: str, threads: int, rounds: int) -> Timing:
    """Run one kernel; the program itself fails if its results differ from those of C."""
    with tempfile.TemporaryDirectory() as results:
        options = ["--threads", str(threads), "-d", results]
        output = hip.run(build(target), kernel, str(rounds), gpu=target, options=options).stdout
        with open(Path(results, "kernels.csv"), newline="") as table:
            first_launch = next(csv.DictReader(table))
    return Timing(**json.loads(output), wave_instructions=int(first_launch["wave_instructions"]))


def report(target: str, kernels: Sequence[str], threads: int, rounds: int) -> None:
    """Print a row for each kernel on one thread and, if `threads` is more, on that many."""
    columns = ["C, ms", "1 thread, ms", "times C", "M wave instr./s"]
    if threads > 1:
        columns += [f"{threads} threads, ms", "speed-up"]
    print_row("kernel", columns)
    ratios, rates, speedups = [], [], []
    for kernel in kernels:
        single = measure(target, kernel, 1, rounds)
        ratios.append(single.gpu_seconds / single.c_seconds)
        rates.append(single.instruction_rate / 1e6)
        cells = [1e3 * single.c_seconds, 1e3 * single.gpu_seconds, ratios[-1], rates[-1]]
        if threads > 1:
            several = measure(target, kernel, threads, rounds)
            speedups.append(single.gpu_seconds / several.gpu_seconds)
            cells += [1e3 * several.gpu_seconds, speedups[-1]]
        print_row(kernel, [f"{cell:.2f}" for cell in cells])
    print("\nGeometric means")
    mean = statistics.geometric_mean
    figure("one thread against C", mean(ratios), "x", Goal.at_most(25))
    figure("wave instructions a second, one thread", mean(rates), "M")
    if speedups:
        goal = Goal.at_least(1.6) if threads == 2 else None
        figure(f"{threads} threads against one", mean(speedups), "x", goal)
