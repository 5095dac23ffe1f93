"""Writing and accumulating by index or by mask."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from wavetank.arithmetic import divide_up
from wavetank.torch.kernels.indexed import Places, has_atomics, write_at
from wavetank.torch.kernels.launching import launch
from wavetank.torch.kernels.types import working_type
from wavetank.torch.operators.indexing import (
    Indices,
    places_along,
    places_by_indices,
    places_of_slices,
)
from wavetank.torch.operators.support import (
    at_least_1d,
    check_writable,
    implements,
    same_dtype,
)

_COMBINE = {
    None: None,
    "add": "add",
    "sum": "add",
    "mean": "add",
    "multiply": "multiply",
    "prod": "multiply",
    "amax": "maximum",
    "amin": "minimum",
}

Locate = Callable[[Tensor], Places]


def _write(name: str, out: Tensor, locate: Locate, values: Tensor, how: str | None) -> Tensor:
    if how not in _COMBINE:
        raise RuntimeError(f"{name}: there is no reduction {how!r}")
    same_dtype(out, values)
    check_writable(out)
    if values.untyped_storage() is out.untyped_storage():
        values = values.clone()
    if how is None or has_atomics(out.dtype):
        write_at(name, locate(out), values, _COMBINE[how])
        return out
    wide = out.to(torch.float32 if out.is_floating_point() else torch.int32)
    write_at(name, locate(wide), values, _COMBINE[how])
    return out.copy_(wide)


def _reduce(
    name: str, out: Tensor, locate: Locate, values: Tensor, how: str, include_self: bool
) -> Tensor:
    if not include_self:
        # Any of the values will do as the start of an extreme.
        neutral = {"add": 0, "multiply": 1}.get(_COMBINE.get(how) or "")
        _write(name, out, locate, values if neutral is None else out.new_full((), neutral), None)
    _write(name, out, locate, values, how)
    if how == "mean":
        counts = torch.full_like(out, include_self, dtype=torch.int32)
        _write(name, counts, locate, counts.new_ones(()), "add")
        out.div_(counts.clamp(min=1), rounding_mode=None if out.is_floating_point() else "floor")
    return out


def _in_both_forms(*names: str) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    """Enter an in-place operator, and the form without the underscore that works on a copy."""

    def enter(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def on_copy(tensor: Tensor, *arguments: Any, **options: Any) -> Tensor:
            return function(tensor.clone(), *arguments, **options)

        implements(*(name.replace("_.", ".").removesuffix("_") for name in names))(on_copy)
        return implements(*names)(function)

    return enter


def _source(out: Tensor, index: Tensor, source: Any) -> Tensor:
    """The part of the source that a scatter uses."""
    if not isinstance(source, Tensor):
        return out.new_full((), source)
    source, index = at_least_1d(source), at_least_1d(index)
    if not index.numel():
        return source
    if source.dim() != index.dim() or any(map(int.__lt__, source.shape, index.shape)):
        raise RuntimeError(f"Expected index {index.shape} to be no larger than src {source.shape}")
    return source.as_strided(index.shape, source.stride())


@_in_both_forms("scatter_.src", "scatter_.value", "scatter_.reduce", "scatter_.value_reduce")
def scatter_(
    out: Tensor, dim: int, index: Tensor, source: Any, reduce: str | None = None
) -> Tensor:
    locate = partial(places_along, dim=dim, index=index)
    return _write("scatter", out, locate, _source(out, index, source), reduce)


@_in_both_forms("scatter_add_")
def scatter_add_(out: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return scatter_(out, dim, index, source, "add")


@_in_both_forms("scatter_reduce_.two")
def scatter_reduce_(
    out: Tensor, dim: int, index: Tensor, source: Tensor, how: str, include_self: bool = True
) -> Tensor:
    locate = partial(places_along, dim=dim, index=index)
    return _reduce("scatter", out, locate, _source(out, index, source), how, include_self)


def _slices(out: Tensor, dim: int, index: Tensor, source: Tensor) -> Locate:
    locate = partial(places_of_slices, dim=dim, index=index)
    if tuple(at_least_1d(source).shape) != tuple(locate(out).shape):
        raise RuntimeError(
            f"a source of size {list(source.shape)} does not fit {index.numel()} slices of "
            f"{list(out.shape)} in dimension {dim}"
        )
    return locate


@_in_both_forms("index_add_")
def index_add_(out: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float = 1) -> Tensor:
    scaled = source if alpha == 1 else (source * alpha).to(source.dtype)
    return _write("index_add", out, _slices(out, dim, index, source), scaled, "add")


@_in_both_forms("index_copy_")
def index_copy_(out: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _write("index_copy", out, _slices(out, dim, index, source), source, None)


@_in_both_forms("index_reduce_")
def index_reduce_(
    out: Tensor, dim: int, index: Tensor, source: Tensor, how: str, include_self: bool = True
) -> Tensor:
    return _reduce("index_reduce", out, _slices(out, dim, index, source), source, how, include_self)


@_in_both_forms("index_fill_.int_Scalar", "index_fill_.int_Tensor")
def index_fill_(out: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    def locate(tensor: Tensor) -> Places:
        return places_of_slices(tensor, dim, index)._replace(wraps=True)

    return _write("index_fill", out, locate, out.new_empty(()).fill_(value), None)


@implements("_index_put_impl_")
def index_put_(
    out: Tensor, indices: Indices, values: Tensor, accumulate: bool = False, unsafe: bool = False
) -> Tensor:
    if values.is_cpu and values.numel() == 1:
        values = values.to(out.device)
    if len(indices) == 1 and not values.dim() and not accumulate:
        mask = indices[0]
        if mask is not None and mask.dtype is torch.bool and mask.shape == out.shape:
            return out.masked_fill_(mask.to(out.device), values)
    locate = partial(places_by_indices, indices=indices)
    return _write("index_put", out, locate, values, "add" if accumulate else None)


@implements("put_")
def put_(out: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    flat = index_put_(out.flatten(), [index.flatten()], source.flatten(), accumulate)
    return out.copy_(flat.view(out.shape))


@implements("masked_scatter_")
def masked_scatter_(out: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    mask = at_least_1d(mask.expand(out.shape))
    count = mask.sum().item()
    if count > source.numel():
        raise RuntimeError("Number of elements of source < number of ones in mask")
    index_put_(at_least_1d(out), [mask], source.flatten()[:count])
    return out


@implements("bincount")
def bincount(tensor: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    if tensor.dim() != 1 or tensor.is_floating_point() or (tensor < 0).any() or minlength < 0:
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs.")
    size = max(tensor.max().item() + 1 if tensor.numel() else 0, minlength)
    if weights is None or not tensor.numel():
        weights = torch.ones_like(tensor, dtype=torch.int64)
    elif weights.dtype is not torch.float32:
        weights = weights.double()
    return index_add_(weights.new_zeros(size), 0, tensor.long(), weights)


@implements("embedding_renorm_")
def embedding_renorm_(weight: Tensor, rows: Tensor, most: float, order: float) -> Tensor:
    rows = rows.flatten()
    chosen = weight[rows].to(working_type(weight.dtype))
    norms = torch.linalg.vector_norm(chosen, order, 1, keepdim=True)
    scaled = torch.where(norms > most, chosen * most / (norms + 1e-7), chosen)
    return index_put_(weight, [rows], scaled.to(weight.dtype))


# A wave owns 64 columns and adds the rows in order, so the sums repeat from run to run.
_EMBEDDING_BACKWARD = """\
column = tl.program_id(0) * 64 + tl.arange(0, 64)
for token in range(tokens):
    row = tl.load(rows + token).to(tl.int32)
    live = (column < width) & (row != padding) & (row >= 0) & (row < height)
    gradient = tl.load(grad + token * width + column, live).to(out.dtype.element_ty)
    tl.atomic_add(out + row * width + column, gradient, live, sem="relaxed")"""


@implements("embedding_dense_backward")
def embedding_backward(
    grad: Tensor, rows: Tensor, height: int, padding: int, scale_by_frequency: bool
) -> Tensor:
    width = grad.shape[-1]
    out = grad.new_zeros((height, width), dtype=working_type(grad.dtype))
    arguments = {"out": out, "grad": grad.contiguous(), "rows": rows.contiguous()}
    sizes = {"tokens": rows.numel(), "width": width, "height": height, "padding": padding}
    launch(
        "embedding_backward",
        _EMBEDDING_BACKWARD,
        [divide_up(width, 64)],
        arguments | sizes,
        waves=1,
    )
    if scale_by_frequency:
        out /= bincount(rows.flatten(), minlength=height).clamp(min=1).unsqueeze(1)
    return out.to(grad.dtype)
