"""The model's state, declared once for Python and for the compiled code.

Times are in cycles. Where a queue needs fractions of one, its time is in ticks.
"""

from ctypes import Structure, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from enum import IntEnum

from wavetank.arithmetic import round_up
from wavetank.config.kinds import Count, Size, Switch
from wavetank.config.parameters import PARAMETERS
from wavetank.engine.state import LDS_CAPACITY
from wavetank.ir.host import CACHE_LINE
from wavetank.isa.targets import WAVE_SIZE
from wavetank.timing.tape import MAX_GROUP_WAVES, MOST_REQUESTS, Mark, Recording

TICKS = 256
NEVER = (1 << 62) - 1
#: A cache's line has 48 bits for a time. This leaves the last kernel minutes to run in.
LAST_START = (1 << 48) - (1 << 40)
#: The bits of each small field in a slot's key, and the greatest key: see `model.slots`.
KEY_FIELD, NO_KEY = 4, (1 << 63) - 1

MAX_KERNELS, MAX_SIMDS, MAX_WAVE_SLOTS = 32, 8, 16

#: A wave's ring is full with so many entries, or so many requests for lines.
RING_ENTRIES, RING_REQUESTS = 96, 128
_RING_WORDS = 2 * RING_ENTRIES + RING_REQUESTS + MOST_REQUESTS + 1

VECTOR_WAIT_DEPTH, SCALAR_WAIT_DEPTH = 64, 16
CODE_LINE = SCALAR_LINE = 64
#: Writes and atomics go to the L2 in sectors, which are this long unless its lines are shorter.
SECTOR = 64
ATOMIC_LINES = 4096
SEGMENTS, SEGMENT_WAYS, PATTERNS = 8192, 8, 512

#: Set in a request's physical address if the memory is beyond the link.
FAR = 1
#: Physical addresses of device memory, of other memory and of scratch begin here.
NEAR_BASE, FAR_BASE, SCRATCH_PHYSICAL = 0, 2 << 36, 3 << 36

#: An instruction's `Site` is chosen by the number of its dword, modulo this.
SITE_BITS = 22
SITES = 1 << SITE_BITS
#: The model comes back to Python once it has listed this many waves.
WAVES_IN_A_LIST = 1 << 14

#: The instructions and requests after which the model comes back to Python.
SHORT_BUDGET, LONG_BUDGET = 20_000, 300_000

#: A SIMD may run this far ahead of the others with instructions that concern nobody else. A wave
#: that starts or leaves a barrier meanwhile is held up by at most this, on a SIMD that is busy.
RUN_AHEAD = 128

#: Events are kept in a wheel of buckets, each with a bit for every SIMD and dispatcher.
BUCKET_CYCLES, WHEEL_BUCKETS = 4, 256

_KINDS_AND_MARKS = max(Mark) + 1
#: Keeps the fields before it and those after it in different cache lines of the host.
_Gap = c_uint8 * CACHE_LINE


class Unit(IntEnum):
    """What a SIMD issues to. Each takes one instruction at a time."""

    NONE = 0
    VECTOR = 1
    MATRIX = 2
    SCALAR = 3
    BRANCH = 4
    # From here on, an instruction reaches beyond its SIMD, and must keep to the model's order.
    LDS = 5
    SCALAR_MEMORY = 6
    VECTOR_MEMORY = 7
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
                "has_dies",
                "has_l3",
                # The slots that a SIMD is compiled for, which may be more than it has.
                "slot_count",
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
        # For each kind of instruction or mark, its unit.
        ("units", c_uint8 * _KINDS_AND_MARKS),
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


