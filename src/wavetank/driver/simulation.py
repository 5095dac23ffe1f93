"""The choices of how a run is simulated."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from wavetank.device.machine import Machine
    from wavetank.driver.custody import Custodian

#: These tell the program's processes the mode, and that `cpu_fallback` is off.
MODE_VARIABLE = "WAVETANK_MODE"
NO_FALLBACK_VARIABLE = "WAVETANK_NO_CPU_FALLBACK"


class Mode(StrEnum):
    FUNCTIONAL = "functional"
    TIMING = "timing"


class HostClock(StrEnum):
    SIMULATED = "simulated"
    REAL = "real"


class Managed(StrEnum):
    """How managed memory is served. The last three are the pager's policies."""

    HOST = "host"
    XNACK = "xnack"
    MIRROR = "mirror"
    DEVICE = "device"
    ADVISE = "advise"

    @property
    def needs_pager(self) -> bool:
        return self not in (Managed.HOST, Managed.XNACK)

    @property
    def variables(self) -> dict[str, str]:
        """What the program finds in its environment."""
        if self.needs_pager:
            return {"UTPX_MODE": self.name}
        return {"HSA_XNACK": str(int(self is Managed.XNACK))}


class Simulation(NamedTuple):
    mode: Mode = Mode.FUNCTIONAL
    #: What the program's own clocks show in timing mode.
    host_clock: HostClock = HostClock.SIMULATED
    #: Worker threads in functional mode; None for one on each core.
    threads: int | None = None
    #: The program's calls of HIP, HSA and the driver are to be published.
    traces_calls: bool = False
    #: Makes the machine, in place of the mode's own, once the program has been started.
    build_machine: Callable[[], Machine] | None = None
    #: For a checkpoint, and called after that. Each run then has the same addresses.
    custodian: Callable[[], Custodian] | None = None
    #: A PyTorch operator that has no kernel may run on the CPU.
    cpu_fallback: bool = True
    #: None leaves managed memory to the program's own environment.
    managed: Managed | None = None
    #: The seconds for which a kernel may run.
    timeout: float | None = None
    #: What the program of a checked run finds in its environment.
    check_variables: Mapping[str, str] | None = None
