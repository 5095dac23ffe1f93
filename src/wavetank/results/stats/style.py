"""The ways in which gem5's scripts differ in writing `stats.txt`."""

from typing import NamedTuple


class StatsStyle(NamedTuple):
    file: str = "stats.txt"
    #: The GPU is `system.cpuN`. ROCm needs three CPUs in gem5, so users' scripts look for `cpu3`.
    cpus: int = 3
    #: Dump and reset after each kernel, and not once at the end.
    each_kernel: bool = False
