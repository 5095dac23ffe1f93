"""Serves a program until it ends, and sees to it that a kernel cannot keep it from ending."""

import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial

from wavetank.checks.hangs.watchdog import Watchdog
from wavetank.config import GpuConfig
from wavetank.device.events import EventStream
from wavetank.device.failures import RunEnded
from wavetank.device.machine import FunctionalMachine, Machine
from wavetank.device.modes import create_machine
from wavetank.driver.deadline import GRACE_SECONDS, Deadline
from wavetank.driver.loop import Loop
from wavetank.driver.pacing import FunctionalPacer, Pacer
from wavetank.driver.program import ASKING, Program
from wavetank.driver.server import Server
from wavetank.driver.simulation import HostClock, Mode, Simulation
from wavetank.driver.system import System
from wavetank.driver.watching import GIVEN_UP, Watching
from wavetank.messages import say


def supervise(
    program: Program,
    listener: socket.socket,
    gpus: Sequence[GpuConfig],
    simulation: Simulation,
    listeners: Sequence[Callable[[EventStream], None]],
) -> int:
    """Return the program's exit status, or the negated signal that ended it."""
    with ExitStack() as stack:
        loop = stack.enter_context(closing(Loop()))
        machine, pacer = _start(gpus, simulation, loop)
        stack.enter_context(machine)
        stack.enter_context(closing(pacer))
        system = stack.enter_context(closing(System(gpus, machine, loop)))
        system.custodian = simulation.custodian() if simulation.custodian else None
        has_pager = simulation.managed is not None and simulation.managed.needs_pager
        system.guards_memory = bool(system.custodian) and len(gpus) == 1 and not has_pager
        if simulation.mode is Mode.TIMING and not gpus[0].memory.integrated:
            from wavetank.driver.timed.paging import Paging

            system.paging = Paging(gpus[0], system.device_heaps, machine.events, pacer.status)
        server = stack.enter_context(closing(Server(listener, system, pacer)))
        for listen in listeners:
            listen(machine.events)
        deadline = Deadline(loop, machine.dispatcher)
        has_limit = simulation.timeout is not None
        watching = Watching(machine, server, gpus[0].target, has_limit=has_limit)
        watchdog = Watchdog(machine, watching, simulation.timeout)
        on_signal = partial(_take_signal, watchdog, deadline)
        loop.watch(program.fileno(), partial(program.take_signal, on_signal))
        while program.status is None:
            if deadline.missed:
                if deadline.missed == signal.SIGINT:
                    watchdog.show_running()
                say(f"a kernel is still running after {deadline.missed.name}; ending the program")
                return -deadline.missed
            try:
                server.step()
            except RunEnded as ending:
                server.flush_output()
                return ending.status
        if program.pid in watching.ended:
            return GIVEN_UP
        if program.status >= 0 and (pids := server.survivors()):
            say(f"the program has ended; ending its GPU processes: {', '.join(map(str, pids))}")
        return program.status


def _take_signal(watchdog: Watchdog, deadline: Deadline, number: int) -> None:
    if number in (signal.SIGINT, signal.SIGTERM):
        deadline.start(number)
    if number in (signal.SIGQUIT, signal.SIGTERM):
        watchdog.show_running(at_least=GRACE_SECONDS)
    elif number == ASKING and not watchdog.show_running():
        say("no kernel is running")


def _start(gpus: Sequence[GpuConfig], simulation: Simulation, loop: Loop) -> tuple[Machine, Pacer]:
    if simulation.build_machine:
        machine = simulation.build_machine()
    else:
        machine = create_machine(gpus, simulation.mode, simulation.threads)
    if isinstance(machine, FunctionalMachine):
        return machine, FunctionalPacer(machine, loop)
    from wavetank.device.timed.machine import TimedMachine
    from wavetank.driver.timed.pacing import TimedPacer

    assert isinstance(machine, TimedMachine)
    simulated = simulation.mode is Mode.TIMING and simulation.host_clock is HostClock.SIMULATED
    return machine, TimedPacer(machine, loop, simulated_clocks=simulated)
