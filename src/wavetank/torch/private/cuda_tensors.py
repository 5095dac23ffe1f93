"""Makes a tensor on the simulated GPU look to scripts like one of CUDA's."""

from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.nn.parameter import UninitializedTensorMixin

from wavetank.torch import device_module
from wavetank.torch.callers import called_by_framework
from wavetank.torch.private.cuda_device import CUDA, translated
from wavetank.torch.private.tensors import DEVICE
from wavetank.torch.state import DEVICE_TYPE

_Base = torch._C.TensorBase
_LEGACY_TYPES = "BFloat16 Bool Byte Char Double Float Half Int Long Short"


def register() -> None:
    for name, member in MEMBERS.items():
        setattr(torch.Tensor, name, member)
    UninitializedTensorMixin._allowed_methods += [_Tensor.to, _Tensor.cuda]
    FunctionalTensor.cuda = _Tensor.cuda
    for name in _LEGACY_TYPES.split():
        on_cpu = getattr(torch, f"{name}Tensor")
        attributes = {"on_cpu": on_cpu, "dtype": on_cpu.dtype, "is_cuda": True}
        setattr(torch.cuda, f"{name}Tensor", _LegacyType(f"{name}Tensor", (), attributes))
    set_default = torch.set_default_tensor_type

    def set_default_tensor_type(kind: Any) -> None:
        kind = _resolved(kind)
        on_gpu = isinstance(kind, _LegacyType)
        set_default(kind.on_cpu if on_gpu else kind)
        torch.set_default_device(DEVICE if on_gpu else None)

    torch.set_default_tensor_type = set_default_tensor_type


class _Tensor:
    """Members of `torch.Tensor`. Dynamo knows a tensor's method by its function's name."""

    @property
    def device(self) -> torch.device:
        device = _Base.device.__get__(self)
        return CUDA if device == DEVICE and not called_by_framework() else device

    @property
    def is_cuda(self) -> bool:
        return bool(_Base.is_cuda.__get__(self) if called_by_framework() else self.device == DEVICE)

    def to(self, *arguments: Any, **options: Any) -> torch.Tensor:
        if arguments:
            arguments = (_destination(arguments[0]), *arguments[1:])
        if "device" in options:
            options["device"] = _destination(options["device"])
        return _Base.to(self, *arguments, **options)

    def cuda(self, device: object = None, non_blocking: bool = False, **options: Any) -> Any:
        device_module.check_index(device)
        return _Base.to(self, DEVICE, **options)

    def type(self, dtype: Any = None, *arguments: Any, **options: Any) -> Any:
        if dtype is None:
            name = _Base.type(self)
            return name if called_by_framework() else name.replace(DEVICE_TYPE, "cuda")
        if isinstance(kind := _resolved(dtype), _LegacyType):
            return _Base.to(self, DEVICE, kind.dtype)
        return _Base.type(self, dtype, *arguments, **options)

    def pin_memory(self: Any, device: object = None) -> torch.Tensor:
        """Pinned memory is ordinary memory here, with a mark."""
        pinned = self if self.is_pinned() else _Base.pin_memory(self)
        pinned.untyped_storage().marked_as_pinned = True
        return pinned

    def is_pinned(self: Any, device: object = None) -> bool:
        return self.layout == torch.strided and hasattr(self.untyped_storage(), "marked_as_pinned")

    def record_stream(self, stream: object) -> None:
        """There is one queue, so memory cannot be reused too early."""


MEMBERS = {name: member for name, member in vars(_Tensor).items() if not name.startswith("_")}


def _destination(value: Any) -> Any:
    """With an index, so that a tensor that is there already is not copied."""
    is_ours = isinstance(value, str | torch.device) and str(value) == DEVICE_TYPE
    return DEVICE if is_ours else translated(value)


class _LegacyType(type):
    """Such as `torch.cuda.FloatTensor`."""

    on_cpu: Any
    dtype: torch.dtype

    def __call__(cls, *arguments: Any, device: object = None) -> torch.Tensor:
        if arguments and isinstance(arguments[0], torch.Tensor):
            return arguments[0].to(DEVICE, cls.dtype)
        return cls.on_cpu(*arguments).cuda(device)

    def __instancecheck__(cls, instance: Any) -> bool:
        is_tensor = isinstance(instance, torch.Tensor)
        return is_tensor and instance.device == DEVICE and instance.dtype == cls.dtype


def _resolved(kind: Any) -> Any:
    """A legacy type of CUDA's, in place of its name."""
    is_name = isinstance(kind, str) and kind.startswith("torch.cuda.")
    return getattr(torch.cuda, kind.removeprefix("torch.cuda.")) if is_name else kind
