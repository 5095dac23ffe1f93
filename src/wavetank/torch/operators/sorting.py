"""A stable sort, and what is made of it or searches its result."""

import torch
from torch import Tensor

from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.types import converted, working_type
from wavetank.torch.operators.support import at_least_1d, axis_of, empty, implements

_FIRST_RUN = 64

# An element's place in its run is the number of those that come before it.
_RANK = """
run = i1 - i1 % width
place = position - i1 % width
for step in range(tl.minimum(width, length)):
    there = live & (run + step < length)
    other = tl.load(keys + i0 * length + run + step, there).to(x.dtype)
    earlier = {other_first} | (~{self_first} & (run + step < i1))
    place += (there & earlier).to(tl.int32)
tl.store(keys_out + place, x, live)
tl.store(order_out + place, i1, live)
"""

# Its place in a pair of runs is its place in its own, plus that in the other by bisection.
_MERGE = """
is_left = i1 // width % 2 == 0
run = i1 - i1 % width
start = tl.minimum(tl.where(is_left, run + width, run - width), length)
low, high = start, tl.minimum(start + width, length)
for _ in range(halvings):
    middle, searching = (low + high) // 2, live & (low < high)
    other = tl.load(keys + i0 * length + middle, searching).to(x.dtype)
    earlier = tl.where(is_left, {other_first}, ~{self_first})
    low = tl.where(searching & earlier, middle + 1, low)
    high = tl.where(searching & ~earlier, middle, high)
place = position - tl.where(is_left, 0, width) + low - start
tl.store(keys_out + place, x, live)
tl.store(order_out + place, order, live)
"""

_SEARCH = """
low = tl.zeros_like(position)
high = low + length
for _ in range(halvings):
    middle, searching = (low + high) // 2, live & (low < high)
    other = {other}
    earlier = {earlier}
    low = tl.where(searching & earlier, middle + 1, low)
    high = tl.where(searching & ~earlier, middle, high)
"""


@implements("sort.stable")
def sort(
    tensor: Tensor, stable: bool | None = None, dim: int = -1, descending: bool = False
) -> tuple[Tensor, Tensor]:
    axis = axis_of(tensor, dim)
    if not tensor.numel():
        return tensor.clone(), empty(tensor.shape, torch.int64)
    moved = at_least_1d(tensor).movedim(axis, -1)
    length = moved.shape[-1]
    keys = moved.reshape(-1, length).contiguous()
    tests = ["less(other, x)", "less(x, other)"][:: -1 if descending else 1]
    comparisons = {"other_first": tests[0], "self_first": tests[1]}
    keys, order = _pass("sort_runs", _RANK.format(**comparisons), keys, {}, _FIRST_RUN)
    width = _FIRST_RUN
    while width < length:
        keys, order = _pass(
            "merge_runs", _MERGE.format(**comparisons), keys, {"order": order}, width
        )
        width *= 2
    keys, order = (it.view(moved.shape).movedim(-1, axis).contiguous() for it in (keys, order))
    return keys.view(tensor.shape), order.view(tensor.shape)


def _pass(
    name: str, body: str, keys: Tensor, read: dict[str, Tensor], width: int
) -> tuple[Tensor, Tensor]:
    keys_out, order_out = empty(keys.shape, keys.dtype), empty(keys.shape, torch.int64)
    given = {"keys": keys, "keys_out": keys_out, "order_out": order_out}
    given |= {"length": keys.shape[1], "width": width, "halvings": width.bit_length()}
    for_each_element(
        name, keys.shape, body, read={"x": keys, **read}, given=given, coordinates=True
    )
    return keys_out, order_out


def _sorted_part(
    tensor: Tensor, dim: int, start: int, count: int, descending: bool = False
) -> tuple[Tensor, Tensor]:
    if start < 0 or count < 0 or start + count > at_least_1d(tensor).shape[axis_of(tensor, dim)]:
        raise RuntimeError("selected index k out of range")
    values, order = sort(tensor, dim=dim, descending=descending)
    if tensor.dim():
        values, order = (it.narrow(dim, start, count).contiguous() for it in (values, order))
    return values, order


