"""What the runtime asks of whatever executes its packets."""

from dataclasses import dataclass
from typing import Protocol

from wavetank.client.notes import Notes
from wavetank.device.queue import Ring
from wavetank.gpu.memory import Block, Memory


@dataclass(frozen=True)
class Properties:
    """What frameworks ask about a GPU. Sizes are in bytes."""

    name: str
    target: str
    compute_units: int
    waves_per_compute_unit: int
    clock_mhz: int
    lds_size: int
    l2_size: int
    capacity: int
    memory_clock_mhz: int
    memory_bus_bits: int


class KernelFault(RuntimeError):
    """A kernel could not go on. The GPU stays usable."""


class Backend(Protocol):
    """One GPU. A queue is known by its ring."""

    properties: Properties
    memory: Memory
    #: The signal to which an AQL queue is to report errors, or 0.
    error_signal: int
    #: None unless the run is checked.
    notes: Notes | None

    def create_queue(self, ring: Ring, *, dma: bool) -> None: ...

    def destroy_queue(self, ring: Ring) -> None:
        """On return none of its kernels runs."""

    def note_code(self, code_object: bytes) -> None:
        """Show a code object whole, so that a report can have its source lines."""

    def ring_doorbell(self) -> None:
        """Announce a packet on the AQL queue."""

    def wait(self, block: Block, offset: int, nanoseconds: int) -> bool:
        """Wait at most about so long for the signal there to be zero. Raises `KernelFault`."""
