"""Makes the device `"cuda"` mean the simulated GPU, wherever a script names it."""

import functools
import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from wavetank.torch import device_module
from wavetank.torch.callers import for_scripts
from wavetank.torch.private.overloads import Overload
from wavetank.torch.private.tensors import DEVICE
from wavetank.torch.state import DEVICE_TYPE

#: What scripts are told of the device.
CUDA = torch.device("cuda", 0)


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
    _translate_device_types()
    torch.Generator = _Generator


def _redirect(overload: Overload, /, *arguments: Any, **options: Any) -> Any:
    return overload(*arguments, **options | {"device": translated(options["device"])})


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(torch.Generator, metaclass=_AnyGenerator):
    """A generator for the GPU is one of the CPU's, from which each operator draws a seed."""

    def __new__(cls, device: Any = "cpu") -> Any:
        on_gpu = torch.device(translated(device)).type == DEVICE_TYPE
        return torch._C.Generator("cpu" if on_gpu else device)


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
        if translated(bound.arguments[parameter]) is DEVICE:
            bound.arguments[parameter] = DEVICE_TYPE
        return function(*bound.args, **bound.kwargs)

    return translating


def _ask_of_autocast(question: Callable[[str], Any], device_type: str = "cuda") -> Any:
    return question(DEVICE_TYPE if device_type == "cuda" else device_type)
