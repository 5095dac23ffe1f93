"""Allocation, copies, and copies in another order."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from wavetank.torch import device_module, state
from wavetank.torch.kernels.elements import for_each_element
from wavetank.torch.kernels.types import Number
from wavetank.torch.operators.support import (
    IMPLEMENTATIONS,
    apart_from,
    aten,
    axis_of,
    check_writable,
    described,
    empty,
    implements,
)
from wavetank.torch.private.tensors import (
    DEVICE,
    as_on_cpu,
    new_storage,
    new_tensor,
    plain_bits,
    set_storage,
)

#: A copy within one type only moves bits, so the types of one size share a kernel.
_BITS = {1: torch.uint8, 2: torch.int16, 4: torch.float32, 8: torch.int64}


def _laid_out(size: Sequence[int], memory_format: torch.memory_format | None) -> Tensor:
    return torch.empty(size, device="meta", memory_format=memory_format)


def _span(size: Sequence[int], stride: Sequence[int]) -> int:
    """How many elements lie between the first and the last."""
    return 0 if 0 in size else 1 + sum((n - 1) * step for n, step in zip(size, stride, strict=True))


@implements("empty.memory_format")
def empty_in_format(
    size: Sequence[int], memory_format: torch.memory_format | None = None, **options: Any
) -> Tensor:
    return empty_strided(size, _laid_out(size, memory_format).stride(), **options)


@implements("empty_strided")
def empty_strided(
    size: Sequence[int],
    stride: Sequence[int],
    dtype: torch.dtype | None = None,
    device: torch.device = DEVICE,
    **options: object,
) -> Tensor:
    device_module.check_index(device)
    if min((*size, *stride), default=0) < 0:
        raise RuntimeError(f"a tensor cannot have sizes {list(size)} and strides {list(stride)}")
    dtype = dtype or torch.get_default_dtype()
    return new_tensor(new_storage(_span(size, stride) * dtype.itemsize), size, stride, dtype)


@implements("resize_")
def resize_(
    tensor: Tensor, size: Sequence[int], memory_format: torch.memory_format | None = None
) -> Tensor:
    if list(tensor.shape) == list(size) and memory_format is None:
        return tensor
    stride, offset = _laid_out(size, memory_format).stride(), tensor.storage_offset()
    storage = tensor.untyped_storage()
    needed = (offset + _span(size, stride)) * tensor.itemsize
    if needed > storage.nbytes():
        old, storage = storage, new_storage(needed)
        before, after = (new_tensor(it, [old.nbytes()], [1], torch.uint8) for it in (old, storage))
        after.copy_(before)
    return set_storage(tensor, storage, offset, size, stride)


@implements("set_")
def set_empty(tensor: Tensor) -> Tensor:
    return set_storage(tensor, new_storage(0), 0, [0], [1])


def _leave_to_cpu_kernel(overload: Any) -> None:
    IMPLEMENTATIONS[overload] = lambda *arguments: as_on_cpu(overload, *arguments)


for _overload in (
    aten.set_.source_Storage,
    aten.set_.source_Storage_storage_offset,
    aten.set_.source_Tensor,
    aten.is_set_to.default,
):
    _leave_to_cpu_kernel(_overload)


@implements("_local_scalar_dense")
def item(tensor: Tensor) -> Any:
    first = tensor.as_strided((), ())
    return copy_(torch.empty((), dtype=tensor.dtype, device="cpu"), first).item()


@implements("_to_copy")
def to_copy(
    tensor: Tensor,
    non_blocking: bool = False,
    pin_memory: bool | None = None,
    memory_format: torch.memory_format | None = None,
    **options: Any,
) -> Tensor:
    """Every copy is blocking."""
    out = torch.empty_like(tensor, memory_format=memory_format, **options)
    return out if out.is_meta else copy_(out, tensor)


@implements("copy_")
def copy_(out: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    source = source if source.size() == out.size() else source.expand(out.shape)
    if out.is_meta or not out.numel():
        return out
    check_writable(out)
    if out.is_cpu:
        _download(out, source)
    elif source.is_cpu:
        _upload(out, source)
    else:
        _copy_within(out, apart_from(out, source))
    return out


def download_with_strides(tensor: Tensor) -> Tensor:
    """Some of the CPU's operators choose a method by the strides, and so do their gradients."""
    block = tensor.as_strided([_span(tensor.shape, tensor.stride())], [1])
    return block.cpu().as_strided(tensor.shape, tensor.stride())


def _is_plain_block(tensor: Tensor) -> bool:
    return bool(tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg())


