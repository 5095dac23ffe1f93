"""The gradients of interpolation and of replicated padding, whose forward passes are decomposed.

Both act on one spatial dimension at a time, so each gradient is a product for each dimension.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from wavetank.torch.kernels.types import working_type
from wavetank.torch.operators.support import aten, implements

_INTERPOLATIONS = """
    upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d
    upsample_bicubic2d upsample_trilinear3d
"""


def _adjoint(
    grad: Tensor, shape: Sequence[int], rank: int, forward: Callable[[Tensor, int], Tensor]
) -> Tensor:
    """`forward` acts on one of the last `rank` dimensions, and its matrix is what it makes of 1."""
    result = grad.to(working_type(grad.dtype))
    for spatial in range(rank):
        axis, extent = spatial - rank, shape[spatial - rank]
        sizes = [extent if each == spatial else 1 for each in range(rank)]
        identity = torch.eye(extent, dtype=result.dtype, device=grad.device)
        matrix = forward(identity.view(1, extent, *sizes), spatial).reshape(extent, -1)
        result = (result.transpose(axis, -1) @ matrix.T).transpose(axis, -1)
    return result.to(grad.dtype).contiguous()


def _interpolation_backward(
    name: str, grad: Tensor, places: list[int], shape: list[int], *others: Any
) -> Tensor:
    """`others` are `align_corners`, unless it takes the nearest, and perhaps the scales."""
    rank, first_scale = len(places), int("nearest" not in name)
    scales = [*others[first_scale:], *[None] * rank]

    def forward(image: Tensor, spatial: int) -> Tensor:
        sizes = [places[each] if each == spatial else 1 for each in range(rank)]
        chosen = [scales[each] if each == spatial else None for each in range(rank)]
        return getattr(aten, name).default(image, sizes, *others[:first_scale], *chosen)

    return _adjoint(grad, shape, rank, forward)


for _name in _INTERPOLATIONS.split():
    implements(f"{_name}_backward")(partial(_interpolation_backward, _name))


@implements(*(f"replication_pad{rank}d_backward" for rank in (1, 2, 3)))
def replication_backward(grad: Tensor, image: Tensor, padding: list[int]) -> Tensor:
    rank = len(padding) // 2

    def forward(identity: Tensor, spatial: int) -> Tensor:
        before, extent = padding[2 * (rank - 1 - spatial)], image.shape[spatial - rank]
        places = torch.arange(-before, grad.shape[spatial - rank] - before, device=grad.device)
        return identity.index_select(2 + spatial, places.clamp(0, extent - 1))

    return _adjoint(grad, image.shape, rank, forward)
