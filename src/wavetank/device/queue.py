"""What AQL and SDMA queues have in common: a ring, with a read and a write index in memory."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from wavetank.device.events import EventStream
from wavetank.device.process import Process
from wavetank.device.words import WatchedWord, read_word
from wavetank.engine.execution import Execution

_SMALLEST_RING = 64


@dataclass(frozen=True)
class Ring:
    """Addresses in the process, and a size in bytes. The indices count up and never wrap."""

    address: int
    size: int
    read_pointer: int
    write_pointer: int


class Queue(ABC):
    """A ring that one GPU consumes."""

    #: What reports call the hardware that reads this kind of queue.
    consumer: str

    def __init__(self, process: Process, gpu: int, ring: Ring) -> None:
        if ring.size < _SMALLEST_RING or ring.size.bit_count() != 1:
            raise ValueError(f"a ring's size is a power of two, at least 64, not {ring.size}")
        for address in (ring.address, ring.address + ring.size - 8, ring.write_pointer):
            read_word(process.space, address)
        self.process = process
        self.gpu = gpu
        #: The machine sets these two. It numbers the queues of a run from 1.
        self.id, self.events = 0, EventStream()
        #: An inactive queue starts no packet.
        self.active = True
        #: The next packet waits for a write to memory, of which the device gets no notice.
        self.waiting = False
        self._ring = ring
        self._space = process.space
        self._read_index = read_word(process.space, ring.read_pointer)
        self._write_pointer = WatchedWord(process.space, ring.write_pointer)

    @property
    def executions(self) -> list[Execution]:
        """The kernels that it has started, and that have not ended."""
        return []

    @abstractmethod
    def fetch(self) -> None:
        """Take note of what has been submitted. Raises `BadAddress`."""

    @abstractmethod
    def advance(self, deadline: float) -> bool:
        """Work until stalled or until `time.monotonic()` passes `deadline`; say if any was done.

        Raises `Failure` or `BadAddress`, after which the queue must be stopped.
        """

    @abstractmethod
    def stop(self) -> None:
        """Abandon the packets that have been started."""
