"""Sums, extremes, norms and moments along dimensions, and running ones."""

from collections.abc import Sequence
from functools import partial
from math import gcd, inf, prod
from typing import Any

import torch
from torch import Tensor

from wavetank.torch.kernels.rows import Sweep, for_each_row
from wavetank.torch.kernels.types import Number, converted, extreme, spelled, working_type
from wavetank.torch.operators.support import along, at_least_1d, axis_of, empty, implements

Dims = int | Sequence[int] | None

#: One work-group folds a row, so a whole tensor of this many elements is first cut into rows.
_FEWEST_SHARED = 1 << 16
_MOST_PARTS = 256


def axes_of(tensor: Tensor, dim: Dims) -> list[int]:
    """No dimensions mean all."""
    dims = [dim] if isinstance(dim, int) else dim or range(tensor.dim())
    axes = sorted({axis_of(tensor, each) for each in dims})
    if len(axes) != len(dims):
        raise RuntimeError("a dim appears multiple times in the list of dims")
    return axes if tensor.dim() else []


def reduced(
    name: str,
    tensor: Tensor,
    axes: Sequence[int],
    keepdim: bool,
    sweeps: Sequence[Sweep],
    dtypes: dict[str, torch.dtype],
    **given: Number,
) -> list[Tensor]:
    """One result for each of the variables in `dtypes`. The elements are `x`."""
    kept = [1 if axis in axes else size for axis, size in enumerate(tensor.shape)]
    results = {key: empty(kept, dtype) for key, dtype in dtypes.items()}
    for_each_row(name, tensor.shape, axes, sweeps, {"x": tensor}, results=results, given=given)
    return [each if keepdim else each.squeeze(axes) for each in results.values()]


def folding(
    dtype: torch.dtype, combine: str, neutral: str, element: str = "x", finish: str = "y"
) -> Sweep:
    """A sweep that leaves in `y` the elements, combined by a function of the library."""
    work = working_type(dtype)
    return Sweep(
        f"y = tl.full(TILE, {neutral}, {spelled(work)})",
        f"y = tl.where(live, {combine}(y, {converted(f'({element})', work)}), y)",
        f"y = tl.reduce(y, 1, {combine}, keep_dims=True)\ny = {finish}",
    )


def _fold(
    name: str,
    tensor: Tensor,
    dim: Dims,
    keepdim: bool,
    dtype: torch.dtype,
    *how: str,
    **given: Number,
) -> Tensor:
    """The fold of the folds of equal parts must be that of the whole, as for a mean or a norm."""
    axes, sweeps = axes_of(tensor, dim), [folding(dtype, *how)]
    if len(axes) == tensor.dim() and tensor.numel() >= _FEWEST_SHARED and tensor.is_contiguous():
        parts = tensor.view(gcd(tensor.numel(), _MOST_PARTS), -1)
        [folds] = reduced(name, parts, [1], False, sweeps, {"y": working_type(dtype)}, **given)
        tensor = along(folds, 0, tensor.dim())
    return reduced(name, tensor, axes, keepdim, sweeps, {"y": dtype}, **given)[0]


def _accumulated(tensor: Tensor, dtype: torch.dtype | None) -> tuple[torch.dtype, str]:
    """The type of a sum or a product, and the expression for an element in that type."""
    if dtype is None:
        return tensor.dtype if tensor.is_floating_point() else torch.int64, "x"
    return dtype, "x" if dtype is tensor.dtype else converted("x", dtype)


def _require_elements(name: str, tensor: Tensor, dim: Dims) -> None:
    if any(tensor.shape[axis] == 0 for axis in axes_of(tensor, dim)):
        raise IndexError(f"{name}(): Expected the reduced dimensions to have non-zero size")


