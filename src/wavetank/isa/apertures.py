"""The addresses at which a wave sees memory that is not in the address space."""

APERTURE_SIZE = 1 << 32

#: Flat addresses here reach the work-group's LDS.
LDS_APERTURE = 1 << 48

#: Flat addresses here reach the lane's own part of the wave's scratch.
SCRATCH_APERTURE = 2 << 48

#: Every wave finds its own scratch here, with the lanes' dwords interleaved. It is above all
#: user addresses of x86-64, and fits the 48 bits of a buffer descriptor.
SCRATCH_BASE = 1 << 47
