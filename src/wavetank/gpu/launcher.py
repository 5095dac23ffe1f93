"""The part of a runtime that a `Gpu` needs: an AQL queue that takes one packet at a time."""

import os
import select
from ctypes import LittleEndianStructure, sizeof

from wavetank.device.aql_packets import AmdQueue, DispatchPacket
from wavetank.device.dispatcher import Dispatch
from wavetank.device.events import KernelEnded
from wavetank.device.failures import Failure
from wavetank.device.machine import FunctionalMachine, Machine
from wavetank.device.process import Process
from wavetank.device.queue import Queue
from wavetank.gpu.memory import Memory
from wavetank.gpu.packets import set_up_queue

# Ctrl-C may be delivered to a worker thread, and then does not end the wait.
_MILLISECONDS_BETWEEN_LOOKS = 100


class _Shared(LittleEndianStructure):
    """What the launcher and the device both see. The ring has a single slot."""

    _fields_ = (("packet", DispatchPacket), ("queue", AmdQueue))


class Launcher:
    """Runs dispatch packets to their end."""

    def __init__(self, machine: Machine, memory: Memory) -> None:
        self._machine = machine
        self._process = Process(os.getpid(), memory.space, self)
        self._block = memory.allocate(sizeof(_Shared), "queue")
        self._shared = _Shared.from_buffer(self._block.bytes.data)
        self.queue_address = self._block.address + _Shared.queue.offset
        self._ring = set_up_queue(self._shared.queue, self.queue_address, self._block.address)
        self._outcome: Dispatch | Failure | None = None
        self._readable = select.poll()
        if isinstance(machine, FunctionalMachine):
            self._readable.register(machine, select.POLLIN)
        machine.events.subscribe(KernelEnded, self._ended)

    def run(self, packet: DispatchPacket) -> Dispatch:
        """Raises `Failure`. However this ends, Ctrl-C included, no wave runs afterwards."""
        shared = self._shared
        shared.packet = packet
        shared.queue.read_dispatch_id = shared.queue.write_dispatch_id
        shared.queue.write_dispatch_id += 1
        queue = self._machine.create_aql_queue(self._process, 0, self._ring)
        try:
            outcome = self._wait()
        finally:
            self._machine.destroy_queue(queue)
            self._outcome = None
        if isinstance(outcome, Failure):
            raise outcome
        return outcome

    def interrupt(self, hint: int) -> None:
        """No runtime is there to be woken."""

    def queue_failed(self, queue: Queue, failure: Failure) -> None:
        self._outcome = failure

    def _ended(self, event: KernelEnded) -> None:
        self._outcome = event.dispatch

    def _wait(self) -> Dispatch | Failure:
        while True:
            busy = self._machine.poll()
            if self._outcome is not None:
                return self._outcome
            if not busy:
                self._readable.poll(_MILLISECONDS_BETWEEN_LOOKS)