def _upload(out: Tensor, source: Tensor) -> None:
    if not _is_plain_block(out):
        staged = empty(out.shape, out.dtype)
        _upload(staged, source)
        _copy_within(out, staged)
        return
    source = source.to(out.dtype).resolve_conj().resolve_neg().contiguous()
    state.runtime().upload(out.data_ptr(), source.data_ptr(), out.nbytes)


def _download(out: Tensor, source: Tensor) -> None:
    if not _is_plain_block(source):
        source = copy_(empty(source.shape, source.dtype), source)
    direct = _is_plain_block(out) and out.dtype == source.dtype
    staged = out if direct else torch.empty(source.shape, dtype=source.dtype, device="cpu")
    state.runtime().download(staged.data_ptr(), source.data_ptr(), source.nbytes)
    if not direct:
        out.copy_(staged)


def _copy_within(out: Tensor, source: Tensor) -> None:
    if out.is_complex() or source.is_complex() or out.is_neg() != source.is_neg():
        _copy_by_parts(out, source)
        return
    if out.dtype == source.dtype != _BITS[out.itemsize]:
        out, source = (plain_bits(each).view(_BITS[out.itemsize]) for each in (out, source))
    for_each_element("copy", out.shape, "y = x", read={"x": source}, write={"y": out})


def _copy_by_parts(out: Tensor, source: Tensor) -> None:
    """The real and the imaginary part, with the signs that the two tensors leave pending."""
    negate = out.is_neg() != source.is_neg()
    signs = negate, negate != (out.is_conj() != source.is_conj())
    targets, parts = (
        torch.view_as_real(each).unbind(-1) if each.is_complex() else [each]
        for each in (plain_bits(out), plain_bits(source))
    )
    for target, part, sign in zip(targets, parts, signs, strict=False):
        body = "y = -x" if sign else "y = x"
        for_each_element("copy", target.shape, body, read={"x": part}, write={"y": target})
    if len(targets) > len(parts):
        targets[1].zero_()
    elif len(targets) < len(parts) and out.dtype == torch.bool:
        out.logical_or_(parts[1])


@implements("fill_.Scalar")
def fill_(out: Tensor, value: Any) -> Tensor:
    if out.is_complex():
        real, imaginary = torch.view_as_real(out).unbind(-1)
        fill_(real, complex(value).real)
        fill_(imaginary, complex(value).imag)
        return out
    # The CPU converts the number, and refuses one that overflows.
    element = torch.full((1,), value, dtype=out.dtype, device="cpu")
    bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[out.itemsize]
    given = {"value": Number(element.view(bits).item(), bits)}
    for_each_element("fill", out.shape, "y = value", write={"y": out.view(bits)}, given=given)
    return out


@implements("fill_.Tensor")
def fill_from_tensor(out: Tensor, value: Tensor) -> Tensor:
    if value.dim():
        raise RuntimeError(f"fill_ takes a 0-dimensional value, not one of {value.dim()}")
    return fill_(out, value.item()) if value.is_cpu else copy_(out, value)


@implements("zero_")
def zero_(out: Tensor) -> Tensor:
    return fill_(out, 0)


@implements("cat")
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    out = empty(*described(aten.cat.default, tensors, dim))
    start = 0
    for tensor in tensors:
        if tensor.numel():
            if tensor.is_cpu:
                raise RuntimeError("Expected all tensors to be on the same device, in aten::cat")
            copy_(out.narrow(dim, start, tensor.shape[dim]), tensor)
            start += tensor.shape[dim]
    return out


@implements("flip")
def flip(tensor: Tensor, dims: Sequence[int]) -> Tensor:
    axes = {axis_of(tensor, dim) for dim in dims}
    if len(axes) != len(dims):
        raise RuntimeError("a dim appears multiple times in the list of dims")
    out = torch.empty_like(tensor)
    given, terms = {}, ["0"]
    for number, axis in enumerate(sorted(axes) if tensor.dim() else ()):
        given[f"last{number}"], given[f"step{number}"] = tensor.shape[axis] - 1, tensor.stride(axis)
        terms.append(f"(last{number} - 2 * i{axis}) * step{number}")
    body = f"y = tl.load(x + {' + '.join(terms)}, live)"
    for_each_element(
        "flip",
        out.shape,
        body,
        point={"x": tensor},
        write={"y": out},
        given=given,
        coordinates=True,
    )
    return out


@implements("roll")
def roll(tensor: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Tensor:
    if not shifts or len(shifts) != max(len(dims), 1):
        raise RuntimeError(f"shifts and dimensions must align. shifts: {shifts}, dims: {dims}")
    if not tensor.numel():
        return tensor.clone()
    out = tensor if dims else tensor.flatten()
    for shift, dim in zip(shifts, dims or [0], strict=True):
        size = out.size(dim)
        out = cat(out.tensor_split([-shift % size], dim)[::-1], dim)
    return out.reshape(tensor.shape)
