"""A code object as it lies in GPU memory: its segments laid out, and its addresses filled in."""

from enum import IntEnum

from wavetank.binary.elf import ElfFile, Relocation, SectionType, SegmentType, Symbol
from wavetank.binary.errors import BadBinary
from wavetank.binary.reading import printable, structures

#: Code reaches its variables by 32-bit offsets, so no sound image is larger.
_LARGEST_IMAGE = 1 << 32
_SECTION_IS_LOADED = 0x2


class _Type(IntEnum):
    """The relocations that a linker leaves for the loader."""

    NONE = 0
    ABS32_LO = 1
    ABS32_HI = 2
    ABS64 = 3
    ABS32 = 6
    RELATIVE64 = 13


#: For each relocation: the bytes that it writes, and the lowest bit of the address that it takes.
_FIELDS = {
    _Type.ABS32_LO: (4, 0),
    _Type.ABS32_HI: (4, 32),
    _Type.ABS64: (8, 0),
    _Type.ABS32: (4, 0),
    _Type.RELATIVE64: (8, 0),
}


def image_size(elf: ElfFile) -> int:
    segments = elf.segments(SegmentType.LOAD)
    size = max((it.address + max(it.memory_size, it.file_size) for it in segments), default=0)
    if size > _LARGEST_IMAGE:
        raise BadBinary(f"damaged: the code object claims {size} bytes of memory")
    return int(size)


def build_image(elf: ElfFile, base: int) -> bytearray:
    """The bytes to place at the address `base`."""
    image = bytearray(image_size(elf))
    for segment in elf.segments(SegmentType.LOAD):
        image[segment.address : segment.address + segment.file_size] = elf.segment_data(segment)
    for section in elf.sections_of(SectionType.RELOCATIONS):
        if section.flags & _SECTION_IS_LOADED:
            symbols = elf.symbols(elf.section(section.link))
            for relocation in structures(Relocation, elf.section_data(section)):
                if relocation.type != _Type.NONE:
                    _relocate(image, base, relocation, symbols)
    return image


def _relocate(image: bytearray, base: int, relocation: Relocation, symbols: list[Symbol]) -> None:
    if relocation.type not in _FIELDS:
        raise BadBinary(f"relocation type {relocation.type} is not one that a loader applies")
    size, shift = _FIELDS[relocation.type]
    if relocation.address + size > len(image) or relocation.symbol >= len(symbols):
        raise BadBinary("damaged: a relocation points outside the code object")
    relative = relocation.type == _Type.RELATIVE64
    origin = base if relative else _address_of(symbols[relocation.symbol], base)
    value = ((origin + relocation.addend) >> shift) % (1 << 8 * size)
    image[relocation.address : relocation.address + size] = value.to_bytes(size, "little")


def _address_of(symbol: Symbol, base: int) -> int:
    if not symbol.defined:
        raise BadBinary(f"the code object uses {printable(symbol.name)} but does not define it")
    return symbol.address if symbol.absolute else base + symbol.address
