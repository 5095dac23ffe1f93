"""What a kernel's metadata and C++ name say about the values that it takes.

HIP's metadata gives only sizes. Types come from OpenCL's metadata or from a mangled name, and an
`extern "C"` kernel has none.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from wavetank.binary.demangle import demangle
from wavetank.binary.kernel import Kernel
from wavetank.binary.metadata import Argument

_NUMBERS: dict[str, np.dtype[Any]] = {
    name: np.dtype(dtype)
    for dtype, names in {
        "float16": ("half", "_Float16", "__half"),
        "float32": ("float",),
        "float64": ("double",),
        "int16": ("short",),
        "uint16": ("unsigned short", "ushort"),
        "int32": ("int",),
        "uint32": ("unsigned int", "uint"),
        "int64": ("long", "long long"),
        "uint64": ("unsigned long", "unsigned long long", "ulong"),
    }.items()
    for name in names
}
_QUALIFIERS = ("const", "volatile", "restrict")


@dataclass(frozen=True)
class Parameter:
    """An argument that the caller gives."""

    slot: Argument
    #: As the source has it, if that is known.
    type_name: str | None

    @property
    def number_type(self) -> np.dtype[Any] | None:
        """The type of a number, or of the numbers that a pointer points to."""
        words = (self.type_name or "").replace("*", " ", 1).split()
        return _NUMBERS.get(" ".join(word for word in words if word not in _QUALIFIERS))

    @property
    def is_pointer(self) -> bool:
        return self.slot.value_kind == "global_buffer" or "*" in (self.type_name or "")[-1:]


def is_hidden(slot: Argument) -> bool:
    return slot.value_kind.startswith("hidden_")


def parameters_of(kernel: Kernel) -> tuple[Parameter, ...] | None:
    """None for assembly whose metadata is missing or leaves the arguments out."""
    if kernel.arguments is None or (not kernel.arguments and kernel.kernarg_size):
        return None
    slots = [slot for slot in kernel.arguments if not is_hidden(slot)]
    types: list[str | None] = [*_split(demangle(kernel.name))[1]]
    if len(types) != len(slots):
        types = [slot.type_name for slot in slots]
    return tuple(map(Parameter, slots, types))


def plain_name(symbol: str) -> str:
    """A function's name with no return type and no parameters."""
    return _split(demangle(symbol))[0].removeprefix("void ")


def _split(signature: str) -> tuple[str, list[str]]:
    """The text before the parameter list, and the parameters."""
    if not signature.endswith(")"):
        return signature, []
    start, *commas = reversed(list(_separators(signature)))
    ends = [*commas, len(signature) - 1]
    types = [signature[a + 1 : b].strip() for a, b in zip([start, *commas], ends, strict=True)]
    return signature[:start], [name for name in types if name]


def _separators(signature: str) -> Iterator[int]:
    """From the right: the commas of the last parentheses, then where those open."""
    depth = 0
    for position in reversed(range(len(signature))):
        character = signature[position]
        depth += (character in ")>]}") - (character in "(<[{")
        if depth == 0:
            yield position
            return
        if depth == 1 and character == ",":
            yield position
    yield len(signature) - 1
