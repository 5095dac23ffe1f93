"""Kernels that move between an image and the windows that slide over it."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import torch

from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.launching import Argument
from wavetank.torch.kernels.types import converted, spelled, working_type


class Windows(NamedTuple):
    """One number for each spatial dimension."""

    size: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]

    @classmethod
    def of(cls, rank: int, *fields: Sequence[int]) -> "Windows":
        """A single number holds for every dimension."""
        return cls(*(list(field) * (rank if len(field) == 1 else 1) for field in fields))

    def arguments(self) -> dict[str, Argument]:
        fields = self._asdict().items()
        return {f"{name}{axis}": it for name, field in fields for axis, it in enumerate(field)}


def spatial_arguments(name: str, sizes: Sequence[int]) -> dict[str, Argument]:
    return {f"{name}{axis}": size for axis, size in enumerate(sizes)}


def split(number: str, size: str, rank: int) -> list[str]:
    """Lines that take a count in C order apart, into `number0`, `number1` and so on."""
    lines = [f"{number}0 = {number}"]
    for axis in range(rank - 1, 0, -1):
        lines.append(f"{number}{axis} = {number}0 % {size}{axis}")
        lines.append(f"{number}0 = {number}0 // {size}{axis}")
    return lines


def corner(image: torch.Tensor, rank: int) -> torch.Tensor:
    """The first element of each plane, with dimensions of 1 in place of the `rank` spatial ones."""
    return image.as_strided((*image.shape[:-rank], *[1] * rank), image.stride())


def unfold(image: torch.Tensor, windows: Windows, places: Sequence[int]) -> torch.Tensor:
    """From (batch, channel, *spatial) to (channel, tap, batch, *places), with zeros as padding."""
    rank, (batch, channels) = len(places), image.shape[:2]
    out = image.new_empty((channels, prod(windows.size), batch, *places))
    lines = ["tap = i1", *split("tap", "size", rank), "inside = live"]
    for d in range(rank):
        lines += [
            f"at = i{d + 3} * stride{d} - padding{d} + tap{d} * dilation{d}",
            f"inside = inside & (at >= 0) & (at < extent{d})",
            f"image += at * step{d}",
        ]
    given = windows.arguments() | spatial_arguments("extent", image.shape[2:])
    for_each_element(
        "unfold",
        out.shape,
        "\n".join([*lines, "y = tl.load(image, inside, 0)"]),
        point={"image": corner(image, rank).transpose(0, 1).unsqueeze(1)},
        write={"y": out},
        given=given | spatial_arguments("step", image.stride()[2:]),
        coordinates=True,
    )
    return out


def fold(columns: torch.Tensor, windows: Windows, extents: Sequence[int]) -> torch.Tensor:
    """The adjoint of `unfold`: each element of the image is the sum of those that came from it."""
    rank, (channels, taps, batch) = len(extents), columns.shape[:3]
    out, work = columns.new_empty((batch, channels, *extents)), working_type(columns.dtype)
    step = [*split("tap", "size", rank), "inside = live", "source = columns + tap * tap_step"]
    for d in range(rank):
        step += [
            f"at = i{d + 2} + padding{d} - tap{d} * dilation{d}",
            f"inside = inside & (at >= 0) & (at % stride{d} == 0) & (at // stride{d} < places{d})",
            f"source += at // stride{d} * step{d}",
        ]
    step.append(f"y += {converted('tl.load(source, inside, 0)', work)}")
    start = f"y = tl.zeros(live.shape, {spelled(work)})\nfor tap in range(taps):"
    given = windows.arguments() | spatial_arguments("places", columns.shape[3:])
    given |= spatial_arguments("step", columns.stride()[3:])
    for_each_element(
        "fold",
        out.shape,
        "\n    ".join([start, *step]),
        point={"columns": corner(columns, rank).select(1, 0).transpose(0, 1)},
        write={"y": out},
        given=given | {"taps": taps, "tap_step": columns.stride(1)},
        coordinates=True,
    )
    return out
