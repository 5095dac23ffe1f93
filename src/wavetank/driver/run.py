"""One run: a program and its children on a set of GPUs, from its start to its exit."""

from __future__ import annotations

import os
import resource
import socket
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from wavetank.driver import linux
from wavetank.driver.environment import program_environment
from wavetank.driver.program import Program
from wavetank.driver.simulation import MODE_VARIABLE, NO_FALLBACK_VARIABLE, Mode, Simulation

if TYPE_CHECKING:
    from wavetank.config import GpuConfig
    from wavetank.device.events import EventStream


def run_program(
    path: Path,
    command: Sequence[str],
    gpus: Sequence[GpuConfig],
    simulation: Simulation,
    listeners: Sequence[Callable[[EventStream], None]],
) -> int:
    """Return the program's exit status, or the negated signal that ended it."""
    if simulation.mode is Mode.TIMING or simulation.custodian:
        # HIP goes through its streams in an order that depends on their addresses.
        linux.repeat_addresses()
    # An abstract socket leaves nothing behind, however the run ends.
    name = f"wavetank-{os.urandom(12).hex()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(f"\0{name}")
        listener.listen(socket.SOMAXCONN)
        environment = program_environment(
            name,
            traced=simulation.traces_calls,
            managed=simulation.managed,
            check_variables=simulation.check_variables,
        )
        environment[MODE_VARIABLE] = simulation.mode
        if not simulation.cpu_fallback:
            environment[NO_FALLBACK_VARIABLE] = "1"
        with closing(Program(path, command, environment)) as program:
            _raise_limits()
            # The simulator is imported while the program loads its own libraries.
            from wavetank.driver.supervisor import supervise

            return supervise(program, listener, gpus, simulation, listeners)


def _raise_limits() -> None:
    """Each of the program's processes costs descriptors here, and GPU memory is a huge file."""
    for limit in (resource.RLIMIT_NOFILE, resource.RLIMIT_FSIZE):
        _, hard = resource.getrlimit(limit)
        resource.setrlimit(limit, (hard, hard))
