"""Saving, loading and copying of storages, where PyTorch would call the missing allocator."""

from typing import Any

import torch

from wavetank.torch import device_module
from wavetank.torch.private.cuda_device import translated
from wavetank.torch.private.tensors import new_storage
from wavetank.torch.state import DEVICE_TYPE

#: Before PyTorch's entry for CUDA.
_PRIORITY = 15


def register() -> None:
    torch.serialization.register_package(_PRIORITY, _tag, _restore)
    storage = torch.UntypedStorage
    create = storage.__new__

    def new(kind: type, *arguments: Any, **options: Any) -> Any:
        if torch.device(translated(options.get("device") or "cpu")).type != DEVICE_TYPE:
            return create(kind, *arguments, **options)
        on_cpu = create(kind, *arguments)
        on_gpu = new_storage(on_cpu.nbytes())
        return on_gpu.copy_(on_cpu) if arguments and not isinstance(arguments[0], int) else on_gpu

    storage.__new__ = new


def _tag(storage: torch.UntypedStorage) -> str | None:
    """A file is saved as from a real GPU, so that it loads on one."""
    return "cuda:0" if storage.device.type == DEVICE_TYPE else None


def _restore(storage: torch.UntypedStorage, location: str) -> torch.UntypedStorage | None:
    if location.partition(":")[0] not in ("cuda", DEVICE_TYPE):
        return None
    device_module.check_index(location)
    return new_storage(storage.nbytes()).copy_(storage)
