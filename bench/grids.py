"""Times one light kernel on ever larger grids, on one thread and on two."""

from pathlib import Path

from bench import steady
from bench.report import Goal, Table, figure
from tests.support import hip

_GROUPS = ("100", "1000", "10000", "100000")


def report(target: str) -> None:
    program = hip.compile_hip(Path(__file__).with_name("grids.hip"), targets=[target])
    one, two = (steady.figures(program, *_GROUPS, gpu=target, threads=count) for count in (1, 2))
    table = Table("work-groups", "1 thread, ms", "2 threads, speed-up", "peak memory, MiB")
    for groups, (seconds, kibibytes) in one.items():
        table.row(f"{int(groups):,}", 1e3 * seconds, seconds / two[groups][0], kibibytes / 1024)
    print()
    (seconds, memory), (more_seconds, more_memory) = (one[groups] for groups in _GROUPS[-2:])
    figure("time with ten times the grid", more_seconds / seconds, "x", Goal.at_most(11))
    figure("peak memory with ten times the grid", more_memory / memory, "x", Goal.at_most(1.01))