@implements("sum", "sum.dim_IntList")
def sum_(
    tensor: Tensor, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    dtype, element = _accumulated(tensor, dtype)
    return _fold("sum", tensor, dim, keepdim, dtype, "add", "0", element)


@implements("prod", "prod.dim_int")
def prod_(
    tensor: Tensor, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    dtype, element = _accumulated(tensor, dtype)
    return _fold("prod", tensor, dim, keepdim, dtype, "multiply", "1", element)


@implements("mean", "mean.dim")
def mean(
    tensor: Tensor, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    dtype, element = _accumulated(tensor, dtype)
    if not (dtype.is_floating_point or tensor.is_complex()):
        raise RuntimeError(f"mean(): the dtype must be floating point, not {tensor.dtype}")
    return _fold("mean", tensor, dim, keepdim, dtype, "add", "0", element, "y / length")


@implements("amax", "max")
def amax(tensor: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    _require_elements("max", tensor, dim)
    least = extreme(tensor.dtype, largest=False)
    return _fold("amax", tensor, dim, keepdim, tensor.dtype, "maximum", least)


@implements("amin", "min")
def amin(tensor: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    _require_elements("min", tensor, dim)
    most = extreme(tensor.dtype, largest=True)
    return _fold("amin", tensor, dim, keepdim, tensor.dtype, "minimum", most)


def _truth(
    name: str, combine: str, neutral: str, tensor: Tensor, dim: Dims = None, keepdim: bool = False
) -> Tensor:
    dtype = torch.uint8 if tensor.dtype is torch.uint8 else torch.bool
    axes = [] if dim == [] else axes_of(tensor, dim)
    sweeps = [folding(torch.bool, combine, neutral, "x != 0")]
    return reduced(name, tensor, axes, keepdim, sweeps, {"y": dtype})[0]


implements("all", "all.dim", "all.dims")(partial(_truth, "all_of", "minimum", "1"))
implements("any", "any.dim", "any.dims")(partial(_truth, "any_of", "maximum", "0"))


@implements("equal")
def equal(a: Tensor, b: Tensor) -> bool:
    return bool(a.shape == b.shape and (a == b).all().item())


def _with_index(
    largest: bool, tensor: Tensor, dim: Dims = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    name, first = ("max", "first_largest") if largest else ("min", "first_smallest")
    _require_elements(name, tensor, dim)
    work, neutral = spelled(working_type(tensor.dtype)), extreme(tensor.dtype, largest=not largest)
    sweep = Sweep(
        f"y = tl.full(TILE, {neutral}, {work})\nindex = tl.full(TILE, 2**31 - 1, tl.int32)",
        f"""
        better, better_index = {first}(y, index, x, tl.broadcast_to(column, TILE))
        y, index = tl.where(live, better, y), tl.where(live, better_index, index)
        """,
        f"y, index = tl.reduce((y, index), 1, {first}, keep_dims=True)",
    )
    dtypes = {"y": tensor.dtype, "index": torch.int64}
    values, indices = reduced(f"arg{name}", tensor, axes_of(tensor, dim), keepdim, [sweep], dtypes)
    return values, indices


implements("max.dim")(partial(_with_index, True))
implements("min.dim")(partial(_with_index, False))
implements("argmax")(lambda *arguments: _with_index(True, *arguments)[1])
implements("argmin")(lambda *arguments: _with_index(False, *arguments)[1])


def moments(dtype: torch.dtype) -> list[Sweep]:
    """Sweeps that leave the rows' means in `mean` and the sums of squares about them in `y`."""
    return [
        folding(dtype, "add", "0", finish="y / length\nmean = y"),
        folding(dtype, "add", "0", "(x - mean) * (x - mean)"),
    ]


@implements("var_mean.correction")
def var_mean(
    tensor: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    if not (tensor.is_floating_point() or tensor.is_complex()):
        raise RuntimeError("std and var only support floating point and complex dtypes")
    axes = axes_of(tensor, dim)
    count = prod(tensor.shape[axis] for axis in axes) - (1 if correction is None else correction)
    squares = folding(tensor.dtype, "add", "0", "(x - mean) * (x - mean)", "y / freedom")
    sweeps = [moments(tensor.dtype)[0], squares]
    dtypes = {"y": tensor.dtype, "mean": tensor.dtype}
    freedom = Number(max(count, 0), working_type(tensor.dtype))
    variance, means = reduced("var_mean", tensor, axes, keepdim, sweeps, dtypes, freedom=freedom)
    return variance, means


@implements("var.correction")
def var(*arguments: Any, **options: Any) -> Tensor:
    return var_mean(*arguments, **options)[0]


@implements("std.correction")
def std(*arguments: Any, **options: Any) -> Tensor:
    return var(*arguments, **options).sqrt_()


@implements("linalg_vector_norm")
def vector_norm(
    tensor: Tensor,
    order: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> Tensor:
    if not (tensor.is_floating_point() or tensor.is_complex()):
        raise RuntimeError(f"linalg.vector_norm: Expected a floating dtype. Got {tensor.dtype}")
    if order < 0 or order == inf:
        _require_elements("linalg.vector_norm", tensor, dim)
    dtype = dtype or tensor.dtype
    if order == 0:
        return sum_(tensor != 0, dim, keepdim, dtype.to_real())
    work = working_type(dtype)
    x = converted("x", work)
    how = {
        1: ("add", "0", "tl.abs(x)"),
        2: ("add", "0", f"{x} * {x}", "math.sqrt(y)"),
        inf: ("maximum", "0", "tl.abs(x)"),
        -inf: ("minimum", 'float("inf")', "tl.abs(x)"),
    }.get(order, ("add", "0", f"math.pow(tl.abs({x}), order)", "math.pow(y, 1 / order)"))
    return _fold("norm", tensor, dim, keepdim, dtype, *how, order=Number(order, work))


def _running(
    name: str,
    combine: str,
    neutral: str,
    tensor: Tensor,
    dim: int,
    dtype: torch.dtype | None = None,
) -> Tensor:
    dtype, element = _accumulated(tensor, dtype)
    out, work = empty(tensor.shape, dtype), working_type(dtype)
    sweep = Sweep(
        f"carry = tl.full((TILE[0], 1), {neutral}, {spelled(work)})",
        f"""
        x = tl.where(live, {converted(element, work)}, {neutral})
        y = {combine}(carry, tl.associative_scan(x, 1, {combine}))
        carry = {combine}(carry, tl.reduce(x, 1, {combine}, keep_dims=True))
        """,
        write=("y",),
    )
    tensors = {"x": at_least_1d(tensor), "y": at_least_1d(out)}
    for_each_row(name, tensors["x"].shape, [axis_of(tensor, dim)], [sweep], tensors)
    return out


implements("cumsum")(partial(_running, "cumsum", "add", "0"))
implements("cumprod")(partial(_running, "cumprod", "multiply", "1"))
implements("_logcumsumexp")(partial(_running, "logcumsumexp", "log_add_exp", 'float("-inf")'))


def _running_extreme(largest: bool, tensor: Tensor, values: Tensor, at: Tensor, dim: int) -> None:
    """Each index is that of the last element so far that equals the extreme."""
    combine, neutral = (
        "maximum" if largest else "minimum",
        extreme(tensor.dtype, largest=not largest),
    )
    values.copy_(_running(f"running_{combine}", combine, neutral, tensor, dim, tensor.dtype))
    axis, source = axis_of(tensor, dim), at_least_1d(tensor)
    positions = torch.arange(source.shape[axis], device=tensor.device)
    positions = positions.view([-1] + [1] * (source.dim() - axis - 1))
    candidates = torch.where((source == values) | source.isnan(), positions, 0)
    at.copy_(_running("running_maximum", "maximum", "0", candidates, axis).view(at.shape))


implements("_cummax_helper")(partial(_running_extreme, True))
implements("_cummin_helper")(partial(_running_extreme, False))
