"""Maximum and average pooling in two and three dimensions, with fixed or adaptive windows."""

from collections.abc import Sequence
from functools import partial
from math import prod
from textwrap import indent
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wavetank.arithmetic import divide_up
from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.launching import Argument
from wavetank.torch.kernels.types import converted, extreme, spelled, working_type
from wavetank.torch.kernels.windows import Windows, corner, spatial_arguments, split
from wavetank.torch.operators.support import aten, described, empty, implements


class _Pool(NamedTuple):
    """Where each result's window lies."""

    rank: int
    #: Lines that set `start` and `end` for each dimension, which may lie beyond the image.
    bounds: list[str]
    given: dict[str, Argument]
    #: The expression that an average divides by.
    divisor: str = "taken"


def _fixed(
    rank: int, size: list[int], stride: list[int], padding: Sequence[int], dilation: Sequence[int]
) -> _Pool:
    windows = Windows.of(rank, size, stride or size, padding, dilation)
    bounds = []
    for d in range(rank):
        bounds.append(f"start{d} = place{d} * stride{d} - padding{d}")
        bounds.append(f"end{d} = start{d} + size{d} * dilation{d}")
    return _Pool(rank, bounds, windows.arguments() | {"taps": prod(windows.size)})


def _adaptive(extents: Sequence[int], places: Sequence[int]) -> _Pool:
    rank, bounds = len(places), []
    for d in range(rank):
        bounds.append(f"start{d} = place{d} * extent{d} // places{d}")
        bounds.append(f"end{d} = tl.cdiv((place{d} + 1) * extent{d}, places{d})")
    pairs = zip(extents, places, strict=True)
    sizes = [
        divide_up(extent, count) + bool(extent % count) if count else 0 for extent, count in pairs
    ]
    given = spatial_arguments("size", sizes) | spatial_arguments("dilation", [1] * rank)
    return _Pool(rank, bounds, given | spatial_arguments("places", places) | {"taps": prod(sizes)})


def _over_window(pool: _Pool, step: str) -> str:
    """A loop in which `element` is the address of each one that is `inside`, at `flat`."""
    lines = [*split("tap", "size", pool.rank), "inside = live", "element = image", "flat = 0"]
    for d in range(pool.rank):
        lines += [
            f"at = start{d} + tap{d} * dilation{d}",
            f"inside = inside & (at >= 0) & (at < extent{d}) & (at < end{d})",
            f"element += at * step{d}",
            f"flat = flat * extent{d} + at",
        ]
    return "for tap in range(taps):\n" + indent("\n".join([*lines, step]), "    ")


def _launch(
    name: str, pool: _Pool, image: Tensor, shape: Sequence[int], *lines: str, **tensors: Any
) -> None:
    rank, leading = pool.rank, len(shape) - pool.rank
    places = [f"place{d} = i{leading + d}" for d in range(rank)]
    given = pool.given | spatial_arguments("extent", image.shape[-rank:])
    for_each_element(
        name,
        shape,
        "\n".join([*places, *pool.bounds, *lines]),
        point={"image": corner(image, rank)},
        given=given | spatial_arguments("step", image.stride()[-rank:]),
        coordinates=True,
        **tensors,
    )


def _maximum(pool: _Pool, image: Tensor, shape: Sequence[int]) -> tuple[Tensor, Tensor]:
    out, indices = empty(shape, image.dtype), empty(shape, torch.int64)
    work = working_type(image.dtype)
    start = f"y = tl.full(live.shape, {extreme(image.dtype, largest=False)}, {spelled(work)})"
    step = f"""\
x = {converted("tl.load(element, inside)", work)}
better = inside & ((x > y) | (x != x) | (index < 0))
y, index = tl.where(better, x, y), tl.where(better, flat, index)"""
    lines = start, "index = tl.full(live.shape, -1, tl.int32)", _over_window(pool, step)
    _launch("max_pool", pool, image, shape, *lines, write={"y": out, "index": indices})
    return out, indices


def _taken(rank: int) -> str:
    spans = (f"(tl.minimum(end{d}, extent{d}) - tl.maximum(start{d}, 0))" for d in range(rank))
    return f"taken = {' * '.join(spans)}"


