"""What is known of each page of a process's memory, while it is recorded or restored.

Device memory is *private* until the host touches it: the host's access to it is withdrawn, and a
fault gives it back for good. So a private page changes only in ways that the device sees. All other
memory is *exposed*, and may have changed at any time.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from wavetank.arithmetic import divide_up
from wavetank.engine.address_space import AddressSpace, LocalMemory, Mapping
from wavetank.study.checkpoint.file import digest
from wavetank.study.checkpoint.records import LARGEST_AREA, PAGE, PIECE

#: Of a boundless mapping, such as that of all the program's memory under XNACK.
_WINDOW = 64 << 20
#: Hashes are offset so that a page of zeros has 0.
_ZERO_HASH = np.uint64(xxhash.xxh3_64_intdigest(bytes(PAGE)))
#: Areas that are no longer mapped are dropped each time that this much has been added.
_SWEEP_SIZE, _LEAST_WEIGHT = 64 << 20, 1 << 20

Bytes = NDArray[np.uint8]


def page_hashes(content: Bytes) -> NDArray[np.uint64]:
    view = content.data
    pages = (view[start : start + PAGE] for start in range(0, len(view), PAGE))
    hashes = np.fromiter(map(xxhash.xxh3_64_intdigest, pages), np.uint64, len(view) // PAGE)
    return hashes ^ _ZERO_HASH


class Area:
    """A mapping's pages. Its arrays cost memory only where they are used."""

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        self.count = count = divide_up(mapping.size, PAGE)
        self.hashes = np.zeros(count, np.uint64)
        #: A private page has changed since it was hashed. It begins as zeros.
        self.stale = np.zeros(count, np.bool_)
        self.exposed = (np.zeros if mapping.exclusive else np.ones)(count, np.bool_)
        #: The earlier launch, from 1, whose result a private page holds.
        self.writer = np.zeros(count, np.uint32)
        #: That result is yet to be stored, when recording, or to be put there, when restoring.
        self.owed = np.zeros(count, np.bool_)
        #: How many running launches have touched it, and have written it.
        self.users, self.writers = np.zeros(count, np.int16), np.zeros(count, np.int16)

    @property
    def whole(self) -> "Span":
        return Span(self, slice(0, self.count))


class Span(NamedTuple):
    """Pages that follow each other in one area."""

    area: Area
    pages: slice

    @property
    def address(self) -> int:
        return self.area.mapping.address + int(self.pages.start) * PAGE

    @property
    def length(self) -> int:
        return int(self.pages.stop - self.pages.start)

    @property
    def is_private(self) -> bool:
        return not self.area.exposed[self.pages].any()

    @property
    def is_hosts(self) -> bool:
        return self.area.mapping.home is None

    def overlap(self, address: int, size: int) -> "Span":
        """Those of its pages that a range touches."""
        offset = address - self.address
        first, last = min(max(offset // PAGE, 0), self.length), divide_up(offset + size, PAGE)
        return self.part(first, min(max(last, first), self.length))

    def part(self, first: int, last: int) -> "Span":
        """Counting from its own first page."""
        return Span(self.area, slice(self.pages.start + first, self.pages.start + last))

    def runs(self, values: NDArray[Any]) -> Iterator[tuple["Span", int]]:
        """Cut it where a value, of which there is one for each page, changes."""
        cuts = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
        return ((self.part(first, last), int(values[first])) for first, last in pairwise(cuts))

    def where(self, wanted: NDArray[np.bool_]) -> list["Span"]:
        return [span for span, value in self.runs(wanted) if value] if wanted.any() else []

    def pieces(self) -> Iterator["Span"]:
        step = PIECE // PAGE
        return (self.part(it, min(it + step, self.length)) for it in range(0, self.length, step))

    def content(self) -> Bytes:
        """The memory itself if it is local, and otherwise a copy, with zeros where it is gone."""
        backing = self.area.mapping.backing.advanced(self.pages.start * PAGE)
        size = self.length * PAGE
        if isinstance(backing, LocalMemory):
            return np.frombuffer(backing.view(size), np.uint8)
        copy, done = np.zeros(size, np.uint8), 0
        while done < size:
            done += backing.advanced(done).read_into(copy[done:].data) or PAGE
        return copy

    def hashes(self) -> NDArray[np.uint64]:
        """Each page's hash, as it is now."""
        area, pages = self
        for span in self.where(area.exposed[pages] | area.stale[pages]):
            for piece in span.pieces():
                area.hashes[piece.pages] = page_hashes(piece.content())
            area.stale[span.pages] = False
        return area.hashes[pages]

    def digest(self) -> bytes:
        return digest(self.hashes().tobytes())

    def pay(self, content: Bytes) -> None:
        """Give owed pages what they should hold."""
        area, pages = self
        self.content()[:] = content
        area.stale[pages], area.owed[pages] = True, False

    def forget_content(self) -> None:
        """Something has changed it that is no launch of the recording."""
        area, pages = self
        area.stale[pages], area.owed[pages] = True, False
        area.writer[pages] = 0


def joined(spans: list[Span]) -> list[Span]:
    """The same pages in as few spans as can be, by address."""
    result: list[Span] = []
    for span in sorted(spans, key=lambda it: it.address):
        if result and result[-1].area is span.area and result[-1].pages.stop == span.pages.start:
            result[-1] = Span(span.area, slice(result[-1].pages.start, span.pages.stop))
        else:
            result.append(span)
    return result


class Pages:
    """The areas of one address space."""

    def __init__(self, space: AddressSpace) -> None:
        self.space = space
        #: Each of these is kept until it is freed, whether or not it is mapped.
        self.exclusive: dict[Mapping, Area] = {}
        self._others: dict[tuple[Mapping, int], Area] = {}
        self._added = 0

    def span(self, mapping: Mapping, start: int, end: int) -> Span:
        """The pages from `start` on, as far as the first area goes."""
        return self.area(mapping, start).whole.overlap(start, end - start)

    def spans(self, address: int, size: int) -> Iterator[Span]:
        """The pages of a range, up to the first that is not mapped."""
        end = address + size
        while address < end and (mapping := self.space.find(address)):
            yield (span := self.span(mapping, address, end))
            address = span.address + span.length * PAGE

    def area(self, mapping: Mapping, address: int) -> Area:
        if mapping.exclusive:
            return self.exclusive.get(mapping) or self.exclusive.setdefault(mapping, Area(mapping))
        part = mapping
        if mapping.size > LARGEST_AREA:
            start = address - (address - mapping.address) % _WINDOW
            part = mapping.part(start, min(start + _WINDOW, mapping.end))
        if (mapping, part.address) not in self._others:
            self._sweep(max(part.size, _LEAST_WEIGHT))
            self._others[mapping, part.address] = Area(part)
        return self._others[mapping, part.address]

    def _sweep(self, added: int) -> None:
        self._added += added
        if self._added >= _SWEEP_SIZE:
            find, self._added = self.space.find, 0
            self._others = {key: it for key, it in self._others.items() if find(key[1]) == key[0]}
