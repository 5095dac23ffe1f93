"""The fused optimisers, and the operators of the gradient scaler."""

from functools import partial

import torch
from torch import Tensor

from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.types import Number, working_type
from wavetank.torch.operators.support import implements


def _adam(
    decoupled: bool,
    parameters: list[Tensor],
    grads: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    peaks: list[Tensor],
    steps: list[Tensor],
    *,
    lr: float | Tensor,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    if not _unscale(grads, grad_scale, found_inf):
        return
    body = f"""
        grad = {"-grad" if maximize else "grad"}
        {"parameter *= 1 - lr * decay" if decoupled else "grad += decay * parameter"}
        mean += rest1 * (grad - mean)
        square += rest2 * (grad * grad - square)
        peak = {"maximum(peak, square)" if amsgrad else "square"}
        step = step.to(parameter.dtype)
        warmed1 = -math.expm1(step * math.log1p(-rest1))
        warmed2 = -math.expm1(step * math.log1p(-rest2))
        parameter -= lr / warmed1 * mean / (math.sqrt(peak / warmed2) + eps)
    """
    numbers = {"lr": lr, "rest1": 1 - beta1, "rest2": 1 - beta2, "decay": weight_decay, "eps": eps}
    for index, parameter in enumerate(parameters):
        state = {"parameter": parameter, "mean": means[index], "square": squares[index]}
        state |= {"peak": peaks[index]} if amsgrad else {}
        read = {**state, "grad": grads[index], "step": steps[index].to(parameter.device)}
        work = working_type(parameter.dtype)
        given = {name: Number(float(value), work) for name, value in numbers.items()}
        for_each_element("adam", parameter.shape, body, read=read, write=state, given=given)


implements("_fused_adam_", "_fused_adam_.tensor_lr")(partial(_adam, False))
implements("_fused_adamw_", "_fused_adamw_.tensor_lr")(partial(_adam, True))


@implements("_fused_sgd_", "_fused_sgd_.tensor_lr")
def sgd(
    parameters: list[Tensor],
    grads: list[Tensor],
    velocities: list[Tensor],
    *,
    weight_decay: float,
    momentum: float,
    lr: float | Tensor,
    dampening: float,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    if not _unscale(grads, grad_scale, found_inf):
        return
    lines = [f"grad = {'-grad' if maximize else 'grad'} + decay * parameter"]
    if momentum:
        lines.append(
            f"velocity = {'grad' if is_first_step else 'momentum * velocity + rest * grad'}"
        )
        lines.append("grad += momentum * velocity" if nesterov else "grad = velocity")
    body = "\n".join([*lines, "parameter -= lr * grad"])
    numbers = {"lr": lr, "momentum": momentum, "rest": 1 - dampening, "decay": weight_decay}
    for index, parameter in enumerate(parameters):
        state = {"parameter": parameter} | ({"velocity": velocities[index]} if momentum else {})
        read, work = {**state, "grad": grads[index]}, working_type(parameter.dtype)
        given = {name: Number(float(value), work) for name, value in numbers.items()}
        for_each_element("sgd", parameter.shape, body, read=read, write=state, given=given)


def _unscale(grads: list[Tensor], scale: Tensor | None, found_inf: Tensor | None) -> bool:
    """False if the step is to be left out."""
    if found_inf is not None and found_inf.item():
        return False
    for grad in grads if scale is not None else ():
        grad.div_(scale)
    return True


@implements("_amp_foreach_non_finite_check_and_unscale_")
def check_and_unscale(grads: list[Tensor], found_inf: Tensor, inverse_scale: Tensor) -> None:
    body = """
        is_finite = tl.abs(x) < float("inf")
        tl.store(found + tl.zeros_like(position), 1, live & ~is_finite)
        x *= tl.load(scale)
    """
    for grad in grads:
        both, given = {"x": grad}, {"found": found_inf, "scale": inverse_scale}
        for_each_element("unscale", grad.shape, body, read=both, write=both, given=given)


@implements("_amp_update_scale_")
def update_scale(
    scale: Tensor, tracker: Tensor, found_inf: Tensor, growth: float, backoff: float, interval: int
) -> Tensor:
    body = """
        successes = tl.where(found != 0, 0, successes + 1)
        grows = successes == interval
        grown = tl.where(grows & (scale * growth < float("inf")), scale * growth, scale)
        scale = tl.where(found != 0, scale * backoff, grown)
        successes = tl.where(grows, 0, successes)
    """
    state = {"scale": scale, "successes": tracker}
    factors = {"growth": Number(growth, torch.float32), "backoff": Number(backoff, torch.float32)}
    read, given = {**state, "found": found_inf}, {**factors, "interval": interval}
    for_each_element("update_scale", [1], body, read=read, write=state, given=given)
    return scale
