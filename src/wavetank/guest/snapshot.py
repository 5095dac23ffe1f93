"""Saves the whole machine between two kernels, and brings it back."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from wavetank.device.aql_queue import AqlQueue
from wavetank.device.timed.machine import TimedMachine
from wavetank.errors import WavetankError
from wavetank.guest.card.card import CardState
from wavetank.guest.card.memory import MemoryFile
from wavetank.guest.card.pci import settings_in
from wavetank.guest.program import ProgramState
from wavetank.guest.qemu import GPU_SLOT, Board
from wavetank.guest.virtual_machine import VirtualMachine

_PIECE = 4 << 20
#: For how long the guest is stopped again and again, in search of an instant of rest.
_PATIENCE_SECONDS, _RETRY_SECONDS = 60, 0.2

#: Offsets in a memory, and what it holds there. The rest is zeros.
Pieces = Iterable[tuple[int, bytes]]


@dataclass
class MachineState:
    board: Board
    working_folder: bytes
    #: The processors and all devices but the GPU, in QEMU's format for migration.
    devices: bytes
    card: CardState
    program: ProgramState
    clock_ns: int


class Snapshot(NamedTuple):
    state: MachineState
    ram: Pieces
    gpu_memory: Pieces


def save(
    guest: VirtualMachine, board: Board, ram: MemoryFile, store: Callable[[Snapshot], None]
) -> None:
    """The caller holds kernels back. The guest stands still during `store`, and then goes on."""
    program, monitor = guest.program, guest.monitor
    program.settle()
    guest.wait(lambda: program.is_settled)
    _stop_at_rest(guest)
    monitor.migrate("migrate", guest.qemu.state)
    while program.receive():
        pass
    with open(guest.qemu.state, "rb", closefd=False) as file:
        devices = file.read()
    board.kvm = monitor.execute("query-kvm")["enabled"]
    card, now = guest.card.save(), guest.machine.clock.now
    state = MachineState(board, os.getcwdb(), devices, card, program.state, now)
    store(Snapshot(state, _pieces(ram), _pieces(guest.card.memory)))
    monitor.execute("cont")
    program.release()


def fill(memory: MemoryFile, pieces: Pieces) -> None:
    for offset, content in pieces:
        memory.write(offset, content)


def resume(guest: VirtualMachine, state: MachineState) -> None:
    """The memories have been filled. QEMU saves nothing of the GPU, not even where its BARs are."""
    with open(guest.qemu.state, "wb", closefd=False) as file:
        file.write(state.devices)
    guest.monitor.migrate("migrate-incoming", guest.qemu.state)
    guest.monitor.configure(GPU_SLOT, settings_in(state.card.configuration))
    guest.machine.clock.now = guest.card.status.device_ns = state.clock_ns
    guest.card.restore(state.card)
    guest.monitor.execute("cont")
    guest.card.repeat_interrupt()
    guest.program.restore(state.program)


def _stop_at_rest(guest: VirtualMachine) -> None:
    """At rest, all that a queue has not finished is still in its ring."""
    machine, deadline = guest.machine, time.monotonic() + _PATIENCE_SECONDS
    while True:
        guest.monitor.execute("stop")
        while guest.step() and not machine.dispatcher.running:
            pass
        guest.card.tidy()
        if not (
            machine.dispatcher.running
            or guest.card.waiting
            or (isinstance(machine, TimedMachine) and machine.has_work)
            or any(isinstance(queue, AqlQueue) for queue in machine.preempted)
        ):
            return
        guest.monitor.execute("cont")
        if (now := time.monotonic()) > deadline:
            raise WavetankError(
                f"there can be no checkpoint: for {_PATIENCE_SECONDS} s the GPU has been running "
                "the runtime's own kernels, or has had queues preempted"
            )
        guest.wait(lambda: time.monotonic() > now + _RETRY_SECONDS)


def _pieces(memory: MemoryFile) -> Iterator[tuple[int, bytes]]:
    for used in memory.used():
        for offset in used[::_PIECE]:
            content = memory.read(offset, min(_PIECE, used.stop - offset))
            if content.count(0) < len(content):
                yield offset, content
