"""The model's state, declared once for Python and for the compiled code.

Times are in cycles. Where a queue needs fractions of one, its time is in ticks.
"""

from ctypes import Structure, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from enum import IntEnum

from wavetank.config.kinds import Count, Size, Switch
from wavetank.config.parameters import PARAMETERS
from wavetank.timing.instructions import Kind

TICKS = 256
NEVER = (1 << 62) - 1

MAX_KERNELS, MAX_SIMDS, MAX_WAVE_SLOTS, MAX_GROUP_WAVES = 32, 8, 16, 16

#: How far a wave runs ahead of the model, in instructions and in requests for lines. One
#: instruction can add two requests for each lane of each traced access.
RING_ENTRIES, RING_REQUESTS = 96, 128
_REQUEST_ROOM = RING_REQUESTS + 4 * 2 * 64

VECTOR_WAIT_DEPTH, SCALAR_WAIT_DEPTH = 64, 16
CODE_LINE = SCALAR_LINE = 64
#: Writes and atomics go to the L2 in sectors, which are this long unless its lines are shorter.
SECTOR = 64
ATOMIC_LINES = 4096
SEGMENTS, SEGMENT_WAYS, LDS_PATTERNS = 8192, 8, 4096

#: Set in a request's physical address if the memory is beyond the link.
FAR = 1
#: Physical addresses of device memory, of other memory and of scratch begin here.
NEAR_BASE, FAR_BASE, SCRATCH_PHYSICAL = 0, 2 << 36, 3 << 36

#: An instruction's `Site` is chosen by the number of its dword, modulo this.
SITES = 1 << 22
#: The model comes back to Python once it has listed this many waves.
WAVES_IN_A_LIST = 1 << 14

#: Events are kept in a wheel of buckets, each with a bit for every SIMD and dispatcher.
BUCKET_CYCLES, WHEEL_BUCKETS = 4, 256


class Unit(IntEnum):
    """What a SIMD issues to. Each takes one instruction at a time."""

    NONE = 0
    VECTOR = 1
    MATRIX = 2
    SCALAR = 3
    BRANCH = 4
    # From here on, an instruction reaches beyond its SIMD, and must keep to the model's order.
    SCALAR_MEMORY = 5
    VECTOR_MEMORY = 6
    LDS = 7
    CONTROL = 8
    #: The wave has no instruction in its ring.
    FEED = 9


class Settings(Structure):
    """Every numeric parameter, with `_` for `.`, and what follows from them."""

    _fields_ = (
        *(
            (key.replace(".", "_"), c_uint64)
            for key, parameter in PARAMETERS.items()
            if isinstance(parameter.kind, Count | Size | Switch)
        ),
        *(
            (name, c_uint64)
            for name in (
                "dies",
                "memory_latency",
                "link_latency",
                "wave_dispatch_ticks",
                "refresh_cycles",
                "refresh_period",
                "refresh_stagger",
                "sector_size",
                # The mask of sectors in a line of the L1, and the time to read and to fill one.
                "read_sectors",
                "l1_fill_ticks",
                "l2_read_ticks",
                # The time for one sector.
                "l2_write_ticks",
                "fabric_ticks",
                "l3_ticks",
                "memory_read_ticks",
                "memory_write_ticks",
                "link_ticks",
                "link_request_ticks",
            )
        ),
        # For each kind of instruction: its unit, and its cycles or the matrix core's rate.
        ("units", c_uint8 * len(Kind)),
        ("costs", c_uint16 * len(Kind)),
    )


class CacheArray(Structure):
    """Any number of like caches. A set has all its tags, then all its ranks, then its lines."""

    _fields_ = (
        ("memory", c_void_p),
        ("sets", c_uint32),
        ("ways", c_uint32),
        ("padded_ways", c_uint32),
        ("line_bits", c_uint32),
        ("accesses", c_uint32),
    )


class Entry(Structure):
    """An instruction that the engine has run and the model has yet to time."""

    _fields_ = (
        ("kind", c_uint8),
        ("traits", c_uint8),
        # The time that it takes in its unit. For s_waitcnt, the operand.
        ("cycles", c_uint16),
        ("requests", c_uint16),
        ("lds_cycles", c_uint16),
        ("site", c_uint32),
    )


class Access(Structure):
    """When an access and all before it are complete, and the site that began it."""

    _fields_ = (("done", c_uint64), ("site", c_uint32))


class TimedWave(Structure):
    _fields_ = (
        ("counters", c_void_p),
        ("cursor", c_uint16),
        ("entry_count", c_uint16),
        ("request_cursor", c_uint16),
        ("request_count", c_uint16),
        ("vector_accesses", c_uint32),
        ("scalar_accesses", c_uint32),
        ("member", c_uint32),
        ("code_line", c_uint32),
        ("born", c_uint64),
        ("code_ready", c_uint64),
        ("pages_ready", c_uint64),
        ("state", c_void_p),
        ("group", c_void_p),
        ("kernel", c_void_p),
        ("sites", c_void_p),
        ("barrier_site", c_uint32),
        ("entries", Entry * RING_ENTRIES),
        # The last accesses, by their numbers.
        ("scalar_done", Access * SCALAR_WAIT_DEPTH),
        ("vector_done", Access * VECTOR_WAIT_DEPTH),
        ("requests", c_uint64 * _REQUEST_ROOM),
        # Makes the size an odd number of the host's cache lines, which spreads waves over its sets.
        ("padding", c_uint8 * 96),
    )


class Slot(Structure):
    """What a SIMD needs to choose between its waves."""

    _fields_ = (("ready", c_uint64), ("rank", c_uint32), ("unit", c_uint32))


