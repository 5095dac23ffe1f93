"""Kernels that sweep along rows: reductions, scans and normalisations."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from textwrap import dedent, indent
from typing import Any

from wavetank.arithmetic import divide_up
from wavetank.torch.kernels.elements import Tensors
from wavetank.torch.kernels.launching import Argument, launch
from wavetank.torch.kernels.layouts import Layout, broadcast_strides
from wavetank.torch.kernels.types import converted, working_type

_LONG_ROW = 2048


@dataclass(frozen=True)
class Sweep:
    """One pass along the rows, a tile at a time. The three texts are Triton's language.

    `TILE` is a tile's shape, with the rows on axis 0. `step` has `column`, the position within the
    row, and `live`, which masks what is beyond the ends. `length` is the rows' length.
    """

    before: str
    step: str
    after: str = ""
    #: The tensors that `step` finds in variables, and those that it leaves in them.
    read: Sequence[str] = ("x",)
    write: Sequence[str] = ()


def for_each_row(
    name: str,
    shape: Sequence[int],
    dimensions: Collection[int],
    sweeps: Sequence[Sweep],
    tensors: Tensors,
    *,
    results: Tensors | None = None,
    given: Mapping[str, Argument] | None = None,
) -> None:
    """A row is made of `dimensions`. `results` have one element for each row, and size 1 there."""
    results = results or {}
    pointers = {f"{key}_at": tensor for key, tensor in {**tensors, **results}.items()}
    strides = {key: broadcast_strides(tensor, shape) for key, tensor in pointers.items()}
    rows = Layout(shape, strides, [axis for axis in range(len(shape)) if axis not in dimensions])
    columns = Layout(shape, strides, sorted(dimensions))
    rows.simplify()
    columns.simplify()
    height, width = _tile(rows, columns)

    arguments: dict[str, Any] = {**pointers, "count": rows.count, "length": columns.count}
    lines = [
        f"TILE: tl.constexpr = ({height}, {width})",
        f"row = tl.program_id(0) * {height} + tl.arange(0, {height})[:, None]",
        *rows.coordinates("row", "i", arguments),
        *(f"{key} += {rows.offset(key, 'i', arguments)}" for key in pointers),
    ]
    for sweep in sweeps:
        step = [
            f"column = start + tl.arange(0, {width})[None, :]",
            "live = (row < count) & (column < length)",
            *columns.coordinates("column", "j", arguments),
        ]
        places = {
            key: f"{key}_at + {columns.offset(f'{key}_at', 'j', arguments)}"
            for key in (*sweep.read, *sweep.write)
        }
        for key in sweep.read:
            load = f"tl.load({places[key]}, live, 0)"
            step.append(f"{key} = {converted(load, working_type(tensors[key].dtype))}")
        step.append(dedent(sweep.step).strip())
        for key in sweep.write:
            step.append(f"tl.store({places[key]}, {converted(key, tensors[key].dtype)}, live)")
        lines += [
            dedent(sweep.before).strip(),
            f"for start in range(0, length, {width}):",
            indent("\n".join(step), "    "),
            dedent(sweep.after).strip(),
        ]
    for key, tensor in results.items():
        lines.append(f"tl.store({key}_at, {converted(key, tensor.dtype)}, row < count)")
    groups = (divide_up(rows.count, height),)
    launch(name, "\n".join(lines), groups, arguments | dict(given or {}))


def _tile(rows: Layout, columns: Layout) -> tuple[int, int]:
    """A wave lies along whichever direction is contiguous in the first tensor."""
    first = next(iter(rows.strides))
    if rows.count >= 64 and rows.strides[first][-1] == 1 and columns.strides[first][-1] > 1:
        return 64, 4
    return (1, 1024) if columns.count >= _LONG_ROW else (4, 64)
