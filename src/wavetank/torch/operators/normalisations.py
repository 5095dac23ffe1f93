"""Softmax, layer normalisation and batch normalisation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod

import torch
from torch import Tensor

from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.rows import Sweep, for_each_row
from wavetank.torch.kernels.types import Number, working_type
from wavetank.torch.operators.reductions import folding, moments
from wavetank.torch.operators.support import (
    along,
    at_least_1d,
    axis_of,
    empty,
    implements,
)

Gradients = tuple[Tensor | None, Tensor | None, Tensor | None]


def _softmax(name: str, result: str, tensor: Tensor, dim: int, to_float: bool) -> Tensor:
    if not tensor.is_floating_point():
        raise NotImplementedError(f"softmax is not implemented for {tensor.dtype}")
    out = empty(tensor.shape, torch.float32 if to_float else tensor.dtype)
    sweeps = [
        folding(tensor.dtype, "maximum", 'float("-inf")', finish="y\nlargest = y"),
        folding(tensor.dtype, "add", "0", "math.exp(x - largest)"),
        Sweep("", f"out = {result}", write=("out",)),
    ]
    tensors = {"x": at_least_1d(tensor), "out": at_least_1d(out)}
    for_each_row(name, tensors["x"].shape, [axis_of(tensor, dim)], sweeps, tensors)
    return out


implements("_softmax")(partial(_softmax, "softmax", "math.exp(x - largest) / y"))
implements("_log_softmax")(partial(_softmax, "log_softmax", "x - largest - math.log(y)"))


@implements("_safe_softmax")
def safe_softmax(tensor: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    """Attention's: a row that is wholly masked gives zeros."""
    result = 'tl.where(largest == float("-inf"), 0, math.exp(x - largest) / y)'
    return _softmax("safe_softmax", result, tensor.to(dtype or tensor.dtype), dim, False)


def _softmax_backward(
    name: str, term: str, result: str, grad: Tensor, output: Tensor, dim: int, dtype: torch.dtype
) -> Tensor:
    out, both = empty(grad.shape, dtype), ("grad", "output")
    sweeps = [
        replace(folding(grad.dtype, "add", "0", term), read=both),
        Sweep("", f"out = {result}", read=both, write=("out",)),
    ]
    tensors = {"output": at_least_1d(output), "grad": at_least_1d(grad), "out": at_least_1d(out)}
    for_each_row(name, tensors["grad"].shape, [axis_of(grad, dim)], sweeps, tensors)
    return out


implements("_softmax_backward_data")(
    partial(_softmax_backward, "softmax_backward", "grad * output", "output * (grad - y)")
)
implements("_log_softmax_backward_data")(
    partial(_softmax_backward, "log_softmax_backward", "grad", "grad - math.exp(output) * y")
)


def _present(**tensors: Tensor | None) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in tensors.items() if tensor is not None}


def _affine(normalised: str, parameters: dict[str, Tensor]) -> str:
    scaled = f"{normalised} * weight" if "weight" in parameters else normalised
    return f"{scaled} + bias" if "bias" in parameters else scaled


