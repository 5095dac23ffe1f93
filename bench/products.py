"""Times products on the matrix cores beside NumPy's f32 BLAS, each on one thread."""

import os
import subprocess
import sys
from pathlib import Path

from bench import steady
from bench.report import Goal, Table, figure
from tests.support.stacks import Stack

_FOLDER = Path(__file__).parent
_TARGETS = ("gfx90a", "gfx942")
_ROUNDS = 5
_BLAS = """
import sys, timeit, numpy
a, b, product = numpy.ones((3, int(sys.argv[1]), int(sys.argv[1])), numpy.float32)
print(min(timeit.repeat(lambda: numpy.matmul(a, b, out=product), number=1, repeat=10)))
"""


def build(target: str) -> Path:
    return Stack("gfx942").compile(_FOLDER / "matrix_cores.hip", [target], "-O3")


def report_matrix_cores(target: str) -> None:
    if target not in _TARGETS:
        print(f"  not run: it is for {' and '.join(_TARGETS)}")
        return
    slowest = _report(target, build(target))
    figure("against NumPy, the slower of the two", slowest, "x", Goal.at_most(3))


def report_rocblas(target: str) -> None:
    stack = Stack("newest")
    if target not in _TARGETS or not stack.is_unpacked:
        print(f"  not run: it is for {' and '.join(_TARGETS)}, after `make test-libraries`")
        return
    program = stack.compile(_FOLDER / "rocblas.hip", [target], "-O3", "-lrocblas")
    _report(target, stack.command("with-rocm"), program)


def _report(target: str, *program: Path) -> float:
    """Print a row for each type of input, and return the highest ratio."""
    table = Table("inputs", "NumPy, ms", "wavetank, ms", "times NumPy", "GFLOP/s")
    ratios = []
    for inputs in ("f16", "f32"):
        figures = steady.figures(*program, inputs, str(_ROUNDS), "warm-up", gpu=target, threads=1)
        seconds, size = figures["gpu_seconds"], int(figures["size"])
        blas = _blas_seconds(size)
        ratios.append(seconds / blas)
        table.row(inputs, 1e3 * blas, 1e3 * seconds, ratios[-1], 2e-9 * size**3 / seconds)
    print()
    return max(ratios)


def _blas_seconds(size: int) -> float:
    """In a process of its own, since BLAS libraries count their threads as they load."""
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    command = [sys.executable, "-c", _BLAS, str(size)]
    return float(subprocess.check_output(command, env=os.environ | one_thread))