@implements("topk")
def topk(
    tensor: Tensor, k: int, dim: int = -1, largest: bool = True, in_order: bool = True
) -> tuple[Tensor, Tensor]:
    return _sorted_part(tensor, dim, 0, k, largest)


@implements("kthvalue")
def kthvalue(tensor: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    values, order = _sorted_part(tensor, dim, k - 1, 1)
    return (values, order) if keepdim else (values.squeeze(dim), order.squeeze(dim))


@implements("median.dim")
def median_along(tensor: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """The lower of the two middle elements, or the first NaN."""
    length = at_least_1d(tensor).shape[axis_of(tensor, dim)]
    if not length:
        raise IndexError(f"median(): Expected reduction dim {dim} to have non-zero size.")
    numbers = (tensor == tensor).sum(dim, keepdim=True)
    place = torch.where(numbers < length, numbers, (length - 1) // 2)
    values, order = (each.gather(dim, place) for each in sort(tensor, dim=dim))
    return (values, order) if keepdim else (values.squeeze(dim), order.squeeze(dim))


@implements("median")
def median(tensor: Tensor) -> Tensor:
    if not tensor.numel():
        return tensor.new_full((), torch.nan, dtype=torch.float64).to(tensor.dtype)
    return median_along(tensor.flatten(), 0)[0]


@implements("searchsorted.Tensor")
def searchsorted(
    rows: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    if rows.dim() != 1 and rows.shape[:-1] != values.shape[:-1]:
        raise RuntimeError("searchsorted: all but the last dimensions of the tensors must match")
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError(f"searchsorted: side cannot be {side!r} with right={right}")
    rows = rows if sorter is None else rows.gather(-1, sorter)
    out, length = empty(values.shape, torch.int32 if out_int32 else torch.int64), rows.shape[-1]
    if not length:
        return out.zero_()
    work = working_type(torch.result_type(rows, values))
    body = f"x = {converted('x', work)}" + _SEARCH.format(
        other=converted("tl.load(first + middle * step, searching)", work),
        earlier="~(other > x)" if right or side == "right" else "~(other >= x)",
    )
    for_each_element(
        "searchsorted",
        out.shape,
        body,
        read={"x": values},
        point={"first": rows[0] if rows.dim() == 1 else rows[..., :1]},
        write={"low": out},
        given={"length": length, "step": rows.stride(-1), "halvings": length.bit_length()},
    )
    return out


@implements("searchsorted.Scalar")
def search_for_number(rows: Tensor, value: float, **options: object) -> Tensor:
    return torch.searchsorted(rows, torch.full((), value, device=rows.device), **options)


@implements("bucketize.Tensor", "bucketize.Scalar")
def bucketize(values: Tensor | float, boundaries: Tensor, **options: object) -> Tensor:
    if boundaries.dim() != 1:
        raise RuntimeError(f"boundaries must have 1 dimension, but got {boundaries.dim()}")
    return torch.searchsorted(boundaries, values, **options)


def _runs(flat: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of equal neighbours: the value of each run, the run of each element, and the lengths."""
    is_first = torch.ones_like(flat, dtype=torch.bool)
    is_first[1:] = flat[1:] != flat[:-1]
    starts = is_first.nonzero().squeeze(1)
    lengths = starts.diff(append=starts.new_full([1], flat.numel()))
    return flat[starts], is_first.cumsum(0) - 1, lengths


@implements("_unique2")
def unique(
    tensor: Tensor, in_order: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    flat, order = sort(tensor.flatten())
    values, runs, lengths = _runs(flat)
    inverse = torch.empty_like(runs).scatter_(0, order, runs).view(tensor.shape)
    return values, inverse if return_inverse else runs[:0], lengths if return_counts else runs[:0]


@implements("_unique")
def unique_without_counts(*arguments: Tensor | bool) -> tuple[Tensor, Tensor]:
    return unique(*arguments)[:2]
