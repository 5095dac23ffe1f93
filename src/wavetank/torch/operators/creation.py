"""Operators whose elements follow from their positions."""

from typing import Any

import torch
from torch import Tensor

from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.types import Number
from wavetank.torch.operators.support import aten, described, empty, fit_out, implements


@implements("arange.start_out")
def arange(start: float, end: float, step: float = 1, *, out: Tensor) -> Tensor:
    count = torch.arange(start, end, step, dtype=out.dtype, device="meta").numel()
    if out.numel() != count:
        out.resize_(count)
    wide = torch.float64 if out.is_floating_point() else torch.int64
    given = {"start": Number(start, wide), "step": Number(step, wide)}
    body = "y = start + step * position"
    for_each_element("arange", out.shape, body, write={"y": out}, given=given, coordinates=True)
    return out


@implements("linspace.out")
def linspace(start: float, end: float, steps: int, *, out: Tensor) -> Tensor:
    fit_out(out, [steps], out.dtype, resize=True)
    if not out.is_floating_point():
        start, end = int(start), int(end)
    numbers = {"start": start, "end": end, "step": (end - start) / max(steps - 1, 1)}
    given = {name: Number(value, torch.float64) for name, value in numbers.items()}
    body = """
        from_end = end - step * (count - 1 - position)
        y = tl.where((position < count // 2) | (count == 1), start + step * position, from_end)
    """
    for_each_element("linspace", out.shape, body, write={"y": out}, given=given, coordinates=True)
    return out


@implements("eye.m_out")
def eye(rows: int, columns: int, *, out: Tensor) -> Tensor:
    fit_out(out, [rows, columns], out.dtype, resize=True).zero_().diagonal().fill_(1)
    return out


@implements("eye.out")
def square_eye(rows: int, *, out: Tensor) -> Tensor:
    return eye(rows, rows, out=out)


@implements("tril")
def tril(tensor: Tensor, diagonal: int = 0) -> Tensor:
    return _triangle("tril", "<=", tensor, diagonal)


@implements("triu")
def triu(tensor: Tensor, diagonal: int = 0) -> Tensor:
    return _triangle("triu", ">=", tensor, diagonal)


def _triangle(name: str, comparison: str, tensor: Tensor, diagonal: int) -> Tensor:
    out = empty(*described(aten.tril.default, tensor))
    row, column = f"i{out.dim() - 2}", f"i{out.dim() - 1}"
    for_each_element(
        name,
        out.shape,
        f"y = tl.where({column} - {row} {comparison} diagonal, x, 0)",
        read={"x": tensor},
        write={"y": out},
        given={"diagonal": Number(diagonal, torch.int64)},
        coordinates=True,
    )
    return out


@implements("_efficientzerotensor")
def zeros(size: list[int], **options: Any) -> Tensor:
    return torch.zeros(size, **options)


@implements("complex.out")
def make_complex(real: Tensor, imaginary: Tensor, *, out: Tensor) -> Tensor:
    fit_out(out, *described(aten.complex.default, real, imaginary), resize=True)
    for target, part in zip(torch.view_as_real(out).unbind(-1), (real, imaginary), strict=True):
        target.copy_(part)
    return out
