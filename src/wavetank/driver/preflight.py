"""Refuses, before the program starts, a GPU that ROCm or the timing model would fail on later."""

import signal

from wavetank.config import GpuConfig
from wavetank.driver.simulation import Managed, Mode
from wavetank.errors import UsageError

#: ROCr sizes its copy kernels by the SIMDs over this, and divides by that size.
_FEWEST_SIMDS = 4
#: The addresses that ROCr has for a GPU's memory.
_LARGEST_MEMORY = 1 << 40


def check_gpu(gpu: GpuConfig, mode: Mode, managed: Managed | None = None) -> None:
    if managed is Managed.XNACK and not gpu.paging.xnack:
        raise UsageError(
            f"{gpu.name} has no XNACK: choose a GPU that has, such as mi210, "
            "or give it to this one with --set paging.xnack=true"
        )
    if (simds := gpu.cu.count * gpu.cu.simds) < _FEWEST_SIMDS:
        raise UsageError(
            f"cu.count times cu.simds is {simds}, and ROCm needs at least {_FEWEST_SIMDS} SIMDs"
        )
    if gpu.memory.capacity > _LARGEST_MEMORY:
        raise UsageError("memory.capacity is too large for ROCm, which takes at most 1TiB")
    if mode is Mode.TIMING:
        check_policies(gpu)


def check_policies(gpu: GpuConfig) -> None:
    """A user's file may start threads, as NumPy does, and those must not take the run's signals."""
    from wavetank.timing.policies import policies_of, try_out

    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        try_out(policies_of(gpu))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
