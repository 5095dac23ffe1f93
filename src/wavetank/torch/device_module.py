"""`torch.wavetank`: what `torch.cuda` offers, for one GPU on which every call is synchronous."""

import contextlib
import os
from dataclasses import dataclass
from typing import Any, Self

import torch

from wavetank.isa.targets import TARGETS, WAVE_SIZE
from wavetank.torch import state

#: Every random operator draws one seed from it, so the CPU's sequence is left alone.
default_generator = torch.Generator()


def check_index(device: object) -> None:
    if isinstance(device, str):
        device = torch.device(device)
    index = getattr(device, "index", device)
    if isinstance(index, int) and index > 0:
        raise RuntimeError(f"invalid device ordinal {index}: PyTorch sees one simulated GPU")


def is_available() -> bool:
    return device_count() > 0


def is_initialized() -> bool:
    return True


def init() -> None:
    state.runtime()


def device_count() -> int:
    """Scripts choose the CPU by hiding all GPUs."""
    lists = (os.environ.get(f"{vendor}_VISIBLE_DEVICES") for vendor in ("CUDA", "HIP"))
    return 0 if any(each in ("", "-1") for each in lists) else 1


def current_device() -> int:
    return 0


def set_device(device: object) -> None:
    check_index(device)


def device(device: object) -> contextlib.AbstractContextManager[None]:
    check_index(device)
    return contextlib.nullcontext()


def synchronize(device: object = None) -> None:
    check_index(device)


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    gcnArchName: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int
    max_threads_per_multi_processor: int
    shared_memory_per_block: int
    L2_cache_size: int
    regs_per_multiprocessor: int = 65536
    warp_size: int = WAVE_SIZE


def get_device_properties(device: object = None) -> DeviceProperties:
    check_index(device)
    gpu = state.runtime().properties
    major, minor, _ = TARGETS[gpu.target].version
    return DeviceProperties(
        name=gpu.name,
        gcnArchName=gpu.target,
        major=major,
        minor=minor,
        total_memory=gpu.capacity,
        multi_processor_count=gpu.compute_units,
        max_threads_per_multi_processor=gpu.waves_per_compute_unit * WAVE_SIZE,
        shared_memory_per_block=gpu.lds_size,
        L2_cache_size=gpu.l2_size,
    )


def get_device_name(device: object = None) -> str:
    return get_device_properties(device).name


def get_device_capability(device: object = None) -> tuple[int, int]:
    properties = get_device_properties(device)
    return properties.major, properties.minor


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return True


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def manual_seed(seed: int) -> None:
    default_generator.manual_seed(int(seed))


def seed() -> None:
    default_generator.seed()


def initial_seed() -> int:
    return int(default_generator.initial_seed())


def get_rng_state(device: object = None) -> torch.Tensor:
    return default_generator.get_state()


def set_rng_state(new_state: torch.Tensor, device: object = None) -> None:
    default_generator.set_state(new_state.cpu())


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state()]


def set_rng_state_all(new_states: list[torch.Tensor]) -> None:
    set_rng_state(new_states[0])


def memory_allocated(device: object = None) -> int:
    return state.runtime().pool.in_use


def max_memory_allocated(device: object = None) -> int:
    return state.runtime().pool.peak


def memory_reserved(device: object = None) -> int:
    return state.runtime().pool.reserved


def max_memory_reserved(device: object = None) -> int:
    return state.runtime().pool.peak_reserved


def reset_peak_memory_stats(device: object = None) -> None:
    state.runtime().pool.reset_peaks()


def memory_stats(device: object = None) -> dict[str, int]:
    return {
        "allocated_bytes.all.current": memory_allocated(),
        "allocated_bytes.all.peak": max_memory_allocated(),
        "reserved_bytes.all.current": memory_reserved(),
        "reserved_bytes.all.peak": max_memory_reserved(),
    }


def memory_summary(device: object = None, abbreviated: bool = False) -> str:
    return "\n".join(f"{name:28}{value:>16,}" for name, value in memory_stats().items())


def mem_get_info(device: object = None) -> tuple[int, int]:
    capacity = state.runtime().properties.capacity
    return capacity - memory_reserved(), capacity


def empty_cache() -> None:
    state.runtime().release_idle()


def ipc_collect() -> None:
    """Processes share no tensors."""


manual_seed_all, seed_all, get_memory_info = manual_seed, seed, mem_get_info
reset_max_memory_allocated = reset_peak_memory_stats


class Event:
    """The time between two events is the sum of the durations of the kernels between them."""

    def __init__(self, *arguments: object, **options: object) -> None:
        self._busy_ns: int | None = None

    def record(self, stream: object = None) -> None:
        self._busy_ns = state.runtime().busy_ns

    def elapsed_time(self, end_event: Self) -> float:
        """In milliseconds."""
        if self._busy_ns is None or end_event._busy_ns is None:
            raise RuntimeError("Both events must be recorded before calculating elapsed time.")
        state.warn_if_untimed()
        return (end_event._busy_ns - self._busy_ns) / 1e6

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        """All work is done already."""

    def wait(self, stream: object = None) -> None:
        """All work is done already."""


class Stream:
    """All streams are one queue."""

    cuda_stream = stream_id = device_index = 0

    def __init__(self, *arguments: object, **options: object) -> None:
        self.device = torch.device("cuda", 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """There is no other stream to go back to."""

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def synchronize(self, *awaited: object) -> None:
        """All work is done already."""

    wait_event = wait_stream = synchronize


def current_stream(device: object = None) -> Stream:
    return Stream()


def set_stream(stream: object) -> None:
    """All streams are one queue."""


def stream(stream: object) -> Stream:
    return Stream()


def is_current_stream_capturing() -> bool:
    return False


default_stream = current_stream
