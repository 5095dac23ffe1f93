"""The types of kernels' arguments, in PyTorch's and in Triton's words."""

from dataclasses import dataclass
from typing import NamedTuple

import torch


class Unsupported(Exception):
    """The GPU's kernels do not cover these arguments. Nothing has been changed yet."""


class _Type(NamedTuple):
    in_signature: str
    in_source: str


_TYPES = {
    torch.bool: _Type("i1", "tl.int1"),
    torch.uint8: _Type("u8", "tl.uint8"),
    torch.int8: _Type("i8", "tl.int8"),
    torch.int16: _Type("i16", "tl.int16"),
    torch.int32: _Type("i32", "tl.int32"),
    torch.int64: _Type("i64", "tl.int64"),
    torch.float16: _Type("fp16", "tl.float16"),
    torch.bfloat16: _Type("bf16", "tl.bfloat16"),
    torch.float32: _Type("fp32", "tl.float32"),
    torch.float64: _Type("fp64", "tl.float64"),
}
_WORKING = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.bool: torch.int32}


@dataclass(frozen=True, slots=True)
class Number:
    """An operand, as opposed to a size: it is passed in 64 bits, and converted to `dtype`."""

    value: bool | int | float
    dtype: torch.dtype


def signature_of(dtype: torch.dtype) -> str:
    return _look_up(dtype).in_signature


def spelled(dtype: torch.dtype) -> str:
    return _look_up(dtype).in_source


def working_type(dtype: torch.dtype) -> torch.dtype:
    """What arithmetic on elements of `dtype` is done in."""
    return _WORKING.get(dtype, dtype)


def converted(expression: str, dtype: torch.dtype) -> str:
    if dtype is torch.bool:
        return f"({expression} != 0)"
    if dtype in _WORKING:
        expression += ".to(tl.float32)"
    return f"{expression}.to({spelled(dtype)})"


def extreme(dtype: torch.dtype, *, largest: bool) -> str:
    """The literal that no element of `dtype` is beyond."""
    if dtype.is_floating_point:
        return 'float("inf")' if largest else 'float("-inf")'
    if dtype is torch.bool:
        return str(int(largest))
    return str(torch.iinfo(dtype).max if largest else torch.iinfo(dtype).min)


def _look_up(dtype: torch.dtype) -> _Type:
    if dtype not in _TYPES:
        raise Unsupported(f"no kernel takes {dtype}")
    return _TYPES[dtype]
