"""One process's GPU addresses, for Python and for compiled code."""

import ctypes
import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from wavetank.engine.atomics import atomic_add
from wavetank.engine.backing import HOST_BYTES, Backing, LocalMemory, RemoteMemory
from wavetank.engine.pages import Pages
from wavetank.engine.state import LOCAL, Region, SpaceState

__all__ = ["AddressSpace", "BadAddress", "LocalMemory", "Mapping", "RemoteMemory"]

_REGION_SIZE = ctypes.sizeof(Region)
_STAGING_SIZE = 1 << 20
_VERSIONS = itertools.count(1)
_start, _end = attrgetter("address"), attrgetter("end")
_PAGE_BITS = 12
_MOST_SEEN = 4096

#: A mapping of local memory: its start and end, what turns an address into a pointer, and whether
#: it is writable.
_Local = tuple[int, int, int, bool]
_NOTHING: _Local = (0, -1, 0, False)


class BadAddress(Exception):
    """An access to an address that is not mapped, or a write to one that is read-only."""

    def __init__(self, address: int, write: bool) -> None:
        super().__init__(f"cannot {'write' if write else 'read'} GPU address {address:#x}")
        self.address = address
        self.write = write


@dataclass(frozen=True)
class Mapping:
    """A range of addresses with one backing."""

    address: int
    size: int
    backing: Backing
    writable: bool
    label: str
    #: The index of the GPU whose memory it is, or None for the host's.
    home: int | None = None
    #: Accesses bypass the GPU's L2.
    uncached: bool = False
    #: It is device memory that nothing else reaches without the driver's hearing of it first.
    exclusive: bool = False
    #: If its pages can move, this overrules `home`.
    pages: Pages | None = None

    def home_of(self, address: int) -> int | None:
        return self.pages.home_of(address) if self.pages else self.home

    @property
    def end(self) -> int:
        return self.address + self.size

    def part(self, start: int, end: int) -> "Mapping":
        backing = self.backing.advanced(start - self.address)
        return replace(self, address=start, size=end - start, backing=backing)

    def region(self) -> Region:
        if isinstance(self.backing, LocalMemory):
            place, descriptor = self.backing.pointer, LOCAL
        else:
            place, descriptor = self.backing.position, self.backing.descriptor
        return Region(self.address, self.size, place, descriptor, self.writable, self.uncached)


