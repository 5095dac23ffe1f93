"""One run in a guest, from the boot or a checkpoint to the program's exit."""

import os
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from wavetank.config import GpuConfig
from wavetank.device.events import Unrepeatable
from wavetank.device.failures import RunEnded
from wavetank.device.machine import Machine
from wavetank.driver import linux
from wavetank.driver.deadline import Deadline
from wavetank.driver.loop import Loop
from wavetank.errors import WavetankError
from wavetank.guest import boot, snapshot
from wavetank.guest.card.card import Card
from wavetank.guest.card.memory import MemoryFile
from wavetank.guest.console import LOG_NAME, Console
from wavetank.guest.options import GuestOptions, may_use_kvm
from wavetank.guest.parts import Parts
from wavetank.guest.qemu import Board, Boot, Qemu
from wavetank.guest.signals import WATCHED
from wavetank.guest.snapshot import Snapshot
from wavetank.guest.virtual_machine import VirtualMachine
from wavetank.messages import say

#: How long a guest may take to pass a signal on, before it is taken to have hung.
_SIGNAL_SECONDS = 10.0
_FINISH_SECONDS, _LOOK_SECONDS = 30.0, 0.2


class Job(NamedTuple):
    """What is to run, and on what."""

    path: Path
    command: Sequence[str]
    gpu: GpuConfig
    mode: str
    options: GuestOptions
    parts: Parts
    #: Where the log goes.
    results: Path


class _Interrupted(Exception):
    """A signal ends the run, since it cannot end the program."""

    def __init__(self, number: int) -> None:
        self.number = number


class GuestRun:
    """`signals.block` must have been called."""

    def __init__(self, job: Job, machine: Machine, restored: Snapshot | None) -> None:
        self._job, self._machine, self._restored = job, machine, restored
        self._store: Callable[[Snapshot], None] | None = None
        options = job.options
        self._board = Board(options.cpus, options.memory_gib, may_use_kvm(options))
        if restored:
            self._board = restored.state.board

    def __enter__(self) -> Self:
        job, machine, restored = self._job, self._machine, self._restored
        with ExitStack() as held:
            self._ram = MemoryFile("the guest's RAM", self._board.memory_gib << 30)
            card = held.enter_context(closing(Card(job.gpu, machine, self._ram)))
            start = None
            if restored:
                snapshot.fill(self._ram, restored.ram)
                snapshot.fill(card.memory, restored.gpu_memory)
            else:
                kernel = job.options.kernel or job.parts.kernel
                files = boot.initramfs(kernel, job.parts.busybox, card.chip, job.options)
                start = Boot(kernel, boot.command_line(job.options), files)
            qemu = held.enter_context(closing(Qemu(job.parts, self._board, self._ram, start)))
            console = held.enter_context(closing(Console(qemu.console, job.results / LOG_NAME)))
            self._loop = loop = held.enter_context(closing(Loop()))
            self._guest = VirtualMachine(qemu, card, console, machine, loop)
            held.enter_context(closing(self._guest))
            self._deadline = Deadline(loop, machine.dispatcher)
            signals = linux.open_signals(WATCHED)
            held.callback(os.close, signals)
            loop.watch(signals, partial(self._take_signal, signals))
            self._held = held.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    def checkpoint(self, store: Callable[[Snapshot], None]) -> None:
        """Have the machine saved as soon as can be. Later kernels are to be held until `store`."""
        self._store = store

    def run(self) -> int:
        """Return the program's exit status, or the negated signal that ended it."""
        if self._job.mode == "timing":
            self._machine.events.publish(Unrepeatable())
        try:
            try:
                self._start()
                return self._serve()
            except RunEnded as ending:
                self._finish()
                return ending.status
        except _Interrupted as interruption:
            return -interruption.number
        except ConnectionError:
            raise self._failure(self._guest.cause_of_end()) from None

    def _start(self) -> None:
        job, guest = self._job, self._guest
        self._loop.call_later(job.options.boot_seconds, self._check_life)
        if self._restored:
            snapshot.resume(guest, self._restored.state)
        else:
            guest.wait(lambda: guest.program.is_ready)
            guest.program.start(job.path, job.command, job.mode)
        self._loop.cancel(self._check_life)

    def _check_life(self) -> None:
        patience = self._job.options.boot_seconds
        if (left := self._guest.last_sign_of_life + patience - time.monotonic()) <= 0:
            silence = f"it has shown no sign of life for {patience} s (see --boot-timeout)"
            raise self._failure(f"the guest does not boot: {silence}")
        self._loop.call_later(left, self._check_life)

    def _failure(self, cause: str) -> WavetankError:
        lines = [cause, self._guest.console.ending()]
        if self._board.kvm and not self._guest.program.is_ready:
            lines.append("KVM was in use, and --no-kvm does without it.")
        return WavetankError("\n".join(lines))

    def _serve(self) -> int:
        guest = self._guest
        while guest.program.status is None:
            if store := self._store:
                self._store = None
                snapshot.save(guest, self._board, self._ram, store)
            guest.step()
        return guest.program.status

    def _finish(self) -> None:
        """The program gets to write out what it has buffered, while the GPU stands still."""
        guest, deadline = self._guest, time.monotonic() + _FINISH_SECONDS
        guest.is_halted = True
        guest.program.finish()
        while guest.program.status is None and time.monotonic() < deadline:
            try:
                guest.program.take_messages()
                guest.step()
            except RunEnded:
                continue

    def _take_signal(self, signals: int) -> None:
        record, program = linux.read_signal(signals), self._guest.program
        number = record.number
        if number == signal.SIGWINCH:
            program.resize()
        elif signal.getsignal(number) == signal.SIG_IGN:
            pass
        elif not program.is_ready:
            raise _Interrupted(number)
        else:
            program.signal(number, to_group=record.from_terminal)
            self._loop.call_later(_SIGNAL_SECONDS, partial(self._check_delivery, number))
            if number in (signal.SIGINT, signal.SIGTERM):
                self._deadline.start(number)
                self._check_kernels()

    def _check_kernels(self) -> None:
        if missed := self._deadline.missed:
            say(f"a kernel is still running after {missed.name}; ending the program")
            raise _Interrupted(missed)
        self._loop.call_later(_LOOK_SECONDS, self._check_kernels)

    def _check_delivery(self, number: int) -> None:
        if self._guest.program.undelivered:
            say(f"the guest does not answer after {signal.Signals(number).name}; ending it")
            raise _Interrupted(number)
