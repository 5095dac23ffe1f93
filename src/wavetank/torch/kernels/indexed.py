"""Kernels that read or write at the positions that other tensors hold."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.launching import Argument, Complaint
from wavetank.torch.kernels.types import converted, working_type

_WITH_ATOMICS = (torch.int32, torch.int64, torch.float32, torch.float64)

# Lanes that lose the race, also against their own wave, try again with what they found.
_COMBINE = """
pending = live
while tl.max(pending.to(tl.int32)) != 0:
    old = tl.load(place, pending, volatile=True)
    new = {combine}(old, x)
    slot = tl.where(pending, place, spare).to(tl.pointer_type({bits}))
    old = old.to({bits}, bitcast=True)
    pending = pending & (tl.atomic_cas(slot, old, new.to({bits}, bitcast=True)) != old)
"""


class Index(NamedTuple):
    """Positions along one dimension, of that size and stride."""

    positions: torch.Tensor
    size: int
    stride: int


class Places(NamedTuple):
    """For each element of `shape`, one of `tensor`: by `strides`, plus the indices' positions."""

    tensor: torch.Tensor
    shape: Sequence[int]
    strides: Sequence[int]
    indices: Sequence[Index]
    #: Whether a negative position counts from the end.
    wraps: bool = False


def read_at(name: str, places: Places) -> torch.Tensor:
    out = places.tensor.new_empty(places.shape)
    _launch(name, places, "y = tl.load(place, live)", write={"y": out})
    return out


def write_at(name: str, places: Places, values: torch.Tensor, combine: str | None = None) -> None:
    """`combine` is a function of the library, and needs a type that `has_atomics`."""
    dtype, given = places.tensor.dtype, {}
    if combine is None:
        body = f"tl.store(place, {converted('x', dtype)}, live)"
    else:
        body = f"x = {converted('x', working_type(dtype))}\n"
        if combine == "add":
            body += 'tl.atomic_add(place, x, live, sem="relaxed")'
        else:
            body += _COMBINE.format(combine=combine, bits=f"tl.int{8 * dtype.itemsize}")
            given["spare"] = places.tensor.new_empty(1)
    _launch(name, places, body, read={"x": values}, given=given)


def has_atomics(dtype: torch.dtype) -> bool:
    return dtype in _WITH_ATOMICS


def _launch(
    name: str,
    places: Places,
    access: str,
    read: dict[str, torch.Tensor] | None = None,
    write: dict[str, torch.Tensor] | None = None,
    given: dict[str, Argument] | None = None,
) -> None:
    if 0 in places.shape:
        return
    sizes = " and ".join(str(index.size) for index in places.indices)
    complaint = Complaint(IndexError, f"{name}: an index is out of bounds for size {sizes}")
    if not places.tensor.numel():
        raise complaint.error(complaint.message)
    read, given = dict(read or {}), {**(given or {}), "complaint": complaint}
    lines = ["good = live"]
    for number, index in enumerate(places.indices):
        at, size, step = f"at{number}", f"size{number}", f"step{number}"
        read[at], given[size], given[step] = index
        if places.wraps:
            lines.append(f"{at} = tl.where({at} < 0, {at} + {size}, {at})")
        lines.append(f"good = good & ({at} >= 0) & ({at} < {size})")
        lines.append(f"place += {at}.to(tl.int32) * {step}")
    lines += ["complain(complaint, live & ~good)", "live = good", access]
    point = {"place": places.tensor.as_strided(places.shape, places.strides)}
    body = "\n".join(lines)
    for_each_element(name, places.shape, body, read=read, write=write, point=point, given=given)
