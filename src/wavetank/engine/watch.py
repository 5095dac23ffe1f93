"""Finds out which memory a launch touches, at no cost to the accesses after the first.

A watched launch starts with empty tables of regions in place of its address space's. A miss comes
here, and the granule around the address is added, joined to its neighbours.
"""

import ctypes
import itertools
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import NamedTuple

from wavetank.engine.address_space import AddressSpace, Mapping
from wavetank.engine.state import WatchState

#: Negative, so that none equals the version of an address space.
_VERSIONS = itertools.count(-1, -1)
_EMPTY = bytes(ctypes.c_uint64(0))


class Touch(NamedTuple):
    """A range within one mapping. What is written also counts as read."""

    mapping: Mapping
    start: int
    end: int
    write: bool


class _Table:
    def __init__(self) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._mappings: list[Mapping] = []
        self._regions: list[bytes] = []
        # Another thread may still be searching an earlier one.
        self._published = [_EMPTY]

    @property
    def pointer(self) -> int | None:
        return ctypes.cast(ctypes.c_char_p(self._published[-1]), ctypes.c_void_p).value

    def covers(self, start: int, end: int) -> bool:
        index = bisect_right(self._starts, start)
        return bool(index) and end <= self._ends[index - 1]

    def add(self, mapping: Mapping, start: int, end: int) -> None:
        first, last = bisect_left(self._ends, start), bisect_right(self._starts, end)
        if first < last and self._mappings[first] is mapping:
            start = min(start, self._starts[first])
        elif first < last and self._ends[first] == start:
            first += 1
        if first < last and self._mappings[last - 1] is mapping:
            end = max(end, self._ends[last - 1])
        elif first < last and self._starts[last - 1] == end:
            last -= 1
        region = mapping.region()
        region.host = (region.host or 0) + start - mapping.address
        region.start, region.size = start, end - start
        self._starts[first:last], self._ends[first:last] = [start], [end]
        self._mappings[first:last], self._regions[first:last] = [mapping], [bytes(region)]
        count = bytes(ctypes.c_uint64(len(self._regions)))
        self._published.append(count + b"".join(self._regions))


class Watch:
    """`granule` gives a power of two for each mapping. Granules count from the mapping's start."""

    def __init__(self, space: AddressSpace, granule: Callable[[Mapping], int]) -> None:
        self.version = next(_VERSIONS)
        #: Each is called before the first read and the first write of a granule, on any thread.
        self.observers: list[Callable[[Touch], None]] = []
        self._space, self._granule = space, granule
        self._tables = _Table(), _Table()
        self._touches: list[Touch] = []
        self._lock = threading.Lock()
        self.state = WatchState(tuple(table.pointer for table in self._tables))

    def grant(self, address: int, size: int) -> None:
        """Let the launch read a range unobserved."""
        if size and (mapping := self._space.find(address)):
            self._add(mapping, address, min(address + size, mapping.end), write=False)

    def admit(self, address: int, write: bool) -> bool:
        """Put an address into the table for its kind of access, if it is mapped at all."""
        with self._lock:
            if self._tables[write].covers(address, address + 1):
                return True
            mapping = self._space.find(address)
            if mapping is None:
                return False
            granule = self._granule(mapping)
            start = address - (address - mapping.address) % granule
            end = min(start + granule, mapping.end)
            if not self._tables[False].covers(start, end):
                self._observe(Touch(mapping, start, end, False))
                self._add(mapping, start, end, write=False)
            if write:
                if mapping.writable:
                    self._observe(Touch(mapping, start, end, True))
                self._add(mapping, start, end, write=True)
            return True

    def touches(self) -> list[Touch]:
        """All so far in as few ranges as can be: the reads by address, and then the writes."""
        joined: list[Touch] = []
        for touch in sorted(self._touches, key=lambda it: (it.write, it.start)):
            last = joined[-1] if joined else None
            if last and last.mapping is touch.mapping and last[2:] == (touch.start, touch.write):
                joined[-1] = last._replace(end=touch.end)
            else:
                joined.append(touch)
        return joined

    def _observe(self, touch: Touch) -> None:
        self._touches.append(touch)
        for observer in self.observers:
            observer(touch)

    def _add(self, mapping: Mapping, start: int, end: int, *, write: bool) -> None:
        self._tables[write].add(mapping, start, end)
        self.state.tables[write] = self._tables[write].pointer