def _average(pool: _Pool, image: Tensor, shape: Sequence[int]) -> Tensor:
    out, work = empty(shape, image.dtype), working_type(image.dtype)
    lines = (
        f"y = tl.zeros(live.shape, {spelled(work)})",
        _over_window(pool, f"y += {converted('tl.load(element, inside, 0)', work)}"),
        _taken(pool.rank),
        f"y = y {'/' if work.is_floating_point else '//'} ({pool.divisor})",
    )
    _launch("avg_pool", pool, image, shape, *lines, write={"y": out})
    return out


def _average_backward(pool: _Pool, grad: Tensor, image: Tensor) -> Tensor:
    out = image.new_zeros(image.shape, dtype=working_type(image.dtype))
    loop = _over_window(pool, 'tl.atomic_add(element, share, inside, sem="relaxed")')
    lines = _taken(pool.rank), f"share = grad / ({pool.divisor})", loop
    _launch("avg_pool_backward", pool, out, grad.shape, *lines, read={"grad": grad})
    return out.to(image.dtype)


def _maximum_backward(rank: int, grad: Tensor, image: Tensor, *others: Any) -> Tensor:
    """The indices are the last argument."""
    planes = image.new_zeros(image.shape).flatten(-rank)
    return planes.scatter_add_(-1, others[-1].flatten(-rank), grad.flatten(-rank)).view(image.shape)


def _max_pool(
    rank: int,
    image: Tensor,
    size: list[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    overload = getattr(aten, f"max_pool{rank}d_with_indices").default
    shape = described(overload, image, size, stride, padding, dilation, ceil_mode)[0].shape
    return _maximum(_fixed(rank, size, list(stride), padding, dilation), image, shape)


def _averaging(
    rank: int,
    size: list[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_padding: bool = True,
    divisor: int | None = None,
) -> _Pool:
    pool = _fixed(rank, size, list(stride), padding, [1])
    if divisor is not None:
        return pool._replace(given=pool.given | {"divisor": divisor}, divisor="divisor")
    spans = (f"(tl.minimum(end{d}, extent{d} + padding{d}) - start{d})" for d in range(rank))
    return pool._replace(divisor=" * ".join(spans)) if count_padding else pool


def _avg_pool(rank: int, image: Tensor, *geometry: Any) -> Tensor:
    shape = described(getattr(aten, f"avg_pool{rank}d").default, image, *geometry).shape
    return _average(_averaging(rank, *geometry), image, shape)


def _avg_pool_backward(rank: int, grad: Tensor, image: Tensor, *geometry: Any) -> Tensor:
    return _average_backward(_averaging(rank, *geometry), grad, image)


def _adapted(image: Tensor, places: Sequence[int]) -> tuple[_Pool, Tensor, Sequence[int]]:
    rank = len(places)
    if image.dim() not in (rank + 1, rank + 2) or 0 in image.shape[-rank:]:
        raise RuntimeError(f"adaptive pooling in {rank} dimensions cannot take {list(image.shape)}")
    return _adaptive(image.shape[-rank:], places), image, (*image.shape[:-rank], *places)


def _adaptive_avg_pool_backward(rank: int, grad: Tensor, image: Tensor) -> Tensor:
    return _average_backward(_adaptive(image.shape[-rank:], grad.shape[-rank:]), grad, image)


def _enter(rank: int) -> None:
    implements(f"max_pool{rank}d_with_indices")(partial(_max_pool, rank))
    implements(f"adaptive_max_pool{rank}d")(lambda *arguments: _maximum(*_adapted(*arguments)))
    implements(f"max_pool{rank}d_with_indices_backward", f"adaptive_max_pool{rank}d_backward")(
        partial(_maximum_backward, rank)
    )
    implements(f"avg_pool{rank}d")(partial(_avg_pool, rank))
    implements(f"avg_pool{rank}d_backward")(partial(_avg_pool_backward, rank))
    implements(f"_adaptive_avg_pool{rank}d")(lambda *arguments: _average(*_adapted(*arguments)))
    implements(f"_adaptive_avg_pool{rank}d_backward")(partial(_adaptive_avg_pool_backward, rank))


_enter(2)
_enter(3)
