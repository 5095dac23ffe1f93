"""Times the kernels on tinygrad's emulator beside wavetank: the same gfx942 code, grid and data."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench import throughput
from bench.report import Table
from tests.support import hip

#: The only one of wavetank's targets that the emulator knows.
_TARGET = "gfx942"
#: In a checkout of tinygrad. Its packages leave the emulator out.
EMULATOR = "test/mockgpu/amd/emu.py"
_LONGEST_SECONDS = 900


def report(tinygrad: Path, kernels: Sequence[str], rounds: int) -> None:
    table = Table("kernel", "tinygrad, s", "wavetank, ms", "times faster")
    ratios, failures = [], {}
    for kernel in kernels:
        peer = _run_peer(tinygrad, kernel)
        own = throughput.measure(_TARGET, kernel, 1, rounds).gpu_seconds
        if isinstance(peer, str):
            failures[kernel] = peer
            table.row(kernel, "fails", 1e3 * own, "")
        else:
            ratios.append(peer / own)
            table.row(kernel, peer, 1e3 * own, ratios[-1])
    if ratios:
        table.row("**geometric mean**", "", "", statistics.geometric_mean(ratios))
    for kernel, reason in failures.items():
        print(f"  {kernel} on tinygrad: {reason}")


def _run_peer(tinygrad: Path, kernel: str) -> float | str:
    """The seconds that a launch takes, or else why there is no such figure."""
    program = throughput.build(_TARGET)
    environment = {"CC": shutil.which("clang") or "clang-19", "PYTHONPATH": str(tinygrad.resolve())}
    with tempfile.TemporaryDirectory() as folder:
        saving = {"BENCH_ARRAYS": folder}
        hip.run(program, kernel, "1", gpu=_TARGET, options=["-d", folder], environment=saving)
        try:
            run = subprocess.run(
                [sys.executable, "-m", "bench.peer_launch", program, folder],
                env=os.environ | environment,
                capture_output=True,
                text=True,
                timeout=_LONGEST_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return f"not finished after {_LONGEST_SECONDS} s"
    if run.returncode:
        return run.stderr.strip().rpartition("\n")[2] or f"exit status {run.returncode}"
    return float(run.stdout)