class Epoch:
    """The time between two changes of an address space.

    A thread holds the current epoch while it runs waves. An epoch holds its table, the mappings
    whose removal ended it, and its successor, so that all a running wave can see stays alive.
    """

    def __init__(self, regions: bytes) -> None:
        self.version = next(_VERSIONS)
        count = ctypes.c_uint64(len(regions) // _REGION_SIZE)
        self.table = bytes(count) + regions
        self.removed: list[Mapping] = []
        self.successor: Epoch | None = None


class AddressSpace:
    """One thread changes it; any thread may run waves in it meanwhile."""

    def __init__(self) -> None:
        self._mappings: list[Mapping] = []
        self._regions = bytearray()
        #: By page, the mapping that was found there last in this epoch.
        self._seen: dict[int, _Local] = {}
        self.state = SpaceState()
        self.epoch = Epoch(b"")
        self.state.table = ctypes.cast(ctypes.c_char_p(self.epoch.table), ctypes.c_void_p)
        #: Counts the times that instructions in memory may have changed.
        self.code_version = 0
        #: Hears, on any thread, of each access but a wave's: address, size, and if it writes.
        self.before_access: Callable[[int, int, bool], None] | None = None

    def map(
        self,
        address: int,
        size: int,
        backing: Backing,
        *,
        writable: bool = True,
        label: str = "",
        home: int | None = None,
        uncached: bool = False,
        pages: Pages | None = None,
    ) -> None:
        """Map a range, in place of whatever it overlaps."""
        if size > 0:
            self.add(Mapping(address, size, backing, writable, label, home, uncached, pages=pages))

    def add(self, mapping: Mapping) -> None:
        self._replace(mapping.address, mapping.end, mapping)

    def unmap(self, address: int, size: int) -> None:
        """Remove a range, which may cover parts of mappings and gaps."""
        if size > 0:
            self._replace(address, address + size)

    def replace_all(self, mappings: Sequence[Mapping]) -> None:
        """Have just these mappings, which are in order and do not overlap, in one step."""
        self._replace(0, 1 << 64, *mappings)

    def invalidate_places(self) -> None:
        """Make the timing model ask again where pages are."""
        self._publish([])

    def invalidate_code(self) -> None:
        """Make later launches notice changed instructions."""
        self.code_version += 1

    def find(self, address: int) -> Mapping | None:
        mappings = self._mappings
        index = bisect_right(mappings, address, key=_start)
        return mappings[index - 1] if index and address < mappings[index - 1].end else None

    def nearest(self, address: int) -> Mapping | None:
        """The mapping that holds the address or lies closest to it."""
        index = bisect_right(self._mappings, address, key=_start)
        return min(
            self._mappings[max(index - 1, 0) : index + 1],
            key=lambda mapping: max(mapping.address - address, address + 1 - mapping.end),
            default=None,
        )

    def pointer(self, address: int, size: int, *, write: bool = False) -> int | None:
        """Where the range is in this process, if it lies within one local mapping."""
        start, end, shift, writable = self._seen.get(address >> _PAGE_BITS, _NOTHING)
        if not start <= address < end:
            start, end, shift, writable = self._look_up(address)
        is_within = start <= address <= end - size
        return address + shift if is_within and (writable or not write) else None

    def read(self, address: int, size: int) -> bytes:
        if self.before_access:
            self.before_access(address, size, False)
        if pointer := self.pointer(address, size):
            return HOST_BYTES[pointer : pointer + size].tobytes()
        buffer = bytearray(size)
        self._transfer(address, memoryview(buffer), write=False)
        return bytes(buffer)

    def peek(self, address: int, size: int) -> bytes:
        """The bytes of a range within one local mapping, or else none. Nobody hears of it."""
        epoch = self.epoch  # It keeps the memory alive.
        pointer = self.pointer(address, size)
        return ctypes.string_at(pointer, size) if epoch and pointer is not None else b""

    def write(self, address: int, data: bytes | bytearray | memoryview) -> None:
        if self.before_access:
            self.before_access(address, memoryview(data).nbytes, True)
        if isinstance(data, bytes) and (pointer := self.pointer(address, len(data), write=True)):
            HOST_BYTES[pointer : pointer + len(data)] = data
        else:
            self._transfer(address, memoryview(data).cast("B"), write=True)

    def copy(self, destination: int, source: int, size: int) -> None:
        if self.before_access:
            self.before_access(source, size, False)
            self.before_access(destination, size, True)
        while size:
            to, room = self._reach(destination, write=True)
            origin, available = self._reach(source, write=False)
            step = min(size, room, available)
            if isinstance(origin, LocalMemory) and isinstance(to, LocalMemory):
                ctypes.memmove(to.pointer, origin.pointer, step)
            elif isinstance(origin, LocalMemory):
                self._transfer(destination, origin.view(step), write=True)
            elif isinstance(to, LocalMemory):
                self._transfer(source, to.view(step), write=False)
            else:
                step = min(step, _STAGING_SIZE)
                self.write(destination, self.read(source, step))
            destination, source, size = destination + step, source + step, size - step

    def compare_and_swap(self, address: int, size: int, expected: int, desired: int) -> int:
        """Atomically replace 4 or 8 aligned bytes that hold `expected`. Return what they held."""
        if self.before_access:
            self.before_access(address, size, False)
            self.before_access(address, size, True)
        backing, room = self._reach(address, write=True)
        if room < size or address % size:
            raise BadAddress(address, write=True)
        try:
            return backing.swap_if(size, expected, desired)
        except OSError:
            raise BadAddress(address, write=True) from None

    def atomic_add(self, address: int, size: int, value: int) -> int:
        """Atomically add to 4 or 8 aligned bytes. Return what they held, as unsigned."""
        is_plain = not (self.before_access or address % size)
        if is_plain and (pointer := self.pointer(address, size, write=True)):
            return atomic_add(pointer, size, value)
        old = int.from_bytes(self.read(address, size), "little")
        limit = 1 << 8 * size
        while (seen := self.compare_and_swap(address, size, old, (old + value) % limit)) != old:
            old = seen
        return old

    def _look_up(self, address: int) -> _Local:
        # If the space changes meanwhile, this goes into a table that is no longer used.
        seen, mapping = self._seen, self.find(address)
        if mapping is None or not isinstance(mapping.backing, LocalMemory):
            return _NOTHING
        shift = mapping.backing.pointer - mapping.address
        local = mapping.address, mapping.end, shift, mapping.writable
        # What a subclass finds outside the table may change within an epoch.
        if mapping is AddressSpace.find(self, address):
            if len(seen) > _MOST_SEEN:
                seen.clear()
            seen[address >> _PAGE_BITS] = local
        return local

    def _reach(self, address: int, *, write: bool) -> tuple[Backing, int]:
        """The backing at an address, and the bytes that it has from there on."""
        mapping = self.find(address)
        if mapping is None or (write and not mapping.writable):
            raise BadAddress(address, write)
        return mapping.backing.advanced(address - mapping.address), mapping.end - address

    def _transfer(self, address: int, buffer: memoryview, *, write: bool) -> None:
        while buffer:
            backing, room = self._reach(address, write=write)
            done = backing.write(buffer[:room]) if write else backing.read_into(buffer[:room])
            if not done:
                raise BadAddress(address, write)
            address, buffer = address + done, buffer[done:]

    def _replace(self, start: int, end: int, *added: Mapping) -> None:
        first = bisect_right(self._mappings, start, key=_end)
        last = bisect_left(self._mappings, end, key=_start)
        removed, new = self._mappings[first:last], list(added)
        if removed and removed[0].address < start:
            new.insert(0, removed[0].part(removed[0].address, start))
        if removed and removed[-1].end > end:
            new.append(removed[-1].part(end, removed[-1].end))
        # Other threads may be searching the old list.
        self._mappings = self._mappings[:first] + new + self._mappings[last:]
        regions = b"".join(bytes(mapping.region()) for mapping in new)
        self._regions[first * _REGION_SIZE : last * _REGION_SIZE] = regions
        self._publish(removed)

    def _publish(self, removed: list[Mapping]) -> None:
        epoch = Epoch(bytes(self._regions))
        self.epoch.removed, self.epoch.successor = removed, epoch
        self.state.table = ctypes.cast(ctypes.c_char_p(epoch.table), ctypes.c_void_p)
        self.epoch, self._seen = epoch, {}
