"""What the families of operators share: their table, and the checks of their arguments."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from wavetank.torch.private.overloads import Overload
from wavetank.torch.private.tensors import DEVICE

aten = torch.ops.aten

IMPLEMENTATIONS: dict[Overload, Callable[..., Any]] = {}

_Function = TypeVar("_Function", bound=Callable[..., Any])


def implements(*names: str) -> Callable[[_Function], _Function]:
    """Enter a function for overloads such as `mm` and `sum.dim_IntList`.

    Their in-place and `out=` forms follow by themselves.
    """

    def enter(function: _Function) -> _Function:
        for name in names:
            base, _, overload = name.partition(".")
            IMPLEMENTATIONS[getattr(getattr(aten, base), overload or "default")] = function
        return function

    return enter


def empty(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    return torch.empty(shape, dtype=dtype, device=DEVICE)


class Description(NamedTuple):
    shape: torch.Size
    dtype: torch.dtype


def described(overload: Overload, *arguments: object, **options: object) -> Any:
    """The `Description` of the result, or a tuple of them. Bad arguments get PyTorch's errors."""
    return _described(overload, _frozen(arguments), _frozen(tuple(options.items())))


def _frozen(value: object) -> object:
    if isinstance(value, Tensor):
        return Description(value.shape, value.dtype)
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def _on_meta(value: object) -> Any:
    if isinstance(value, Description):
        return torch.empty(value.shape, dtype=value.dtype, device="meta")
    return list(map(_on_meta, value)) if isinstance(value, tuple) else value


@lru_cache(maxsize=4096)
def _described(overload: Overload, arguments: object, options: object) -> object:
    return _frozen(overload(*_on_meta(arguments), **dict(_on_meta(options))))


def axis_of(tensor: Tensor, dim: int) -> int:
    """A tensor of no dimensions counts as having one."""
    rank = max(tensor.dim(), 1)
    if not -rank <= dim < rank:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], "
            f"but got {dim})"
        )
    return dim % rank


def at_least_1d(tensor: Tensor) -> Tensor:
    return tensor if tensor.dim() else tensor.unsqueeze(0)


def along(tensor: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, as a tensor of `rank` dimensions in which it lies along `axis`."""
    return tensor.reshape([tensor.numel() if each == axis else 1 for each in range(rank)])


def same_dtype(*tensors: Tensor | None) -> None:
    dtypes = [tensor.dtype for tensor in tensors if tensor is not None]
    if len(set(dtypes)) > 1:
        raise RuntimeError(f"expected tensors of the same dtype, but got {dtypes}")


def fit_out(out: Tensor, shape: Sequence[int], dtype: torch.dtype, *, resize: bool) -> Tensor:
    if not torch.can_cast(dtype, out.dtype):
        raise RuntimeError(f"result type {dtype} can't be cast to the output type {out.dtype}")
    if tuple(out.shape) != tuple(shape):
        if not resize:
            raise RuntimeError(
                f"output with shape {list(out.shape)} doesn't match the result's {list(shape)}"
            )
        out.resize_(shape)
    return out


def check_writable(out: Tensor) -> None:
    if any(size > 1 and not step for size, step in zip(out.shape, out.stride(), strict=True)):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a "
            "single memory location. Please clone() the tensor before performing the operation."
        )


def apart_from(out: Tensor, source: Tensor) -> Tensor:
    """`source`, or a copy if a kernel that writes `out` could change it before it is read."""
    if source.untyped_storage() is not out.untyped_storage():
        return source
    layouts = [(each.data_ptr(), each.shape, each.stride()) for each in (out, source)]
    return source if layouts[0] == layouts[1] else source.clone()
