"""Makes a script's `"cuda"` mean the simulated GPU."""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from wavetank.torch import device_module
from wavetank.torch.callers import called_by_framework, for_scripts
from wavetank.torch.private.overloads import Overload
from wavetank.torch.private.tensors import DEVICE
from wavetank.torch.state import DEVICE_TYPE

#: PyTorch's own calls of these get CUDA's answers.
_OF_CUDA = """
    current_device current_stream default_stream device_count empty_cache get_device_capability
    get_device_name get_device_properties get_rng_state get_rng_state_all init initial_seed
    is_available is_bf16_supported is_current_stream_capturing is_initialized manual_seed
    manual_seed_all max_memory_allocated max_memory_reserved mem_get_info memory_allocated
    memory_reserved memory_stats reset_max_memory_allocated reset_peak_memory_stats seed seed_all
    set_device set_rng_state set_rng_state_all set_stream stream synchronize
"""
_OF_ACCELERATOR = """
    current_stream empty_cache get_memory_info max_memory_allocated max_memory_reserved
    memory_allocated memory_reserved memory_stats reset_peak_memory_stats set_stream synchronize
"""


def translated(value: Any) -> Any:
    """The simulated GPU in place of a CUDA device, and anything else as it is."""
    is_cuda = isinstance(value, torch.device) and value.type == "cuda"
    if is_cuda or (isinstance(value, str) and value.partition(":")[0] == "cuda"):
        device_module.check_index(value)
        return DEVICE
    return value


def register(aten: torch.library.Library, everything: torch.library.Library) -> None:
    # Every factory ends in one of these two, so no call needs to be intercepted in Python.
    with warnings.catch_warnings(action="ignore"):  # A CUDA build has kernels there.
        for overload in (torch.ops.aten.empty.memory_format, torch.ops.aten.empty_strided.default):
            aten.impl(overload, partial(_redirect, overload), "CUDA")
    everything.fallback(_redirect, "CUDA")
    torch.cuda._lazy_init = lambda: None
    _stand_in_for_functions()
    _stand_in_for_methods()
    _translate_device_types()


def _redirect(overload: Overload, /, *arguments: Any, **options: Any) -> Any:
    return overload(*arguments, **options | {"device": translated(options["device"])})


def _stand_in_for_functions() -> None:
    for name in _OF_CUDA.split():
        stand_in = for_scripts(getattr(device_module, name), getattr(torch.cuda, name))
        setattr(torch.cuda, name, stand_in)
    for name in _OF_ACCELERATOR.split():
        setattr(torch.accelerator, name, getattr(device_module, name))
    torch.cuda.Event, torch.cuda.Stream = device_module.Event, device_module.Stream
    torch.cuda._exchange_device = torch.cuda._maybe_exchange_device = lambda index: 0
    # Markers for NVIDIA's profiler, which is not there.
    torch.cuda.nvtx.range_push = torch.cuda.nvtx.mark = lambda message: 0
    torch.cuda.nvtx.range_pop = lambda: 0
    torch.cuda.nvtx.range = lambda *message, **options: contextlib.nullcontext()
    torch.Generator = _Generator


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(torch.Generator, metaclass=_AnyGenerator):
    """A generator for the GPU is one of the CPU's, from which each operator draws a seed."""

    def __new__(cls, device: Any = "cpu") -> Any:
        on_gpu = torch.device(translated(device)).type == DEVICE_TYPE
        return torch._C.Generator("cpu" if on_gpu else device)


def _stand_in_for_methods() -> None:
    base = torch._C.TensorBase

    def to(self: torch.Tensor, *arguments: Any, **options: Any) -> torch.Tensor:
        if arguments:
            arguments = (_destination(arguments[0]), *arguments[1:])
        if "device" in options:
            options["device"] = _destination(options["device"])
        return base.to(self, *arguments, **options)

    def cuda(
        self: torch.Tensor, device: object = None, non_blocking: bool = False, **options: Any
    ) -> torch.Tensor:
        device_module.check_index(device)
        return base.to(self, DEVICE, **options)

    def is_cuda(self: torch.Tensor) -> bool:
        if called_by_framework():
            return bool(base.is_cuda.__get__(self))
        return bool(self.device.type == DEVICE_TYPE)

    def pin_memory(self: torch.Tensor, device: object = None) -> torch.Tensor:
        """Copies go through a pinned buffer anyway."""
        return self

    torch.Tensor.to, torch.Tensor.cuda, torch.Tensor.pin_memory = to, cuda, pin_memory
    torch.Tensor.is_cuda = property(is_cuda)


def _destination(value: Any) -> Any:
    """With an index, so that a tensor that is there already is not copied."""
    is_ours = isinstance(value, str | torch.device) and str(value) == DEVICE_TYPE
    return DEVICE if is_ours else translated(value)


def _translate_device_types() -> None:
    for owner, name, parameter in (
        (torch.autocast, "__init__", "device_type"),
        (torch.amp.GradScaler, "__init__", "device"),
        (torch.amp, "custom_fwd", "device_type"),
        (torch.amp, "custom_bwd", "device_type"),
        (torch.random, "fork_rng", "device_type"),
    ):
        setattr(owner, name, _with_our_type(getattr(owner, name), parameter))
    for name in ("is_autocast_enabled", "get_autocast_dtype"):
        original = getattr(torch, name)
        setattr(torch, name, for_scripts(partial(_ask_of_autocast, original), original))


def _with_our_type(function: Callable[..., Any], parameter: str) -> Callable[..., Any]:
    signature = inspect.signature(function)

    @functools.wraps(function)
    def translating(*arguments: Any, **options: Any) -> Any:
        bound = signature.bind(*arguments, **options)
        bound.apply_defaults()
        if bound.arguments[parameter] == "cuda":
            bound.arguments[parameter] = DEVICE_TYPE
        return function(*bound.args, **bound.kwargs)

    return translating


def _ask_of_autocast(question: Callable[[str], Any], device_type: str = "cuda") -> Any:
    return question(DEVICE_TYPE if device_type == "cuda" else device_type)
