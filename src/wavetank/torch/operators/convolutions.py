"""Convolutions of any rank, as products of the weights with the unfolded image."""

from collections.abc import Sequence
from math import prod

import torch
from torch import Tensor

from wavetank.torch.kernels.products import product
from wavetank.torch.kernels.windows import Windows, fold, unfold
from wavetank.torch.operators.support import (
    along,
    aten,
    described,
    empty,
    implements,
    same_dtype,
)


def _by_group(matrix: Tensor, groups: int) -> Tensor:
    """The first dimension split into the groups, and the others made one."""
    return matrix.reshape(groups, matrix.shape[0] // groups, prod(matrix.shape[1:]))


def _columns(image: Tensor, windows: Windows, places: Sequence[int], groups: int) -> Tensor:
    return _by_group(unfold(image, windows, places).flatten(0, 1), groups)


def _correlate(
    image: Tensor, weight: Tensor, windows: Windows, groups: int, shape: Sequence[int]
) -> Tensor:
    out = product(_by_group(weight, groups), _columns(image, windows, shape[2:], groups))
    return out.view(shape[1], shape[0], *shape[2:]).transpose(0, 1)


def _spread(
    image: Tensor, weight: Tensor, windows: Windows, groups: int, shape: Sequence[int]
) -> Tensor:
    """The adjoint of `_correlate`."""
    columns = product(_by_group(weight, groups).mT, _by_group(image.transpose(0, 1), groups))
    columns = columns.view(shape[1], prod(windows.size), shape[0], *image.shape[2:])
    return fold(columns, windows, shape[2:])


@implements("convolution")
def convolution(
    image: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Tensor:
    same_dtype(image, weight, bias)
    _check_channels(image, weight, transposed, groups)
    geometry = stride, padding, dilation, transposed, output_padding, groups
    out = empty(*described(aten.convolution.default, image, weight, bias, *geometry))
    if not out.numel():
        return out
    windows = Windows.of(weight.dim() - 2, weight.shape[2:], stride, padding, dilation)
    result = (_spread if transposed else _correlate)(image, weight, windows, groups, out.shape)
    if bias is None:
        return result.contiguous()
    return torch.add(result, along(bias, 1, out.dim()), out=out)


implements("_convolution")(lambda *arguments: convolution(*arguments[:9]))


def _check_channels(image: Tensor, weight: Tensor, transposed: bool, groups: int) -> None:
    channels = weight.shape[0] if transposed else weight.shape[1] * groups
    if image.dim() != weight.dim() or image.shape[1] != channels or weight.shape[0] % groups:
        raise RuntimeError(
            f"Given groups={groups}, weight of size {list(weight.shape)}, expected input"
            f"{list(image.shape)} to have {channels} channels and {weight.dim()} dimensions"
        )


@implements("convolution_backward")
def convolution_backward(
    grad: Tensor,
    image: Tensor,
    weight: Tensor,
    bias_sizes: list[int] | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    wanted: list[bool],
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    windows = Windows.of(weight.dim() - 2, weight.shape[2:], stride, padding, dilation)
    of_image = of_weight = None
    if wanted[0]:
        adjoint = _correlate if transposed else _spread
        of_image = adjoint(grad, weight, windows, groups, image.shape).contiguous()
    if wanted[1]:
        unfolded, other = (grad, image) if transposed else (image, grad)
        columns = _columns(unfolded, windows, other.shape[2:], groups)
        of_weight = product(_by_group(other.transpose(0, 1), groups), columns.mT).view(weight.shape)
    return of_image, of_weight, grad.sum([0, *range(2, grad.dim())]) if wanted[2] else None
