"""What the checks cost, in time and in memory, beside a plain run on the handlers."""

import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench import throughput
from bench.report import Goal, Table, figure
from tests.support import hip

_GOALS = {"memory": 2, "all": 10}
_ROUNDS = 3
_TOUCHED_MIB = 256
_ON_HANDLERS = {"WAVETANK_TRANSLATE": "never"}


def _options(check: str | None, folder: str) -> list[str]:
    return ["--threads", "1", "-d", folder, *(["--check", check] if check else [])]


def _seconds(target: str, kernel: str, check: str | None) -> float:
    """The best time of a launch. The kernels are correct, so a finding is an error."""
    with tempfile.TemporaryDirectory() as folder:
        options = [*_options(check, folder), "--error-exitcode", "1"]
        program = throughput.build(target), kernel, str(_ROUNDS)
        run = hip.run(*program, gpu=target, options=options, environment=_ON_HANDLERS)
    return json.loads(run.stdout)["gpu_seconds"]


def _peak_mib(target: str, check: str | None) -> float:
    program = hip.compile_hip(Path(__file__).with_name("touching.hip"), targets=[target])
    with tempfile.TemporaryDirectory() as folder:
        options = _options(check, folder)
        command = hip.run_command(program, str(_TOUCHED_MIB), gpu=target, options=options)
        run = subprocess.Popen(command, env=os.environ | _ON_HANDLERS, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(run.pid, 0)
    run.returncode = os.waitstatus_to_exitcode(status)
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, command)
    return usage.ru_maxrss / 1024


def report_time(target: str, kernels: Sequence[str] = throughput.KERNELS) -> None:
    table = Table("kernel", "handlers, ms", *(f"`{check}`, times that" for check in _GOALS))
    rows = []
    for kernel in kernels:
        plain = _seconds(target, kernel, None)
        rows.append([_seconds(target, kernel, check) / plain for check in _GOALS])
        table.row(kernel, 1e3 * plain, *rows[-1])
    print()
    for (check, limit), ratios in zip(_GOALS.items(), zip(*rows, strict=True), strict=True):
        mean, goal = statistics.geometric_mean(ratios), Goal.at_most(limit)
        figure(f"{check}, geometric mean", mean, "x", goal)
        figure(f"{check}, slowest kernel", max(ratios), "x", goal)


def report_memory(target: str) -> None:
    plain = _peak_mib(target, None)
    for check in _GOALS:
        # The first run may have to compile, which takes memory of its own.
        added = min(_peak_mib(target, check) for _ in range(2)) - plain
        name = f"{check}, for each byte that is touched"
        figure(name, 1 + added / _TOUCHED_MIB, "x", Goal.at_most(4))


def report(target: str) -> None:
    report_time(target)
    report_memory(target)
