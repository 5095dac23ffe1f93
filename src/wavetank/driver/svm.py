"""Shared virtual memory: ranges that the program allocated itself and has shown to the GPUs.

Registered and pinned memory stays where it is. Managed memory moves onto the shared file before
its first use. Advice and prefetches move no bytes: they matter to queries and to timing mode.
"""

import ctypes
import errno
import os
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_, attrgetter, or_
from typing import NamedTuple

from wavetank.device.clock import Clock
from wavetank.driver import kfd_abi as kfd
from wavetank.driver import linux
from wavetank.driver.calls import look_up, require
from wavetank.driver.host import HostMemory
from wavetank.driver.kfd_abi import SvmType
from wavetank.driver.memory import Block, SharedFile
from wavetank.driver.page_tables import PageTables
from wavetank.driver.protocol import Extent
from wavetank.engine import address_space
from wavetank.engine.address_space import LocalMemory
from wavetank.engine.pages import Pages

_ACCESS_TYPES = (SvmType.ACCESS, SvmType.ACCESS_IN_PLACE, SvmType.NO_ACCESS)
_LOCATION_TYPES = (SvmType.PREFERRED_LOC, SvmType.PREFETCH_LOC)
#: What each of those takes beside a GPU's id.
_OTHER_LOCATIONS: Mapping[int, tuple[int, ...]] = {
    SvmType.PREFERRED_LOC: (kfd.SVM_LOCATION_SYSMEM, kfd.SVM_LOCATION_UNDEFINED),
    SvmType.PREFETCH_LOC: (kfd.SVM_LOCATION_SYSMEM,),
}
_DEFAULTS: Mapping[int, int] = {
    SvmType.PREFERRED_LOC: kfd.SVM_LOCATION_UNDEFINED,
    SvmType.PREFETCH_LOC: kfd.SVM_LOCATION_UNDEFINED,
    SvmType.GRANULARITY: 9,
}


class _Entry(NamedTuple):
    """How a GPU has a range mapped."""

    writable: bool
    #: The GPU to which it was last prefetched, where a replay takes it to be.
    home: int | None
    pages: Pages | None


@dataclass
class _Range:
    start: int
    end: int
    #: For managed memory: its block, and the address of the block's first byte.
    block: Block | None = None
    origin: int = 0
    #: The range lies in one of the driver's own allocations, whose mappings it leaves alone.
    in_allocation: bool = False
    flags: int = kfd.SVM_FLAG_HOST_ACCESS | kfd.SVM_FLAG_COHERENT
    #: The locations and the granularity.
    values: Mapping[int, int] = field(default_factory=lambda: _DEFAULTS)
    #: One of `_ACCESS_TYPES` for each GPU that has been named, by its index.
    access: Mapping[int, int] = field(default_factory=dict)
    #: The GPUs that have the range mapped.
    mapped: Mapping[int, _Entry] = field(default_factory=dict)


