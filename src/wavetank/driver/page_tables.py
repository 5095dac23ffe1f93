"""What each GPU sees of one process's memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wavetank.driver.host import ADDRESS_LIMIT, HostMemory
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.pages import Pages

if TYPE_CHECKING:
    from wavetank.driver.timed.residency import Residency

#: The lowest address that a GPU can map.
FIRST_ADDRESS = 0x10000

_PAGEABLE = "pageable host memory"


class PageTables:
    """One address space for each GPU, since peer access is granted GPU by GPU."""

    def __init__(self, host: HostMemory, gpu_count: int) -> None:
        self._host = host
        self.spaces = [AddressSpace() for _ in range(gpu_count)]
        #: With XNACK a GPU reaches all the program's memory, whether or not it was registered.
        self.xnack = False
        #: Where pages are, in a run in which that matters.
        self.residency: Residency | None = None

    def enable_xnack(self) -> None:
        """The runtime asks for this at its start, before it maps anything that matters."""
        self.xnack = True
        for gpu in range(len(self.spaces)):
            self._show_pageable(gpu, FIRST_ADDRESS, ADDRESS_LIMIT)

    def unmap(self, gpu: int, address: int, size: int) -> None:
        if self.xnack:
            self._show_pageable(gpu, address, address + size)
        else:
            self.spaces[gpu].unmap(address, size)

    def pages(
        self, gpu: int, destination: int | None, *, is_managed: bool, in_place: bool
    ) -> Pages | None:
        """How a GPU gets at a range whose pages a fault takes to `destination`."""
        if self.residency is None:
            return None
        return self.residency.rule(gpu, is_managed, self.xnack and not in_place, destination)

    def _show_pageable(self, gpu: int, start: int, end: int) -> None:
        space, pages = self.spaces[gpu], self.pages(gpu, gpu, is_managed=False, in_place=False)
        if (before := space.find(start - 1)) and before.label == _PAGEABLE:
            start = before.address
        if (after := space.find(end)) and after.label == _PAGEABLE:
            end = after.end
        space.map(start, end - start, self._host.backing(start), label=_PAGEABLE, pages=pages)
