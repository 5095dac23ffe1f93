"""Random numbers. Each operator draws one seed on the host, and Philox spreads it on the GPU."""

import math
from typing import Any, TypeAlias

import torch
from torch import Tensor

from wavetank.torch import device_module
from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.types import Number, working_type
from wavetank.torch.operators.support import check_writable, empty, implements

Generator: TypeAlias = torch.Generator | None

_UNIFORM = "random_fraction(seed, position)"
_UNIFORM_DOUBLE = "((random_bits(seed, position) >> 12).to(tl.float64) + 0.5) * 2.0**-52"
# Box and Muller's transform.
_NORMAL = f"math.sqrt(-2 * math.log(u)) * math.cos({math.tau} * random_fraction(~seed, position))"


def _draw(
    name: str,
    body: str,
    generator: Generator,
    write: dict[str, Tensor],
    read: dict[str, Tensor] | None = None,
    **numbers: float | Number,
) -> Tensor:
    """`body` finds a uniform number in `u`. Returns the first tensor that it writes."""
    out = next(iter(write.values()))
    check_writable(out)
    generator = generator or device_module.default_generator
    seed = torch.empty((), dtype=torch.int64, device="cpu").random_(generator=generator).item()
    work = working_type(out.dtype) if out.is_floating_point() else torch.float32
    given = {key: it if isinstance(it, Number) else Number(it, work) for key, it in numbers.items()}
    given["seed"] = Number(seed, torch.int64)
    body = f"u = {_UNIFORM_DOUBLE if work is torch.float64 else _UNIFORM}\n{body}"
    for_each_element(name, out.shape, body, read=read, write=write, given=given)
    return out


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise RuntimeError(message)


def _real(name: str, out: Tensor) -> Tensor:
    if out.is_complex():
        return torch.view_as_real(out)
    _require(out.is_floating_point(), f"{name} is not implemented for {out.dtype}")
    return out


@implements("uniform_")
def uniform_(out: Tensor, low: float = 0, high: float = 1, generator: Generator = None) -> Tensor:
    _require(low <= high, f"uniform_ expects from <= to, but found from={low} > to={high}")
    # Rounding must not reach the end of the range.
    body = (
        "y = (low + u * (high - low)).to(y_out.dtype.element_ty)\n"
        "y = tl.where(y == high.to(y.dtype), low.to(y.dtype), y)"
    )
    _draw("uniform", body, generator, {"y": _real("uniform_", out)}, low=low, high=high)
    return out


@implements("normal_")
def normal_(out: Tensor, mean: float = 0, std: float = 1, generator: Generator = None) -> Tensor:
    _require(std >= 0, f"normal expects std >= 0.0, but found std {std}")
    std *= math.sqrt(0.5) if out.is_complex() else 1
    write = {"y": _real("normal_", out)}
    _draw("normal", f"y = mean + std * {_NORMAL}", generator, write, mean=mean, std=std)
    return out


@implements("normal.Tensor_Tensor", "normal.Tensor_float", "normal.float_Tensor")
def normal(mean: Any, std: Any = 1, generator: Generator = None) -> Tensor:
    _require(bool(torch.as_tensor(std >= 0).all()), "normal expects all elements of std >= 0.0")
    return normal_(torch.empty_like(mean + std), generator=generator).mul_(std).add_(mean)


@implements("log_normal_")
def log_normal_(
    out: Tensor, mean: float = 1, std: float = 2, generator: Generator = None
) -> Tensor:
    return normal_(out, mean, std, generator).exp_()


@implements("exponential_")
def exponential_(out: Tensor, rate: float = 1, generator: Generator = None) -> Tensor:
    _require(rate > 0, f"exponential_ expects lambda > 0.0, but found lambda={rate}")
    return _draw("exponential", "y = -math.log(u) / rate", generator, {"y": out}, rate=rate)