class SharedRanges:
    """One process's ranges, in order of address."""

    def __init__(
        self,
        file: SharedFile,
        host: HostMemory,
        tables: PageTables,
        gpu_indices: Mapping[int, int],
        clock: Clock,
    ) -> None:
        self._file = file
        self._host = host
        self._tables = tables
        self._gpu_indices = gpu_indices
        self._clock = clock
        self._ranges: list[_Range] = []

    def adopt(self, address: int, size: int) -> int:
        """Give a fresh range a block of the shared file, and return the block's offset."""
        self.forget(address, size)
        block = self._file.allocate(size)
        place, _ = self._bounds(address, address + size)
        self._ranges.insert(place, _Range(address, address + size, block, origin=address))
        return block.offset

    def forget(self, address: int, size: int) -> None:
        if residency := self._tables.residency:
            residency.forget(range(address, address + size), self._clock.host_now())
        first, last = self._isolate(address, address + size)
        for part in self._ranges[first:last]:
            self._remap(part, {})
        del self._ranges[first:last]

    def set_attributes(self, address: int, size: int, wanted: Sequence[kfd.SvmAttribute]) -> int:
        """Return the simulated time at which a prefetch is done, or 0."""
        self._check(address, size, wanted)
        for attribute in wanted:
            if attribute.type in _LOCATION_TYPES:
                is_gpu = attribute.value in self._gpu_indices
                require(is_gpu or attribute.value in _OTHER_LOCATIONS[attribute.type])
        done_ns = 0
        for part in self._cover(address, address + size):
            for attribute in wanted:
                self._apply(part, attribute)
            if not part.in_allocation:
                self._remap(part, self._mappings_for(part))
                if any(attribute.type == SvmType.PREFETCH_LOC for attribute in wanted):
                    done_ns = self._prefetch(part)
        return done_ns

    def get_attributes(self, address: int, size: int, asked: Sequence[kfd.SvmAttribute]) -> None:
        """Fill in what holds for the whole range. As in KFD, its own allocations have no answer."""
        self._check(address, size, asked)
        first, last = self._bounds(address, address + size)
        parts = self._ranges[first:last] or [self._new_range(address, address + size)]
        require(not any(part.in_allocation for part in parts), errno.EFAULT)
        for attribute in asked:
            if attribute.type in _ACCESS_TYPES:
                gpu = self._gpu_indices[attribute.value]
                attribute.type = _common([self._access(p, gpu) for p in parts], SvmType.NO_ACCESS)
            elif attribute.type in _LOCATION_TYPES:
                locations = [part.values[attribute.type] for part in parts]
                attribute.value = _common(locations, kfd.SVM_LOCATION_UNDEFINED)
            elif attribute.type == SvmType.SET_FLAGS:
                attribute.value = reduce(and_, (part.flags for part in parts))
            elif attribute.type == SvmType.CLR_FLAGS:
                attribute.value = ~reduce(or_, (part.flags for part in parts))
            else:
                attribute.value = min(part.values[SvmType.GRANULARITY] for part in parts)

    def snapshot(self) -> tuple[int, int]:
        """A file with a copy of all managed memory, and the number of `Extent`s at its start."""
        managed = [(part, part.block) for part in self._ranges if part.block]
        copy = linux.memory_file("wavetank-fork")
        position = linux.round_up_to_page(len(managed) * ctypes.sizeof(Extent))
        for part, block in managed:
            size = part.end - part.start
            os.write(copy, Extent(part.start, size, position))
            self._file.copy_out(block.offset + part.start - part.origin, size, copy, position)
            position += size
        os.ftruncate(copy, position)
        return copy, len(managed)

    def _check(self, address: int, size: int, attributes: Sequence[kfd.SvmAttribute]) -> None:
        require(size and not (address | size) % linux.PAGE_SIZE)
        # To look at managed memory would be to touch it.
        ends = (address, address + size - 1)
        require(all(self._is_managed(it) or self._host.has(it, 1) for it in ends), errno.EFAULT)
        require(not self._is_device_memory(address), errno.EFAULT)
        for attribute in attributes:
            require(attribute.type <= max(SvmType))
            if attribute.type in _ACCESS_TYPES:
                look_up(self._gpu_indices, attribute.value)

    def _apply(self, part: _Range, attribute: kfd.SvmAttribute) -> None:
        if attribute.type in _ACCESS_TYPES:
            part.access = {**part.access, self._gpu_indices[attribute.value]: attribute.type}
        elif attribute.type == SvmType.SET_FLAGS:
            part.flags |= attribute.value
        elif attribute.type == SvmType.CLR_FLAGS:
            part.flags &= ~attribute.value
        elif attribute.type == SvmType.GRANULARITY:
            granularity = min(attribute.value, kfd.SVM_MAX_GRANULARITY)
            part.values = {**part.values, attribute.type: granularity}
        else:
            part.values = {**part.values, attribute.type: attribute.value}

    def _access(self, part: _Range, gpu: int) -> int:
        return part.access.get(gpu, SvmType.ACCESS if self._tables.xnack else SvmType.NO_ACCESS)

    def _mappings_for(self, part: _Range) -> dict[int, _Entry]:
        writable = not part.flags & kfd.SVM_FLAG_GPU_RO
        home = self._gpu_indices.get(part.values[SvmType.PREFETCH_LOC])
        return {
            gpu: _Entry(writable, home, self._pages(part, gpu))
            for gpu in self._gpu_indices.values()
            if self._access(part, gpu) != SvmType.NO_ACCESS
        }

    def _pages(self, part: _Range, gpu: int) -> Pages | None:
        """A fault takes pages to their preferred location, or else to the GPU that wants them."""
        preferred = part.values[SvmType.PREFERRED_LOC]
        has_preference = preferred != kfd.SVM_LOCATION_UNDEFINED
        return self._tables.pages(
            gpu,
            self._gpu_indices.get(preferred) if has_preference else gpu,
            is_managed=part.block is not None,
            in_place=self._access(part, gpu) == SvmType.ACCESS_IN_PLACE,
        )

    def _prefetch(self, part: _Range) -> int:
        """The runtime's own areas for saving waves are always mapped, and never used here."""
        residency = self._tables.residency
        if residency is None or part.flags & kfd.SVM_FLAG_GPU_ALWAYS_MAPPED:
            return 0
        destination = self._gpu_indices.get(part.values[SvmType.PREFETCH_LOC])
        addresses, now = range(part.start, part.end), self._clock.host_now()
        return residency.prefetch(addresses, destination, now, is_managed=part.block is not None)

    def _remap(self, part: _Range, mapped: Mapping[int, _Entry]) -> None:
        size = part.end - part.start
        for gpu in part.mapped.keys() - mapped.keys():
            self._tables.unmap(gpu, part.start, size)
        for gpu, entry in mapped.items() - part.mapped.items():
            self._tables.spaces[gpu].map(
                part.start,
                size,
                part.block.backing(part.start - part.origin)
                if part.block
                else self._host.backing(part.start),
                writable=entry.writable,
                home=entry.home,
                pages=entry.pages,
                label="managed memory" if part.block else "registered host memory",
            )
        part.mapped = mapped

    def _bounds(self, start: int, end: int) -> tuple[int, int]:
        """The slice of the ranges that overlap these addresses."""
        first = bisect_right(self._ranges, start, key=attrgetter("end"))
        return first, bisect_left(self._ranges, end, key=attrgetter("start"))

    def _isolate(self, start: int, end: int) -> tuple[int, int]:
        """The same, after cutting those that reach out of them."""
        for cut in (start, end):
            index, after = self._bounds(cut, cut)
            if index < after:
                whole = self._ranges[index]
                self._ranges[index:after] = replace(whole, end=cut), replace(whole, start=cut)
        return self._bounds(start, end)

    def _cover(self, start: int, end: int) -> list[_Range]:
        """Ranges for exactly these addresses, with new ones in the gaps."""
        first, last = self._isolate(start, end)
        parts = []
        for part in self._ranges[first:last]:
            if start < part.start:
                parts.append(self._new_range(start, part.start))
            parts.append(part)
            start = part.end
        if start < end:
            parts.append(self._new_range(start, end))
        self._ranges[first:last] = parts
        return parts

    def _new_range(self, start: int, end: int) -> _Range:
        local = any(isinstance(found.backing, LocalMemory) for found in self._mappings_at(start))
        return _Range(start, end, in_allocation=local)

    def _is_managed(self, address: int) -> bool:
        first, last = self._bounds(address, address + 1)
        return any(part.block for part in self._ranges[first:last])

    def _is_device_memory(self, address: int) -> bool:
        """Managed memory may have its home on a GPU too, but it lies in a range."""
        first, last = self._bounds(address, address + 1)
        return first == last and any(found.home is not None for found in self._mappings_at(address))

    def _mappings_at(self, address: int) -> list[address_space.Mapping]:
        return [found for space in self._tables.spaces if (found := space.find(address))]


def _common(values: Sequence[int], otherwise: int) -> int:
    return values[0] if len(set(values)) == 1 else otherwise
