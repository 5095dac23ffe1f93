"""What each GPU sees of one process's memory."""

from wavetank.driver.host import ADDRESS_LIMIT, HostMemory
from wavetank.engine.address_space import AddressSpace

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

    def enable_xnack(self) -> None:
        """The runtime asks for this at its start, before it maps anything that matters."""
        self.xnack = True
        for space in self.spaces:
            self._show_pageable(space, FIRST_ADDRESS, ADDRESS_LIMIT)

    def unmap(self, gpu: int, address: int, size: int) -> None:
        space = self.spaces[gpu]
        if self.xnack:
            self._show_pageable(space, address, address + size)
        else:
            space.unmap(address, size)

    def _show_pageable(self, space: AddressSpace, start: int, end: int) -> None:
        if (before := space.find(start - 1)) and before.label == _PAGEABLE:
            start = before.address
        if (after := space.find(end)) and after.label == _PAGEABLE:
            end = after.end
        space.map(start, end - start, self._host.backing(start), label=_PAGEABLE)
