"""Measures what wavetank costs apart from executing kernels: starts, launches, waits and ends."""

import json
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from bench.report import Goal, figure
from tests.support import background, hip
from wavetank.isa.opcodes import opcode_names
from wavetank.isa.targets import TARGETS

_WARM_RUNS = 5
_IDLE_SECONDS = 4


def report_start_up(target: str) -> None:
    """Time `square` from command to exit with no compiled code or bytecode, and then with both."""
    square = hip.compile_hip(hip.EXAMPLES / "square.hip", targets=[target])
    with tempfile.TemporaryDirectory() as cache:
        cold = _seconds_to_run(square, target, cache)
        compiled = _count_handlers(cache)
        warm = [_seconds_to_run(square, target, cache) for _ in range(_WARM_RUNS)]
        compiled_later = _count_handlers(cache) - compiled
    figure("square, first use", cold, "s", Goal.at_most(8))
    figure("square, warm cache", statistics.median(warm), "s", Goal.at_most(1))
    figure("handlers that the first run compiled", compiled)
    figure("handlers that the warm runs compiled", compiled_later, goal=Goal.at_most(0))
    figure("opcodes, each with one handler or more", len(opcode_names(TARGETS[target])))


def report_launches(target: str) -> None:
    for manner, batches in _run_part(target, "launches").items():
        median = 1e6 * statistics.median(batches)
        figure(f"an empty launch, {manner}", median, "us", Goal.at_most(100))
        figure("  in the best batch", 1e6 * min(batches), "us")


def report_waiting(target: str) -> None:
    for call, share in _run_part(target, "waits").items():
        figure(f"the program's CPU in {call}", 100 * share, "%", Goal.at_most(1))


def report_idle(target: str) -> None:
    command = hip.run_command(_build(target), "idle", gpu=target)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as wavetank:
        assert wavetank.stdout is not None
        wavetank.stdout.readline()
        before = _cpu_seconds(wavetank.pid)
        time.sleep(_IDLE_SECONDS)
        share = (_cpu_seconds(wavetank.pid) - before) / _IDLE_SECONDS
    if wavetank.returncode != 0:
        raise subprocess.CalledProcessError(wavetank.returncode, command)
    figure("wavetank's CPU beside an idle program", 100 * share, "%", Goal.at_most(1))


def report_ending(target: str) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        with background.start(_build(target), "endless", options=["--gpu", target]) as run:
            run.until_ready()
            start = time.perf_counter()
            run.process.send_signal(number)
            run.ending()
            seconds = time.perf_counter() - start
        figure(f"an endless kernel's run after {number.name}", seconds, "s", Goal.at_most(2))


def _build(target: str) -> Path:
    return hip.compile_hip(Path(__file__).with_name("overheads.hip"), targets=[target])


def _run_part(target: str, part: str) -> dict[str, Any]:
    figures: dict[str, Any] = json.loads(hip.run(_build(target), part, gpu=target).stdout)
    return figures


def _seconds_to_run(program: Path, target: str, cache: str) -> float:
    variables = dict.fromkeys(("WAVETANK_CACHE_DIR", "PYTHONPYCACHEPREFIX"), cache)
    variables["PYTHONDONTWRITEBYTECODE"] = ""
    start = time.perf_counter()
    hip.run(program, gpu=target, environment=variables)
    return time.perf_counter() - start


def _count_handlers(cache: str) -> int:
    return sum(path.is_file() for path in Path(cache, "handlers").rglob("*"))


def _cpu_seconds(process: int) -> float:
    times = psutil.Process(process).cpu_times()
    return times.user + times.system
