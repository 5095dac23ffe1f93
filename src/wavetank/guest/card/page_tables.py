"""The driver's page tables (amdgpu_vm.h), as address spaces for the engine."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from wavetank.driver.layout import U64, layout
from wavetank.engine.address_space import AddressSpace, LocalMemory, Mapping
from wavetank.guest.card.chips import FRAME_BUFFER_UNIT, Hub
from wavetank.guest.card.memory import Gathered, GuestRam, MemoryFile
from wavetank.guest.card.registers import Mc, RegisterFile, Vm
from wavetank.guest.structures import Word

PAGE_SHIFT = 12
PAGE = 1 << PAGE_SHIFT
_ENTRY_SIZE = 8
_ENTRIES = PAGE // _ENTRY_SIZE
#: What an entry of the top table spans.
_TOP_SPAN = PAGE * _ENTRIES**3
_UNCACHED = 3
_DEVICE_MEMORY, _HOST_MEMORY = "device memory", "host memory"


@layout
class Entry(Word):
    """Of a page table or a directory."""

    valid: Annotated[U64, 1]
    system: Annotated[U64, 1]
    snooped: Annotated[U64, 1]
    encrypted: Annotated[U64, 1]
    executable: Annotated[U64, 1]
    readable: Annotated[U64, 1]
    writable: Annotated[U64, 1]
    fragment: Annotated[U64, 5]
    page: Annotated[U64, 36]
    reserved0: Annotated[U64, 3]
    partially_resident: Annotated[U64, 1]
    reserved1: Annotated[U64, 2]
    #: In a directory: it maps memory itself.
    is_page: Annotated[U64, 1]
    log: Annotated[U64, 1]
    #: In a table of large pages: it leads to a table of small ones.
    translate_further: Annotated[U64, 1]
    memory_type: Annotated[U64, 2]
    #: In a directory: unless 0, it leads to a table of large pages.
    block_fragment_size: Annotated[U64, 5]

    @property
    def address(self) -> int:
        return self.page << PAGE_SHIFT


class Physical(NamedTuple):
    """Both memories."""

    device: MemoryFile
    ram: GuestRam

    def locate(self, entry: Entry, size: int, skip: int = 0) -> tuple[MemoryFile, int] | None:
        """Where an entry leads. Doorbells, and registers, are on the bus and are no memory."""
        address = entry.address + skip
        if not entry.system:
            return (self.device, address) if address + size <= self.device.size else None
        offset = self.ram.offset_of(address, size)
        return None if offset is None else (self.ram.file, offset)


class KernelSpace(AddressSpace):
    """The driver's own addresses: the frame buffer, the AGP aperture and the GART.

    Only packets use them, so each access is translated afresh.
    """

    def __init__(self, memory: Physical, registers: RegisterFile, hub: Hub) -> None:
        super().__init__()
        self._memory, self._registers, self._hub = memory, registers, hub

    def find(self, address: int) -> Mapping | None:
        device, registers, mc = self._memory.device, self._registers, self._hub.mc
        start = registers[mc + Mc.FB_LOCATION_BASE] * FRAME_BUFFER_UNIT
        if start <= address < start + device.size:
            return Mapping(start, device.size, device.at(0), True, _DEVICE_MEMORY, home=0)
        if registers[mc + Mc.AGP_BOT] <= address // FRAME_BUFFER_UNIT <= registers[mc + Mc.AGP_TOP]:
            start = registers[mc + Mc.AGP_BOT] * FRAME_BUFFER_UNIT
            if start and (window := self._memory.ram.window_at(address - start)):
                backing = self._memory.ram.file.at(window.offset)
                return Mapping(start + window.address, window.size, backing, True, _HOST_MEMORY)
        return self._in_gart(address >> PAGE_SHIFT)

    def _in_gart(self, page: int) -> Mapping | None:
        registers, vm = self._registers, self._hub.vm
        first = registers.wide(vm + Vm.CONTEXT0_PAGE_TABLE_START_ADDR)
        if not first <= page <= registers.wide(vm + Vm.CONTEXT0_PAGE_TABLE_END_ADDR):
            return None
        table = Entry.of(registers.wide(vm + Vm.CONTEXT0_PAGE_TABLE_BASE_ADDR))
        if not (place := self._memory.locate(table, _ENTRY_SIZE, (page - first) * _ENTRY_SIZE)):
            return None
        entry = Entry.from_buffer_copy(place[0].read(place[1], _ENTRY_SIZE))
        if not entry.valid or not (place := self._memory.locate(entry, PAGE)):
            return None
        backing = place[0].at(place[1])
        return Mapping(page << PAGE_SHIFT, PAGE, backing, bool(entry.writable), _HOST_MEMORY)


class _Kind(NamedTuple):
    file: MemoryFile
    writable: bool
    uncached: bool


class _Run(NamedTuple):
    """Addresses that follow each other and are alike. As a rule they are one allocation."""

    address: int
    kind: _Kind
    #: Of the file.
    pieces: tuple[range, ...]


class _Extent(NamedTuple):
    address: int
    kind: _Kind
    piece: range


class _Link(NamedTuple):
    """A table: the entry that leads to it, its first address, and what each of its own spans."""

    entry: int
    address: int
    span: int


class _Table(NamedTuple):
    file: MemoryFile
    offset: int
    content: bytes
    items: list[_Extent | _Link]

    @property
    def is_current(self) -> bool:
        return self.file.read(self.offset, PAGE) == self.content


class ProcessTables:
    """Keeps `space` like a process's four levels of tables.

    Hardware walks the tables when its TLB misses. The engine needs to know all mappings beforehand,
    so they are read whenever the driver may have changed them.
    """

    def __init__(self, memory: Physical, root: int) -> None:
        self.root = root
        self.space = AddressSpace()
        self._memory = memory
        self._tables: dict[_Link, _Table] = {}
        self._mappings: dict[_Run, list[Mapping]] = {}

    def refresh(self) -> None:
        current = {link: table for link, table in self._tables.items() if table.is_current}
        top = _Link(self.root, 0, _TOP_SPAN)
        if top in current and len(current) == len(self._tables):
            return
        self._tables = {}
        runs = _runs(self._walk(top, current))
        mappings = {run: self._mappings.get(run) or self._map(run) for run in runs}
        if mappings.keys() != self._mappings.keys():
            self._mappings = mappings
            self.space.replace_all([it for of_run in mappings.values() for it in of_run])

    def _walk(self, link: _Link, current: dict[_Link, _Table]) -> Iterator[_Extent]:
        if table := current.get(link) or self._read(link):
            self._tables[link] = table
            for item in table.items:
                if isinstance(item, _Link):
                    yield from self._walk(item, current)
                else:
                    yield item

    def _read(self, link: _Link) -> _Table | None:
        if place := self._memory.locate(Entry.of(link.entry), PAGE):
            content = place[0].read(place[1], PAGE)
            return _Table(*place, content, list(self._items(link, content)))
        return None

    def _items(self, link: _Link, content: bytes) -> Iterator[_Extent | _Link]:
        values, span, index = memoryview(content).cast("Q").tolist(), link.span, 0
        has_pages = Entry.of(link.entry).block_fragment_size
        while index < _ENTRIES:
            value, address, first = values[index], link.address + index * span, index
            entry, index = Entry.of(value), index + 1
            if not entry.valid or entry.partially_resident:
                while index < _ENTRIES and values[index] == value:
                    index += 1
            elif span > PAGE and (entry.translate_further if has_pages else not entry.is_page):
                yield _Link(value, address, span // _ENTRIES)
            elif entry.readable:
                while index < _ENTRIES and values[index] == values[index - 1] + span:
                    index += 1
                if place := self._memory.locate(entry, size := (index - first) * span):
                    uncached = bool(entry.system and entry.memory_type == _UNCACHED)
                    kind = _Kind(place[0], bool(entry.writable), uncached)
                    yield _Extent(address, kind, range(place[1], place[1] + size))

    def _map(self, run: _Run) -> list[Mapping]:
        """One mapping if it can be, which waves, the timing model and reports all do best with."""
        file, writable, uncached = run.kind
        label, home = (_DEVICE_MEMORY, 0) if file is self._memory.device else (_HOST_MEMORY, None)
        if len(run.pieces) > 1 and Gathered.has_room_for(len(run.pieces)):
            gathered = Gathered(file, run.pieces)
            parts = [(sum(map(len, run.pieces)), LocalMemory(gathered.pointer, gathered))]
        else:
            parts = [(len(piece), file.at(piece.start)) for piece in run.pieces]
        mappings, address = [], run.address
        for size, backing in parts:
            mappings.append(Mapping(address, size, backing, writable, label, home, uncached))
            address += size
        return mappings


def _runs(extents: Iterator[_Extent]) -> Iterator[_Run]:
    found: list[tuple[int, _Kind, list[range]]] = []
    end = None
    for address, kind, piece in extents:
        if address != end or kind != found[-1][1]:
            found.append((address, kind, [piece]))
        elif (pieces := found[-1][2])[-1].stop == piece.start:
            pieces[-1] = range(pieces[-1].start, piece.stop)
        else:
            pieces.append(piece)
        end = address + len(piece)
    return (_Run(address, kind, tuple(pieces)) for address, kind, pieces in found)