class TimedWave(Structure):
    """Each of its turns needs the fields before `scalar_done`: one cache line of the host."""

    _fields_ = (
        ("counters", c_void_p),
        ("sites", c_void_p),
        ("kernel", c_void_p),
        ("group", c_void_p),
        ("tape", c_void_p),
        ("born", c_uint64),
        # The cycle at which it could issue, if its unit were free.
        ("ready", c_uint64),
        # How much of the tape has gone into the ring.
        ("position", c_uint16),
        ("member", c_uint16),
        # Where the accesses that it has not waited for begin, and how many they are.
        ("first_vector", c_uint8),
        ("vector_count", c_uint8),
        ("first_scalar", c_uint8),
        ("scalar_count", c_uint8),
        # Those accesses' completions: see `model.waits`.
        ("scalar_done", c_uint64 * SCALAR_WAIT_DEPTH),
        ("vector_done", c_uint64 * VECTOR_WAIT_DEPTH),
        # The next instructions, as on the tape but with physical addresses, up to `Mark.EMPTY`.
        ("ring", c_uint64 * round_up(_RING_WORDS, 8)),
        ("code_ready", c_uint64),
        ("pages_ready", c_uint64),
        # Makes the size an odd number of the host's cache lines, which spreads waves over its sets.
        ("padding", c_uint8 * 48),
    )


