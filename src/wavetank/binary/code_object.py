"""Code objects: the ELF files, of versions 3 to 6, that hold kernels for one target."""

from bisect import bisect_right
from ctypes import sizeof
from dataclasses import dataclass
from functools import cached_property

from wavetank.binary.descriptor import KernelDescriptor
from wavetank.binary.elf import (
    MACHINE_AMDGPU,
    TYPE_SHARED,
    ElfFile,
    SectionType,
    SegmentType,
    Symbol,
    SymbolType,
)
from wavetank.binary.errors import BadBinary
from wavetank.binary.image import build_image, image_size
from wavetank.binary.kernel import Kernel
from wavetank.binary.metadata import kernel_records
from wavetank.binary.reading import printable
from wavetank.binary.target_id import TargetId

_OS_ABI_HSA = 64
#: The ELF header counts ABI versions from code object version 2.
_FIRST_VERSION = 2
_VERSIONS = range(3, 7)
_DESCRIPTOR_SUFFIX = ".kd"


@dataclass(frozen=True)
class Function:
    """The machine code of a kernel, or of a function that kernels call."""

    name: str
    address: int
    code: memoryview


class CodeObject:
    """One linked code object. Damage is found, as `BadBinary`, when the damaged part is read."""

    def __init__(self, data: bytes | memoryview) -> None:
        self._elf = ElfFile(memoryview(data))
        #: The whole file.
        self.content = self._elf.data
        header = self._elf.header
        self.version: int = header.abi_version + _FIRST_VERSION
        if header.machine != MACHINE_AMDGPU:
            raise BadBinary("not a code object: the ELF file is not for an AMD GPU")
        if header.os_abi != _OS_ABI_HSA:
            raise BadBinary("not a code object for ROCm: its triple must be amdgcn-amd-amdhsa")
        if self.version not in _VERSIONS:
            known = f"{_VERSIONS[0]} to {_VERSIONS[-1]}"
            raise BadBinary(f"code object version {self.version}; wavetank reads {known}")
        if header.type != TYPE_SHARED:
            raise BadBinary("the code object is not linked; link it with ld.lld -shared")
        self.target = TargetId.from_elf_flags(header.flags, self.version)
        self._segments = self._elf.segments(SegmentType.LOAD)

    @cached_property
    def symbols(self) -> dict[str, Symbol]:
        """The kernels, functions, variables and labels that the code object defines."""
        return {symbol.name: symbol for symbol in self._defined()}

    @cached_property
    def kernels(self) -> dict[str, Kernel]:
        """The kernels by their mangled names, in the order of their descriptors."""
        records = kernel_records(self._elf)
        objects = self._defined(SymbolType.OBJECT)
        descriptors = [symbol for symbol in objects if symbol.name.endswith(_DESCRIPTOR_SUFFIX)]
        if missing := records.keys() - {symbol.name for symbol in descriptors}:
            raise BadBinary(f"damaged: there is no kernel descriptor {printable(min(missing))}")
        kernels = (
            Kernel(
                name=symbol.name.removesuffix(_DESCRIPTOR_SUFFIX),
                descriptor_address=symbol.address,
                descriptor=self._descriptor_at(symbol.address),
                metadata=records.get(symbol.name),
            )
            for symbol in sorted(descriptors, key=lambda symbol: symbol.address)
        )
        return {kernel.name: kernel for kernel in kernels}

    def functions(self) -> list[Function]:
        """Every kernel and function, by address. One of no stated size runs up to the next."""
        symbols = self._defined(SymbolType.FUNCTION)
        sizes = {symbol.address: symbol.size for symbol in symbols}
        names = {symbol.address: symbol.name for symbol in symbols}
        names |= {kernel.entry: kernel.name for kernel in self.kernels.values()}
        starts = sorted(names)

        def function_at(address: int) -> Function:
            size = sizes.get(address, 0)
            if not size and (following := bisect_right(starts, address)) < len(starts):
                size = starts[following] - address
            return Function(names[address], address, self.bytes_from(address)[: size or None])

        return [function_at(address) for address in starts]

    @property
    def image_size(self) -> int:
        """The bytes of GPU memory that the loaded code object takes."""
        return image_size(self._elf)

    def image(self, base: int) -> bytearray:
        """The code object laid out and relocated for the address `base`."""
        return build_image(self._elf, base)

    def _defined(self, kind: SymbolType | None = None) -> list[Symbol]:
        """The full symbol table includes the dynamic one, which is all that stripping leaves."""
        full = self._elf.sections_of(SectionType.SYMBOLS)
        tables = full or self._elf.sections_of(SectionType.DYNAMIC_SYMBOLS)
        if not tables:
            raise BadBinary("damaged: the code object has no symbol table")
        return [it for it in self._elf.symbols(tables[0], kind) if it.defined and it.name]

    def _descriptor_at(self, address: int) -> KernelDescriptor:
        data = self.bytes_from(address)
        if len(data) < sizeof(KernelDescriptor):
            raise BadBinary("damaged: a kernel descriptor is cut short")
        return KernelDescriptor.from_buffer_copy(data)

    def bytes_from(self, address: int) -> memoryview:
        """From an address in the image to the end of its segment."""
        for segment in self._segments:
            if 0 <= address - segment.address < segment.file_size:
                return self._elf.segment_data(segment)[address - segment.address :]
        raise BadBinary(f"damaged: the address {address:#x} is outside the code object")
