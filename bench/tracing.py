"""Measures what tracing costs a run of many small kernels, and how quick their report is."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from bench.report import Goal, figure
from tests.support import hip
from tests.support.results import kernel_rows

_KERNELS, _MANY_KERNELS = 10_000, 100_000
_ROUNDS = {"functional": 15, "timing": 3}
_TRACE = ("--trace", "ctf,perfetto,csv")


class _Cost(NamedTuple):
    seconds: float
    #: Both with the processes that it has waited for; the memory is that of the largest.
    cpu_seconds: float
    peak_memory: int


def report(target: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        plain, traced = Path(scratch, "plain"), Path(scratch, "traced")
        for mode, rounds in _ROUNDS.items():
            _run(target, 1, "--mode", mode, "-d", traced, *_TRACE)
            pairs = [
                (
                    _run(target, _KERNELS, "--mode", mode, "-d", plain),
                    _run(target, _KERNELS, "--mode", mode, "-d", traced, *_TRACE),
                )
                for _ in range(rounds)
            ]
            wall = statistics.median(after.seconds / before.seconds for before, after in pairs)
            cpu = statistics.median(after.cpu_seconds / it.cpu_seconds for it, after in pairs)
            figure(f"10,000 kernels, {mode}", statistics.median(it.seconds for it, _ in pairs), "s")
            figure("all three formats add to its time", 100 * (wall - 1), "%", Goal.at_most(10))
            figure("and to its CPU time", 100 * (cpu - 1), "%")
        rows = list(zip(kernel_rows(plain), kernel_rows(traced), strict=True))
        for column in ("cycles", "start_ns"):
            differing = sum(before[column] != after[column] for before, after in rows)
            figure(f"kernels whose {column} it changes", differing, goal=Goal.at_most(0))


def report_many(target: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        results, page = Path(scratch, "results"), Path(scratch, "report.html")
        few, many = (
            _run(target, count, "--mode", "timing", "-d", results, *_TRACE)
            for count in (_KERNELS, _MANY_KERNELS)
        )
        growth = many.peak_memory / few.peak_memory
        figure("peak memory with ten times the traced kernels", growth, "x", Goal.at_most(1.2))
        cost = _measure(str(hip.WAVETANK), "report", str(results), "--html", str(page))
        figure("report of 100,000 kernels, with its page", cost.seconds, "s", Goal.at_most(10))
        figure("size of that page", page.stat().st_size / 1e6, "MB")


def _run(target: str, count: int, *options: hip.Argument) -> _Cost:
    program = hip.compile_hip(Path(__file__).with_name("small_kernels.hip"), targets=[target])
    return _measure(*hip.run_command(program, str(count), gpu=target, options=options))


def _measure(*command: str) -> _Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return _Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
