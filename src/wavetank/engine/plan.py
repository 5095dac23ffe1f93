"""Works out from a launch what every one of its waves starts with."""

import ctypes
import functools
import itertools
import math
import struct

from wavetank.arithmetic import round_up
from wavetank.binary.descriptor import KernelDescriptor
from wavetank.config.occupancy import LDS_GRANULE
from wavetank.engine.geometry import SCRATCH_OFFSET, WAVES_OFFSET
from wavetank.engine.launch import Extent, Launch, count_groups, count_waves
from wavetank.engine.state import LDS_CAPACITY, PRESET_SGPRS, UNUSED_REGISTER, Dispatch, Plan
from wavetank.ir.host import PAGE_SIZE
from wavetank.isa.apertures import SCRATCH_BASE
from wavetank.isa.buffers import scratch_descriptor
from wavetank.isa.mode import initial_mode
from wavetank.isa.operands import VECTOR_REGISTERS
from wavetank.isa.targets import TARGETS, WAVE_SIZE

_SCRATCH_GRANULE = 1024
#: The code before this is for firmware that cannot preload arguments.
_PRELOAD_ENTRY = 256
_MAX_USER_SGPRS = 16
#: Puts the same register of different waves in different sets of the host's cache.
_WAVE_SKEW = 7 * 64
_SCRATCH_DESCRIPTOR = scratch_descriptor(SCRATCH_BASE).to_bytes(16, "little")
_Sgprs = ctypes.c_uint32 * PRESET_SGPRS
_pair = struct.Struct("<Q").pack


def first_accumulator(launch: Launch) -> int:
    """The vector register that a0 is."""
    if launch.target.unified_registers:
        return int(launch.descriptor.accum_offset + 1) * 4
    return VECTOR_REGISTERS


def new_dispatch(launch: Launch) -> Dispatch:
    """Its plan lacks the user SGPRs, the program and the arena."""
    dispatch = Dispatch.from_buffer_copy(
        _shaped_dispatch(
            launch.target.name,
            bytes(launch.descriptor),
            launch.grid,
            launch.group,
            launch.part,
            launch.lds_size,
            launch.scratch_size,
            launch.resident_groups,
        )
    )
    plan = dispatch.plan
    plan.space = ctypes.addressof(launch.space.state)
    if launch.watch:
        plan.watch = ctypes.addressof(launch.watch.state)
    plan.entry = launch.kernel_object + launch.descriptor.kernel_code_entry_byte_offset
    plan.compute_units, plan.shader_engines = launch.compute_units, launch.shader_engines
    plan.dies = launch.dies
    plan.clock_mhz, plan.start_ns = launch.clock_mhz, launch.start_ns
    return dispatch


def set_user_sgprs(plan: Plan, launch: Launch) -> None:
    """Raises BadAddress if arguments cannot be preloaded."""
    descriptor, user = launch.descriptor, b""
    if descriptor.enable_sgpr_private_segment_buffer:
        user += _SCRATCH_DESCRIPTOR
    if descriptor.enable_sgpr_dispatch_ptr:
        user += _pair(launch.packet_address)
    if descriptor.enable_sgpr_queue_ptr:
        user += _pair(launch.queue_address)
    if descriptor.enable_sgpr_kernarg_segment_ptr:
        user += _pair(launch.kernarg_address)
    if descriptor.enable_sgpr_dispatch_id:
        user += _pair(launch.dispatch_id)
    if descriptor.enable_sgpr_flat_scratch_init:
        user += _pair(SCRATCH_BASE)
    if descriptor.enable_sgpr_private_segment_size:
        user += round_up(launch.scratch_size, 4).to_bytes(4, "little")
    if launch.target.argument_preload and (dwords := descriptor.kernarg_preload_spec_length):
        address = launch.kernarg_address + 4 * descriptor.kernarg_preload_spec_offset
        user += launch.space.read(address, 4 * min(dwords, _MAX_USER_SGPRS))
        plan.entry += _PRELOAD_ENTRY
    user = user[: 4 * descriptor.user_sgpr_count].ljust(Plan.sgprs.size, b"\0")
    plan.sgprs = _Sgprs.from_buffer_copy(user)


@functools.lru_cache(maxsize=1024)
def _shaped_dispatch(
    target_name: str,
    descriptor_bytes: bytes,
    grid: Extent,
    group: Extent,
    part: range | None,
    lds_size: int,
    scratch_size: int,
    resident_groups: int,
) -> bytes:
    """What is the same each time that a kernel is launched with one shape."""
    target, descriptor = TARGETS[target_name], KernelDescriptor.from_buffer_copy(descriptor_bytes)
    groups, waves_per_group = count_groups(grid, group), count_waves(group)
    dispatch = Dispatch(next_group=part.start if part else 0)
    plan = dispatch.plan
    plan.mode = initial_mode(descriptor)
    plan.grid, plan.group, plan.groups = grid, group, groups
    plan.group_count = part.stop if part else math.prod(groups)
    plan.packed_ids = target.packed_workitem_ids
    plan.id_dimensions = descriptor.enable_vgpr_workitem_id + 1
    plan.flat_scratch = SCRATCH_BASE if target.architected_scratch else 0
    plan.lds_size = min(round_up(lds_size, LDS_GRANULE), LDS_CAPACITY)
    plan.scratch_size = round_up(scratch_size * WAVE_SIZE, _SCRATCH_GRANULE)
    plan.wave_stride = round_up(SCRATCH_OFFSET + plan.scratch_size, PAGE_SIZE) + _WAVE_SKEW
    plan.group_stride = WAVES_OFFSET + waves_per_group * plan.wave_stride
    plan.resident_groups = max(resident_groups, 1)
    plan.resident_waves = min(plan.resident_groups, plan.group_count) * waves_per_group
    _place_system_sgprs(plan, descriptor)
    return bytes(dispatch)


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
