"""Every structure that the checks' Python and their compiled code share."""

from ctypes import Structure, c_int32, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from enum import IntEnum, IntFlag, auto

from wavetank.isa.targets import WAVE_SIZE

#: A set of registers has a bit for each scalar register, and from here on for each vector one.
FIRST_VECTOR_BIT = 192
SET_WORDS = 12
RegisterSet = c_uint64 * SET_WORDS

#: Each dword of memory has a *cell* for its last write and one for a read: an entry's id in a log,
#: and below it a bit for each byte that was accessed.
CELL_SHIFT = 4
ID_LIMIT = 1 << 32 - CELL_SHIFT
GLOBAL_LOG_ENTRIES = 1 << 20
LDS_LOG_ENTRIES = 1 << 13
#: Shadows are read this many dwords at a time, so they have that much room at their ends.
CELLS_AT_ONCE = 8

#: Each dword also has a byte: a bit for each of its bytes that has a value, and `CARRIED`.
WHOLE_DWORD = 0xF
#: A wave has stored a never-written value here.
CARRIED = 0x10

TIMELINES = 256
OUTSTANDING = 64
#: One for each access that an instruction can have, and one for moving taints.
SPILLS = 5
#: A lane's bytes in a worker's `data`.
LANE_BYTES = 16
KNOWN_RANGES = 4096
CACHED_RANGES = 128
SIGHTINGS = 1024
SEARCHED_NODES = 256
ROUTINES = 48


class Role(IntFlag):
    """What an instruction is to the checks."""

    #: It goes past the first cache, as volatile and atomic loads and stores do.
    COHERENT = auto()
    #: It reads in a loop that waits for the value to change, or for a compare-and-swap.
    POLLS = auto()
    SWAPS = auto()
    RETURNS = auto()
    SCALAR = auto()
    FLAT = auto()
    LOADS_TO_LDS = auto()
    #: Which registers it uses is not known until it runs.
    INDEXED = auto()
    #: A cache operation without which no work-group can count on seeing another's stores.
    PUBLISHES = auto()


class Counter(IntEnum):
    """What `s_waitcnt` waits for. The last two share lgkmcnt."""

    VECTOR_MEMORY = 0
    LDS = 1
    SCALAR_MEMORY = 2
    NONE = 3


class Site(Structure):
    """One instruction. Its record has its number in place of a `step`."""

    _fields_ = (
        ("touched", RegisterSet),
        ("read", RegisterSet),
        ("written", RegisterSet),
        # The function that passes on never-written bits, once one has been needed.
        ("taint", c_void_p),
        # As in a record: the engine's own handler, and the one that checks the instruction.
        ("handler", c_int32),
        ("checked", c_int32),
        ("number", c_uint32),
        ("role", c_uint32),
        ("counter", c_uint32),
        # Of an `s_waitcnt`.
        ("vmcnt", c_uint32),
        ("lgkmcnt", c_uint32),
    )


class Area(IntFlag):
    """What is special about a range."""

    #: It is in no live allocation.
    FORBIDDEN = auto()
    READ_ONLY = auto()
    #: A read or a write would fault, and is left out so that the program can go on.
    SKIPS_READS = auto()
    SKIPS_WRITES = auto()
    LDS = auto()
    SCRATCH = auto()
    #: What is stored here is the program's output.
    ON_HOST = auto()
    #: It began as zeros, and the host can write it unseen.
    HOST_WRITES = auto()


class History(Structure):
    """A range's latest entries, to within a launch or a barrier. They spare looks at its cells."""

    # The second is of any access but an atomic that has left no node of its own in the cell.
    _fields_ = (("write", c_uint32), ("plain", c_uint32))


class Range(Structure):
    """Addresses that are all alike. A pointer is null if there is nothing for it."""

    _fields_ = (
        ("start", c_uint64),
        ("size", c_uint64),
        ("host", c_void_p),
        ("writes", c_void_p),
        ("reads", c_void_p),
        ("defined", c_void_p),
        ("history", c_void_p),
        ("area", c_uint32),
        ("allocation", c_uint32),
    )


class Deed(IntEnum):
    """What an entry is of."""

    READ = 0
    WRITE = 1
    #: A write of what another wave had just written there.
    DUPLICATE = 2
    COHERENT_WRITE = 3
    ATOMIC = 4
    SWAP = 5
    POLL = 6
    #: No access: it only joins two nodes.
    JOIN = 7


