"""The source lines of a code object's instructions, from its DWARF.

pyelftools takes a tenth of a second to import, so that waits until there is a table to read.
"""

import io
import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

from wavetank.binary.elf import ElfFile
from wavetank.binary.errors import BadBinary


class Place(NamedTuple):
    file: str
    line: int


def has_line_table(content: bytes) -> bool:
    return ".debug_line" in ElfFile(memoryview(content)).sections_by_name()


def source_files(content: bytes) -> list[str]:
    with _dwarf(content) as dwarf:
        files = (name for unit in dwarf.iter_CUs() for name in _files(dwarf, unit).values())
        return list(dict.fromkeys(files))


_Span = tuple[int, int, Place]


class _Unit:
    """A compilation unit, which is read no further than it is asked about."""

    def __init__(self, dwarf: Any, unit: Any) -> None:
        self._dwarf, self._unit = dwarf, unit
        self._ranges = list(_ranges(dwarf, unit, unit.get_top_DIE().attributes))

    def may_hold(self, lowest: int, highest: int) -> bool:
        return not self._ranges or any(a <= highest and lowest < b for a, b in self._ranges)

    @cached_property
    def rows(self) -> list[_Span]:
        return self._named(_rows(self._dwarf, self._unit))

    @cached_property
    def inlined_calls(self) -> list[_Span]:
        return self._named(_inlined_calls(self._dwarf, self._unit))

    def _named(self, spans: Iterator[tuple[int, int, int, int]]) -> list[_Span]:
        files = _files(self._dwarf, self._unit)
        return [(start, end, Place(files.get(file, ""), line)) for start, end, file, line in spans]


class LineTable:
    """Keeps what it has read, for those who ask again."""

    def __init__(self, content: bytes) -> None:
        with _dwarf(content) as dwarf:
            self._units = [_Unit(dwarf, unit) for unit in dwarf.iter_CUs()]

    def places(self, addresses: Sequence[int]) -> list[list[Place]]:
        """For each of these ascending addresses: its own line, then those of the calls that it was
        inlined through, from the innermost out. What the compiler has given no line has line 0."""
        places: list[list[Place]] = [[] for _ in addresses]

        def within(start: int, end: int) -> list[list[Place]]:
            return places[bisect_left(addresses, start) : bisect_left(addresses, end)]

        with _reading():
            for unit in self._units:
                if not addresses or not unit.may_hold(addresses[0], addresses[-1]):
                    continue
                is_used = False
                for start, end, place in unit.rows:
                    for found in within(start, end):
                        found[:], is_used = [place], True
                for start, end, place in unit.inlined_calls if is_used else ():
                    for found in filter(None, within(start, end)):
                        found.insert(1, place)
        return places


def places_of(content: bytes, addresses: Sequence[int]) -> list[list[Place]]:
    return LineTable(content).places(addresses)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # pyelftools fails in many ways on what it does not know.
        raise BadBinary(f"its debugging information cannot be read: {error!r}") from None


@contextmanager
def _dwarf(content: bytes) -> Iterator[Any]:
    from elftools.elf.elffile import ELFFile

    reader: Any = ELFFile
    with _reading():
        yield reader(io.BytesIO(content)).get_dwarf_info(relocate_dwarf_sections=False)


def _files(dwarf: Any, unit: Any) -> dict[int, str]:
    """Before DWARF 5, files count from 1, and folder 0 is the compiler's."""
    program = dwarf.line_program_for_CU(unit)
    if program is None:
        return {}
    base = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    first = 0 if program["version"] >= 5 else 1
    folders = [b""] * first + list(program["include_directory"])
    paths = (
        os.path.join(base.value if base else b"", folders[entry.dir_index], entry.name)
        for entry in program["file_entry"]
    )
    return {number: os.path.normpath(os.fsdecode(it)) for number, it in enumerate(paths, first)}


def _rows(dwarf: Any, unit: Any) -> Iterator[tuple[int, int, int, int]]:
    program, before = dwarf.line_program_for_CU(unit), None
    for entry in program.get_entries() if program else ():
        if state := entry.state:
            if before and not before.end_sequence:
                yield before.address, state.address, before.file, before.line
            before = state


def _inlined_calls(dwarf: Any, unit: Any) -> Iterator[tuple[int, int, int, int]]:
    """An outer call comes before those within it."""
    for entry in unit.iter_DIEs():
        if entry.tag == "DW_TAG_inlined_subroutine" and "DW_AT_call_line" in entry.attributes:
            file, line = (entry.attributes[f"DW_AT_call_{it}"].value for it in ("file", "line"))
            for start, end in _ranges(dwarf, unit, entry.attributes):
                yield start, end, file, line


def _ranges(dwarf: Any, unit: Any, attributes: Any) -> Iterator[tuple[int, int]]:
    if "DW_AT_high_pc" in attributes:
        start, end = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
        yield start, end.value if "addr" in end.form else start + end.value
    elif "DW_AT_ranges" in attributes:
        lowest = unit.get_top_DIE().attributes.get("DW_AT_low_pc")
        base = lowest.value if lowest else 0
        offset = attributes["DW_AT_ranges"].value
        for entry in dwarf.range_lists().get_range_list_at_offset(offset, unit):
            if hasattr(entry, "base_address"):
                base = entry.base_address
            else:
                origin = 0 if entry.is_absolute else base
                yield origin + entry.begin_offset, origin + entry.end_offset
