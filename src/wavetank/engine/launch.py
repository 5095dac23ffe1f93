"""One kernel launch, as the device hands it to the engine."""

from dataclasses import dataclass

from wavetank.binary.descriptor import KernelDescriptor
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.watch import Watch
from wavetank.isa.apertures import LDS_APERTURE, SCRATCH_APERTURE
from wavetank.isa.targets import WAVE_SIZE, Target

__all__ = ["LDS_APERTURE", "SCRATCH_APERTURE", "Launch"]


@dataclass(frozen=True, kw_only=True)
class Launch:
    """The caller has checked that the sizes are possible on its GPU."""

    target: Target
    space: AddressSpace
    descriptor: KernelDescriptor
    #: The descriptor's address.
    kernel_object: int
    #: In work-items. It need not be a multiple of the group.
    grid: tuple[int, int, int]
    group: tuple[int, int, int]
    kernarg_address: int
    packet_address: int
    queue_address: int
    dispatch_id: int
    #: Bytes for each work-group.
    lds_size: int
    #: Bytes for each work-item.
    scratch_size: int
    #: How many work-groups the real GPU would hold at once.
    resident_groups: int
    compute_units: int
    shader_engines: int
    clock_mhz: int
    start_ns: int
    watch: Watch | None = None
    #: The work-groups to run, if not all. The timing model takes only a range from 0.
    part: range | None = None
    #: The timing model is to say where and when each wave ran.
    lists_waves: bool = False

    @property
    def groups(self) -> tuple[int, int, int]:
        """The number of work-groups in each dimension."""
        x, y, z = (-(-items // size) for items, size in zip(self.grid, self.group, strict=True))
        return x, y, z

    @property
    def waves_per_group(self) -> int:
        x, y, z = self.group
        return -(-x * y * z // WAVE_SIZE)
