"""Finds the source lines of instructions, and of the calls that made allocations."""

import contextlib
import functools
import linecache
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wavetank.binary.errors import BadBinary
from wavetank.binary.line_table import LineTable, Place
from wavetank.checks.allocations import Call
from wavetank.checks.findings import Party
from wavetank.device.loaded_symbols import segments_around
from wavetank.engine.address_space import AddressSpace

#: The headers of the compiler and of HIP, and Triton's own functions.
_NOT_THE_PROGRAMS = re.compile(r"/include/(hip|c\+\+)/|/clang/[\d.]+/include/|/triton/language/")
_RUNTIME_LIBRARIES = re.compile(r"/(lib(amdhip64|amdocl|hsa-runtime64|c)[.-]|_\w+\.abi3\.so)")
#: How many dwords back an instruction with no line of its own looks for one.
_LOOK_BACK = 16
_MOST_CALLERS = 3
_FINGERPRINT_SIZE = 4096
#: In bytes. Larger files are not searched for line tables.
_LARGEST_PROGRAM = 256 << 20


@dataclass(frozen=True)
class Image:
    """A code object in a GPU's memory."""

    base: int
    #: Its first bytes, which are the same in its file.
    fingerprint: bytes
    segments: tuple[tuple[range, bool], ...]

    @classmethod
    def around(cls, space: AddressSpace, descriptor: int) -> "Image | None":
        if not (segments := segments_around(space, descriptor)):
            return None
        first = segments[0][0]
        fingerprint = space.read(first.start, min(len(first), _FINGERPRINT_SIZE))
        return cls(first.start, fingerprint, tuple(segments))

    def places(self, code_objects: Iterable[bytes], pc: int) -> Sequence[Place]:
        """An instruction's line in the program's own source, then those that call it."""
        matching = [content for content in code_objects if content.startswith(self.fingerprint)]
        return _places(matching[-1], pc - self.base) if matching else ()


def located(party: Party, places: Sequence[Place]) -> Party:
    if not places:
        return party
    callers = tuple(f"{file}:{line}" for file, line in places[1:])
    return replace(party, file=places[0].file, line=places[0].line, called_from=callers)


def is_atomic_in_source(party: Party, operation: str) -> bool:
    """Whether its line has an atomic `load` or `store`, which may compile to a plain one."""
    text = linecache.getline(party.file, party.line) if party.file and party.line else ""
    return bool(re.search(rf"atomic_{operation}|\.{operation}\(.*memory_order", text))


def _own(places: Sequence[Place]) -> list[Place]:
    known = [place for place in places if place.line]
    return [place for place in known if not _NOT_THE_PROGRAMS.search(place.file)] or known


_table_of = functools.lru_cache(maxsize=16)(LineTable)


@functools.lru_cache(maxsize=16)
def _table_in(path: str) -> LineTable | None:
    is_small = os.path.getsize(path) < _LARGEST_PROGRAM
    return LineTable(Path(path).read_bytes()) if is_small else None


@functools.lru_cache(maxsize=4096)
def _places(content: bytes, address: int) -> Sequence[Place]:
    addresses = range(max(address - 4 * _LOOK_BACK, 0), address + 1, 4)
    with contextlib.suppress(BadBinary):
        for places in reversed(_table_of(content).places(addresses)):
            if places and places[0].line:
                return _own(places)
    return ()


@functools.lru_cache(maxsize=4096)
def _host_places(path: str, address: int) -> Sequence[Place]:
    with contextlib.suppress(OSError, BadBinary):
        if table := _table_in(path):
            (places,) = table.places([address])
            return [place for place in places if place.line]
    return ()


def callers_of(call: Call) -> Sequence[Place] | str:
    """The program's lines that made a call, from the innermost out. Or else a file and address."""
    if call.are_lines:
        return [Place(*caller) for caller in call.callers]
    found: list[Place] = []
    for path, address in call.callers:
        if _RUNTIME_LIBRARIES.search(path):
            continue
        if not (places := _host_places(path, address - 1)):
            return found or f"{path}+{address:#x}"
        found += (place for place in places if not _NOT_THE_PROGRAMS.search(place.file))
        if len(found) >= _MOST_CALLERS:
            break
    return found[:_MOST_CALLERS]
