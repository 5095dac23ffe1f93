"""Where things are in a work-group's memory, and in a window of records."""

from ctypes import sizeof

from wavetank.engine.state import (
    LDS_CAPACITY,
    ROW_SIZE,
    VECTOR_FILE,
    GroupState,
    Record,
    WaveState,
)

_CACHE_LINE = 64


def round_up(size: int, granule: int) -> int:
    return -(-size // granule) * granule


LDS_OFFSET = round_up(sizeof(GroupState), _CACHE_LINE)
WAVES_OFFSET = LDS_OFFSET + LDS_CAPACITY
VGPRS_OFFSET = round_up(sizeof(WaveState), _CACHE_LINE)
SCRATCH_OFFSET = VGPRS_OFFSET + VECTOR_FILE * ROW_SIZE

#: There is a record for every dword of code, so a branch needs no table.
RECORD_BYTES_PER_CODE_BYTE = sizeof(Record) // 4

#: Records are kept in windows, each for one aligned stretch of addresses and one mode.
WINDOW_BITS = 22