class Simd(Structure):
    _fields_ = (
        ("wake", c_uint64),
        ("compute_unit", c_void_p),
        ("waves", c_void_p),
        # Masks of slots.
        ("runnable", c_uint32),
        ("occupied", c_uint32),
        ("vgprs_used", c_uint32),
        ("sgprs_used", c_uint32),
        ("number", c_uint64),
        # The wave that is to issue at the next visit.
        ("next_wave", c_void_p),
        ("unit_free", c_uint64 * len(Unit)),
        ("slots", Slot * MAX_WAVE_SLOTS),
        ("padding", c_uint8 * 56),
    )


class Holder(Structure):
    """An access that holds up those behind it: see `model.blame`."""

    _fields_ = (("sites", c_void_p), ("cost", c_uint64), ("end", c_uint64), ("site", c_uint32))


class ComputeUnit(Structure):
    _fields_ = (
        ("number", c_uint32),
        ("die", c_uint32),
        ("scalar_cache", c_uint32),
        ("instruction_cache", c_uint32),
        ("simds", c_void_p),
        ("l1_free", c_uint64),
        ("l1_answered", c_uint64),
        ("lds_free", c_uint64),
        ("last_page", c_uint64),
        # When each of the L1's last misses returns.
        ("misses", c_void_p),
        ("next_miss", c_uint32),
        ("next_simd", c_uint32),
        ("lds_used", c_uint32),
        ("barriers_used", c_uint32),
        # In its die's queue of compute units that may have room.
        ("is_candidate", c_uint32),
        ("next_candidate", c_void_p),
        ("l1_holder", Holder),
        ("lds_holder", Holder),
    )


class Die(Structure):
    _fields_ = (
        ("wake", c_uint64),
        ("dispatcher_free", c_uint64),
        ("fabric_free", c_uint64),
        ("first_candidate", c_void_p),
        ("last_candidate", c_void_p),
        # A mask of the kernels that have groups left for this die, and whose turn was last.
        ("kernels", c_uint64),
        ("last_kernel", c_uint64),
        ("next_group", c_uint64 * MAX_KERNELS),
    )


class Channel(Structure):
    _fields_ = (("free", c_uint64), ("saved_sectors", c_uint64))


class TimedGroup(Structure):
    """It follows the engine's part of a work-group's memory."""

    _fields_ = (
        ("memory", c_void_p),
        ("waves", c_uint32),
        ("live", c_uint32),
        ("waiting", c_uint32),
        # For each wave, its SIMD's place in the compute unit times MAX_WAVE_SLOTS, plus its slot.
        ("members", c_uint8 * MAX_GROUP_WAVES),
        ("ended", c_uint32),
    )


class Segment(Structure):
    """A mapping or some of its pages, where the model has put them, and when they are there."""

    _fields_ = (
        ("start", c_uint64),
        ("size", c_uint64),
        ("physical", c_uint64),
        ("ready", c_uint64),
    )


class Kernel(Structure):
    _fields_ = (
        ("number", c_uint64),
        ("worker", c_void_p),
        ("counters", c_void_p),
        ("l2_counters", c_void_p),
        ("vgprs", c_uint32),
        ("sgprs", c_uint32),
        ("group_waves", c_uint32),
        ("first_free", c_void_p),
        ("arena_used", c_uint64),
        ("unstarted", c_uint64),
        ("resident", c_uint64),
        ("end", c_uint64),
        # The table of sites, and the numbers of those that are in use.
        ("sites", c_void_p),
        ("used_sites", c_void_p),
        ("used_site_count", c_uint64),
        # Null, unless waves are to be listed.
        ("wave_list", c_void_p),
        ("listed_waves", c_uint64),
        ("segments", Segment * SEGMENTS),
    )


class LdsPattern(Structure):
    _fields_ = (("key", c_uint64), ("cycles", c_uint32), ("conflicts", c_uint32))


class ModelRoutines(Structure):
    _fields_ = (
        ("feed", c_void_p),
        ("coalesce", c_void_p),
        ("request", c_void_p),
        ("dispatch", c_void_p),
        # In Python.
        ("map_segment", c_void_p),
    )


class Model(Structure):
    _fields_ = (
        ("settings", Settings),
        ("routines", ModelRoutines),
        ("now", c_uint64),
        # Instructions to run before coming back to Python. Whatever Python must see sets it to 0.
        ("budget", c_int64),
        ("has_new_kernels", c_uint64),
        ("waves_started", c_uint64),
        ("last_dispatch", c_uint64),
        ("first_written", c_uint64),
        *((name, CacheArray) for name in ("l1", "scalar_cache", "instruction_cache", "l2", "l3")),
        ("l1_tlb", CacheArray),
        ("l2_tlb", CacheArray),
        ("kernels", c_void_p),
        ("dies", c_void_p),
        ("compute_units", c_void_p),
        ("simds", c_void_p),
        ("channels", c_void_p),
        # When each bank is next free, in ticks.
        ("l2_free", c_void_p),
        ("l3_free", c_void_p),
        # A bit for each set of a die's L2.
        ("dirty_sets", c_void_p),
        ("link_read_free", c_uint64),
        ("link_write_free", c_uint64),
        ("wheel", c_void_p),
        ("wheel_words", c_uint64),
        # The numbers from one bucket.
        ("visits", c_void_p),
        ("wheel_used", c_uint32 * WHEEL_BUCKETS),
        ("lds_patterns", LdsPattern * LDS_PATTERNS),
        # When the lines with each hash are next free for an atomic, in ticks.
        ("atomic_free", c_uint64 * ATOMIC_LINES),
    )