class Entry(Structure):
    """An instruction's access. In the global log it is also a node of the happens-before graph:
    whoever reads what it wrote comes after all that its wave had released, and after its parents.
    """

    _fields_ = (
        # Of its launch or copy.
        ("serial", c_uint32),
        ("group", c_uint32),
        ("site", c_uint32),
        # On its group's clock: its own time, up to when its wave's stores were complete, and the
        # last barrier.
        ("stamp", c_uint32),
        ("released", c_uint32),
        ("settled", c_uint32),
        # Its parents: what its wave knew, and the atomic before it at the same address.
        ("knowledge", c_uint32),
        ("previous", c_uint32),
        # No node with a lower id can come after it.
        ("born", c_uint32),
        # If `pitch` is not 0, the lanes from `lane` on were that far apart from this address on.
        ("base", c_uint32),
        ("lane", c_uint8),
        ("pitch", c_uint8),
        ("wave", c_uint8),
        ("deed", c_uint8),
        ("timeline", c_uint8),
        # The store has not reached memory yet.
        ("in_flight", c_uint8),
        ("reserved", c_uint16),
    )


class Log(Structure):
    """A ring of entries. Ids count up from 1, and `base` is the id of the ring's first place."""

    _fields_ = (
        ("entries", c_void_p),
        ("base", c_uint32),
        ("capacity", c_uint32),
        # Keeps what all threads change out of the cache line that they only read.
        ("gap", c_uint8 * 64),
        ("next", c_uint64),
        # Held across an atomic and its entries.
        ("lock", c_uint32),
        # The node of the last atomic whose lanes were scattered.
        ("scattered", c_uint32),
    )


class Origin(Structure):
    """The load that brought a never-written value into a register."""

    _fields_ = (("site", c_uint32), ("allocation", c_uint32), ("place", c_uint64))


class Symptom(IntEnum):
    """What compiled code has seen."""

    BAD_ADDRESS = 1
    READ_ONLY = 2
    RACE = 3
    LEFT_BEFORE_BARRIER = 4
    #: The same, of a wave that has done nothing.
    IDLE_BEFORE_BARRIER = 5
    OTHER_BARRIER = 6
    EARLY_REGISTER = 7
    EARLY_LDS = 8
    UNWRITTEN_ADDRESS = 9
    UNWRITTEN_BRANCH = 10
    UNWRITTEN_OUTPUT = 11
    #: The same, in a store that has bytes with a value too.
    PARTLY_UNWRITTEN_OUTPUT = 12
    #: No error yet: a never-written value has been stored in device memory.
    CARRIED = 13


class Sighting(Structure):
    """The first of all occurrences that are alike, and their count."""

    _fields_ = (
        ("key", c_uint64),
        ("count", c_uint64),
        ("place", c_uint64),
        ("symptom", c_uint32),
        ("allocation", c_uint32),
        ("size", c_uint32),
        ("detail", c_uint32),
        # These use the fields that say who and where. A `lane` of 255 is unknown.
        ("own", Entry),
        ("other", Entry),
        ("origin", Origin),
    )


UNKNOWN_LANE = 255


class Spill(Structure):
    """One access of the current instruction."""

    _fields_ = (
        # Of u32, in the first half, if the space is the LDS.
        ("addresses", c_uint64 * WAVE_SIZE),
        ("lengths", c_uint32 * WAVE_SIZE),
        # What a store writes: the first dword of every lane, then the second.
        ("dwords", c_uint32 * (4 * WAVE_SIZE)),
        ("lanes", c_uint64),
        ("pitch", c_uint64),
        ("size", c_uint32),
        # Some lane has fewer bytes than `size`, and `lengths` is filled in.
        ("is_ragged", c_uint32),
        ("gap", c_uint8 * 40),
    )


class WorkerShadow(Structure):
    """What one thread keeps for the checks."""

    _fields_ = (
        ("spills", Spill * SPILLS),
        # For each byte of an access, 255 if it was never written.
        ("data", c_uint8 * (LANE_BYTES * WAVE_SIZE)),
        ("routines", c_void_p * ROUTINES),
        # In Python.
        ("resolve", c_void_p),
        ("compile_taint", c_void_p),
        # Of the C library.
        ("sched_yield", c_void_p),
        ("sites", c_void_p),
        ("launch", c_void_p),
        ("spill", c_void_p),
        ("cached", Range * CACHED_RANGES),
        ("range_count", c_uint64),
        # In order of address.
        ("ranges", Range * KNOWN_RANGES),
        ("sighting_count", c_uint64),
        ("sighted", c_uint16 * SIGHTINGS),
        ("sightings", Sighting * SIGHTINGS),
        ("searches", c_uint64),
        ("visited", c_uint64 * (4 * SEARCHED_NODES)),
        ("frontier", c_uint32 * (SEARCHED_NODES + 4)),
    )


