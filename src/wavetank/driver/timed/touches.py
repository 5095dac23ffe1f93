"""Finds out, after the fact, which of its pages on a GPU a program has touched.

Managed memory is taken out of the program's page table, where a touch puts it back. That would
destroy memory that the program allocated itself, so there only a change of the bytes shows.
"""

import os
from pathlib import Path

import numpy as np
import xxhash

from wavetank.driver.host import HostMemory
from wavetank.driver.linux import PAGE_SIZE
from wavetank.driver.protocol import Status
from wavetank.driver.timed.migration import Extent
from wavetank.messages import say

_ENTRY = np.dtype(np.uint64)
_PRESENT = np.uint64(1 << 63)


class Touches:
    def __init__(self, pid: int, host: HostMemory, status: Status) -> None:
        self._folder, self._host, self._status = Path("/proc", str(pid)), host, status
        self._page_map: int | None = None
        self._is_blind = False

    def close(self) -> None:
        if self._page_map is not None:
            os.close(self._page_map)

    def watch(self, extent: Extent) -> None:
        self._status.watches_pages = 1
        self._host.drop_pages(extent.start, extent.size)

    def was_touched(self, extent: Extent) -> bool:
        """Since it was last watched."""
        if self._page_map is None and not self._is_blind:
            self._open_page_map()
        if self._page_map is None:
            return False
        size, position = (it // PAGE_SIZE * _ENTRY.itemsize for it in (extent.size, extent.start))
        entries = np.frombuffer(os.pread(self._page_map, size, position), _ENTRY)
        return bool((entries & _PRESENT).any())

    def digest(self, extent: Extent) -> int:
        content = bytearray(extent.size)
        self._host.backing(extent.start).read_into(memoryview(content))
        return xxhash.xxh3_64_intdigest(content)

    def area_at(self, address: int) -> tuple[range, bool]:
        """The program's mapping at an address, and whether its pages can migrate.

        Linux moves only anonymous memory, and leaves the heap and the first thread's stack.
        """
        try:
            lines = (self._folder / "maps").read_bytes().splitlines()
        except OSError:
            lines = []
        for line in lines:
            bounds, permissions, *rest = line.split(maxsplit=5)
            area = range(*(int(bound, 16) for bound in bounds.split(b"-")))
            if address in area:
                return area, permissions.endswith(b"p") and len(rest) == 3
        page = address - address % PAGE_SIZE
        return range(page, page + PAGE_SIZE), False

    def _open_page_map(self) -> None:
        try:
            self._page_map = os.open(self._folder / "pagemap", os.O_RDONLY)
        except OSError as error:
            self._is_blind = True
            if not self._host.is_gone:
                say(f"{error}; the host's use of managed memory will take no time")
