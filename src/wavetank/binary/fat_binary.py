"""The device code in a file, be it a program, a library, a bundle or a bare code object."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from wavetank.binary import bundle, elf
from wavetank.binary.code_object import CodeObject
from wavetank.binary.errors import BadBinary
from wavetank.binary.reading import map_file, printable
from wavetank.binary.target_id import TargetId

Source = bytes | bytearray | memoryview | str | os.PathLike[str]

_FAT_BINARY_SECTION = ".hip_fatbin"
_BITCODE_MAGIC = b"BC\xc0\xde"
_UNLINKED = "its device code is LLVM bitcode (-fgpu-rdc); link it first"


@dataclass(frozen=True)
class Variant:
    """One target's build of a unit."""

    target: TargetId
    read: Callable[[], memoryview]

    def code_object(self) -> CodeObject:
        content = self.read()
        if content[: len(_BITCODE_MAGIC)] == _BITCODE_MAGIC:
            raise BadBinary(_UNLINKED)
        return CodeObject(content)


@dataclass(frozen=True)
class Unit:
    """What the runtime registers as one fat binary.

    That is one translation unit, or all of those that were linked together with -fgpu-rdc.
    """

    variants: list[Variant]
    compression: str | None = None

    def best_for(self, processor: str) -> Variant | None:
        """Code for the processor itself comes before generic code, and XNACK off before on."""
        fitting = (variant for variant in self.variants if variant.target.runs_on(processor))
        return min(fitting, key=lambda it: (it.target.generic, bool(it.target.xnack)), default=None)


def units_in(data: memoryview) -> Iterator[Unit]:
    """The units of a file, one at a time. A program or library with no device code has none."""
    if bundle.starts_bundle(data):
        yield from _bundled_units(data)
        return
    if data[: len(elf.MAGIC)] != elf.MAGIC:
        raise BadBinary("not a program, a library, an offload bundle or a code object")
    file = elf.ElfFile(data)
    if file.header.machine == elf.MACHINE_AMDGPU:
        yield Unit([Variant(CodeObject(data).target, lambda: data)])
        return
    sections = file.sections_by_name()
    if _FAT_BINARY_SECTION in sections:
        yield from _bundled_units(file.section_data(sections[_FAT_BINARY_SECTION]))
    elif any(name.startswith(bundle.MAGIC.decode()) for name in sections):
        raise BadBinary(_UNLINKED)


def _bundled_units(data: memoryview) -> Iterator[Unit]:
    for each in bundle.bundles_in(data):
        variants = [Variant(entry.target, partial(each.content, entry)) for entry in each.entries]
        if variants:
            yield Unit(variants, each.compression)


@contextmanager
def opened(source: Source) -> Iterator[memoryview]:
    """The bytes of a file, or those given. An error in reading them names the file."""
    if isinstance(source, bytes | bytearray | memoryview):
        yield memoryview(source)
        return
    try:
        yield map_file(source)
    except BadBinary as error:
        raise BadBinary(f"{printable(os.fspath(source))}: {error}") from None


def listed(targets: Iterable[TargetId]) -> str:
    """Targets for a message, each once."""
    return ", ".join(dict.fromkeys(map(str, targets)))


def no_code_for(processor: str | None, targets: list[TargetId]) -> BadBinary:
    """The error for a file that has code for `targets` only."""
    if not targets:
        return BadBinary("there is no code for an AMD GPU in it")
    return BadBinary(f"no code for {processor}; there is code for {listed(targets)}")


def code_objects_for(source: Source, processor: str) -> list[CodeObject]:
    """The code object that a GPU would load from each unit that has one for it."""
    found, targets = [], []
    with opened(source) as data:
        for unit in units_in(data):
            targets += [variant.target for variant in unit.variants]
            if variant := unit.best_for(processor):
                found.append(variant.code_object())
        if not found:
            raise no_code_for(processor, targets)
    return found
