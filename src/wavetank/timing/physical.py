"""Gives each mapping a physical address when a wave first touches it.

Virtual addresses change from run to run. The order of first touches does not.
"""

from weakref import WeakKeyDictionary

from wavetank.config import GpuConfig
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.geometry import round_up
from wavetank.timing.state import FAR, FAR_BASE, NEAR_BASE, SCRATCH_PHYSICAL, Segment

_ALIGNMENT = 2 << 20


class PhysicalMemory:
    """One GPU's view of all memory."""

    def __init__(self, gpu: GpuConfig, index: int) -> None:
        self._index, self._integrated = index, gpu.memory.integrated
        self._ranges = {True: range(NEAR_BASE, FAR_BASE), False: range(FAR_BASE, SCRATCH_PHYSICAL)}
        self._used = dict.fromkeys(self._ranges, 0)
        self._placed: WeakKeyDictionary[AddressSpace, dict[tuple[int, int, int | None], int]]
        self._placed = WeakKeyDictionary()

    def segment(self, space: AddressSpace, address: int) -> Segment:
        mapping = space.find(address)
        if mapping is None:
            # It was unmapped while the wave ran.
            return Segment(address, 1, NEAR_BASE)
        placed, key = (
            self._placed.setdefault(space, {}),
            (mapping.address, mapping.size, mapping.home),
        )
        own = mapping.home == self._index
        if key not in placed:
            placed[key] = self._allocate(own, mapping.size)
        near = own or (self._integrated and mapping.home is None)
        return Segment(mapping.address, mapping.size, placed[key] | (0 if near else FAR))

    def _allocate(self, own: bool, size: int) -> int:
        """Addresses are used again only after many gigabytes, when no cache remembers them."""
        addresses = self._ranges[own]
        start = self._used[own] % len(addresses)
        self._used[own] = start + round_up(size, _ALIGNMENT)
        return addresses[start]