class LaunchShadow(Structure):
    """A launch, or a copy."""

    _fields_ = (
        ("log", c_void_p),
        ("arena", c_void_p),
        ("group_stride", c_uint64),
        ("wave_stride", c_uint64),
        # Where in a group's shadow its waves are, and the size of each shadow of its LDS.
        ("waves_offset", c_uint64),
        ("lds_stride", c_uint64),
        ("lds_size", c_uint64),
        ("scratch_size", c_uint64),
        ("serial", c_uint32),
        ("timeline", c_uint32),
        # Entries with lower ids are all ordered before it.
        ("floor", c_uint32),
        ("first_id", c_uint32),
        # For each queue, the serial up to which its work is ordered before this.
        ("known", c_uint32 * TIMELINES),
        ("has_entries", c_uint32),
        ("has_published", c_uint32),
        ("wrote_to_host", c_uint32),
        # The highest serial of other work that a wave has synchronised with.
        ("acquired", c_uint32),
        ("global_sync", c_uint32),
        ("random", c_uint64),
    )


class GroupShadow(Structure):
    """A work-group. The shadows of its LDS follow, then its log's entries, then its waves."""

    _fields_ = (
        ("tag", c_uint64),
        ("index", c_uint32),
        ("waves", c_uint32),
        ("live", c_uint32),
        ("arrived", c_uint32),
        ("clock", c_uint32),
        ("settled", c_uint32),
        ("born", c_uint32),
        # None of its entries in the global log has a lower id.
        ("first_id", c_uint32),
        # The node of the last atomic in the LDS.
        ("lds_chain", c_uint32),
        # A write to the LDS had not been waited for at the last barrier.
        ("is_unsettled", c_uint32),
        ("has_diverged", c_uint32),
        ("lds", Range),
        ("lds_history", History),
        # For each dword of the LDS, which wave's which operation wrote it.
        ("writers", c_void_p),
        ("log", Log),
        # Of the last never-written value that went into the LDS or scratch.
        ("carried", Origin),
    )


class Operation(Structure):
    _fields_ = (("site", c_void_p), ("lanes", c_uint64))


class Queue(Structure):
    """The operations of one counter, which are numbered from 1."""

    _fields_ = (
        ("issued", c_uint32),
        ("done", c_uint32),
        ("last_lds_write", c_uint32),
        ("issued_at_barrier", c_uint32),
        ("done_at_barrier", c_uint32),
    )


class WaveShadow(Structure):
    """A wave. A shadow of each register follows, in the wave's own layout, then one of scratch."""

    _fields_ = (
        ("pending", RegisterSet),
        # A register that is not in here has a value, whatever its shadow holds.
        ("tainted", RegisterSet),
        ("queues", Queue * Counter.NONE),
        ("stamp", c_uint32),
        ("knowledge", c_uint32),
        ("last_acquired", c_uint32),
        # The stamp of its first store that has not been waited for, or 0.
        ("unfenced", c_uint32),
        # Where its last atomic went, unless it has accessed something else since.
        ("spun_on", c_uint64),
        ("barrier", c_uint32),
        ("has_ended", c_uint32),
        ("is_busy", c_uint32),
        # The fields before this one are 0 when the wave starts.
        ("index", c_uint32),
        ("group", c_void_p),
        ("scratch", Range),
        # These are about the current instruction.
        ("worker", c_void_p),
        ("real", c_void_p),
        ("site", c_void_p),
        ("skipped", c_uint64),
        ("global_id", c_uint32),
        ("lds_id", c_uint32),
        # The id of an entry that is known to be ordered before it, in each log.
        ("harmless", c_uint32 * 2),
        ("areas", c_uint32),
        ("met_unwritten", c_uint32),
        ("run", Entry),
        ("origin", Origin),
        ("operations", Operation * (Counter.NONE * OUTSTANDING)),
        ("origins", Origin * (64 * SET_WORDS)),
    )