@implements("geometric_")
def geometric_(out: Tensor, p: float, generator: Generator = None) -> Tensor:
    _require(0 < p < 1, f"geometric_ expects p to be in (0, 1), but got p={p}")
    return _draw(
        "geometric", "y = math.ceil(math.log(u) / math.log1p(-p))", generator, {"y": out}, p=p
    )


@implements("cauchy_")
def cauchy_(
    out: Tensor, median: float = 0, sigma: float = 1, generator: Generator = None
) -> Tensor:
    body = f"y = median + sigma * math.tan({math.pi} * (u - 0.5))"
    return _draw("cauchy", body, generator, {"y": out}, median=median, sigma=sigma)


@implements("bernoulli_.float", "bernoulli_.Tensor")
def bernoulli_(out: Tensor, p: Any = 0.5, generator: Generator = None) -> Tensor:
    _require(bool(torch.as_tensor((p >= 0) & (p <= 1)).all()), "bernoulli_ expects p in [0, 1]")
    if isinstance(p, Tensor):
        return _draw("bernoulli", "y = u < p", generator, {"y": out}, {"p": p.to(out.device)})
    return _draw("bernoulli", "y = u < p", generator, {"y": out}, p=p)


@implements("native_dropout")
def dropout(tensor: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    p = 0 if train is False else p
    write = {"y": torch.empty_like(tensor), "kept": torch.empty_like(tensor, dtype=torch.bool)}
    body = "kept = u > p\ny = x * kept.to(x.dtype) * scale"
    _draw("dropout", body, None, write, {"x": tensor}, p=p, scale=1 / (1 - p) if p < 1 else 0)
    return write["y"], write["kept"]


@implements("random_.from")
def random_between(out: Tensor, low: int, high: int | None, generator: Generator = None) -> Tensor:
    if high is None:
        if out.is_floating_point():
            high = round(2 / torch.finfo(out.dtype).eps) + 1
        else:
            high = 2 if out.dtype is torch.bool else torch.iinfo(out.dtype).max + 1
    _require(low < high, f"random_ expects 'from' to be less than 'to', but got {low} >= {high}")
    body = """\
bits, span = random_bits(seed, position), span.to(tl.uint64)
y = low + tl.where(span == 0, bits, bits % tl.maximum(span, 1)).to(tl.int64)"""
    low_number, span = Number(low, torch.int64), Number(high - low, torch.int64)
    return _draw("random_integers", body, generator, {"y": out}, low=low_number, span=span)


@implements("random_", "random_.to")
def random_below(out: Tensor, high: int | None = None, generator: Generator = None) -> Tensor:
    return random_between(out, 0, high, generator)


@implements("randperm.generator_out")
def randperm(count: int, *, generator: Generator, out: Tensor) -> Tensor:
    keys = random_below(empty([count], torch.int64), generator=generator)
    return out.resize_(count).copy_(keys.argsort())


@implements("multinomial")
def multinomial(
    weights: Tensor, count: int, replacement: bool = False, generator: Generator = None
) -> Tensor:
    _require(
        weights.dim() in (1, 2) and weights.is_floating_point(), "prob_dist must be 1 or 2 dim"
    )
    _require(count > 0, "cannot sample n_sample <= 0 samples")
    _require(replacement or count <= weights.shape[-1], "cannot sample so many without replacement")
    weights = weights.to(working_type(weights.dtype))
    totals = weights.sum(-1)
    is_valid = (weights.amin(-1) >= 0) & (totals > 0) & (totals < math.inf)
    _require(bool(is_valid.all()), "probability tensor contains `inf`, `nan` or element < 0")
    if replacement and count > 1:
        ends = weights.double().cumsum(-1)
        points = uniform_(ends.new_empty((*totals.shape, count)), generator=generator)
        return torch.searchsorted(ends, points * ends[..., -1:], right=True)
    # The first arrivals of a race of exponential clocks.
    speeds = weights / exponential_(torch.empty_like(weights), generator=generator)
    return speeds.argmax(-1, keepdim=True) if count == 1 else speeds.topk(count).indices
