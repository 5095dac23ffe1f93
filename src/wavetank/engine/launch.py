"""One kernel launch, as the device hands it to the engine."""

from dataclasses import dataclass

from wavetank.arithmetic import divide_up
from wavetank.binary.descriptor import KernelDescriptor
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.watch import Watch
from wavetank.isa.apertures import LDS_APERTURE, SCRATCH_APERTURE
from wavetank.isa.targets import WAVE_SIZE, Target

__all__ = ["LDS_APERTURE", "SCRATCH_APERTURE", "Extent", "Launch", "count_groups", "count_waves"]

Extent = tuple[int, int, int]


@dataclass(slots=True, kw_only=True)
class Launch:
    """The caller has checked that the sizes are possible on its GPU."""

    target: Target
    space: AddressSpace
    descriptor: KernelDescriptor
    #: The descriptor's address.
    kernel_object: int
    #: In work-items. It need not be a multiple of the group.
    grid: Extent
    group: Extent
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
    dies: int = 1

    @property
    def groups(self) -> Extent:
        """The number of work-groups in each dimension."""
        return count_groups(self.grid, self.group)

    @property
    def waves_per_group(self) -> int:
        return count_waves(self.group)


def count_groups(grid: Extent, group: Extent) -> Extent:
    x, y, z = map(divide_up, grid, group)
    return x, y, z


def count_waves(group: Extent) -> int:
    x, y, z = group
    return divide_up(x * y * z, WAVE_SIZE)


def coordinates_of(index: int, groups: Extent) -> Extent:
    """Of the work-group with this index."""
    row, x = divmod(index, groups[0])
    return x, row % groups[1], row // groups[1]
