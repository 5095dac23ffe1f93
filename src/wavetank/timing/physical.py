"""Gives each mapping a physical address when a wave first touches it.

Virtual addresses change from run to run. The order of first touches does not.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from wavetank.arithmetic import round_up
from wavetank.config import GpuConfig
from wavetank.engine.address_space import AddressSpace, Mapping
from wavetank.engine.pages import Visit
from wavetank.timing.state import FAR, FAR_BASE, NEAR_BASE, SCRATCH_PHYSICAL, Segment

_ALIGNMENT = 2 << 20
#: With XNACK, all of a process's own memory is one mapping.
_LONGEST_OFFSET = 1 << 36


class Place(NamedTuple):
    """As much of a mapping as decides where it is put."""

    address: int
    size: int
    home: int | None


class PhysicalMemory:
    """One GPU's view of all memory."""

    def __init__(self, gpu: GpuConfig, index: int) -> None:
        self._index, self._integrated = index, gpu.memory.integrated
        self._ranges = {True: range(NEAR_BASE, FAR_BASE), False: range(FAR_BASE, SCRATCH_PHYSICAL)}
        #: How much has been dealt out of the GPU's own memory, and of the rest.
        self.used = dict.fromkeys(self._ranges, 0)
        self._placed: WeakKeyDictionary[AddressSpace, dict[Place, int]]
        self._placed = WeakKeyDictionary()

    def segment(self, space: AddressSpace, address: int) -> Segment:
        mapping = space.find(address)
        if mapping is None:
            # It was unmapped while the wave ran.
            return Segment(address, 1, NEAR_BASE)
        home = mapping.home_of(address)
        physical = self.locate(space, Place(mapping.address, mapping.size, home))
        return Segment(mapping.address, mapping.size, physical)

    def visited_segment(self, space: AddressSpace, mapping: Mapping, visit: Visit) -> Segment:
        """A mapping whose pages move has a place in each memory where some of them are."""
        physical = self.locate(space, Place(mapping.address, mapping.size, visit.home))
        offset = (visit.start - mapping.address) % _LONGEST_OFFSET
        return Segment(visit.start, visit.end - visit.start, physical + offset)

    def locate(self, space: AddressSpace, place: Place) -> int:
        """Where a mapping begins, with `FAR` if it is beyond the link."""
        placed, own = self.placed(space), place.home == self._index
        if place not in placed:
            placed[place] = self._allocate(own, place.size)
        near = own or (self._integrated and place.home is None)
        return placed[place] | (0 if near else FAR)

    def placed(self, space: AddressSpace) -> dict[Place, int]:
        return self._placed.setdefault(space, {})

    def _allocate(self, own: bool, size: int) -> int:
        """Addresses are used again only after many gigabytes, when no cache remembers them."""
        addresses = self._ranges[own]
        start = self.used[own] % len(addresses)
        self.used[own] = start + round_up(size, _ALIGNMENT)
        return addresses[start]
