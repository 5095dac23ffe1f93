"""One process's allocations, exact to the byte, and what each address is to the checks."""

import itertools
import mmap
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.checks.geometry import shadow_size
from wavetank.checks.options import Check
from wavetank.checks.state import Area, Range
from wavetank.engine.address_space import AddressSpace, Mapping
from wavetank.engine.native import sparse_memory
from wavetank.ir.host import PAGE_SIZE

_SMALL_SHADOW = 1 << 16
#: An unmapped address further than this from every allocation is wild, and is left to fault.
_NEAR = 64 << 20
_FREED_KEPT = 1 << 14
_SHADOWED = Check.RACE | Check.INIT
_NUMBERS = itertools.count(1)
_start = attrgetter("start")


class Kind(Enum):
    DEVICE = "device memory"
    HOST = "pinned host memory"
    MANAGED = "managed memory"
    REGISTERED = "registered host memory"
    #: Nothing is known of its contents, or of how it is shared.
    RUNTIME = "the runtime's memory"
    VARIABLES = "a code object's variables"
    CONSTANTS = "a code object's constants"
    #: Something that is not seen here writes it too: another process, or OpenCL's runtime.
    SHARED = "shared device memory"
    #: Of a `Gpu`, whose buffers Python sees with no copy.
    ARRAY = "array"


ON_HOST = (Kind.HOST, Kind.MANAGED, Kind.REGISTERED, Kind.ARRAY)


class Call(NamedTuple):
    """Where something was allocated or freed: a function, and its callers from the innermost out.

    A caller is a file with an address in it, or with a line if `are_lines`.
    """

    function: str
    callers: Sequence[tuple[str, int]] = ()
    are_lines: bool = False


@dataclass(eq=False)
class Allocation:
    start: int
    size: int
    kind: Kind
    origin: Call | None = None
    #: The addresses around it that belong to nothing else: the runtime's rounding, and padding.
    room: range = range(0)
    writable: bool = True
    #: It began as zeros, and the host can write it unseen.
    host_writes: bool = False
    freed: Call | None = None
    #: Since it was freed, its addresses may have been given to something that is not known here.
    is_released: bool = False
    #: If nothing says when it is freed: the mapping's backing, which it does not outlast.
    backing: object = None
    number: int = field(default_factory=_NUMBERS.__next__)
    shadows: dict[str, NDArray[np.uint8]] = field(default_factory=dict)

    @property
    def end(self) -> int:
        return self.start + self.size

    def distance(self, address: int) -> int:
        return max(self.start - address, address + 1 - self.end, 0)


def _zeros(size: int) -> NDArray[np.uint8]:
    memory: bytearray | mmap.mmap = bytearray(size) if size < _SMALL_SHADOW else sparse_memory(size)
    return np.frombuffer(memory, np.uint8)


