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
#: For how long an instant of rest is sought, and how often.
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
    """The caller holds later kernels back. The guest stands still during `store`, then goes on."""
    program, monitor = guest.program, guest.monitor
    if not _stop_at_rest(guest):
        return
    monitor.migrate("migrate", guest.qemu.state)
    while program.receive():
        pass
    if program.status is not None:
        return
    with open(guest.qemu.state, "rb", closefd=False) as file:
        devices = file.read()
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


def _stop_at_rest(guest: VirtualMachine) -> bool:
    """Say whether that was done. Kernels that work are waited for, however long they take."""
    program, dispatcher = guest.program, guest.machine.dispatcher
    restless_since = next_try = time.monotonic()
    while program.status is None:
        guest.step()
        now = time.monotonic()
        if any(not dispatch.execution.waiting for dispatch in dispatcher.running):
            restless_since = now
        elif now > restless_since + _PATIENCE_SECONDS:
            raise WavetankError(
                f"there can be no checkpoint: for {_PATIENCE_SECONDS} s kernels have been waiting "
                "for something after it, or queues have been preempted"
            )
        elif now >= next_try and not dispatcher.running:
            program.settle()
            guest.wait(lambda: program.is_settled)
            guest.monitor.execute("stop")
            if _comes_to_rest(guest):
                return True
            guest.monitor.execute("cont")
            program.release()
            next_try = time.monotonic() + _RETRY_SECONDS
    return False


def _comes_to_rest(guest: VirtualMachine) -> bool:
    """At rest, all that a queue has not finished is still in its ring."""
    machine = guest.machine
    while guest.step() and not machine.dispatcher.running:
        pass
    guest.card.tidy()
    return not (
        machine.dispatcher.running
        or guest.card.waiting
        or (isinstance(machine, TimedMachine) and machine.has_work)
        or any(isinstance(queue, AqlQueue) for queue in machine.preempted)
    )


def _pieces(memory: MemoryFile) -> Iterator[tuple[int, bytes]]:
    for used in memory.used():
        for offset in used[::_PIECE]:
            content = memory.read(offset, min(_PIECE, used.stop - offset))
            if content.count(0) < len(content):
                yield offset, content
