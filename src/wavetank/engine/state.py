"""Every structure that Python and compiled code share, declared once for both."""

from ctypes import (
    Structure,
    c_int16,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from enum import IntEnum

from wavetank.binary.kernel import LARGEST_GROUP
from wavetank.isa.targets import WAVE_SIZE

#: The descriptor of a region that is mapped in this process.
LOCAL = -1

#: Operand codes 0 to 127, room for a tuple that runs over their end, SCC, a pair of zeros, and a
#: register that nothing reads.
SCC_REGISTER, ZERO_REGISTER, UNUSED_REGISTER, _SCALAR_FILE = 144, 146, 148, 160

#: v0 to v255, a0 to a255, and room for a tuple that runs over their end.
VECTOR_FILE = 2 * 256 + 32
ROW_SIZE = 4 * WAVE_SIZE

LDS_CAPACITY = 64 << 10
GLOBAL_SYNC_RESOURCES = 64
RECORD_SLOTS = 5
NOTE_SIZE = 6
TRACED_ACCESSES = 4
CACHED_REGIONS = 1024
#: In bytes of code.
LONGEST_BLOCK = 1024
STRIDE_SAMPLES = 256
#: The sample of an access whose lanes are not evenly spaced.
IRREGULAR = -1
CACHED_WINDOWS = 64
STAGED_BYTES = 4096
REMEMBERED_POLLS = 8
REMEMBERED_LOADS = 32
PRESET_SGPRS = 32
#: A SIMD of 16 lanes issues a wave of 64 in four cycles.
CYCLES_PER_INSTRUCTION = 4
NO_LANE = -1


class Status(IntEnum):
    """Why a wave's handlers returned. A wave keeps its last status."""

    READY = 0
    AT_BARRIER = 1
    ENDED = 2
    FAULTED = 3


class Region(Structure):
    """A mapping. `host` is a pointer if it is local, or else a position in the file."""

    _fields_ = (
        ("start", c_uint64),
        ("size", c_uint64),
        ("host", c_void_p),
        ("descriptor", c_int32),
        ("writable", c_uint16),
        ("uncached", c_uint16),
    )


class RegionTable(Structure):
    """An address space's regions, in order of address."""

    _fields_ = (("count", c_uint64), ("regions", Region * 0))


class SpaceState(Structure):
    """What all waves of one process share."""

    _fields_ = (("table", c_void_p), ("global_sync", c_uint64 * GLOBAL_SYNC_RESOURCES))


class WatchState(Structure):
    """The tables that a watched launch has in place of its address space's: to read, to write."""

    _fields_ = (("tables", c_void_p * 2),)


class Record(Structure):
    """One decoded instruction."""

    _fields_ = (
        # As a distance from the routine that decodes, so that zeroed memory means "not decoded".
        ("handler", c_int32),
        # The instruction's own handler, if `handler` pauses the wave, counts or is a trace.
        ("step", c_int32),
        # In dwords from the start of the wave.
        ("registers", c_uint16 * RECORD_SLOTS),
        # What a stepped program's observer has noted about the instruction, or else its `Gauge`.
        ("note", c_uint8 * NOTE_SIZE),
        ("constants", c_uint64 * RECORD_SLOTS),
    )


class Gauge(Structure):
    """How a record is being measured for the translator."""

    _pack_ = 2
    _layout_ = "ms"
    _fields_ = (
        ("countdown", c_int32),
        # If it is not 0, the number of the `Strides` that the instruction's accesses go into.
        ("strides", c_uint16),
    )


class Strides(Structure):
    """The latest distances in bytes between neighbouring lanes of one instruction's accesses."""

    _fields_ = (("count", c_uint32), ("samples", c_int16 * STRIDE_SAMPLES))


class LastLoad(Structure):
    """The low bits of where 16 lanes last loaded with one instruction, and how far that moved."""

    _fields_ = (("place", c_uint32), ("distance", c_uint32))


class WaveState(Structure):
    """One wave. Its vector registers and then its scratch follow, from the next multiple of 64."""

    _fields_ = (
        ("sgprs", c_uint32 * _SCALAR_FILE),
        ("worker", c_void_p),
        ("instrument", c_void_p),
        ("record", c_void_p),
        # Where the record for address 0 would be, in the window that the wave is in.
        ("record_origin", c_uint64),
        ("instructions", c_uint64),
        # The count of instructions at which the wave makes way for others.
        ("limit", c_int64),
        ("stalled_cycles", c_uint64),
        ("group_index", c_uint64),
        ("status", c_uint32),
        ("index", c_uint32),
        ("lds", Region),
        ("scratch", Region),
        ("mode", c_uint32),
        ("trap_status", c_uint32),
        ("sync_round", c_uint32),
        ("lds_size", c_uint32),
        ("compute_unit", c_uint32),
        ("polls", c_uint64 * REMEMBERED_POLLS),
        ("repeated_polls", c_uint32),
        ("clock_reads", c_uint32),
        ("loads", LastLoad * (4 * REMEMBERED_LOADS)),
    )


class GroupState(Structure):
    """One work-group. Its LDS and then its waves follow, from the next multiple of 64."""

    _fields_ = (
        # In the list of parked groups, or of free ones.
        ("next", c_void_p),
        ("waves", c_uint32),
        ("live_waves", c_uint32),
        ("waves_at_barrier", c_uint32),
        ("is_starting", c_uint32),
    )


class Plan(Structure):
    """The part of a dispatch that does not change."""

    _fields_ = (
        ("space", c_void_p),
        # Null unless the launch is watched.
        ("watch", c_void_p),
        ("program", c_uint64),
        ("entry", c_uint64),
        ("mode", c_uint32),
        ("grid", c_uint32 * 3),
        ("group", c_uint32 * 3),
        ("groups", c_uint32 * 3),
        ("group_count", c_uint64),
        ("sgprs", c_uint32 * PRESET_SGPRS),
        # The registers for the group's ids and its information word.
        ("id_sgprs", c_uint32 * 3),
        ("info_sgpr", c_uint32),
        ("flat_scratch", c_uint64),
        ("packed_ids", c_uint32),
        ("id_dimensions", c_uint32),
        ("lds_size", c_uint32),
        ("scratch_size", c_uint64),
        ("wave_stride", c_uint64),
        ("group_stride", c_uint64),
        ("arena", c_void_p),
        ("resident_groups", c_uint64),
        ("resident_waves", c_uint64),
        ("workers", c_uint64),
        ("compute_units", c_uint32),
        ("shader_engines", c_uint32),
        ("dies", c_uint32),
        ("clock_mhz", c_uint64),
        ("start_ns", c_uint64),
    )


class Dispatch(Structure):
    """A launch in progress."""

    _fields_ = (
        ("plan", Plan),
        ("stopped", c_uint32),
        # Keeps what workers write out of the cache lines that they only read.
        ("gap", c_uint8 * 64),
        ("next_group", c_uint64),
        # Of a launch whose groups all fit the GPU at once, those that have had a fair turn.
        ("groups_under_way", c_uint64),
        # Guards the fields after it.
        ("lock", c_uint32),
        ("parked_count", c_uint64),
        ("first_parked", c_void_p),
        ("last_parked", c_void_p),
        ("first_free", c_void_p),
        ("arena_used", c_uint64),
    )


class Routines(Structure):
    """The functions that compiled code calls."""

    _fields_ = (
        ("undecoded", c_void_p),
        ("locate", c_void_p),
        ("transfer", c_void_p),
        ("resolve", c_void_p),
        # Of the C library.
        ("pread", c_void_p),
        ("pwrite", c_void_p),
        # In Python.
        ("decode", c_void_p),
        ("take_note", c_void_p),
        ("open_window", c_void_p),
        ("refresh_code", c_void_p),
        ("swap_remote", c_void_p),
        ("interrupt", c_void_p),
        ("admit", c_void_p),
    )


class FaultState(Structure):
    _fields_ = (
        ("kind", c_uint32),
        ("lane", c_int32),
        ("address", c_uint64),
        ("write", c_uint32),
        ("code", c_uint32),
    )


class Transfer(Structure):
    """An access that goes lane by lane. Each lane's bytes follow those of the lane before."""

    _fields_ = (
        ("data", c_uint8 * (16 * WAVE_SIZE)),
        ("addresses", c_uint64 * WAVE_SIZE),
        ("lengths", c_uint32 * WAVE_SIZE),
        ("lanes", c_uint64),
        # The number in the wave of this access's lane 0.
        ("first_lane", c_uint64),
        ("size", c_uint64),
        ("pitch", c_uint64),
        ("write", c_uint32),
        ("flat", c_uint16),
        ("is_scalar_load", c_uint16),
    )


class Scatter(Structure):
    """What a trace tells a routine of 16 lanes' addresses, beside its arguments."""

    _fields_ = (
        ("lows", c_uint32 * 16),
        ("highs", c_uint32 * 16),
        ("lengths", c_uint32 * 16),
        ("pitch", c_uint64),
        ("padding", c_uint8 * 56),
    )


class TracedAccess(Structure):
    """An access by the last instruction of a stepped program. The observer clears `lanes`."""

    _fields_ = (
        # Of u32, in the first half, if the space is the LDS.
        ("addresses", c_uint64 * WAVE_SIZE),
        ("lanes", c_uint64),
        ("size", c_uint32),
        ("space", c_uint32),
        ("padding", c_uint8 * 48),
    )


class ItemIds(Structure):
    """What the work-items of a group start with, in their order."""

    _fields_ = (
        ("v0", c_uint32 * LARGEST_GROUP),
        ("v1", c_uint32 * LARGEST_GROUP),
        ("v2", c_uint32 * LARGEST_GROUP),
        # All that those depend on.
        ("shape", c_uint64),
        ("padding", c_uint8 * 56),
    )


class CachedWindow(Structure):
    _fields_ = (("program", c_uint64), ("key", c_uint64), ("record_origin", c_uint64))


class WorkerState(Structure):
    """What one thread keeps for the waves that it runs."""

    _fields_ = (
        ("trace", TracedAccess * TRACED_ACCESSES),
        ("scatter", Scatter),
        ("item_ids", ItemIds),
        ("transfer", Transfer),
        # The region that each instruction used last, if it is local and allows the access. A trace
        # counts on from its first instruction's place.
        ("read_regions", Region * (CACHED_REGIONS + LONGEST_BLOCK // 4)),
        ("written_regions", Region * (CACHED_REGIONS + LONGEST_BLOCK // 4)),
        ("windows", CachedWindow * CACHED_WINDOWS),
        ("routines", Routines),
        ("strides", c_void_p),
        ("dispatch", c_void_p),
        ("wave", c_void_p),
        ("instrument", c_void_p),
        ("fault", FaultState),
        # Set once the wave has stopped for that fault.
        ("faulted", c_uint32),
        # Set by a wave that waits for something outside itself.
        ("waiting", c_uint32),
        # How many groups must be under way before a wave may take a lock.
        ("awaited_groups", c_uint64),
        ("random", c_uint32),
        # Where an atomic beyond the LDS goes.
        ("nowhere", c_uint64),
        ("budget", c_int64),
        ("instructions", c_uint64),
        ("longest_wave", c_uint64),
        ("groups_finished", c_uint64),
        # What was last read of another process's memory. It is the scalar cache too: scalar loads
        # use it until a slice ends, or a fence or any other access to such memory comes.
        ("staged_start", c_uint64),
        ("staged_size", c_uint64),
        ("staged", c_uint8 * STAGED_BYTES),
    )
