"""Pointwise operators: broadcasting, the promotion of types, and all three forms of each."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.types import Number, Unsupported, converted, working_type
from wavetank.torch.operators.formulas import CONDITIONS, FORMULAS
from wavetank.torch.operators.support import (
    IMPLEMENTATIONS,
    apart_from,
    aten,
    check_writable,
    empty,
    fit_out,
    implements,
)
from wavetank.torch.private.overloads import Overload, functional_form, overloads_of, schema_of

_result_types: dict[object, torch.dtype] = {}


def _pointwise(
    name: str, overload: Overload, functional: Overload, /, *arguments: Any, **options: Any
) -> Tensor:
    schema = schema_of(overload)
    out = options.pop(schema.outs[0]) if schema.outs else arguments[0] if schema.in_place else None
    named = schema.bind(arguments, options)
    operands = {key: named[key] for key in schema.operands if named[key] is not None}
    tensors = {key: value for key, value in operands.items() if _is_on_gpu(value)}
    shape = _broadcast(list(tensors.values()))
    dtype = _result_type(functional, named)
    common = dtype if dtype is not torch.bool else _common_type(operands)
    if any(each.is_complex for each in (common, *(it.dtype for it in tensors.values()))):
        raise Unsupported("no kernel takes a complex number")
    if name == "nextafter" and common is not working_type(common):
        raise Unsupported(f"no kernel takes {common}")
    if out is None:
        out = _like(list(tensors.values()), shape, dtype)
    else:
        check_writable(fit_out(out, shape, dtype, resize=not schema.in_place))
        tensors = {key: apart_from(out, tensor) for key, tensor in tensors.items()}

    work, lines, given = working_type(common), [], {}
    for key, value in operands.items():
        if key not in tensors:
            # A comparison rounds its number to the tensor's type; arithmetic does not.
            rounded = common if dtype is torch.bool else work
            given[key] = Number(value.item() if isinstance(value, Tensor) else value, rounded)
        if key in CONDITIONS:
            lines.append(f"{key} = {key} != 0")
        else:
            lines.append(f"{key} = tl.broadcast_to({converted(key, work)}, live.shape)")
    formula = FORMULAS[name]
    lines.append(f"result = {formula if isinstance(formula, str) else formula(named, common)}")
    if out.dtype is not dtype:
        lines.append(f"result = {converted('result', dtype)}")
    for_each_element(
        name, shape, "\n".join(lines), read=tensors, write={"result": out}, given=given
    )
    return out


def _is_on_gpu(value: object) -> bool:
    """A tensor on the CPU with no dimensions is a number. Any other is refused at the launch."""
    return isinstance(value, Tensor) and (value.dim() > 0 or not value.is_cpu)


def _broadcast(tensors: list[Tensor]) -> torch.Size:
    shapes = {tensor.shape for tensor in tensors} or {torch.Size()}
    if len(shapes) == 1:
        return shapes.pop()
    on_meta = [torch.empty(tensor.shape, device="meta") for tensor in tensors]
    return torch.broadcast_tensors(*on_meta)[0].shape


def _result_type(functional: Overload, named: dict[str, Any]) -> torch.dtype:
    """PyTorch's rules and its errors, from the operator on the CPU with no elements."""
    key = (functional, torch.get_default_dtype(), *map(_kind, named.items()))
    if key not in _result_types:
        stand_ins = {
            name: torch.ones([0] * min(value.dim(), 1), dtype=value.dtype, device="cpu")
            if isinstance(value, Tensor)
            else value
            for name, value in named.items()
        }
        _result_types[key] = functional(**stand_ins).dtype
    return _result_types[key]


def _kind(argument: tuple[str, object]) -> object:
    name, value = argument
    if isinstance(value, Tensor):
        return name, value.dtype, value.dim() > 0
    return (name, type(value), value < 0) if isinstance(value, int | float) else argument


def _common_type(operands: dict[str, Any]) -> torch.dtype:
    if "other" in operands:
        return torch.result_type(operands["self"], operands["other"])
    return next(value.dtype for value in operands.values() if isinstance(value, Tensor))


def _like(tensors: list[Tensor], shape: torch.Size, dtype: torch.dtype) -> Tensor:
    """The result's dimensions lie in memory in the order of the first operand of its size."""
    for tensor in tensors:
        if tensor.shape == shape and not tensor.is_cpu and 0 not in tensor.stride():
            return (
                empty(shape, dtype)
                if tensor.is_contiguous()
                else torch.empty_like(tensor, dtype=dtype)
            )
    return empty(shape, dtype)


def _enter(name: str) -> None:
    for base in (name, f"{name}_"):
        for overload in overloads_of(base) if hasattr(aten, base) else ():
            functional = functional_form(overload) if schema_of(overload).mutated else overload
            if functional:
                IMPLEMENTATIONS[overload] = partial(_pointwise, name, overload, functional)


for _name in FORMULAS:
    _enter(_name)


@implements("__lshift__.Scalar", "__lshift__.Tensor")
def shift_left(tensor: Tensor, other: Any) -> Tensor:
    return torch.bitwise_left_shift(tensor, other)


@implements("__rshift__.Scalar", "__rshift__.Tensor")
def shift_right(tensor: Tensor, other: Any) -> Tensor:
    return torch.bitwise_right_shift(tensor, other)


@implements("__ilshift__.Scalar", "__ilshift__.Tensor")
def shift_left_in_place(tensor: Tensor, other: Any) -> Tensor:
    return tensor.bitwise_left_shift_(other)


@implements("__irshift__.Scalar", "__irshift__.Tensor")
def shift_right_in_place(tensor: Tensor, other: Any) -> Tensor:
    return tensor.bitwise_right_shift_(other)
