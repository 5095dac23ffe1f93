"""Makes a tensor on the simulated GPU look to scripts like one of CUDA's."""

from typing import Any

import torch

from wavetank.torch import device_module
from wavetank.torch.callers import called_by_framework
from wavetank.torch.private.cuda_device import CUDA, translated
from wavetank.torch.private.tensors import DEVICE
from wavetank.torch.state import DEVICE_TYPE

_Base = torch._C.TensorBase
_LEGACY_TYPES = "BFloat16 Bool Byte Char Double Float Half Int Long Short"


def register() -> None:
    torch.Tensor.to, torch.Tensor.cuda, torch.Tensor.type = _to, _cuda, _type
    torch.Tensor.pin_memory, torch.Tensor.is_pinned = _pin_memory, _is_pinned
    torch.Tensor.device, torch.Tensor.is_cuda = property(_device), property(_is_cuda)
    for name in _LEGACY_TYPES.split():
        on_cpu = getattr(torch, f"{name}Tensor")
        attributes = {"on_cpu": on_cpu, "dtype": on_cpu.dtype, "is_cuda": True}
        setattr(torch.cuda, f"{name}Tensor", _LegacyType(f"{name}Tensor", (), attributes))


def _device(self: torch.Tensor) -> torch.device:
    device = _Base.device.__get__(self)
    return CUDA if device == DEVICE and not called_by_framework() else device


def _is_cuda(self: torch.Tensor) -> bool:
    return bool(_Base.is_cuda.__get__(self) if called_by_framework() else self.device == DEVICE)


def _to(self: torch.Tensor, *arguments: Any, **options: Any) -> torch.Tensor:
    if arguments:
        arguments = (_destination(arguments[0]), *arguments[1:])
    if "device" in options:
        options["device"] = _destination(options["device"])
    return _Base.to(self, *arguments, **options)


def _destination(value: Any) -> Any:
    """With an index, so that a tensor that is there already is not copied."""
    is_ours = isinstance(value, str | torch.device) and str(value) == DEVICE_TYPE
    return DEVICE if is_ours else translated(value)


def _cuda(
    self: torch.Tensor, device: object = None, non_blocking: bool = False, **options: Any
) -> torch.Tensor:
    device_module.check_index(device)
    return _Base.to(self, DEVICE, **options)


def _pin_memory(self: torch.Tensor, device: object = None) -> torch.Tensor:
    """Every copy goes through a pinned buffer anyway, so this only leaves a mark."""
    if self.is_pinned():
        return self
    pinned = self.clone()
    pinned.untyped_storage().marked_as_pinned = True
    return pinned


def _is_pinned(self: torch.Tensor, device: object = None) -> bool:
    return self.layout == torch.strided and hasattr(self.untyped_storage(), "marked_as_pinned")


class _LegacyType(type):
    """Such as `torch.cuda.FloatTensor`."""

    on_cpu: Any
    dtype: torch.dtype

    def __call__(cls, *arguments: Any, device: object = None) -> torch.Tensor:
        if arguments and isinstance(arguments[0], torch.Tensor):
            return _Base.to(arguments[0], DEVICE, cls.dtype)
        return _cuda(cls.on_cpu(*arguments), device)

    def __instancecheck__(cls, instance: Any) -> bool:
        is_tensor = isinstance(instance, torch.Tensor)
        return is_tensor and instance.device == DEVICE and instance.dtype == cls.dtype


def _type(self: torch.Tensor, dtype: Any = None, *arguments: Any, **options: Any) -> Any:
    if dtype is None:
        name = _Base.type(self)
        return name if called_by_framework() else name.replace(DEVICE_TYPE, "cuda")
    if isinstance(dtype, str) and dtype.startswith("torch.cuda."):
        dtype = getattr(torch.cuda, dtype.removeprefix("torch.cuda."))
    if isinstance(dtype, _LegacyType):
        return _Base.to(self, DEVICE, dtype.dtype)
    return _Base.type(self, dtype, *arguments, **options)
