"""Times Triton kernels and PyTorch on the GPU beside PyTorch's own CPU code, each on one thread."""

import importlib.util
import sys

from bench import steady
from bench.report import Table, figure

_TARGETS = ("gfx90a", "gfx942")
_WORK = {"matmul": "Triton matmul", "attention": "Triton attention", "nanogpt": "nanoGPT step"}
_LAUNCHES = {"triton-launch": "a tiny Triton kernel", "pytorch-launch": "a tiny PyTorch operator"}


def report(target: str) -> None:
    if target not in _TARGETS or not importlib.util.find_spec("triton"):
        print(f"  not run: it is for {' and '.join(_TARGETS)}, after `make .venv/pytorch`")
        return
    figures = steady.figures(sys.executable, "-m", "bench.framework_work", gpu=target, threads=1)
    table = Table("work", "PyTorch on the CPU, ms", "wavetank, ms", "times the CPU")
    for name, title in _WORK.items():
        gpu, cpu = figures[name]
        table.row(title, 1e3 * cpu, 1e3 * gpu, gpu / cpu)
    print()
    for name, title in _LAUNCHES.items():
        figure(f"{title}, from Python", 1e6 * figures[name][0], "us")
