"""The choices of how a run is simulated."""

from enum import StrEnum
from typing import NamedTuple


class Mode(StrEnum):
    FUNCTIONAL = "functional"
    TIMING = "timing"


class HostClock(StrEnum):
    SIMULATED = "simulated"
    REAL = "real"


class Simulation(NamedTuple):
    mode: Mode = Mode.FUNCTIONAL
    #: What the program's own clocks show in timing mode.
    host_clock: HostClock = HostClock.SIMULATED
    #: Worker threads in functional mode; None for one on each core.
    threads: int | None = None
    #: The program's calls of HIP, HSA and the driver are to be published.
    traces_calls: bool = False