def _normalise(
    name: str, x: Tensor, axes: Sequence[int], parameters: dict[str, Tensor], eps: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The result, and each row's mean, reciprocal deviation and variance."""
    work = working_type(x.dtype)
    out = empty(x.shape, x.dtype)
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    results = {key: empty(kept, work) for key in ("mean", "rstd", "variance")}
    last = Sweep(
        "variance = y / length\nrstd = 1 / math.sqrt(variance + eps)",
        f"out = {_affine('(x - mean) * rstd', parameters)}",
        read=("x", *parameters),
        write=("out",),
    )
    tensors, given = {"x": x, "out": out, **parameters}, {"eps": Number(eps, work)}
    sweeps = [*moments(x.dtype), last]
    for_each_row(name, x.shape, axes, sweeps, tensors, results=results, given=given)
    return out, results["mean"], results["rstd"], results["variance"]


def _input_gradient(name: str, axes: Sequence[int], tensors: dict[str, Tensor]) -> Tensor:
    """`tensors` are `x`, `grad`, `mean`, `rstd` and perhaps `weight`."""
    x = tensors["x"]
    out = empty(x.shape, x.dtype)
    # A plain product would be rounded in one sweep, and fused with a sum in another.
    scaled = "tl.fma(grad, weight.to(grad.dtype), 0.0)" if "weight" in tensors else "grad"
    normalised = "(x - mean) * rstd"
    first = folding(x.dtype, "add", "0", scaled, "y / length\nshift = y")
    second = folding(x.dtype, "add", "0", f"{scaled} * {normalised}", "y / length")
    last = Sweep("", f"out = rstd * ({scaled} - shift - {normalised} * y)", write=("out",))
    sweeps = [replace(sweep, read=tuple(tensors)) for sweep in (first, second, last)]
    for_each_row(name, x.shape, axes, sweeps, {**tensors, "out": out})
    return out


def _parameter_gradients(
    axes: Sequence[int], tensors: dict[str, Tensor], dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """Those of the weight and the bias, which are sums over `axes`."""
    x = tensors["x"]
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    results = {"y": empty(kept, dtype), "total": empty(kept, dtype)}
    tensors = {key: tensors[key] for key in ("x", "grad", "mean", "rstd")}
    sweeps = [
        replace(folding(x.dtype, "add", "0", "grad", "y\ntotal = y"), read=("grad",)),
        replace(folding(x.dtype, "add", "0", "grad * (x - mean) * rstd"), read=tuple(tensors)),
    ]
    for_each_row("norm_parameters_backward", x.shape, axes, sweeps, tensors, results=results)
    return results["y"].squeeze(axes), results["total"].squeeze(axes)


@implements("native_layer_norm")
def layer_norm(
    x: Tensor, shape: list[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    parameters = _present(weight=weight, bias=bias)
    sizes = [x.shape[-len(shape) :], *(each.shape for each in parameters.values())]
    if not shape or any(list(size) != shape for size in sizes):
        raise RuntimeError(
            f"Given normalized_shape={shape}, expected the input to end in it and the weight and "
            f"the bias to have it, but got {[list(it.shape) for it in (x, *parameters.values())]}"
        )
    return _normalise("layer_norm", x, range(x.dim() - len(shape), x.dim()), parameters, eps)[:3]


@implements("native_layer_norm_backward")
def layer_norm_backward(
    grad: Tensor,
    x: Tensor,
    shape: list[int],
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    wanted: list[bool],
) -> Gradients:
    tensors = _present(x=x, grad=grad, mean=mean, rstd=rstd, weight=weight)
    leading = x.dim() - len(shape)
    of_input = of_weight = of_bias = None
    if wanted[0]:
        of_input = _input_gradient("layer_norm_backward", range(leading, x.dim()), tensors)
    if any(wanted[1:]):
        dtype = next(iter(_present(weight=weight, bias=bias, x=x).values())).dtype
        of_weight, of_bias = _parameter_gradients(list(range(leading)), tensors, dtype)
    return of_input, of_weight if wanted[1] else None, of_bias if wanted[2] else None


def _by_channel(x: Tensor, **vectors: Tensor | None) -> dict[str, Tensor]:
    present = _present(**vectors)
    for name, vector in present.items():
        if vector.numel() != x.shape[1]:
            raise RuntimeError(f"{name} should contain {x.shape[1]} elements not {vector.numel()}")
    return {name: along(vector, 1, x.dim()) for name, vector in present.items()}


@implements("native_batch_norm", "_native_batch_norm_legit")
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    parameters = _by_channel(x, weight=weight, bias=bias)
    running = _by_channel(x, mean=running_mean, variance=running_var)
    if not training:
        out, work = torch.empty_like(x), working_type(x.dtype)
        body = f"y = {_affine('(x - mean) / math.sqrt(variance + eps)', parameters)}"
        read, given = {"x": x, **running, **parameters}, {"eps": Number(eps, work)}
        for_each_element("batch_norm", x.shape, body, read=read, write={"y": out}, given=given)
        return out, empty([0], work), empty([0], work)
    axes = [0, *range(2, x.dim())]
    out, mean, rstd, variance = _normalise("batch_norm", x, axes, parameters, eps)
    count = prod(x.shape[axis] for axis in axes)
    if running_mean is not None:
        running_mean.mul_(1 - momentum).add_(mean.flatten(), alpha=momentum)
    if running_var is not None:
        unbiased = count / (count - 1) if count > 1 else float("nan")
        running_var.mul_(1 - momentum).add_(variance.flatten(), alpha=momentum * unbiased)
    return out, mean.flatten(), rstd.flatten()


@implements("native_batch_norm_backward")
def batch_norm_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    mean: Tensor,
    rstd: Tensor,
    training: bool,
    eps: float,
    wanted: list[bool],
) -> Gradients:
    if not training:
        mean, rstd = running_mean, (running_var + eps).rsqrt()
    tensors = {"x": x, "grad": grad, **_by_channel(x, mean=mean, rstd=rstd, weight=weight)}
    axes = [0, *range(2, x.dim())]
    of_input = of_weight = of_bias = None
    if wanted[0] and training:
        of_input = _input_gradient("batch_norm_backward", axes, tensors)
    elif wanted[0]:
        of_input = (grad * (tensors["rstd"] * tensors.get("weight", 1))).to(x.dtype)
    if any(wanted[1:]):
        dtype = x.dtype if weight is None else weight.dtype
        of_weight, of_bias = _parameter_gradients(axes, tensors, dtype)
    return of_input, of_weight if wanted[1] else None, of_bias if wanted[2] else None
