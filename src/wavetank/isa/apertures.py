"""The addresses at which a wave sees memory that is not in the address space."""

from wavetank.ir.values import Value
from wavetank.isa.targets import WAVE_SIZE

APERTURE_SIZE = 1 << 32

#: Flat addresses here reach the work-group's LDS.
LDS_APERTURE = 1 << 48

#: Flat addresses here reach the lane's own part of the wave's scratch.
SCRATCH_APERTURE = 2 << 48

#: Every wave finds its own scratch here, with the lanes' dwords interleaved. It is above all
#: user addresses of x86-64, and fits the 48 bits of a buffer descriptor.
SCRATCH_BASE = 1 << 47

#: In scratch, the distance from one dword of a lane to its next.
SCRATCH_PITCH = 4 * WAVE_SIZE


def scratch_offset(offset: Value, lane: Value) -> Value:
    """Where a byte of one lane's private memory is in its wave's scratch."""
    return offset // 4 * SCRATCH_PITCH + lane * 4 + offset % 4


def is_in_lds(address: int) -> bool:
    return 0 <= address - LDS_APERTURE < APERTURE_SIZE
