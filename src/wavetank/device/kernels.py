"""What is known of the kernel behind a dispatch packet's `kernel_object`."""

from ctypes import sizeof
from dataclasses import dataclass
from functools import cached_property

from wavetank.binary.demangle import demangle
from wavetank.binary.descriptor import KernelDescriptor
from wavetank.binary.reading import printable
from wavetank.device.loaded_symbols import symbol_at
from wavetank.engine.address_space import AddressSpace

# HIP and OpenCL copy and fill with kernels of these names.
_RUNTIME_PREFIX = "__amd_rocclr_"
# ROCr's own kernels are in no code object: their code follows an amd_kernel_code_t of this size.
_BARE_HEADER_SIZE = 256


@dataclass(frozen=True, eq=False)
class Kernel:
    """A kernel in device memory."""

    address: int
    descriptor: KernelDescriptor
    #: As in the code object, without `.kd`; None if the descriptor is in no code object.
    symbol: str | None

    @cached_property
    def name(self) -> str:
        return printable(demangle(self.symbol)) if self.symbol else f"kernel_{self.address:#x}"

    @cached_property
    def belongs_to_rocr(self) -> bool:
        offset = self.descriptor.kernel_code_entry_byte_offset
        return self.symbol is None and bool(offset == _BARE_HEADER_SIZE)

    @cached_property
    def belongs_to_runtime(self) -> bool:
        return self.symbol.startswith(_RUNTIME_PREFIX) if self.symbol else self.belongs_to_rocr

    @property
    def entry(self) -> int:
        return self.address + int(self.descriptor.kernel_code_entry_byte_offset)


class KernelCache:
    """Looks for each kernel's name once. Descriptors are read every time, as on hardware."""

    def __init__(self, space: AddressSpace) -> None:
        self._space = space
        self._kernels: dict[tuple[int, bytes], Kernel] = {}

    def at(self, address: int) -> Kernel:
        content = self._space.read(address, sizeof(KernelDescriptor))
        kernel = self._kernels.get((address, content))
        if kernel is None:
            symbol = symbol_at(self._space, address)
            descriptor = KernelDescriptor.from_buffer_copy(content)
            kernel = Kernel(address, descriptor, symbol and symbol.removesuffix(".kd"))
            self._kernels[address, content] = kernel
        return kernel

    def clear(self) -> None:
        self._kernels.clear()
