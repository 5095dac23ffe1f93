"""Finds the symbol at an address, from nothing but the code object in device memory.

A loader copies a code object's segments to a page boundary. The first segment starts with the ELF
header and holds the dynamic symbols and the kernel descriptors, so the header is the nearest one
below a descriptor. Section headers are not loaded.
"""

import contextlib
from collections.abc import Iterator
from ctypes import Array, LittleEndianStructure, c_int64, c_uint64, sizeof
from typing import TypeVar

from wavetank.binary.elf import MACHINE_AMDGPU, MAGIC, Header, Segment, SegmentType, SymbolEntry
from wavetank.engine.address_space import AddressSpace, BadAddress
from wavetank.ir.host import PAGE_SIZE

_PT_DYNAMIC, _PF_W = 2, 2
_DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_GNU_HASH = 4, 5, 6, 10, 0x6FFFFEF5
# Bounds both the search and the tables, since the memory may hold anything.
_LARGEST_SEGMENT = 256 << 20
_LONGEST_NAME = 1 << 16

_Entry = TypeVar("_Entry", bound=LittleEndianStructure)


class _Dynamic(LittleEndianStructure):
    _fields_ = (("tag", c_int64), ("value", c_uint64))


def symbol_at(space: AddressSpace, address: int) -> str | None:
    """The name of the dynamic symbol whose value is `address`, if there is one."""
    try:
        for base in _images_below(space, address):
            if name := _symbol_in(space, base, address - base):
                return name
    except BadAddress:
        pass
    return None


def segments_around(space: AddressSpace, address: int) -> list[tuple[range, bool]]:
    """The addresses of each segment of a descriptor's code object, and whether it is writable."""
    with contextlib.suppress(BadAddress):
        for base in _images_below(space, address):
            if _symbol_in(space, base, address - base):
                (header,) = _table(space, base, Header, 1)
                table = _table(space, base + header.segments_offset, Segment, header.segment_count)
                loaded = (it for it in table if it.type == SegmentType.LOAD)
                return [
                    (range(base + it.address, base + it.address + it.memory_size), _writable(it))
                    for it in loaded
                ]
    return []


def function_size(space: AddressSpace, descriptor: int, entry: int) -> int:
    """The size of the kernel at `entry`, or 0 if it has no symbol. Raises `BadAddress`."""
    for base in _images_below(space, descriptor):
        if symbol := _entry_in(space, base, _dynamic_tags(space, base), entry - base):
            return min(int(symbol.size), _LARGEST_SEGMENT)
    return 0


def _writable(segment: Segment) -> bool:
    return bool(segment.flags & _PF_W)


def _images_below(space: AddressSpace, address: int) -> Iterator[int]:
    first = address - address % PAGE_SIZE
    for page in range(first, max(first - _LARGEST_SEGMENT, 0), -PAGE_SIZE):
        if space.read(page, len(MAGIC)) == MAGIC:
            yield page


def _entry_in(
    space: AddressSpace, base: int, tags: dict[int, int], value: int
) -> SymbolEntry | None:
    if not {_DT_SYMTAB, _DT_STRTAB, _DT_STRSZ} <= tags.keys():
        return None
    # No tag gives the symbol table's size: it ends where the next table starts.
    start = tags[_DT_SYMTAB]
    tables = (tags.get(tag, 0) for tag in (_DT_HASH, _DT_GNU_HASH, _DT_STRTAB))
    end = min((table for table in tables if table > start), default=start)
    return _find(space.read(base + start, min(end - start, _LARGEST_SEGMENT)), value)


def _symbol_in(space: AddressSpace, base: int, value: int) -> str | None:
    tags = _dynamic_tags(space, base)
    symbol = _entry_in(space, base, tags, value)
    if symbol is None or symbol.name >= tags[_DT_STRSZ]:
        return None
    size = min(tags[_DT_STRSZ] - symbol.name, _LONGEST_NAME)
    text = space.read(base + tags[_DT_STRTAB] + symbol.name, size)
    return text.partition(b"\0")[0].decode(errors="backslashreplace")


def _dynamic_tags(space: AddressSpace, base: int) -> dict[int, int]:
    (header,) = _table(space, base, Header, 1)
    if header.machine == MACHINE_AMDGPU:
        for segment in _table(space, base + header.segments_offset, Segment, header.segment_count):
            if segment.type == _PT_DYNAMIC:
                count = min(segment.file_size, PAGE_SIZE) // sizeof(_Dynamic)
                entries = _table(space, base + segment.address, _Dynamic, count)
                return {entry.tag: entry.value for entry in entries}
    return {}


def _find(symbols: bytes, value: int) -> SymbolEntry | None:
    """A search of the bytes is far quicker than a loop over a library's 36,000 symbols."""
    wanted = bytes(c_uint64(value))
    position = symbols.find(wanted)
    while position >= 0:
        index, within = divmod(position, sizeof(SymbolEntry))
        if within == SymbolEntry.value.offset and index < len(symbols) // sizeof(SymbolEntry):
            return SymbolEntry.from_buffer_copy(symbols, position - within)
        position = symbols.find(wanted, position + 1)
    return None


def _table(space: AddressSpace, address: int, entry: type[_Entry], count: int) -> Array[_Entry]:
    return (entry * count).from_buffer_copy(space.read(address, count * sizeof(entry)))
