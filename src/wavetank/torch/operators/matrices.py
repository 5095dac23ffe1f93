"""Products of matrices and vectors."""

from torch import Tensor

from wavetank.torch.kernels.products import product
from wavetank.torch.operators.support import implements, same_dtype


def _check(a: Tensor, b: Tensor, ranks: tuple[int, int], addend: Tensor | None) -> None:
    same_dtype(a, b, addend)
    if (a.dim(), b.dim()) != ranks:
        raise RuntimeError(f"expected tensors of {ranks} dimensions, not {a.dim(), b.dim()}")
    if a.shape[-1] != b.shape[max(b.dim() - 2, 0)] or a.shape[:-2] != b.shape[:-2]:
        shapes = " and ".join("x".join(map(str, each.shape)) for each in (a, b))
        raise RuntimeError(f"mat1 and mat2 shapes cannot be multiplied ({shapes})")


@implements("baddbmm")
def baddbmm(c: Tensor | None, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    _check(a, b, (3, 3), c)
    return product(a, b, c, alpha, beta)


@implements("addmm")
def addmm(c: Tensor | None, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    _check(a, b, (2, 2), c)
    return product(a.unsqueeze(0), b.unsqueeze(0), c, alpha, beta).squeeze(0)


@implements("addmv")
def addmv(c: Tensor | None, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    _check(a, b, (2, 1), c)
    return addmm(c, b.unsqueeze(0), a.T, beta, alpha).squeeze(0)


@implements("addbmm")
def addbmm(c: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    _check(a, b, (3, 3), c)
    return addmm(c, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta, alpha)


@implements("bmm")
def bmm(a: Tensor, b: Tensor) -> Tensor:
    return baddbmm(None, a, b)


@implements("mm")
def mm(a: Tensor, b: Tensor) -> Tensor:
    return addmm(None, a, b)


@implements("mv")
def mv(a: Tensor, b: Tensor) -> Tensor:
    return addmv(None, a, b)


@implements("dot")
def dot(a: Tensor, b: Tensor) -> Tensor:
    _check(a, b, (1, 1), None)
    return mv(a.unsqueeze(0), b).squeeze(0)
