"""The negative log-likelihood, with the classes in dimension 1."""

import torch
from torch import Tensor

from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.launching import Argument, Complaint
from wavetank.torch.kernels.types import Number
from wavetank.torch.operators.support import empty, implements

_NONE, _MEAN = 0, 1


def _class_axis(scores: Tensor, target: Tensor, weight: Tensor | None) -> int:
    axis = min(scores.dim() - 1, 1)
    if target.dtype not in (torch.int64, torch.uint8):
        raise RuntimeError(f"expected a target of type Long, but found {target.dtype}")
    wanted = scores.shape[:axis] + scores.shape[axis + 1 :]
    if target.shape != wanted and (wanted or target.numel() != 1):
        raise RuntimeError(f"size mismatch (input: {list(scores.shape)}, target: {target.shape})")
    if weight is not None and weight.numel() != scores.shape[axis]:
        raise RuntimeError(f"weight must have one element for each of {scores.shape[axis]} classes")
    return axis


def _weighing(weight: Tensor | None, ignore_index: int) -> tuple[str, dict[str, Argument]]:
    """The expression for the weight of `target` where it is `counted`, and its arguments."""
    given: dict[str, Argument] = {"ignored": Number(ignore_index, torch.int64)}
    if weight is None:
        return "counted.to(tl.float32)", given
    return "tl.load(weight + target, counted, 0)", given | {"weight": weight.contiguous()}


@implements("nll_loss_forward", "nll_loss2d_forward")
def nll_loss(
    scores: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
) -> tuple[Tensor, Tensor]:
    axis = _class_axis(scores, target, weight)
    first = scores.select(axis, 0)
    # Sums of narrow floats are made in full precision.
    dtype = scores.dtype if reduction == _NONE else torch.promote_types(scores.dtype, torch.float32)
    losses, weights = empty(first.shape, dtype), empty(first.shape, dtype)
    weighed, given = _weighing(weight, ignore_index)
    given |= {"classes": scores.shape[axis], "step": scores.stride(axis)}
    given["complaint"] = Complaint(IndexError, "a target of nll_loss is out of bounds")
    body = f"""
        counted = live & (target != ignored)
        bad = counted & ((target < 0) | (target >= classes))
        complain(complaint, bad)
        counted = counted & ~bad
        share = {weighed}
        loss = -share * tl.load(scores + target.to(tl.int32) * step, counted, 0)
    """
    for_each_element(
        "nll_loss",
        first.shape,
        body,
        read={"target": target.view(first.shape)},
        point={"scores": first},
        write={"loss": losses, "share": weights},
        given=given,
    )
    if reduction == _NONE and axis:
        return losses, scores.new_zeros(())
    total, total_weight = losses.sum(), weights.sum()
    loss = total / total_weight if reduction == _MEAN else total
    return loss.to(scores.dtype), total_weight.to(scores.dtype)


@implements("nll_loss_backward", "nll_loss2d_backward")
def nll_loss_backward(
    grad: Tensor,
    scores: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
) -> Tensor:
    axis = _class_axis(scores, target, weight)
    out = empty(scores.shape, scores.dtype)
    read = {
        "target": target.unsqueeze(axis) if axis else target,
        "grad": grad.unsqueeze(axis) if grad.dim() and axis else grad,
    }
    if reduction == _MEAN:
        read["total"] = total_weight
    weighed, given = _weighing(weight, ignore_index)
    body = f"""
        counted = live & (target != ignored) & (target == i{axis})
        y = tl.where(counted, -{weighed} * grad{" / total" if reduction == _MEAN else ""}, 0)
    """
    for_each_element(
        "nll_loss_backward",
        out.shape,
        body,
        read=read,
        write={"y": out},
        given=given,
        coordinates=True,
    )
    return out
