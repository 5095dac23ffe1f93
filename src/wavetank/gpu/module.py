"""Code objects that are loaded on a `Gpu`, and the kernels and variables in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from wavetank.arithmetic import round_up
from wavetank.binary import kernel as binary
from wavetank.binary.code_object import CodeObject
from wavetank.binary.demangle import demangle
from wavetank.binary.elf import SymbolType
from wavetank.config.spelling import nearest
from wavetank.errors import UsageError
from wavetank.gpu.memory import Block, Buffer, Memory
from wavetank.gpu.signature import Parameter, parameters_of, plain_name
from wavetank.ir.host import PAGE_SIZE

_Found = TypeVar("_Found")


@dataclass(frozen=True, eq=False, repr=False)
class Kernel:
    """A kernel that can be launched on the `Gpu` that loaded it. It keeps its code loaded."""

    _memory: Memory
    _image: Block
    _code: binary.Kernel

    @property
    def name(self) -> str:
        return demangle(self._code.name)

    @cached_property
    def _parameters(self) -> tuple[Parameter, ...] | None:
        return parameters_of(self._code)

    def __repr__(self) -> str:
        return f"<Kernel {self.name}>"


class Module:
    """The code objects that one file has for a GPU."""

    def __init__(self, memory: Memory, code_objects: Sequence[CodeObject]) -> None:
        self._memory = memory
        self._images = [(code, _place(memory, code)) for code in code_objects]
        kernels = [
            Kernel(memory, image, kernel)
            for code, image in self._images
            for kernel in code.kernels.values()
        ]
        self._kernels = {kernel._code.name: kernel for kernel in kernels}
        self._initializers = [kernel for kernel in kernels if kernel._code.is_initializer]

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return tuple(self._kernels.values())

    def __getitem__(self, name: str) -> Kernel:
        """A kernel, by its symbol, its C++ signature or, if that is enough, its plain name."""
        return _look_up(self._kernels, name, "kernel")

    def __contains__(self, name: str) -> bool:
        return name in self._kernels or bool(_matches(self._kernels, name))

    def variable(self, name: str, dtype: DTypeLike = np.uint8) -> Buffer:
        """A `__device__` or `__constant__` variable, as a flat array of `dtype`."""
        variables = {
            symbol.name: (symbol, image)
            for code, image in self._images
            for symbol in code.symbols.values()
            if symbol.kind == SymbolType.OBJECT and not symbol.name.endswith(".kd")
        }
        symbol, image = _look_up(variables, name, "variable")
        element = element_type(dtype)
        if symbol.size % element.itemsize:
            raise UsageError(f"{name} has {symbol.size} bytes: no whole number of {element}")
        return self._memory.buffer(image, symbol.address, symbol.size, element, -1)


def element_type(dtype: DTypeLike) -> np.dtype[np.generic]:
    """`dtype`, if a GPU can hold it."""
    try:
        element = np.dtype(dtype)
    except TypeError:
        raise UsageError(f"{dtype!r} is not a NumPy data type") from None
    if element.hasobject or not element.isnative or not element.itemsize or element.shape:
        raise UsageError(f"a GPU holds plain little-endian elements, not {element.str}")
    return element


def _place(memory: Memory, code: CodeObject) -> Block:
    image = memory.allocate(round_up(code.image_size, PAGE_SIZE), "code object")
    image.bytes[: code.image_size] = np.frombuffer(code.image(image.address), np.uint8)
    return image


def _matches(symbols: Mapping[str, object], name: str) -> list[str]:
    return [symbol for symbol in symbols if name in _spellings(symbol)]


def _spellings(symbol: str) -> tuple[str, ...]:
    plain = plain_name(symbol)
    without_template_arguments = plain.partition("<")[0]
    return demangle(symbol), plain, without_template_arguments


def _look_up(symbols: Mapping[str, _Found], name: str, kind: str) -> _Found:
    if name in symbols:
        return symbols[name]
    matches = _matches(symbols, name)
    if len(matches) == 1:
        return symbols[matches[0]]
    if matches:
        raise UsageError(f"{name} may mean {' or '.join(map(demangle, matches))}")
    if not symbols:
        raise UsageError(f"no {kind} {name!r}: the module has none at all")
    suggestion = nearest(str(name), map(plain_name, symbols))
    raise UsageError(f"no {kind} {name!r} in the module; did you mean {suggestion}?")
