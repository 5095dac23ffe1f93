"""Measures what wavetank costs apart from executing kernels: start-up, launches and waiting."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bench.report import Goal, figure
from tests.support import hip
from wavetank.isa.opcodes import opcode_names
from wavetank.isa.targets import TARGETS

_WARM_RUNS = 5
_IDLE_SECONDS = 4


def report_start_up(target: str) -> None:
    """Time `square` from command to exit with an empty handler cache, and then with a full one."""
    square = hip.compile_hip(hip.EXAMPLES / "square.hip", targets=[target])
    with tempfile.TemporaryDirectory() as cache:
        cold = _seconds_to_run(square, target, cache)
        compiled = _count_handlers(cache)
        warm = [_seconds_to_run(square, target, cache) for _ in range(_WARM_RUNS)]
        compiled_later = _count_handlers(cache) - compiled
    figure("square, cold cache", cold, "s", Goal.at_most(15))
    figure("square, warm cache", statistics.median(warm), "s", Goal.at_most(2))
    figure("handlers that the cold run compiled", compiled)
    figure("handlers that the warm runs compiled", compiled_later, goal=Goal.at_most(0))
    figure("opcodes, each with one handler or more", len(opcode_names(TARGETS[target])))


def report_launches(target: str) -> None:
    for manner, seconds in _run_part(target, "launches").items():
        figure(f"10,000 empty launches, {manner}", seconds, "s", Goal.at_most(5))


def report_waiting(target: str) -> None:
    for call, share in _run_part(target, "waits").items():
        figure(f"the program's CPU in {call}", 100 * share, "%", Goal.at_most(20))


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
    figure("wavetank's CPU beside an idle program", 100 * share, "%", Goal.at_most(5))


def _build(target: str) -> Path:
    return hip.compile_hip(Path(__file__).with_name("overheads.hip"), targets=[target])


def _run_part(target: str, part: str) -> dict[str, float]:
    figures: dict[str, float] = json.loads(hip.run(_build(target), part, gpu=target).stdout)
    return figures


def _seconds_to_run(program: Path, target: str, cache: str) -> float:
    start = time.perf_counter()
    hip.run(program, gpu=target, environment={"WAVETANK_CACHE_DIR": cache})
    return time.perf_counter() - start


def _count_handlers(cache: str) -> int:
    return sum(path.is_file() for path in Path(cache, "handlers").rglob("*"))


def _cpu_seconds(process: int) -> float:
    """The user and system time of all of a process's threads."""
    fields_after_name = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    user_ticks, system_ticks = fields_after_name[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")
