"""What a kernel takes from a compute unit, and how many of its waves fit there."""

from dataclasses import dataclass

from wavetank.binary.demangle import demangle
from wavetank.binary.kernel import LARGEST_GROUP, Kernel
from wavetank.binary.target_id import TargetId
from wavetank.config import GpuConfig, default_presets, load_gpu
from wavetank.config.occupancy import Occupancy, occupancy

#: A kernel's bound says nothing about its launches when it is the compiler's default.
_USUAL_GROUP = 256


@dataclass(frozen=True)
class Resources:
    """The field names are the keys of `inspect --json`. None stands for "not recorded"."""

    name: str
    demangled_name: str
    vgprs: int | None
    agprs: int | None
    sgprs: int | None
    vgpr_spills: int | None
    sgpr_spills: int | None
    lds_bytes: int
    scratch_bytes: int
    dynamic_stack: bool
    kernarg_bytes: int
    max_group_size: int
    #: The work-items in a group that `occupancy` is worked out for.
    group_size: int
    occupancy: Occupancy | None


def preset_for(target: TargetId) -> GpuConfig | None:
    """The newest default preset that has the target's instruction set, if one has."""
    names = [name for processor, name in default_presets().items() if target.is_for(processor)]
    return load_gpu(names[-1]) if names else None


def resources_of(kernel: Kernel, gpu: GpuConfig | None, group_size: int | None = None) -> Resources:
    """The group's size defaults to the kernel's launch bound, and never exceeds it."""
    bound = kernel.max_group_size
    size = min(bound, group_size or (bound if bound < LARGEST_GROUP else _USUAL_GROUP))
    descriptor = kernel.descriptor
    return Resources(
        name=kernel.name,
        demangled_name=demangle(kernel.name),
        vgprs=kernel.vgprs,
        agprs=kernel.agprs,
        sgprs=kernel.sgprs,
        vgpr_spills=kernel.vgpr_spills,
        sgpr_spills=kernel.sgpr_spills,
        lds_bytes=descriptor.group_segment_fixed_size,
        scratch_bytes=descriptor.private_segment_fixed_size,
        dynamic_stack=bool(descriptor.uses_dynamic_stack),
        kernarg_bytes=kernel.kernarg_size,
        max_group_size=bound,
        group_size=size,
        occupancy=_occupancy(kernel, gpu, size) if gpu else None,
    )


def _occupancy(kernel: Kernel, gpu: GpuConfig, group_size: int) -> Occupancy:
    return occupancy(
        gpu,
        group_size=group_size,
        vgprs=kernel.descriptor.allocated_vgprs(gpu.target),
        sgprs=kernel.descriptor.allocated_sgprs(),
        lds=kernel.descriptor.group_segment_fixed_size,
    )
