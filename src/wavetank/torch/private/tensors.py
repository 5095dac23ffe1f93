"""Makes tensors and storages in the GPU's memory, for which PyTorch has no allocator."""

from collections.abc import Sequence
from typing import Any

import torch

from wavetank.torch import state

DEVICE = torch.device(state.DEVICE_TYPE, 0)

_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_SET = torch.ops.aten.set_.source_Storage_storage_offset


def new_storage(size: int) -> torch.UntypedStorage:
    runtime = state.runtime()
    from wavetank.gpu.memory import OutOfMemory

    try:
        lease = runtime.lease(size)
    except OutOfMemory as error:
        raise torch.OutOfMemoryError(str(error)) from None
    storage = torch._C._construct_storage_from_data_pointer(lease.address, DEVICE, size)
    storage.lease = lease
    return storage


def new_tensor(
    storage: torch.UntypedStorage, size: Sequence[int], stride: Sequence[int], dtype: torch.dtype
) -> torch.Tensor:
    return set_storage(torch._C._acc.create_empty_tensor((0,), dtype), storage, 0, size, stride)


def set_storage(
    tensor: torch.Tensor,
    storage: torch.UntypedStorage,
    offset: int,
    size: Sequence[int],
    stride: Sequence[int],
) -> torch.Tensor:
    _SET.redispatch(_CPU, tensor, storage, offset, size, stride)
    return tensor


def as_on_cpu(operator: Any, *arguments: object, **options: object) -> Any:
    """Run the CPU's kernel of an operator that touches no elements, such as a view."""
    return operator.redispatch(_CPU, *arguments, **options)


def plain_bits(tensor: torch.Tensor) -> torch.Tensor:
    """The same memory, without a pending conjugation or negation."""
    tensor = tensor.conj() if tensor.is_conj() else tensor
    return torch._neg_view(tensor) if tensor.is_neg() else tensor
