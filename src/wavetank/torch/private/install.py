"""Registers the device with PyTorch."""

import os
from functools import cache

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from wavetank.torch import device_module, triton_cache
from wavetank.torch.after_import import after_import
from wavetank.torch.state import DEVICE_TYPE


@cache
def install() -> tuple[torch.library.Library, ...]:
    """The registrations last as long as the libraries, which the cache keeps."""
    vars(device_module).update(_is_in_bad_fork=lambda: False, _initialized=True)
    _setup_privateuseone_for_python_backend(DEVICE_TYPE, device_module)
    # These need the device's name.
    from wavetank.torch.private import (
        autocast,
        cuda_device,
        cuda_functions,
        cuda_tensors,
        dispatch,
        native_tables,
        storages,
    )

    libraries = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    for part in (dispatch, autocast, cuda_device):
        part.register(*libraries)
    for part in (cuda_functions, cuda_tensors, native_tables, storages):
        part.register()
    triton_cache.ensure_writable()
    # Hugging Face would otherwise download binaries for NVIDIA's GPUs.
    os.environ.setdefault("USE_HUB_KERNELS", "NO")
    # Its operators are whole layers of a transformer, and the usual path has kernels.
    torch.backends.mha.set_fastpath_enabled(False)
    # The backward pass then has the thread's settings, and no thread is left to outlive a fork.
    torch.autograd.set_multithreading_enabled(False)
    after_import("torch._dynamo", _register_with_dynamo)
    after_import("torch._inductor.compile_fx", _register_with_inductor)
    return libraries


def _register_with_dynamo() -> None:
    from wavetank.torch.private import dynamo

    dynamo.register()


def _register_with_inductor() -> None:
    from wavetank.torch.private import inductor

    inductor.register()
