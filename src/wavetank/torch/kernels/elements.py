"""Kernels with one work-item for each element of a shape."""

from collections.abc import Mapping, Sequence
from textwrap import dedent
from typing import Any

import torch

from wavetank.arithmetic import divide_up
from wavetank.torch.kernels.launching import Argument, launch
from wavetank.torch.kernels.layouts import Layout, broadcast_strides
from wavetank.torch.kernels.types import converted, working_type

_GROUP = 256
#: From this many contiguous elements on, a kernel of its own with wide accesses is worth compiling.
_FEWEST_WIDE = 1 << 16
_WIDE_GROUP = 1024

Tensors = Mapping[str, torch.Tensor]


def for_each_element(
    name: str,
    shape: Sequence[int],
    body: str,
    *,
    read: Tensors | None = None,
    write: Tensors | None = None,
    point: Tensors | None = None,
    given: Mapping[str, Argument] | None = None,
    coordinates: bool = False,
) -> None:
    """Run `body`, which is Triton's language, with every tensor broadcast to `shape`.

    It finds each element of `read` in a variable, in its working type, and leaves one for each of
    `write`. For `point` it gets the element's address, and `given` is passed as it is. `live` masks
    the work-items beyond the end. With `coordinates`, `i0`, `i1` and so on are the element's, and
    `position` counts in C order.
    """
    read, write, point = read or {}, write or {}, point or {}
    tensors = {**{f"{key}_out": tensor for key, tensor in write.items()}, **point}
    tensors |= {f"{key}_in": tensor for key, tensor in read.items()}
    strides = {key: broadcast_strides(tensor, shape) for key, tensor in tensors.items()}
    order = list(range(len(shape)))
    if not coordinates:
        leading = next(iter(strides.values()))
        order.sort(key=lambda axis: -leading[axis])
    layout = Layout(shape, strides, order)
    if not coordinates:
        layout.simplify()
    wide = not (point or coordinates) and _is_wide(layout, tensors)
    group = _WIDE_GROUP if wide else _GROUP

    arguments: dict[str, Any] = {**tensors, "count": layout.count}
    lines = [
        f"position = tl.program_id(0) * {group} + tl.arange(0, {group})",
        "live = position < count",
        *layout.coordinates("position", "i", arguments),
    ]
    for key in tensors:
        offset = "position" if wide else layout.offset(key, "i", arguments)
        lines.append(f"{key} += {offset}")
    for key, tensor in read.items():
        load = f"tl.load({key}_in, live)"
        lines.append(f"{key} = {converted(load, working_type(tensor.dtype))}")
    lines.append(dedent(body).strip())
    for key, tensor in write.items():
        lines.append(f"tl.store({key}_out, {converted(key, tensor.dtype)}, live)")
    aligned = (*tensors, "count") if wide else ()
    groups = (divide_up(layout.count, group),)
    launch(name, "\n".join(lines), groups, arguments | dict(given or {}), aligned=aligned)


def _is_wide(layout: Layout, tensors: Tensors) -> bool:
    return (
        layout.count >= _FEWEST_WIDE
        and layout.count % 16 == 0
        and all(strides == [1] for strides in layout.strides.values())
        and all(tensor.data_ptr() % 16 == 0 for tensor in tensors.values())
    )
