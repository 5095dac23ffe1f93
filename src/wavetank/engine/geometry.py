"""Where things are in a work-group's memory, and in a window of records."""

from ctypes import sizeof

from wavetank.arithmetic import round_up
from wavetank.engine.state import (
    LDS_CAPACITY,
    ROW_SIZE,
    VECTOR_FILE,
    GroupState,
    Record,
    WaveState,
)
from wavetank.ir.host import CACHE_LINE

LDS_OFFSET = round_up(sizeof(GroupState), CACHE_LINE)
WAVES_OFFSET = LDS_OFFSET + LDS_CAPACITY
VGPRS_OFFSET = round_up(sizeof(WaveState), CACHE_LINE)
SCRATCH_OFFSET = VGPRS_OFFSET + VECTOR_FILE * ROW_SIZE

#: There is a record for every dword of code, so a branch needs no table.
RECORD_BYTES_PER_CODE_BYTE = sizeof(Record) // 4

#: Records are kept in windows, each for one aligned stretch of addresses and one mode.
WINDOW_BITS = 22


def pc_of(wave: WaveState) -> int:
    """The address of the instruction that a wave at rest goes on with."""
    return int((wave.record - wave.record_origin) % (1 << 64) // RECORD_BYTES_PER_CODE_BYTE)
