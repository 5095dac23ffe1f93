"""Where things are in a work-group's shadow."""

from ctypes import sizeof

from wavetank.arithmetic import round_up
from wavetank.checks.state import (
    CELLS_AT_ONCE,
    LDS_LOG_ENTRIES,
    Entry,
    GroupShadow,
    LaunchShadow,
    WaveShadow,
)
from wavetank.engine.geometry import SCRATCH_OFFSET
from wavetank.engine.launch import Launch
from wavetank.ir.host import CACHE_LINE
from wavetank.isa.targets import WAVE_SIZE

LDS_SHADOWS_OFFSET = round_up(sizeof(GroupShadow), CACHE_LINE)
#: In this order: the cells of writes, those of reads, the writers, and what is defined.
LDS_SHADOWS = 4
REGISTERS_OFFSET = round_up(sizeof(WaveShadow), CACHE_LINE)
SCRATCH_SHADOW_OFFSET = REGISTERS_OFFSET + round_up(SCRATCH_OFFSET, CACHE_LINE)


def shadow_size(size: int) -> int:
    """The bytes for the cells of so many bytes of memory."""
    return round_up(size + 4 * CELLS_AT_ONCE, 4 * CACHE_LINE)


def lay_out(shadow: LaunchShadow, launch: Launch) -> None:
    shadow.lds_size, shadow.lds_stride = launch.lds_size, shadow_size(launch.lds_size)
    shadow.scratch_size = scratch = round_up(launch.scratch_size, 4) * WAVE_SIZE
    lds = LDS_SHADOWS * shadow.lds_stride + LDS_LOG_ENTRIES * sizeof(Entry)
    shadow.waves_offset = LDS_SHADOWS_OFFSET + lds
    shadow.wave_stride = SCRATCH_SHADOW_OFFSET + shadow_size(scratch) // 4
    shadow.group_stride = shadow.waves_offset + launch.waves_per_group * shadow.wave_stride