class Allocations:
    """The device's thread changes it, and worker threads look addresses up."""

    def __init__(self, checks: Check) -> None:
        self._checks = checks
        self._lock = threading.RLock()
        #: Those that are live, and freed ones that nothing has replaced. They do not overlap.
        self._sorted: list[Allocation] = []
        self._freed: dict[Allocation, None] = {}
        self.version = 0

    def __iter__(self) -> Iterator[Allocation]:
        return (allocation for allocation in self._sorted if not allocation.freed)

    def add(self, allocation: Allocation) -> None:
        """One that lies in another takes its place and its room, as when HIP divides a block."""
        with self._lock:
            rooms = [allocation.room or range(allocation.start, allocation.end)]
            holder = self.holding(allocation.start)
            if holder and not holder.is_released and allocation.end <= holder.room.stop:
                rooms.append(holder.room)
                allocation.host_writes |= holder.host_writes and not holder.freed
            allocation.room = range(min(it.start for it in rooms), max(it.stop for it in rooms))
            first, last = self._overlapping(
                rooms[0].start, max(rooms[0].stop, allocation.start + 1)
            )
            # What is live in the new one's padding stays: pages can be registered in parts.
            kept = [
                other
                for other in self._sorted[first:last]
                if not other.freed
                and other is not holder
                and (other.end <= allocation.start or other.start >= allocation.end)
            ]
            self._sorted[first:last] = sorted([*kept, allocation], key=_start)
            self.version += 1

    def free(self, address: int, call: Call, *, released: bool = False) -> None:
        with self._lock:
            allocation = self.holding(address)
            if allocation is None or allocation.start != address:
                return
            allocation.freed = allocation.freed if released and allocation.freed else call
            allocation.is_released |= released or allocation.kind in (Kind.MANAGED, Kind.REGISTERED)
            allocation.shadows = {}
            self._freed[allocation] = None
            if len(self._freed) > _FREED_KEPT:
                self.remove(next(iter(self._freed)))
            self.version += 1

    def remove(self, allocation: Allocation) -> None:
        with self._lock:
            self._freed.pop(allocation, None)
            index = bisect_left(self._sorted, allocation.start, key=_start)
            if self._sorted[index : index + 1] == [allocation]:
                del self._sorted[index]
                self.version += 1

    def define(self, allocation: Allocation) -> None:
        """Something that is not seen here may write it from now on."""
        with self._lock:
            if allocation.kind is Kind.DEVICE:
                allocation.kind = Kind.SHARED
                self.version += 1

    def numbered(self, number: int, address: int) -> Allocation | None:
        allocation = self.holding(address)
        return allocation if allocation and allocation.number == number else None

    def holding(self, address: int) -> Allocation | None:
        with self._lock:
            index = bisect_right(self._sorted, address, key=_start)
            before = self._sorted[index - 1] if index else None
        return before if before and address < max(before.end, before.start + 1) else None

    def nearest(self, address: int) -> Allocation | None:
        """The allocation that an address was most likely meant for."""
        with self._lock:
            index = bisect_right(self._sorted, address, key=_start)
            around = self._sorted[max(index - 2, 0) : index + 2]
        near = [it for it in around if it.distance(address) < _NEAR]
        return min(near, key=lambda it: _unlikelihood(it, address), default=None)

    def shadow(self, allocation: Allocation, name: str) -> NDArray[np.uint8] | None:
        """One of a `Range`'s shadows, if the checks keep that for the allocation."""
        if name == "defined":
            wanted, share = Check.INIT in self._checks and allocation.kind is Kind.DEVICE, 4
        else:
            is_shared = allocation.kind not in (Kind.RUNTIME, Kind.CONSTANTS)
            wanted, share = Check.RACE in self._checks and is_shared, 1
        if not wanted or allocation.freed:
            return None
        with self._lock:
            if name not in allocation.shadows:
                size = 0 if name == "history" else allocation.size
                allocation.shadows[name] = _zeros(shadow_size(size) // share)
            return allocation.shadows[name]

    def forget_accesses(self) -> None:
        with self._lock:
            for allocation in self._sorted:
                allocation.shadows = {k: v for k, v in allocation.shadows.items() if k == "defined"}
            self.version += 1

    def range_at(self, space: AddressSpace, address: int) -> tuple[Range, list[object]]:
        """The range that holds an address, and what its pointers point into."""
        with self._lock:
            mapping, allocation = space.find(address), self.holding(address)
            if allocation and allocation.backing not in (None, mapping and mapping.backing):
                self.remove(allocation)
                allocation = None
            if mapping and allocation and not allocation.freed and address < allocation.end:
                return self._range_of(allocation, mapping, space)
            if mapping:
                return self._range_between(mapping, address), []
            area = Area.FORBIDDEN
            if self.nearest(address):
                area |= Area.SKIPS_READS | Area.SKIPS_WRITES
            start = address - address % PAGE_SIZE
            if (before := space.nearest(address)) and start < before.end <= address:
                start = before.end
            return Range(start, PAGE_SIZE - start % PAGE_SIZE, area=area), []

    def _range_of(
        self, allocation: Allocation, mapping: Mapping, space: AddressSpace
    ) -> tuple[Range, list[object]]:
        area = _protection(mapping) | Area.READ_ONLY * (not allocation.writable)
        area |= Area.ON_HOST * is_on_host(allocation, mapping)
        range = Range(allocation.start, allocation.size, allocation=allocation.number)
        if host := space.pointer(allocation.start, allocation.size):
            range.host = host
            area |= Area.HOST_WRITES * allocation.host_writes
        range.area = area
        kept: list[object] = [mapping.backing if host else None]
        for name in ("writes", "reads", "history", "defined") if self._checks & _SHADOWED else ():
            if (shadow := self.shadow(allocation, name)) is not None:
                setattr(range, name, shadow.ctypes.data)
                kept.append(shadow)
        return range, kept

    def _range_between(self, mapping: Mapping, address: int) -> Range:
        """A mapped address is forbidden if it is in an allocation's room. Else it is unknown."""
        index = bisect_right(self._sorted, address, key=_start)
        start, end, forbidden = mapping.address, mapping.end, False
        for other in self._sorted[max(index - 1, 0) : index + 1]:
            edges = [other.start, other.end]
            if not other.is_released:
                edges += other.room.start, other.room.stop
                forbidden |= address in other.room
            start = max(start, *(edge for edge in edges if edge <= address), 0)
            end = min(end, *(edge for edge in edges if edge > address), mapping.end)
        area = Area.FORBIDDEN * forbidden | Area.ON_HOST * is_on_host(None, mapping)
        return Range(start, end - start, area=area | _protection(mapping))

    def _overlapping(self, start: int, end: int) -> tuple[int, int]:
        first = bisect_right(self._sorted, start, key=_start)
        if first and max(self._sorted[first - 1].end, self._sorted[first - 1].start + 1) > start:
            first -= 1
        return first, bisect_left(self._sorted, end, key=_start)


def is_on_host(allocation: Allocation | None, mapping: Mapping) -> bool:
    """Whether what is written there is the program's output."""
    if allocation is None or allocation.kind is Kind.RUNTIME:
        return mapping.home is None
    return allocation.kind in ON_HOST


def _protection(mapping: Mapping) -> Area:
    return Area(0) if mapping.writable else Area.READ_ONLY | Area.SKIPS_WRITES


def _unlikelihood(allocation: Allocation, address: int) -> int:
    """Programs run over an end more often than under a start, and seldom mean the runtime's."""
    weight = 4 if address < allocation.start else 1
    return allocation.distance(address) * weight * (16 if allocation.kind is Kind.RUNTIME else 1)
