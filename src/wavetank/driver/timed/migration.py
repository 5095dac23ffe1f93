"""What it takes to move pages between the host and the GPUs, and which must go to make room."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wavetank.config import GpuConfig
from wavetank.device.events import EventStream, PagesMoved, PagingCause
from wavetank.driver.linux import PAGE_SIZE
from wavetank.driver.memory import Heap

if TYPE_CHECKING:
    from wavetank.driver.timed.residency import Residency


@dataclass(eq=False)
class Extent:
    """Pages of one process that move together."""

    owner: Residency
    start: int
    end: int
    #: It is in the shared file, and not memory that the program allocated itself.
    is_managed: bool
    #: The index of the GPU that holds it, or None for the host.
    home: int | None = None
    #: The GPUs that reach it without a fault, and from when.
    mapped_on: frozenset[int] = frozenset()
    ready_ns: int = 0

    @property
    def size(self) -> int:
        return self.end - self.start


class Migrator:
    """It serves all processes, and does one thing at a time.

    Managed memory has what `hipMalloc` leaves of a GPU's memory. What came first leaves first.
    """

    def __init__(self, gpu: GpuConfig, heaps: Sequence[Heap], events: EventStream) -> None:
        self._gpu, self._heaps, self._events = gpu, heaps, events
        self.block_size = gpu.paging.block_size
        self._held: list[dict[Extent, None]] = [{} for _ in heaps]
        self._held_bytes = [0] * len(heaps)
        #: When all that it has taken on is done.
        self.free_ns = 0
        self._next_start_ns = 0

    def begin(self, now_ns: int) -> None:
        """Take on a fault or a prefetch. Its own time counts with its first move."""
        self._next_start_ns = max(self.free_ns, now_ns)
        self.free_ns = self._next_start_ns + self._gpu.paging.fault_ns

    def has_room(self, gpu: int, size: int) -> bool:
        return size <= self._heaps[gpu].available

    def yield_to_allocations(self, gpu: int, now_ns: int) -> None:
        if not self.has_room(gpu, self._held_bytes[gpu]):
            self.begin(now_ns)
            self.make_room(gpu, 0)

    def make_room(self, gpu: int, size: int) -> int:
        """Return how many bytes were evicted."""
        evicted, held = 0, self._held[gpu]
        while held and self._held_bytes[gpu] + size > self._heaps[gpu].available:
            victim = next(iter(held))
            evicted += victim.size
            self.move(victim, None, PagingCause.EVICTION)
            victim.owner.give_back(victim)
        return evicted

    def move(self, extent: Extent, destination: int | None, cause: PagingCause) -> None:
        source = extent.home
        if source != destination:
            handling = extent.size // PAGE_SIZE * self._gpu.paging.page_ns
            self.free_ns += handling + extent.size // self._gpu.link.bandwidth
            self.release(extent)
            extent.home = destination
            self.hold(extent)
        what = extent.owner.pid, cause, extent.start, extent.size, source, destination
        self._events.publish(PagesMoved(*what, self._next_start_ns, self.free_ns))
        extent.ready_ns = self._next_start_ns = self.free_ns

    def hold(self, extent: Extent) -> None:
        if extent.home is not None:
            self._held[extent.home][extent] = None
            self._held_bytes[extent.home] += extent.size

    def release(self, extent: Extent) -> None:
        if extent.home is not None:
            del self._held[extent.home][extent]
            self._held_bytes[extent.home] -= extent.size
