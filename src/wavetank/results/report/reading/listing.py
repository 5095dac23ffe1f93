"""Reads `profile.zip`: each kernel's instructions, what they did, and their source lines."""

from __future__ import annotations

import contextlib
import json
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

import msgspec

from wavetank.binary.errors import BadBinary
from wavetank.binary.line_table import Place, places_of
from wavetank.binary.reading import printable
from wavetank.config import GpuConfig
from wavetank.isa.decoder import IllegalInstruction, Instruction, decode
from wavetank.isa.disassembler import disassemble
from wavetank.isa.targets import TARGETS
from wavetank.results.profile import CONTENTS, FORMAT_VERSION, is_library
from wavetank.timing.instructions import Kind, kind_of

_WIDTH = re.compile(r"dword(?:x(\d))?|_[biuf](8|16|32|64|96|128)|(byte)|(short)")


class _Kernel(msgspec.Struct):
    name: str
    vgprs: int
    sgprs: int
    code_object: int | None
    entry: int | None
    offsets: list[int]
    code: list[str]
    counts: list[list[int]]


class _Contents(msgspec.Struct):
    format_version: int
    counters: list[str]
    kernels: list[_Kernel]
    sources: list[str]


@dataclass(eq=False)
class Site:
    """An instruction, and its counters over all the kernel's timed calls."""

    #: Which of the kernels of one name it is in, and how far from that one's entry.
    variant: int
    offset: int
    instruction: Instruction
    counts: dict[str, int]

    def __getitem__(self, counter: str) -> int:
        return self.counts.get(counter, 0)

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.instruction)

    @cached_property
    def text(self) -> str:
        return disassemble(self.instruction)

    @property
    def uses_lds(self) -> bool:
        """A FLAT instruction that asks for no line has gone to the LDS."""
        is_flat = self.instruction.name.startswith("flat_")
        return self.kind is Kind.LDS or (is_flat and not self["coalesced_requests"])

    @property
    def width(self) -> int:
        """Of a memory instruction: the bytes that a lane moves."""
        name = self.instruction.name
        match = _WIDTH.search(name)
        if match is None:
            return 4 * (len(name.rpartition("_")[2]) if "_format_" in name else 1)
        dwords, bits, byte, short = match.groups()
        each = int(bits) // 8 if bits else 1 if byte else 2 if short else 4 * int(dwords or 1)
        return each * (2 if re.search(r"(read|write)2", name) else 1)


class Listing:
    """The instructions that ran under one kernel name, in the order of their addresses."""

    def __init__(self, owner: Listings, kernels: Sequence[_Kernel], sites: list[Site]) -> None:
        self._owner, self._kernels, self.sites = owner, kernels, sites
        self.variants = len(kernels)
        self.vgprs = max((kernel.vgprs for kernel in kernels), default=0)
        self.sgprs = max((kernel.sgprs for kernel in kernels), default=0)

    def total(self, measure: Callable[[Site], float]) -> float:
        return sum(map(measure, self.sites))

    @cached_property
    def places(self) -> dict[Site, Place]:
        """An instruction that the compiler gave no line has that of the one before it."""
        own = [self._owner.place(self._kernels[it.variant], it.offset) for it in self.sites]
        pairs = list(zip(self.sites, own, strict=True))
        places, last = {}, {site.variant: place for site, place in reversed(pairs) if place}
        for site, place in pairs:
            if site.variant in last:
                places[site] = last[site.variant] = place or last[site.variant]
        return places

    @cached_property
    def lines(self) -> dict[Place, list[Site]]:
        lines = defaultdict(list)
        for site, place in self.places.items():
            lines[place].append(site)
        return dict(lines)

    def source(self, file: str) -> list[str]:
        return self._owner.source(file)

    def source_line(self, place: Place) -> str:
        return "".join(self.source(place.file)[place.line - 1 : place.line])


class Listings:
    """Debugging information is slow to read, so that waits until a line is asked for."""

    def __init__(self, path: Path, gpu: GpuConfig) -> None:
        self._target = TARGETS[gpu.target]
        self._files: dict[str, bytes] = {}
        self._contents = _Contents(FORMAT_VERSION, [], [], [])
        #: Why there are none, if there are none.
        self.trouble = self._read(path)
        self._by_name: defaultdict[str, list[_Kernel]] = defaultdict(list)
        for kernel in self._contents.kernels:
            self._by_name[kernel.name].append(kernel)
        self._places: dict[int, dict[int, Place | None]] = {}
        self._sources: dict[str, list[str]] = {}

    def of(self, name: str) -> Listing:
        kernels, sites = self._by_name.get(name, []), []
        for variant, kernel in enumerate(kernels):
            rows = zip(kernel.offsets, kernel.code, kernel.counts, strict=False)
            for offset, code, counts in sorted(rows):
                # The code of a process that had ended could not be kept.
                with contextlib.suppress(IllegalInstruction, ValueError):
                    instruction = decode(self._target, bytes.fromhex(code))
                    named = dict(zip(self._contents.counters, counts, strict=True))
                    sites.append(Site(variant, offset, instruction, named))
        return Listing(self, kernels, sites)

    def place(self, kernel: _Kernel, offset: int) -> Place | None:
        if kernel.code_object is None or kernel.entry is None:
            return None
        if kernel.code_object not in self._places:
            self._places[kernel.code_object] = self._read_places(kernel.code_object)
        return self._places[kernel.code_object].get(kernel.entry + offset)

    def source(self, file: str) -> list[str]:
        """A file's lines as they were at the end of the run, or none."""
        if file not in self._sources and file in self._contents.sources:
            content = self._files.get(f"sources/{self._contents.sources.index(file)}", b"")
            lines = (line.decode("utf-8-sig", "replace") for line in content.splitlines())
            self._sources[file] = [printable(line.expandtabs(4)) for line in lines]
        return self._sources.get(file, [])

    def _read(self, path: Path) -> str | None:
        try:
            with zipfile.ZipFile(path) as archive:
                self._files = {name: archive.read(name) for name in archive.namelist()}
            contents = json.loads(self._files[CONTENTS])
            if contents["format_version"] != FORMAT_VERSION:
                return "is of another version of wavetank"
            self._contents = msgspec.convert(contents, _Contents)
        except FileNotFoundError:
            return "is missing"
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError):
            return "is damaged"
        return None

    def _read_places(self, code_object: int) -> dict[int, Place | None]:
        kernels = [it for it in self._contents.kernels if it.code_object == code_object]
        addresses = sorted({(it.entry or 0) + offset for it in kernels for offset in it.offsets})
        try:
            chains = places_of(self._files.get(f"code/{code_object}", b""), addresses)
        except BadBinary:
            return {}
        return dict(zip(addresses, map(_own_line, chains), strict=True))


def _own_line(chain: Sequence[Place]) -> Place | None:
    """The innermost line that the user wrote, so that `atomicAdd` is charged to its caller."""
    # Code that was generated in memory has a name in angle brackets, and no text to show.
    known = [it for it in chain if it.line and not PurePath(it.file).name.startswith("<")]
    own = [place for place in known if not is_library(place.file)]
    if own or not known:
        return next(iter(own), None)
    return known[0] if all(is_library(place.file) for place in chain) else None
