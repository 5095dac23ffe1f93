"""Stands in for the functions of `torch.cuda` and `torch.accelerator`."""

import sys
from collections.abc import Callable
from functools import partial
from typing import NoReturn

import torch
from torch.utils._pytree import tree_map_only

from wavetank import marks
from wavetank.torch import device_module
from wavetank.torch.callers import for_scripts

#: PyTorch's own calls of these get CUDA's answers.
_OF_CUDA = """
    current_device current_stream default_stream device_count empty_cache get_device_capability
    get_device_name get_device_properties get_rng_state get_rng_state_all init initial_seed
    ipc_collect is_available is_bf16_supported is_current_stream_capturing is_initialized
    manual_seed manual_seed_all max_memory_allocated max_memory_reserved mem_get_info
    memory_allocated memory_reserved memory_stats memory_summary reset_max_memory_allocated
    reset_peak_memory_stats seed seed_all set_device set_rng_state set_rng_state_all set_stream
    stream synchronize
"""
_OF_ACCELERATOR = """
    current_stream empty_cache get_memory_info max_memory_allocated max_memory_reserved
    memory_allocated memory_reserved memory_stats reset_peak_memory_stats set_stream synchronize
"""
_NOT_OFFERED = """
    clock_rate graph_pool_handle make_graphed_callables memory_snapshot memory_usage power_draw
    set_per_process_memory_fraction temperature utilization
"""


def register() -> None:
    torch.cuda._lazy_init = _start_cuda
    for name in _OF_CUDA.split():
        for module in (torch.cuda, torch.cuda.memory, torch.cuda.random):
            if name in module.__all__:
                _replace_for_scripts(module, name, getattr(device_module, name))
    for name in _NOT_OFFERED.split():
        _replace_for_scripts(torch.cuda, name, partial(_refuse, name))
    torch.cuda.CUDAGraph.__new__ = partial(_refuse, "CUDAGraph")
    # Dynamo wants each of PyTorch's names to be a function of its own.
    for name in _OF_ACCELERATOR.split():
        ours = getattr(device_module, name)
        setattr(torch.accelerator, name, for_scripts(ours, ours))
    torch.cuda._exchange_device = lambda index: 0
    torch.cuda._maybe_exchange_device = lambda index: 0
    _replace_for_scripts(
        torch.accelerator, "current_accelerator", lambda check_available=False: torch.device("cuda")
    )
    _replace_for_scripts(torch.accelerator, "set_device_index", device_module.set_device)
    torch.cuda.Event = torch.Event = device_module.Event
    torch.cuda.Stream = device_module.Stream
    torch.nn.DataParallel.scatter = _scatter_to_one_gpu
    torch.cuda.default_generators = (device_module.default_generator,)
    # As in PyTorch for ROCm, these are roctx's.
    torch.cuda.nvtx.range_push, torch.cuda.nvtx.range_pop = marks.push, marks.pop
    torch.cuda.nvtx.mark = marks.mark


def _replace_for_scripts(module: object, name: str, stand_in: Callable[..., object]) -> None:
    setattr(module, name, for_scripts(stand_in, getattr(module, name)))


def _refuse(name: str, /, *arguments: object, **options: object) -> NoReturn:
    raise NotImplementedError(f"wavetank's simulated GPU does not offer torch.cuda.{name}")


def _start_cuda() -> None:
    """A factory that is given `"cuda"` may go on. One of CUDA's own functions may not."""
    caller = sys._getframe(1)
    if caller.f_globals is vars(torch.cuda):
        _refuse(caller.f_code.co_name)


def _scatter_to_one_gpu(module: object, inputs: object, options: object, devices: object) -> object:
    return tree_map_only(torch.Tensor, torch.Tensor.cuda, ((inputs,), (options,)))
