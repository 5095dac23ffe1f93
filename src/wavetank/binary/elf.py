"""The parts of a 64-bit little-endian ELF file that programs and code objects are read by.

This is not pyelftools because that parses a symbol ten times slower, and a library's
code objects hold hundreds of thousands.
"""

from collections.abc import Iterator
from ctypes import LittleEndianStructure, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, sizeof
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from wavetank.arithmetic import round_up
from wavetank.binary.errors import BadBinary
from wavetank.binary.reading import span, structure, structures

MAGIC = b"\x7fELF"
MACHINE_AMDGPU = 224
TYPE_SHARED = 3
_CLASS_64 = 2
_LITTLE_ENDIAN = 1
_UNDEFINED_SECTION = 0
_ABSOLUTE_SECTION = 0xFFF1
#: In the header's place for a section number: the number is too large, and is in section 0.
_EXTENDED_INDEX = 0xFFFF
_NOTE_ALIGNMENT = 4


class SegmentType(IntEnum):
    LOAD = 1
    INTERPRETER = 3


class SectionType(IntEnum):
    SYMBOLS = 2
    RELOCATIONS = 4
    NOTES = 7
    NO_BITS = 8
    DYNAMIC_SYMBOLS = 11


class SymbolType(IntEnum):
    OBJECT = 1
    FUNCTION = 2


class Header(LittleEndianStructure):
    _fields_ = (
        ("magic", c_uint32),
        ("file_class", c_uint8),
        ("byte_order", c_uint8),
        ("identification_version", c_uint8),
        ("os_abi", c_uint8),
        ("abi_version", c_uint8),
        ("padding", c_uint8 * 7),
        ("type", c_uint16),
        ("machine", c_uint16),
        ("version", c_uint32),
        ("entry", c_uint64),
        ("segments_offset", c_uint64),
        ("sections_offset", c_uint64),
        ("flags", c_uint32),
        ("header_size", c_uint16),
        ("segment_header_size", c_uint16),
        ("segment_count", c_uint16),
        ("section_header_size", c_uint16),
        ("section_count", c_uint16),
        ("section_names_index", c_uint16),
    )


class Segment(LittleEndianStructure):
    _fields_ = (
        ("type", c_uint32),
        ("flags", c_uint32),
        ("offset", c_uint64),
        ("address", c_uint64),
        ("physical_address", c_uint64),
        ("file_size", c_uint64),
        ("memory_size", c_uint64),
        ("alignment", c_uint64),
    )


class Section(LittleEndianStructure):
    _fields_ = (
        ("name", c_uint32),
        ("type", c_uint32),
        ("flags", c_uint64),
        ("address", c_uint64),
        ("offset", c_uint64),
        ("size", c_uint64),
        ("link", c_uint32),
        ("info", c_uint32),
        ("alignment", c_uint64),
        ("entry_size", c_uint64),
    )


class SymbolEntry(LittleEndianStructure):
    _fields_ = (
        ("name", c_uint32),
        ("type", c_uint8, 4),
        ("binding", c_uint8, 4),
        ("visibility", c_uint8),
        ("section", c_uint16),
        ("value", c_uint64),
        ("size", c_uint64),
    )


class Relocation(LittleEndianStructure):
    _fields_ = (
        ("address", c_uint64),
        ("type", c_uint32),
        ("symbol", c_uint32),
        ("addend", c_int64),
    )


class _NoteHeader(LittleEndianStructure):
    _fields_ = (("owner_size", c_uint32), ("content_size", c_uint32), ("type", c_uint32))


@dataclass(frozen=True, slots=True)
class Symbol:
    """A name and its place. `address` counts from the start of the loaded image."""

    name: str
    address: int
    size: int
    kind: int
    section: int

    @property
    def defined(self) -> bool:
        return self.section != _UNDEFINED_SECTION

    @property
    def absolute(self) -> bool:
        """The symbol is a constant, and does not move with the image."""
        return self.section == _ABSOLUTE_SECTION


def _string(table: bytes, offset: int) -> str:
    end = table.find(0, offset)
    if end < 0:
        raise BadBinary("damaged: a name lies outside its string table")
    return table[offset:end].decode(errors="replace")


def _padded(size: int) -> int:
    return round_up(size, _NOTE_ALIGNMENT)


class ElfFile:
    """An ELF file in memory, parsed as far as it is asked about."""

    def __init__(self, data: memoryview) -> None:
        if data[: len(MAGIC)] != MAGIC:
            raise BadBinary("not an ELF file")
        self.data = data
        self.header = structure(Header, data, 0, "the ELF header")
        if (self.header.file_class, self.header.byte_order) != (_CLASS_64, _LITTLE_ENDIAN):
            raise BadBinary("not a 64-bit little-endian ELF file")

    def segments(self, kind: SegmentType) -> list[Segment]:
        size = self.header.segment_count * sizeof(Segment)
        table = span(self.data, self.header.segments_offset, size, "the ELF segment table")
        return [segment for segment in structures(Segment, table) if segment.type == kind]

    def segment_data(self, segment: Segment) -> memoryview:
        return span(self.data, segment.offset, segment.file_size, "an ELF segment")

    @cached_property
    def sections(self) -> list[Section]:
        offset, what = self.header.sections_offset, "the ELF section table"
        if offset == 0:
            return []
        count = self.header.section_count or structure(Section, self.data, offset, what).size
        return list(structures(Section, span(self.data, offset, count * sizeof(Section), what)))

    def section(self, index: int) -> Section:
        if index >= len(self.sections):
            raise BadBinary(f"damaged: there is no ELF section {index}")
        return self.sections[index]

    def sections_of(self, kind: SectionType) -> list[Section]:
        return [section for section in self.sections if section.type == kind]

    def sections_by_name(self) -> dict[str, Section]:
        if not self.sections:
            return {}
        index = self.header.section_names_index
        names = self._strings(self.section(0).link if index == _EXTENDED_INDEX else index)
        return {_string(names, section.name): section for section in self.sections}

    def section_data(self, section: Section) -> memoryview:
        if section.type == SectionType.NO_BITS:
            return self.data[:0]
        return span(self.data, section.offset, section.size, "an ELF section")

    def symbols(self, table: Section, kind: SymbolType | None = None) -> list[Symbol]:
        """Asking for one kind is much faster where assembly has left a million labels."""
        names = self._strings(table.link)
        return [
            Symbol(_string(names, entry.name), entry.value, entry.size, entry.type, entry.section)
            for entry in structures(SymbolEntry, self.section_data(table))
            if kind is None or entry.type == kind
        ]

    def notes(self, owner: bytes, kind: int) -> Iterator[memoryview]:
        """The content of each note that has this owner and type."""
        for section in self.sections_of(SectionType.NOTES):
            data, offset = self.section_data(section), 0
            while offset + sizeof(_NoteHeader) <= len(data):
                note = structure(_NoteHeader, data, offset, "an ELF note")
                offset += sizeof(note)
                name = bytes(span(data, offset, note.owner_size, "an ELF note"))
                offset += _padded(note.owner_size)
                if (name.rstrip(b"\0"), note.type) == (owner, kind):
                    yield span(data, offset, note.content_size, "an ELF note")
                offset += _padded(note.content_size)

    def _strings(self, index: int) -> bytes:
        return bytes(self.section_data(self.section(index)))
