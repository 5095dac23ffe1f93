"""Times each kernel under wavetank beside the same work in C."""

import csv
import json
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import steady
from bench.report import Goal, Table, figure
from tests.support import hip
from tests.support.stacks import Stack

KERNELS = (
    *("stream", "gemm", "stencil", "reduction", "mandelbrot", "gather", "histogram"),
    *("options", "fourier", "softmax", "nbody", "hash", "random", "sort", "search", "spmv"),
    *("atomics", "scratch", "transpose", "convolution", "scan", "bytes"),
)

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Timing:
    """The best time of one launch, and of one call of its C counterpart."""

    gpu_seconds: float
    c_seconds: float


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
    program = build(target), kernel, str(rounds), "warm-up"
    return Timing(**steady.figures(*program, gpu=target, threads=threads))


def measure_handlers(target: str, kernel: str) -> tuple[Timing, int]:
    """One round with no translation, and the wave instructions of a launch."""
    with tempfile.TemporaryDirectory() as results:
        run = hip.run(
            *(build(target), kernel, "1"),
            gpu=target,
            options=["--threads", "1", "-d", results],
            environment={"WAVETANK_TRANSLATE": "never"},
        )
        with open(Path(results, "kernels.csv"), newline="") as table:
            first_launch = next(csv.DictReader(table))
    return Timing(**json.loads(run.stdout)), int(first_launch["wave_instructions"])


def report(target: str, kernels: Sequence[str], threads: int, rounds: int) -> None:
    """Print a row for each kernel on one thread and, if `threads` is more, on that many."""
    columns = ["C, ms", "wavetank, ms", "times C", "handlers, times C", "M wave instr./s"]
    table = Table("kernel", *columns, *[f"{threads} threads, speed-up"] * (threads > 1))
    rows = []
    for kernel in kernels:
        handlers, instructions = measure_handlers(target, kernel)
        single = measure(target, kernel, 1, rounds)
        c_seconds, seconds = min(single.c_seconds, handlers.c_seconds), single.gpu_seconds
        row = [seconds / c_seconds, handlers.gpu_seconds / c_seconds, instructions / seconds / 1e6]
        if threads > 1:
            row.append(seconds / measure(target, kernel, threads, rounds).gpu_seconds)
        table.row(kernel, 1e3 * c_seconds, 1e3 * seconds, *row)
        rows.append(row)
    means = [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]
    table.row("**geometric mean**", "", "", *means)
    print()
    figure("one thread against C, geometric mean", means[0], "x", Goal.at_most(4))
    figure("one thread against C, slowest kernel", max(rows)[0], "x", Goal.at_most(12))
    if threads > 1:
        goal = Goal.at_least(1.8) if threads == 2 else None
        figure(f"{threads} threads against one", means[-1], "x", goal)
