"""Launches the text of a kernel on named arguments, whose types make its signature."""

import struct
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import torch

from wavetank.isa.targets import WAVE_SIZE
from wavetank.torch import state
from wavetank.torch.kernels.compiling import Source, compiled
from wavetank.torch.kernels.types import Number, Unsupported, converted, signature_of

if TYPE_CHECKING:
    from wavetank.gpu.module import Kernel

_PACKING = {"i32": "i", "i64": "q", "fp64": "d"}
#: Kernels count elements in 32 bits.
_MOST_ELEMENTS = (1 << 31) - 4096


@dataclass(frozen=True, slots=True)
class Complaint:
    """An argument through which a kernel can `complain`, and what is then raised."""

    error: type[Exception]
    message: str


#: A tensor is a pointer to its first element, and an `int` is a size or a stride.
Argument: TypeAlias = torch.Tensor | int | Number | Complaint


def launch(
    name: str,
    body: str,
    groups: Sequence[int],
    arguments: Mapping[str, Argument],
    *,
    waves: int = 4,
    aligned: Collection[str] = (),
) -> None:
    """The arguments named in `aligned` are multiples of 16."""
    runtime = state.runtime()
    parameters: list[tuple[str, str]] = []
    conversions: list[str] = []
    values: list[Any] = []
    complaint = None
    for key, argument in arguments.items():
        if isinstance(argument, int):
            kind, value = "i32", argument
            if abs(argument) > _MOST_ELEMENTS:
                raise Unsupported("a tensor has 2**31 elements or more")
        elif isinstance(argument, Number):
            kind, value = _passed(argument)
            conversions.append(f"{key} = {converted(key, argument.dtype)}\n")
        elif isinstance(argument, Complaint):
            kind, value, complaint = "*i32", runtime.complaint_address, argument
        else:
            kind, value = "*" + signature_of(argument.dtype), _address(argument)
        parameters.append((key, f"{kind}:16" if key in aligned else kind))
        values.append(value)
    if 0 in groups:
        return
    kernel, lds, layout = _load(Source(name, tuple(parameters), "".join(conversions) + body, waves))
    content = layout.pack(*values)
    runtime.launch(kernel, groups, waves * WAVE_SIZE, lds, content, state.running.operator)
    if complaint and runtime.complaint.value:
        runtime.complaint.value = 0
        raise complaint.error(complaint.message)


def _passed(number: Number) -> tuple[str, Any]:
    value = number.value
    if isinstance(value, complex):
        raise Unsupported("no kernel takes a complex number")
    if number.dtype.is_floating_point or isinstance(value, float):
        return "fp64", value
    return "i64", (value + (1 << 63)) % (1 << 64) - (1 << 63)


def _address(tensor: torch.Tensor) -> int:
    if tensor.is_cpu:
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"{state.DEVICE_TYPE}:0 and cpu, in {state.running.operator}"
        )
    if tensor.untyped_storage().nbytes() > _MOST_ELEMENTS * tensor.itemsize:
        raise Unsupported("a tensor has 2**31 elements or more")
    return int(tensor.data_ptr())


@cache
def _load(source: Source) -> tuple["Kernel", int, struct.Struct]:
    runtime = state.runtime()
    code_object, lds = compiled(source, runtime.properties.target)
    kinds = (kind.removesuffix(":16") for _, kind in source.parameters)
    layout = struct.Struct("".join(_PACKING.get(kind, "Q") for kind in kinds))
    return runtime.load(code_object, source.name), lds, layout
