"""What the schemas of PyTorch's operators say."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

#: One overload of an operator, such as `aten.add.Tensor`.
Overload = Any


@dataclass(frozen=True)
class Schema:
    #: Without the overload, such as `aten::add_`.
    name: str
    #: All but the `out` arguments, in order.
    parameters: tuple[str, ...]
    defaults: dict[str, Any]
    #: The parameters that are a tensor or a number.
    operands: tuple[str, ...]
    outs: tuple[str, ...]
    mutated: tuple[str, ...]
    in_place: bool

    def bind(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
        return self.defaults | dict(zip(self.parameters, arguments, strict=False)) | options


@cache
def schema_of(overload: Overload) -> Schema:
    schema = overload._schema
    inputs = [each for each in schema.arguments if not each.is_out]
    kinds = ("Tensor", "number", "float", "Optional[Tensor]", "Optional[number]", "Optional[float]")
    mutated = tuple(each.name for each in schema.arguments if each.is_write)
    return Schema(
        name=schema.name,
        parameters=tuple(each.name for each in inputs),
        defaults={each.name: each.default_value for each in inputs if each.has_default_value()},
        operands=tuple(each.name for each in inputs if str(each.type) in kinds),
        outs=tuple(each.name for each in schema.arguments if each.is_out),
        mutated=mutated,
        in_place=bool(inputs) and mutated == (inputs[0].name,) and schema.name.endswith("_"),
    )


def overloads_of(name: str) -> Iterator[Overload]:
    """Those that a device implements, of `add` or of `add.Tensor` alone."""
    base, _, only = name.partition(".")
    packet = getattr(torch.ops.aten, base)
    for overload in [only] if only else packet.overloads():
        full = f"aten::{base}" if overload == "default" else f"aten::{base}.{overload}"
        if torch._C._dispatch_has_kernel(full) and not (
            torch._C._dispatch_has_kernel_for_dispatch_key(full, "CompositeImplicitAutograd")
        ):
            yield getattr(packet, overload)


@cache
def functional_form(overload: Overload) -> Overload | None:
    """The overload that returns what this one writes into its first or its `out` arguments."""
    schema = schema_of(overload)
    base = schema.name.removeprefix("aten::")
    base = base.removesuffix("_") if schema.in_place else base
    if not (schema.outs or schema.in_place) or not hasattr(torch.ops.aten, base):
        return None
    for candidate in overloads_of(base):
        other = schema_of(candidate)
        if not other.outs and _inputs(candidate) == _inputs(overload):
            return candidate
    return None


def _inputs(overload: Overload) -> list[tuple[str, str]]:
    return [(each.name, str(each.type)) for each in overload._schema.arguments if not each.is_out]
