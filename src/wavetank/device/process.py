"""A process as the GPU knows it: an address space, and someone to interrupt."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from wavetank.device.failures import Failure
from wavetank.device.kernels import KernelCache
from wavetank.engine.address_space import AddressSpace

if TYPE_CHECKING:
    from wavetank.device.queue import Queue


class Listener(Protocol):
    """The front end's side of a process."""

    def interrupt(self, hint: int) -> None:
        """An event mailbox has been written. `hint` is the event's id, its low bits, or 0."""

    def queue_failed(self, queue: Queue, failure: Failure) -> None:
        """`queue` has stopped for good."""


class Process:
    """What the queues of one process share."""

    def __init__(self, id: int, space: AddressSpace, listener: Listener) -> None:
        self.id = id
        self.space = space
        self.listener = listener
        self.kernels = KernelCache(space)

    def invalidate_code(self) -> None:
        """Forget all that was read from code objects, as an instruction cache does."""
        self.space.invalidate_code()
        self.kernels.clear()
