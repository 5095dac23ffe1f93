"""The machine of each mode."""

from collections.abc import Sequence

from wavetank.config import GpuConfig
from wavetank.device.machine import FunctionalMachine, Machine

MODES = ("functional", "timing")


def create_machine(configs: Sequence[GpuConfig], mode: str, threads: int | None) -> Machine:
    """The timing model is imported only when it is wanted."""
    if mode == "functional":
        return FunctionalMachine(configs, threads)
    from wavetank.device.timed.machine import TimedMachine

    return TimedMachine(configs, threads=threads)
