"""How many work-groups of a kernel a compute unit holds at once, and what stops it holding more."""

from dataclasses import dataclass
from enum import StrEnum

from wavetank.arithmetic import divide_up
from wavetank.config.parameters import GpuConfig

_WAVE_SIZE = 64
LDS_GRANULE = 512


class Limiter(StrEnum):
    """The resources that work-groups compete for. Of equal limits, the first is named."""

    WAVE_SLOTS = "wave slots"
    VGPRS = "VGPRs"
    SGPRS = "SGPRs"
    LDS = "LDS"
    BARRIERS = "barriers"


@dataclass(frozen=True)
class Occupancy:
    """What one compute unit holds. No groups at all means that the kernel cannot be launched."""

    groups_per_cu: int
    waves_per_cu: int
    limiter: Limiter


def occupancy(gpu: GpuConfig, *, group_size: int, vgprs: int, sgprs: int, lds: int) -> Occupancy:
    """The occupancy of groups of `group_size` work-items that each use `lds` bytes.

    `vgprs` and `sgprs` are what a wave is allocated, as its kernel descriptor gives them.
    """
    cu = gpu.cu
    waves = divide_up(group_size, _WAVE_SIZE)
    limits = {
        Limiter.WAVE_SLOTS: cu.waves_per_simd * cu.simds // waves,
        Limiter.VGPRS: cu.vgprs_per_simd // vgprs * cu.simds // waves,
        Limiter.SGPRS: cu.sgprs_per_simd // sgprs * cu.simds // waves,
    }
    if lds:
        limits[Limiter.LDS] = gpu.lds.size // LDS_GRANULE // divide_up(lds, LDS_GRANULE)
    if waves > 1:
        limits[Limiter.BARRIERS] = cu.barriers
    limiter = min(limits, key=limits.__getitem__)
    return Occupancy(limits[limiter], limits[limiter] * waves, limiter)
