"""Where each page of a process's managed and pageable memory is, by the rules of Linux's KFD."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from wavetank.device.events import PagingCause
from wavetank.driver.timed.migration import Extent, Migrator
from wavetank.driver.timed.touches import Touches
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.pages import Visit

_start, _end = attrgetter("start"), attrgetter("end")


@dataclass(frozen=True)
class Rule:
    """How one GPU gets at a range."""

    residency: Residency
    gpu: int
    is_managed: bool
    #: Its first access is a fault. Without that, it reaches pages wherever they are.
    faults: bool
    #: Where a fault takes them.
    destination: int | None

    def visit(self, within: range, address: int, now_ns: int) -> Visit:
        return self.residency.visit(self, within, address, now_ns)

    def home_of(self, address: int) -> int | None:
        extent = self.residency.extent_at(address)
        return extent.home if extent else None


class Residency:
    """It has an extent for all that is on a GPU or has been faulted in. The rest is on the host."""

    def __init__(
        self, pid: int, migrator: Migrator, touches: Touches, spaces: Sequence[AddressSpace]
    ) -> None:
        self.pid = pid
        self._migrator, self._touches, self._spaces = migrator, touches, spaces
        self._extents: list[Extent] = []
        #: Of the program's own memory on a GPU, while no kernel runs.
        self._digests: dict[Extent, int] = {}
        self._running_kernels = 0
        #: When the last pages that the host has touched are back.
        self.host_ready_ns = 0

    def close(self) -> None:
        self._touches.close()

    def rule(self, gpu: int, is_managed: bool, faults: bool, destination: int | None) -> Rule:
        return Rule(self, gpu, is_managed, faults, destination)

    def extent_at(self, address: int) -> Extent | None:
        return next(iter(self._overlapping(address, address + 1)), None)

    def visit(self, rule: Rule, within: range, address: int, now_ns: int) -> Visit:
        extent = self.extent_at(address)
        if rule.faults and not (extent and rule.gpu in extent.mapped_on):
            return self._fault(rule, within, address, now_ns)
        if extent:
            return _visit_of(extent, within)
        gap = _clipped(self._gap_at(address), within)
        return Visit(gap.start, gap.stop, None)

    def prefetch(
        self, addresses: range, destination: int | None, now_ns: int, *, is_managed: bool
    ) -> int:
        """Return the time at which it is done."""
        self._cut(addresses.start, addresses.stop)
        self.take_touched(addresses, now_ns)
        self._migrator.begin(now_ns)
        if destination is None:
            for extent in self._overlapping(addresses.start, addresses.stop):
                self._send_home(extent, PagingCause.PREFETCH)
        else:
            for extent in self._cover(addresses, is_managed):
                if extent.home != destination:
                    self._bring(extent, destination, PagingCause.PREFETCH)
                extent.mapped_on |= {destination}
        self._invalidate()
        return self._migrator.free_ns

    def take_touched(self, addresses: range, now_ns: int) -> None:
        """Bring back the managed memory there that the host has touched."""
        for extent in self._overlapping(addresses.start, addresses.stop):
            if extent.is_managed and extent.home is not None and self._touches.was_touched(extent):
                self._take_host_fault(extent, now_ns)

    def forget(self, addresses: range, now_ns: int) -> None:
        self.take_touched(addresses, now_ns)
        self._cut(addresses.start, addresses.stop)
        for extent in self._overlapping(addresses.start, addresses.stop):
            self._migrator.release(extent)
            self.give_back(extent)

    def begin_kernel(self, now_ns: int) -> None:
        self._running_kernels += 1
        digests, self._digests = self._digests, {}
        for extent, digest in digests.items():
            if self._touches.digest(extent) != digest:
                self._take_host_fault(extent, now_ns)

    def end_kernel(self) -> None:
        self._running_kernels = max(self._running_kernels - 1, 0)
        if not self._running_kernels:
            own = (it for it in self._extents if not it.is_managed and it.home is not None)
            self._digests = {extent: self._touches.digest(extent) for extent in own}

    def give_back(self, extent: Extent) -> None:
        """It is on the host, and no GPU has it mapped."""
        del self._extents[bisect_left(self._extents, extent.start, key=_start)]
        self._digests.pop(extent, None)
        self._invalidate()

    def _fault(self, rule: Rule, within: range, address: int, now_ns: int) -> Visit:
        destination, bounds = rule.destination, within
        if not rule.is_managed:
            area, can_move = self._touches.area_at(address)
            destination, bounds = destination if can_move else None, _clipped(area, within)
        extent = self.extent_at(address) or self._add(address, bounds, rule.is_managed)
        source = extent.home
        self._migrator.begin(now_ns)
        evicted = self._bring(extent, destination, PagingCause.GPU_FAULT)
        extent.mapped_on |= {rule.gpu}
        moved = 0 if extent.home == source else extent.size
        # If it has come from the host, this GPU can have known nothing of it.
        if moved and (source is not None or len(self._spaces) > 1):
            self._invalidate()
        visit = _visit_of(extent, within)
        return visit._replace(page_faults=1, migrated_bytes=moved, evicted_bytes=evicted)

    def _bring(self, extent: Extent, destination: int | None, cause: PagingCause) -> int:
        """Return how many bytes had to make room. Where there can be none, it stays."""
        migrator, source, evicted = self._migrator, extent.home, 0
        if destination is not None and destination != source:
            if migrator.has_room(destination, extent.size):
                evicted = migrator.make_room(destination, extent.size)
            else:
                destination = source
        migrator.move(extent, destination, cause)
        if destination != source:
            extent.mapped_on = frozenset()
            if source is None and extent.is_managed:
                self._touches.watch(extent)
        return evicted

    def _take_host_fault(self, extent: Extent, now_ns: int) -> None:
        self._migrator.begin(now_ns)
        self._send_home(extent, PagingCause.HOST_FAULT)
        self.host_ready_ns = self._migrator.free_ns

    def _send_home(self, extent: Extent, cause: PagingCause) -> None:
        if extent.home is not None:
            self._migrator.move(extent, None, cause)
            self.give_back(extent)

    def _invalidate(self) -> None:
        for space in self._spaces:
            space.invalidate_places()

    def _overlapping(self, start: int, end: int) -> list[Extent]:
        first = bisect_right(self._extents, start, key=_end)
        return self._extents[first : bisect_left(self._extents, end, key=_start)]

    def _gap_at(self, address: int) -> range:
        extents, index = self._extents, bisect_right(self._extents, address, key=_start)
        start = extents[index - 1].end if index else 0
        return range(start, extents[index].start if index < len(extents) else 1 << 63)

    def _add(self, address: int, bounds: range, is_managed: bool) -> Extent:
        """An extent on the host, for as much of the address's block as has none."""
        size = self._migrator.block_size
        block = range(address - address % size, address - address % size + size)
        pages = _clipped(_clipped(block, bounds), self._gap_at(address))
        extent = Extent(self, pages.start, pages.stop, is_managed)
        self._extents.insert(bisect_left(self._extents, address, key=_start), extent)
        return extent

    def _cover(self, addresses: range, is_managed: bool) -> Iterator[Extent]:
        address = addresses.start
        while address < addresses.stop:
            extent = self.extent_at(address) or self._add(address, addresses, is_managed)
            address = extent.end
            yield extent

    def _cut(self, *addresses: int) -> None:
        for address in addresses:
            if (whole := self.extent_at(address)) and whole.start < address:
                parts = replace(whole, end=address), replace(whole, start=address)
                index = bisect_left(self._extents, whole.start, key=_start)
                self._extents[index : index + 1] = parts
                self._digests.pop(whole, None)
                self._migrator.release(whole)
                for part in parts:
                    self._migrator.hold(part)


def _clipped(addresses: range, bounds: range) -> range:
    return range(max(addresses.start, bounds.start), min(addresses.stop, bounds.stop))


def _visit_of(extent: Extent, within: range) -> Visit:
    pages = _clipped(range(extent.start, extent.end), within)
    return Visit(pages.start, pages.stop, extent.home, extent.ready_ns)
