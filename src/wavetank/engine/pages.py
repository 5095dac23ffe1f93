"""Memory whose pages move between the host and the GPUs, as timing mode sees it.

The bytes stay where they are: a move takes time, and changes what later accesses cost.
"""

from typing import NamedTuple, Protocol


class Visit(NamedTuple):
    """Where the pages around an address are for a GPU, and what it took to get them there."""

    start: int
    end: int
    #: The index of the GPU that holds them, or None for the host.
    home: int | None
    #: A wave waits for them until then.
    ready_ns: int = 0
    page_faults: int = 0
    migrated_bytes: int = 0
    evicted_bytes: int = 0


class Pages(Protocol):
    """Whenever pages move, each address space that maps them begins a new epoch."""

    def visit(self, within: range, address: int, now_ns: int) -> Visit:
        """A kernel reaches an address of the mapping `within`."""

    def home_of(self, address: int) -> int | None:
        """Where a DMA engine, which takes no faults, finds an address."""
