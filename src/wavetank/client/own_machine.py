"""The back end for a notebook: a machine in this process."""

import os
import select

from wavetank.client.backend import KernelFault, Properties
from wavetank.client.notes import Notes
from wavetank.config import GpuConfig
from wavetank.device import signals
from wavetank.device.failures import Failure
from wavetank.device.machine import FunctionalMachine, Machine
from wavetank.device.process import Process
from wavetank.device.queue import Queue, Ring
from wavetank.gpu.memory import Block, Memory


class OwnMachine:
    """The machine runs only within `wait`."""

    def __init__(self, config: GpuConfig, machine: Machine) -> None:
        self.properties = Properties(
            name=config.name,
            target=config.target,
            compute_units=config.cu.count,
            waves_per_compute_unit=config.cu.simds * config.cu.waves_per_simd,
            clock_mhz=config.cu.clock_mhz,
            lds_size=config.lds.size,
            l2_size=config.l2.size,
            capacity=config.memory.capacity,
            memory_clock_mhz=config.memory.clock_mhz,
            memory_bus_bits=config.memory.bus_bits,
        )
        self.memory = Memory(config.memory.capacity)
        self.error_signal = 0
        self.notes: Notes | None = None
        self._machine = machine
        self._process = Process(os.getpid(), self.memory.space, self)
        self._queues: dict[Ring, Queue] = {}
        self._failure: Failure | None = None
        self._readable = select.poll()
        if isinstance(machine, FunctionalMachine):
            self._readable.register(machine, select.POLLIN)

    def create_queue(self, ring: Ring, *, dma: bool) -> None:
        create = self._machine.create_sdma_queue if dma else self._machine.create_aql_queue
        self._queues[ring] = create(self._process, 0, ring)

    def destroy_queue(self, ring: Ring) -> None:
        self._machine.destroy_queue(self._queues.pop(ring))

    def note_code(self, code_object: bytes) -> None:
        """This machine keeps no results."""

    def ring_doorbell(self) -> None:
        """The wait that follows reads the queues."""

    def wait(self, block: Block, offset: int, nanoseconds: int) -> bool:
        busy = self._machine.poll()
        failure, self._failure = self._failure, None
        if failure:
            raise KernelFault(failure.report)
        if not signals.load(self._process, block.address + offset):
            return True
        if not busy:
            self._readable.poll(nanoseconds / 1e6)
        return False

    def interrupt(self, hint: int) -> None:
        """Signals are polled."""

    def queue_failed(self, queue: Queue, failure: Failure) -> None:
        self._failure = failure
