"""The product of batches of matrices, on the matrix cores."""

from typing import Any

import torch

from wavetank.arithmetic import divide_up
from wavetank.torch.kernels.launching import launch
from wavetank.torch.kernels.layouts import broadcast_strides
from wavetank.torch.kernels.rows import Sweep, for_each_row
from wavetank.torch.kernels.types import Number, converted, spelled, working_type

_ON_MATRIX_CORES = (torch.float16, torch.bfloat16, torch.float32)

_PRODUCT = """\
across = tl.cdiv(n, {width})
tiles = tl.cdiv(m, {height}) * across
batch = tl.program_id(0) // tiles
row = tl.program_id(0) % tiles // across * {height} + tl.arange(0, {height})[:, None]
column = tl.program_id(0) % across * {width} + tl.arange(0, {width})[None, :]
inner = tl.arange(0, {depth})
a += batch * a0 + row * {a1} + inner[None, :] * {a2}
b += batch * b0 + inner[:, None] * {b1} + column * {b2}
total = tl.zeros(({height}, {width}), tl.float32)
for start in range(0, k, {depth}):
    left = tl.load(a + start * {a2}, (row < m) & (inner[None, :] < k - start), 0)
    right = tl.load(b + start * {b1}, (inner[:, None] < k - start) & (column < n), 0)
    total = tl.dot(left, right, total, input_precision="ieee")
live = (row < m) & (column < n)
addend = tl.load(c + batch * c0 + row * c1 + column * c2, live & (beta != 0), 0)
total = alpha * total + beta * addend.to(tl.float32)
tl.store(out + (batch * m + row) * n + column, total, live)"""


def product(
    a: torch.Tensor,
    b: torch.Tensor,
    addend: torch.Tensor | None = None,
    alpha: float = 1,
    beta: float = 1,
) -> torch.Tensor:
    """`alpha * a @ b + beta * addend`, where `a` and `b` have three dimensions."""
    (batches, m, k), n = a.shape, b.shape[2]
    out = a.new_empty((batches, m, n))
    if addend is None or beta == 0:
        addend, beta = out, 0
    if a.dtype not in _ON_MATRIX_CORES:
        _sum_of_products(a, b, addend, alpha, beta, out)
        return out
    arguments: dict[str, Any] = {"a": a, "b": b, "c": addend, "out": out, "m": m, "n": n, "k": k}
    arguments |= {"alpha": Number(alpha, torch.float32), "beta": Number(beta, torch.float32)}
    arguments |= {"a0": a.stride(0) * (batches > 1), "b0": b.stride(0) * (batches > 1)}
    arguments |= zip(("c0", "c1", "c2"), broadcast_strides(addend, out.shape), strict=True)
    # The contiguous direction is known to the compiler, which lays the waves along it.
    strides, aligned = {}, ["a", "b", "a0", "b0"]
    for name, matrix, extents in (("a", a, "mk"), ("b", b, "kn")):
        unit = 1 if matrix.stride(1) == 1 and matrix.stride(2) != 1 else 2
        for axis, extent in enumerate(extents, 1):
            key = f"{name}{axis}"
            if axis == unit and matrix.stride(axis) == 1:
                strides[key] = "1"
                aligned.append(extent)
            else:
                strides[key], arguments[key] = key, matrix.stride(axis)
                aligned.append(key)
    # Wide loads need every run of contiguous elements to start and end at a multiple of 16.
    numbers = arguments | {"a": a.data_ptr(), "b": b.data_ptr()}
    is_wide = not any(numbers[key] % 16 for key in aligned)
    height, width, depth = (16, 64, 32) if m <= 16 and n >= 256 else (64, 64, 16)
    depth = 128 // a.itemsize if is_wide else depth
    body = _PRODUCT.format(height=height, width=width, depth=depth, **strides)
    groups = (batches * divide_up(m, height) * divide_up(n, width),)
    launch("matrix_product", body, groups, arguments, aligned=aligned if is_wide else ())
    return out


def _sum_of_products(
    a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, alpha: float, beta: float, out: torch.Tensor
) -> None:
    work = working_type(out.dtype)
    addend = converted("tl.load(c_at, (row < count) & (beta != 0), 0)", work)
    sweep = Sweep(
        f"total = tl.zeros(TILE, {spelled(work)})",
        "total += a * b",
        f"out = alpha * tl.sum(total, 1, keep_dims=True) + beta * {addend}",
        read=("a", "b"),
    )
    for_each_row(
        "sum_of_products",
        (*out.shape, a.shape[2]),
        [3],
        [sweep],
        {"a": a.unsqueeze(2), "b": b.mT.unsqueeze(1), "c": c.unsqueeze(-1)},
        results={"out": out.unsqueeze(3)},
        given={"alpha": Number(alpha, work), "beta": Number(beta, work)},
    )
