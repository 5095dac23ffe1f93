"""Makes an object file into an image that can be loaded anywhere.

LLVM's own loader gives each object whole pages, which puts all handlers in the same sets of the
host's instruction cache; and with this one a warm run need not load LLVM at all.
"""

import contextlib
import ctypes
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgpack

from wavetank.binary.elf import ElfFile, Relocation, SectionType
from wavetank.binary.reading import structures
from wavetank.errors import WavetankError

_SHF_ALLOC = 2
#: R_X86_64_PC32 and R_X86_64_PLT32.
_RELATIVE = (2, 4)
_DISTANCE = struct.Struct("<i")
#: jmp *(%rip), which an address follows.
_JUMP = bytes.fromhex("ff25 00000000")
#: They round, fuse and convert f16 for a processor that has no instructions to do it.
_LIBRARIES = ("libm.so.6", "libgcc_s.so.1")


class Image(NamedTuple):
    #: It begins with the module's function, and runs at any multiple of 64.
    code: bytes
    #: Where in it the distance to another function is still to be added, and that one's name.
    calls: Sequence[tuple[int, str]] = ()

    @classmethod
    def of(cls, object_file: bytes) -> "Image":
        elf, code, places, calls = ElfFile(memoryview(object_file)), bytearray(), {}, []
        for index, section in enumerate(elf.sections):
            if section.flags & _SHF_ALLOC:
                code += bytes(-len(code) % max(section.alignment, 1))
                places[index] = len(code)
                code += elf.section_data(section)
        for section in elf.sections_of(SectionType.RELOCATIONS):
            symbols = elf.symbols(elf.section(section.link))
            for relocation in structures(Relocation, elf.section_data(section)):
                symbol = symbols[relocation.symbol]
                place = places[section.info] + relocation.address
                if relocation.type not in _RELATIVE:
                    raise _unlinkable(symbol.name)
                target = places[symbol.section] + symbol.address if symbol.defined else 0
                _DISTANCE.pack_into(code, place, target + relocation.addend - place)
                if not symbol.defined:
                    calls.append((place, symbol.name))
        return cls(bytes(code), calls)

    @classmethod
    def unpacked(cls, packed: bytes) -> "Image":
        return cls(*msgpack.unpackb(packed))

    def packed(self) -> bytes:
        return bytes(msgpack.packb(self))

    def at(self, address: int, callees: Mapping[str, int]) -> bytes:
        """The code as it must be at an address."""
        code = bytearray(self.code)
        for place, name in self.calls:
            (distance,) = _DISTANCE.unpack_from(code, place)
            _DISTANCE.pack_into(code, place, distance + callees[name] - address)
        return bytes(code)


def library_function(name: str) -> Image:
    """A way to a function of the host's libraries, which may be too far for a call to reach."""
    for library in _LIBRARIES:
        with contextlib.suppress(OSError, AttributeError):
            return Image(_JUMP + bytes(ctypes.cast(ctypes.CDLL(library)[name], ctypes.c_void_p)))
    raise _unlinkable(name)


def _unlinkable(name: str) -> WavetankError:
    return WavetankError(f"compiled code cannot be linked: it needs {name}")
