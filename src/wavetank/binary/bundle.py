"""Clang's offload bundles: the device code of one translation unit, for each of its targets."""

import re
from collections.abc import Iterator
from ctypes import LittleEndianStructure, c_char, c_uint64, sizeof
from dataclasses import dataclass

from wavetank.binary import compression
from wavetank.binary.errors import BadBinary
from wavetank.binary.reading import span
from wavetank.binary.target_id import TargetId

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"

#: KIND-TRIPLE-TARGET. The triple has a fourth, empty part from code object version 4 on.
_DEVICE_ENTRY = re.compile(r"[^-]+-(?:amdgcn|spirv64)-amd-amdhsa-(?:unknown)?-?(.+)", re.DOTALL)
#: A bundle has an entry for each target, and a few dozen targets exist.
MOST_ENTRIES = 4096
_LONGEST_ID = 4096
_NOT_PADDING = re.compile(rb"[^\0]")


class _Header(LittleEndianStructure):
    _fields_ = (("magic", c_char * len(MAGIC)), ("entry_count", c_uint64))


class _EntryHeader(LittleEndianStructure):
    _fields_ = (("offset", c_uint64), ("size", c_uint64), ("id_size", c_uint64))


@dataclass(frozen=True)
class Entry:
    """Where a bundle keeps its code for one target."""

    target: TargetId
    offset: int
    size: int


def starts_bundle(data: memoryview) -> bool:
    return bytes(data[: len(MAGIC)]).startswith((MAGIC, compression.MAGIC))


class Bundle:
    """The bundle, plain or compressed, at the start of `data`. Opening reads only its table."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        packed = data[: len(compression.MAGIC)] == compression.MAGIC
        self._compressed = compression.Compressed(data) if packed else None
        #: The entries for AMD GPUs. The host's is left out.
        self.entries: list[Entry] = []
        self._plain_size = self._read_table()

    @property
    def compression(self) -> str | None:
        return self._compressed.method if self._compressed else None

    def content(self, entry: Entry) -> memoryview:
        return self._read(entry.offset, entry.size, f"the code for {entry.target}")

    def size(self) -> int:
        """The bytes of `data` that the bundle takes."""
        if self._compressed:
            return self._compressed.packed_size()
        return len(span(self._data, 0, self._plain_size, "a bundle"))

    def _read_table(self) -> int:
        """Fill in `entries`, and return where the bundle's last byte ends."""
        what = "a bundle's table"
        header = _Header.from_buffer_copy(self._read(0, sizeof(_Header), what))
        if header.magic != MAGIC:
            raise BadBinary("damaged: something other than a bundle is where one belongs")
        if header.entry_count > MOST_ENTRIES:
            raise BadBinary(
                f"a bundle claims {header.entry_count} entries; wavetank reads up to {MOST_ENTRIES}"
            )
        position = end = sizeof(header)
        for _ in range(header.entry_count):
            entry = _EntryHeader.from_buffer_copy(self._read(position, sizeof(_EntryHeader), what))
            if not 0 < entry.id_size <= _LONGEST_ID:
                raise BadBinary(f"damaged: a bundle's entry has an id of {entry.id_size} bytes")
            entry_id = bytes(self._read(position + sizeof(entry), entry.id_size, what))
            position += sizeof(entry) + entry.id_size
            end = max(end, position, entry.offset + entry.size)
            if entry.size and (match := _DEVICE_ENTRY.fullmatch(entry_id.decode(errors="replace"))):
                self.entries.append(Entry(TargetId.parse(match[1]), entry.offset, entry.size))
        return end

    def _read(self, offset: int, size: int, what: str) -> memoryview:
        if self._compressed:
            return self._compressed.read(offset, size, what)
        return span(self._data, offset, size, what)


def bundles_in(data: memoryview) -> Iterator[Bundle]:
    """The bundles that a linker has laid one after another, with zeros between them."""
    position = 0
    while start := _NOT_PADDING.search(data, position):
        bundle = Bundle(data[start.start() :])
        yield bundle
        position = start.start() + bundle.size()
