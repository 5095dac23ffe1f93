"""Turns a position in an iteration into each tensor's offset, in as few dimensions as will do."""

from collections.abc import Mapping, Sequence
from math import prod

import torch

Strides = Mapping[str, Sequence[int]]

#: Other ranks are padded to the next of these, so that fewer kernels are compiled.
_RANKS = (1, 2, 4)


def broadcast_strides(tensor: torch.Tensor, shape: Sequence[int]) -> list[int]:
    sizes, missing = tensor.shape, len(shape) - tensor.dim()
    if missing < 0 or any(n not in (1, m) for n, m in zip(sizes, shape[missing:], strict=True)):
        raise RuntimeError(f"a tensor of size {list(sizes)} cannot be broadcast to {list(shape)}")
    pairs = zip(sizes, tensor.stride(), strict=True)
    return [0] * missing + [0 if size == 1 else stride for size, stride in pairs]


class Layout:
    """Some dimensions of several tensors, the outermost first."""

    def __init__(self, shape: Sequence[int], strides: Strides, dimensions: Sequence[int]) -> None:
        self.sizes = [shape[dimension] for dimension in dimensions]
        self.strides = {name: [each[d] for d in dimensions] for name, each in strides.items()}
        self.count = prod(self.sizes)

    def simplify(self) -> None:
        """Merge the neighbours that are contiguous in every tensor."""
        sizes: list[int] = []
        steps: list[tuple[int, ...]] = []
        for size, *step in zip(self.sizes, *self.strides.values(), strict=True):
            if size == 1:
                continue
            if sizes and steps[-1] == tuple(size * stride for stride in step):
                size *= sizes.pop()
                steps.pop()
            sizes.append(size)
            steps.append(tuple(step))
        padding = next((rank for rank in _RANKS if rank >= len(sizes)), len(sizes)) - len(sizes)
        self.sizes = [1] * padding + sizes
        self.strides = {
            name: [0] * padding + [step[column] for step in steps]
            for column, name in enumerate(self.strides)
        }

    def coordinates(self, position: str, prefix: str, arguments: dict[str, object]) -> list[str]:
        """Lines that split `position` into `prefix0`, `prefix1` and so on."""
        lines = [f"{prefix}0 = {position}"]
        for axis in range(len(self.sizes) - 1, 0, -1):
            size = f"{prefix}_size{axis}"
            arguments[size] = self.sizes[axis]
            lines.append(f"{prefix}{axis} = {prefix}0 % {size}")
            lines.append(f"{prefix}0 = {prefix}0 // {size}")
        return lines

    def offset(self, name: str, prefix: str, arguments: dict[str, object]) -> str:
        """The expression for a tensor's offset at the coordinates with that prefix."""
        terms = []
        for axis, stride in enumerate(self.strides[name]):
            arguments[f"{name}_{prefix}{axis}"] = stride
            terms.append(f"{prefix}{axis} * {name}_{prefix}{axis}")
        return f"({' + '.join(terms) or f'{prefix}0 * 0'})"
