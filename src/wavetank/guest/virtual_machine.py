"""A guest that runs: QEMU, the card and the program's agent, served from one thread."""

import re
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from wavetank.device.machine import FunctionalMachine, Machine
from wavetank.device.timed.machine import TimedMachine
from wavetank.driver import annotations
from wavetank.driver.loop import Loop
from wavetank.guest.card.card import Card
from wavetank.guest.console import Console
from wavetank.guest.monitor import Monitor
from wavetank.guest.program import GuestProgram
from wavetank.guest.qemu import Qemu
from wavetank.guest.vfio_user import Server

_CAUSES = re.compile(r"(?:BUG: |Oops: |RIP: 0010:|Kernel panic)[ -~]*")
#: Those of init.sh.
_COMPLAINTS = re.compile(r"^wavetank: ([ -~]*)", re.MULTILINE)
_IDLE_SECONDS, _WAITING_SECONDS, _TIDY_SECONDS = 0.05, 0.001, 0.2


class VirtualMachine:
    """Its methods raise `ConnectionError` once QEMU has gone, which `cause_of_end` explains."""

    def __init__(
        self, qemu: Qemu, card: Card, console: Console, machine: Machine, loop: Loop
    ) -> None:
        self.qemu, self.card, self.console, self.machine = qemu, card, console, machine
        self._loop = loop
        self.program = GuestProgram(qemu.channel, loop, machine)
        self.monitor = Monitor(qemu.monitor, self.wait)
        #: When the guest last wrote to its log or reached for the card.
        self.last_sign_of_life = time.monotonic()
        #: The processes' queues get no more turns.
        self.is_halted = False
        self._held = ExitStack()
        self._held.enter_context(closing(self.program))
        loop.watch(qemu.gpu.fileno(), self._connect)
        loop.watch(qemu.console.fileno(), self._noting(console.receive))
        loop.watch(qemu.monitor.fileno(), self.monitor.receive)
        loop.watch(qemu.channel.fileno(), self._noting(self.program.receive))
        for server in qemu.file_servers():
            loop.watch(server, _hang_up)
        if isinstance(machine, FunctionalMachine):
            loop.watch(machine.fileno(), lambda: None)
        elif isinstance(machine, TimedMachine) and (workers := machine.runner.fileno()):
            loop.watch(workers, machine.runner.take_wake_up)
        machine.clock.on_move = partial(setattr, card.status, "device_ns")
        card.status.wants_annotations = any(map(machine.events.wants, annotations.KINDS))
        self._tidy()

    def close(self) -> None:
        self._held.close()

    def step(self) -> bool:
        """Give the GPU a turn, then QEMU. Say if the GPU has done anything."""
        progressed = not self.is_halted and self._poll()
        self.card.status.device_ns = self.machine.clock.now
        if waiting := self.card.waiting:
            self.card.advance()
        pause = _WAITING_SECONDS if waiting or self.machine.waiting else _IDLE_SECONDS
        self._loop.turn(0 if progressed else pause)
        return progressed

    def wait(self, condition: Callable[[], object]) -> None:
        while not condition():
            self.step()

    def cause_of_end(self) -> str:
        obituary, log = self.qemu.obituary(), self.console.text
        if "Kernel panic" in log:
            # A backtrace may have pushed the cause out of the last lines.
            return "\n  ".join(["the guest's kernel has panicked:", *_CAUSES.findall(log)[-4:]])
        if complaints := _COMPLAINTS.findall(log):
            return f"the guest cannot start: {complaints[-1]}"
        return obituary or "the guest has shut down"

    def _poll(self) -> bool:
        """In timing mode the GPU goes as fast as it can, and its clock stands still when idle."""
        machine = self.machine
        if not isinstance(machine, TimedMachine):
            return machine.poll()
        if machine.holds_kernels:
            return False
        if machine.turn(machine.clock.now):
            return True
        if has_work := machine.has_work and not machine.runner.holds_time:
            machine.run(None)
        return has_work

    def _connect(self) -> None:
        self._loop.unwatch(self.qemu.gpu.fileno())
        connection = self._held.enter_context(self.qemu.gpu.accept()[0])
        self._loop.watch(connection.fileno(), self._noting(Server(connection, self.card).serve))

    def _noting(self, receive: Callable[[], object]) -> Callable[[], None]:
        def take() -> None:
            receive()
            self.last_sign_of_life = time.monotonic()

        return take

    def _tidy(self) -> None:
        self.card.tidy()
        self._loop.call_later(_TIDY_SECONDS, self._tidy)


def _hang_up() -> None:
    raise ConnectionResetError
