"""Works out from a launch what every one of its waves starts with."""

import ctypes
import itertools
import math

from wavetank.binary.descriptor import KernelDescriptor
from wavetank.engine.geometry import SCRATCH_OFFSET, WAVES_OFFSET, round_up
from wavetank.engine.launch import Launch
from wavetank.engine.state import LDS_CAPACITY, UNUSED_REGISTER, Plan
from wavetank.isa.apertures import SCRATCH_BASE
from wavetank.isa.buffers import scratch_descriptor
from wavetank.isa.mode import initial_mode
from wavetank.isa.operands import VECTOR_REGISTERS
from wavetank.isa.targets import WAVE_SIZE

_LDS_GRANULE = 512
_SCRATCH_GRANULE = 1024
#: The code before this is for firmware that cannot preload arguments.
_PRELOAD_ENTRY = 256
_MAX_USER_SGPRS = 16
_PAGE = 4096
#: Puts the same register of different waves in different sets of the host's cache.
_WAVE_SKEW = 7 * 64


def first_accumulator(launch: Launch) -> int:
    """The vector register that a0 is."""
    if launch.target.unified_registers:
        return int(launch.descriptor.accum_offset + 1) * 4
    return VECTOR_REGISTERS


def fill_plan(plan: Plan, launch: Launch) -> None:
    """Set all but the program and the arena. Raises BadAddress if arguments cannot be preloaded."""
    descriptor, groups = launch.descriptor, launch.groups
    plan.space = ctypes.addressof(launch.space.state)
    plan.watch = ctypes.addressof(launch.watch.state) if launch.watch else None
    plan.entry = launch.kernel_object + descriptor.kernel_code_entry_byte_offset
    plan.mode = initial_mode(descriptor)
    plan.grid, plan.group, plan.groups = launch.grid, launch.group, groups
    plan.group_count = launch.part.stop if launch.part else math.prod(groups)
    plan.packed_ids = launch.target.packed_workitem_ids
    plan.id_dimensions = descriptor.enable_vgpr_workitem_id + 1
    plan.flat_scratch = SCRATCH_BASE if launch.target.architected_scratch else 0
    plan.lds_size = min(round_up(launch.lds_size, _LDS_GRANULE), LDS_CAPACITY)
    plan.scratch_size = round_up(launch.scratch_size * WAVE_SIZE, _SCRATCH_GRANULE)
    plan.wave_stride = round_up(SCRATCH_OFFSET + plan.scratch_size, _PAGE) + _WAVE_SKEW
    plan.group_stride = WAVES_OFFSET + launch.waves_per_group * plan.wave_stride
    plan.resident_groups = max(launch.resident_groups, 1)
    plan.resident_waves = min(plan.resident_groups, plan.group_count) * launch.waves_per_group
    plan.compute_units, plan.shader_engines = launch.compute_units, launch.shader_engines
    plan.clock_mhz, plan.start_ns = launch.clock_mhz, launch.start_ns
    _place_system_sgprs(plan, descriptor)
    user = _user_sgprs(launch)
    if launch.target.argument_preload and (dwords := descriptor.kernarg_preload_spec_length):
        address = launch.kernarg_address + 4 * descriptor.kernarg_preload_spec_offset
        user += launch.space.read(address, 4 * min(dwords, _MAX_USER_SGPRS))
        plan.entry += _PRELOAD_ENTRY
    ctypes.memmove(plan.sgprs, user, min(len(user), 4 * descriptor.user_sgpr_count))


def _user_sgprs(launch: Launch) -> bytes:
    descriptor = launch.descriptor
    offered = (
        (descriptor.enable_sgpr_private_segment_buffer, scratch_descriptor(SCRATCH_BASE), 16),
        (descriptor.enable_sgpr_dispatch_ptr, launch.packet_address, 8),
        (descriptor.enable_sgpr_queue_ptr, launch.queue_address, 8),
        (descriptor.enable_sgpr_kernarg_segment_ptr, launch.kernarg_address, 8),
        (descriptor.enable_sgpr_dispatch_id, launch.dispatch_id, 8),
        (descriptor.enable_sgpr_flat_scratch_init, SCRATCH_BASE, 8),
        (descriptor.enable_sgpr_private_segment_size, round_up(launch.scratch_size, 4), 4),
    )
    return b"".join(value.to_bytes(size, "little") for wanted, value, size in offered if wanted)


def _place_system_sgprs(plan: Plan, descriptor: KernelDescriptor) -> None:
    """The wave's offset into scratch comes after these. It is 0, which the register holds."""
    wanted = (
        descriptor.enable_sgpr_workgroup_id_x,
        descriptor.enable_sgpr_workgroup_id_y,
        descriptor.enable_sgpr_workgroup_id_z,
        descriptor.enable_sgpr_workgroup_info,
    )
    free = itertools.count(descriptor.user_sgpr_count)
    *ids, plan.info_sgpr = (next(free) if enabled else UNUSED_REGISTER for enabled in wanted)
    plan.id_sgprs = tuple(ids)
