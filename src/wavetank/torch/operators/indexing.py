"""Reading by index or by mask."""

from collections.abc import Sequence

import torch
from torch import Tensor

from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.indexed import Index, Places, read_at
from wavetank.torch.operators.support import (
    along,
    at_least_1d,
    axis_of,
    empty,
    implements,
)

Indices = Sequence[Tensor | None]


def check_positions(index: Tensor) -> None:
    if index.dtype not in (torch.int64, torch.int32) and index.numel():
        raise IndexError(f"tensors used as indices must be long or int, not {index.dtype}")


def places_along(tensor: Tensor, dim: int, index: Tensor) -> Places:
    """As in `gather`: the index has the tensor's rank, and gives one coordinate."""
    check_positions(index)
    axis, tensor, index = axis_of(tensor, dim), at_least_1d(tensor), at_least_1d(index)
    pairs = enumerate(zip(index.shape, tensor.shape, strict=False))
    too_large = any(wanted > size for each, (wanted, size) in pairs if each != axis)
    if index.numel() and (index.dim() != tensor.dim() or too_large):
        raise RuntimeError(
            f"Expected index {list(index.shape)} to have the rank of self {list(tensor.shape)}, "
            f"and to be no larger apart from dimension {axis}"
        )
    strides = [0 if each == axis else step for each, step in enumerate(tensor.stride())]
    return Places(
        tensor, index.shape, strides, [Index(index, tensor.shape[axis], tensor.stride(axis))]
    )


def places_of_slices(tensor: Tensor, dim: int, index: Tensor) -> Places:
    """As in `index_select`: the index is a vector, and chooses whole slices."""
    if index.dim() > 1:
        raise IndexError("Index is supposed to be a vector")
    axis, shape = axis_of(tensor, dim), list(at_least_1d(tensor).shape)
    shape[axis] = index.numel()
    return places_along(tensor, dim, along(index, axis, len(shape)).expand(shape))


def places_by_indices(tensor: Tensor, indices: Indices) -> Places:
    """NumPy's advanced indexing."""
    chosen = _positions_by_axis(tensor, indices)
    try:
        positions = torch.broadcast_tensors(*chosen.values())
    except RuntimeError:
        shapes = ", ".join(str(list(each.shape)) for each in chosen.values())
        raise IndexError(f"shape mismatch: indexing tensors of shapes {shapes}") from None
    others = [axis for axis in range(tensor.dim()) if axis not in chosen]
    # The indices' dimensions take the place of adjacent axes, and otherwise come first.
    split = min(chosen) if max(chosen) - min(chosen) + 1 == len(chosen) else 0
    shape, strides = [tensor.shape[it] for it in others], [tensor.stride(it) for it in others]
    shape[split:split], strides[split:split] = positions[0].shape, [0] * positions[0].dim()
    trailing = (..., *[None] * (len(others) - split))
    pairs = zip(chosen, positions, strict=True)
    found = [Index(each[trailing], tensor.shape[axis], tensor.stride(axis)) for axis, each in pairs]
    return Places(tensor, shape, strides, found, wraps=True)


def _positions_by_axis(tensor: Tensor, indices: Indices) -> dict[int, Tensor]:
    if tensor.is_cpu:
        raise RuntimeError("indices should be either on cpu or on the indexed tensor's device")
    chosen: dict[int, Tensor] = {}
    axis = 0
    for index in indices:
        if index is None:
            axis += 1
        elif index.dtype in (torch.bool, torch.uint8):
            if index.shape != tensor.shape[axis : axis + index.dim()]:
                raise IndexError(
                    f"The shape of the mask {list(index.shape)} does not match the shape of the "
                    f"indexed tensor {list(tensor.shape)} at index {axis}"
                )
            chosen |= enumerate(nonzero(index.to(tensor.device)).unbind(1), axis)
            axis += index.dim()
        else:
            check_positions(index)
            chosen[axis] = index.to(tensor.device)
            axis += 1
    if axis > tensor.dim():
        raise IndexError(f"too many indices for tensor of dimension {tensor.dim()}")
    return chosen


@implements("gather")
def gather(tensor: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    return read_at("gather", places_along(tensor, dim, index)).view(index.shape)


@implements("index_select")
def index_select(tensor: Tensor, dim: int, index: Tensor) -> Tensor:
    out = read_at("index_select", places_of_slices(tensor, dim, index))
    return out if tensor.dim() else out.view(())


@implements("index.Tensor")
def index(tensor: Tensor, indices: Indices) -> Tensor:
    return read_at("index", places_by_indices(tensor, indices))


@implements("take")
def take(tensor: Tensor, positions: Tensor) -> Tensor:
    return index(tensor.flatten(), [positions])


@implements("nonzero")
def nonzero(tensor: Tensor) -> Tensor:
    mask = tensor.bool()
    ranks = mask.flatten().cumsum(0)
    out = empty([ranks[-1].item() if mask.numel() else 0, mask.dim()], torch.int64)
    rank = mask.dim()
    stores = [f"tl.store(row + {axis}, i{axis}, live & (mask != 0))" for axis in range(rank)]
    if out.numel():
        for_each_element(
            "nonzero",
            mask.shape,
            "\n".join([f"row = out + (rank - 1) * {rank}", *stores]),
            read={"mask": mask, "rank": ranks.view(mask.shape)},
            given={"out": out},
            coordinates=True,
        )
    return out


@implements("masked_select")
def masked_select(tensor: Tensor, mask: Tensor) -> Tensor:
    if mask.dtype is not torch.bool:
        raise RuntimeError("masked_select: expected BoolTensor for mask")
    tensor, mask = torch.broadcast_tensors(at_least_1d(tensor), mask)
    return index(tensor.flatten(), [mask.flatten()])


@implements("repeat_interleave.Tensor")
def repeat_interleave(repeats: Tensor, output_size: int | None = None) -> Tensor:
    if repeats.dim() != 1 or (repeats < 0).any():
        raise RuntimeError("repeats must be a vector, and cannot be negative")
    ends = repeats.cumsum(0)
    total = ends[-1].item() if ends.numel() else 0
    if output_size not in (None, total):
        raise RuntimeError(f"output_size is {output_size}, and the repeats add up to {total}")
    positions = torch.arange(total, device=repeats.device)
    return torch.searchsorted(ends, positions, right=True).to(repeats.dtype)
