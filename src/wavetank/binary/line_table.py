"""The source lines of a code object's instructions, from its DWARF."""

from wavetank.binary.elf import ElfFile


def has_line_table(content: bytes) -> bool:
    return ".debug_line" in ElfFile(memoryview(content)).sections_by_name()
