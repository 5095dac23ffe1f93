"""The one clock of all GPUs, and how long work takes on it in functional mode.

These times predict nothing. They are never zero, they repeat from run to run and they grow with
the work, which is what autotuners and benchmarks need in order to run at all.
"""

from collections.abc import Callable

from wavetank.config import GpuConfig
from wavetank.engine.state import CYCLES_PER_INSTRUCTION

#: What a packet takes at the least, in nanoseconds.
PACKET_NS = 1_000

# The runtime takes a timestamp of 0 for a missing one.
_POWER_ON_NS = 1_000_000_000
_COPIED_BYTES_PER_NS = 32


class Clock:
    """Device nanoseconds. Only finished work moves them on."""

    def __init__(self) -> None:
        self.now = _POWER_ON_NS
        #: The host's time. A front end whose program can be ahead of the device replaces this.
        self.host_now: Callable[[], int] = lambda: self.now
        #: Hears of the new time before the end of the work can be seen.
        self.on_move: Callable[[int], None] | None = None

    def elapse(self, start: int, duration: int) -> int:
        """Account for work that began at `start`, and return its end."""
        end = start + duration
        self.now = max(self.now, end)
        if self.on_move:
            self.on_move(self.now)
        return end


def kernel_ns(gpu: GpuConfig, wave_instructions: int, longest_wave: int) -> int:
    """The longest wave, and the other waves' instructions spread evenly over all SIMDs."""
    simds = gpu.cu.count * gpu.cu.simds
    issue_slots = longest_wave * (simds - 1) + wave_instructions
    return PACKET_NS + issue_slots * CYCLES_PER_INSTRUCTION * 1000 // (simds * gpu.cu.clock_mhz)


def transfer_ns(size: int) -> int:
    """A DMA engine's copy or fill of `size` bytes."""
    return PACKET_NS + size // _COPIED_BYTES_PER_NS