class Simd(Structure):
    """With eight slots, a visit needs the first four cache lines."""

    _fields_ = (
        # The key of the wave that is to issue at the next visit.
        ("next", c_uint64),
        ("compute_unit", c_void_p),
        ("waves", c_void_p),
        # A mask of slots.
        ("occupied", c_uint32),
        ("number", c_uint32),
        # For each slot, the word that its wave's ring has got to.
        ("cursors", c_uint16 * MAX_WAVE_SLOTS),
        ("unit_free", c_uint64 * len(Unit)),
        ("vgprs_used", c_uint32),
        ("sgprs_used", c_uint32),
        ("padding", c_uint8 * 40),
        ("keys", c_uint64 * MAX_WAVE_SLOTS),
        ("ranks", c_uint32 * MAX_WAVE_SLOTS),
        ("more_padding", c_uint8 * CACHE_LINE),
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
        # Whether a wave may have used its first caches since they were emptied.
        ("was_used", c_uint32),
        ("next_candidate", c_void_p),
        ("l1_holder", Holder),
        ("lds_holder", Holder),
        # The number that its waves read, which counts across the dies first.
        ("identity", c_uint32),
        ("padding", c_uint8 * 28),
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
    """Its waves' tapes follow it."""

    _fields_ = (
        # For each wave, how much of its tape the model has taken, and how much it knows of.
        ("taken", c_uint16 * MAX_GROUP_WAVES),
        ("known", c_uint16 * MAX_GROUP_WAVES),
        # The number of the job that is to add to that, or 0.
        ("job", c_uint64),
        # A mask of the waves that the last job left for want of room.
        ("paused", c_uint32),
        ("waves", c_uint32),
        ("live", c_uint32),
        ("waiting", c_uint32),
        ("ended", c_uint32),
        ("index", c_uint32),
        # For each wave, its SIMD's place in the compute unit times MAX_WAVE_SLOTS, plus its slot.
        ("members", c_uint8 * MAX_GROUP_WAVES),
        # In the list of free ones.
        ("next", c_void_p),
        # How far the tapes are kept ahead, in words.
        ("lead", c_uint64),
        # When each wave came to the barrier: see `model.waits`.
        ("arrivals", c_uint64 * MAX_GROUP_WAVES),
        ("recording", Recording),
    )


class Segment(Structure):
    """A mapping or some of its pages, where the model has put them, and when they are there."""

    _fields_ = (
        ("start", c_uint64),
        ("size", c_uint64),
        ("physical", c_uint64),
        ("ready", c_uint64),
    )


class Recorder(Structure):
    """What the recorder keeps for a kernel. The model's thread may not be the one that runs it."""

    _fields_ = (
        ("worker", c_void_p),
        # Like the kernel's own, to which they are added at its end.
        ("counters", c_void_p),
        ("sites", c_void_p),
        # The numbers of the sites that are in use.
        ("used_sites", c_void_p),
        ("used_site_count", c_uint64),
        # Of the engine's memory for work-groups.
        ("first_free", c_void_p),
        ("arena_used", c_uint64),
        # Set once a wave has faulted.
        ("has_halted", c_uint64),
    )


class Kernel(Structure):
    _fields_ = (
        ("recorder", Recorder),
        ("gap", _Gap),
        ("number", c_uint64),
        ("dispatch", c_void_p),
        ("counters", c_void_p),
        ("l2_counters", c_void_p),
        ("sites", c_void_p),
        ("vgprs", c_uint32),
        ("sgprs", c_uint32),
        ("group_waves", c_uint32),
        # Of the memory for `TimedGroup`s.
        ("first_free", c_void_p),
        ("first_unused", c_void_p),
        ("group_stride", c_uint64),
        ("unstarted", c_uint64),
        ("resident", c_uint64),
        ("groups_finished", c_uint64),
        ("instructions", c_uint64),
        ("end", c_uint64),
        # Null, unless waves are to be listed.
        ("wave_list", c_void_p),
        ("listed_waves", c_uint64),
        ("segments", Segment * SEGMENTS),
    )


class Pattern(Structure):
    """What was worked out for an access whose lanes lie in some way: see `model.patterns`."""

    _fields_ = (
        ("lanes", c_uint64),
        ("key", c_uint64),
        ("last_missed", c_uint64),
        ("results", c_uint64 * 5),
        ("offsets", c_uint64 * WAVE_SIZE),
    )


class Helper(IntEnum):
    """The state of the second thread."""

    ABSENT = 0
    #: The model would have woken it.
    WANTED = 1
    ASLEEP = 2
    #: It is not asleep, but may have no core.
    CALLED = 3
    #: It has been seen to run since.
    AWAKE = 4


class Jobs(Structure):
    """The queue of work-groups for the recorder: see `model.jobs`."""

    _fields_ = (
        ("queue", c_void_p),
        ("mask", c_uint64),
        ("helper", c_uint32),
        ("model_sleeps", c_uint32),
        ("before_requested", _Gap),
        ("requested", c_uint64),
        ("before_done", _Gap),
        ("done", c_uint64),
        # Held by the thread that runs jobs.
        ("lock", c_uint32),
        ("before_own", _Gap),
        # The model's own: the last `done` that it saw, and how much waits for a sleeping helper.
        ("seen_done", c_uint64),
        ("backlog", c_uint64),
    )


class ModelRoutines(Structure):
    _fields_ = (
        ("feed", c_void_p),
        ("extend", c_void_p),
        ("record", c_void_p),
        ("coalesce", c_void_p),
        ("complete", c_void_p),
        ("access", c_void_p),
        ("request", c_void_p),
        ("dispatch", c_void_p),
        # Of the C library.
        ("syscall", c_void_p),
        # In Python.
        ("map_segment", c_void_p),
    )


class Model(Structure):
    _fields_ = (
        ("settings", Settings),
        ("routines", ModelRoutines),
        ("jobs", Jobs),
        ("now", c_uint64),
        # The work to do before coming back to Python. Whatever Python must see sets it to 0.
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
        # Each has a bit for each set of a die's L2: see `model.write_back`.
        ("dirty_sets", c_void_p),
        ("far_sets", c_void_p),
        ("link_read_free", c_uint64),
        ("link_write_free", c_uint64),
        ("wheel", c_void_p),
        # A bucket's words for SIMDs, and all its words, of which the rest are for dies.
        ("simd_words", c_uint64),
        ("bucket_words", c_uint64),
        # The SIMDs from one bucket, and a copy of its words for dies.
        ("visits", c_void_p),
        ("due_dies", c_void_p),
        ("wheel_used", c_uint32 * WHEEL_BUCKETS),
        # When the lines with each hash are next free for an atomic, in ticks.
        ("atomic_free", c_uint64 * ATOMIC_LINES),
        # The recorder's own. For each dword of the LDS, the last pass that had it.
        ("gap", _Gap),
        ("patterns", c_void_p),
        ("lds_passes", c_uint32),
        ("lds_visits", c_uint32 * (LDS_CAPACITY // 4)),
    )
