"""A wave's tape, on which the recorder tells the model what the engine has run.

It is a circle of 64-bit words. Each instruction has an `Entry`. That of an access to memory is
followed by a `Demand`, and then by a virtual address for each of its requests.
"""

from ctypes import Structure, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from enum import IntEnum, auto

from wavetank.binary.kernel import LARGEST_GROUP
from wavetank.engine.state import TRACED_ACCESSES
from wavetank.ir.host import CACHE_LINE
from wavetank.isa.targets import WAVE_SIZE
from wavetank.timing.instructions import Kind

MAX_GROUP_WAVES = LARGEST_GROUP // WAVE_SIZE
WORD = 8

#: Each lane of each of an instruction's accesses can straddle two lines.
MOST_REQUESTS = TRACED_ACCESSES * WAVE_SIZE * 2
TAPE_WORDS = 2048
#: The recorder begins no instruction so many words ahead of the model. That leaves room for the
#: longest, with its marks.
LEAD = TAPE_WORDS - MOST_REQUESTS - 8
#: The same for a work-group whose waves seem to poll each other, and so should keep in step.
POLLING_LEAD = 64
#: An odd number of the host's cache lines, which spreads tapes over its sets.
TAPE_STRIDE = TAPE_WORDS * WORD + CACHE_LINE

NOBODY = MAX_GROUP_WAVES


class Mark(IntEnum):
    """The kinds of entries that stand for no instruction."""

    #: The next instruction is in another line of code. The next word is its address.
    LINE = len(Kind)
    #: The wave goes on only when the model gets here. `cycles` is 1 if it then repeats its last.
    HOLD = auto()
    #: The end of a ring.
    EMPTY = auto()


class Entry(Structure):
    _fields_ = (
        ("kind", c_uint8),
        ("traits", c_uint8),
        # The time that it takes in its unit. For s_waitcnt, the operand.
        ("cycles", c_uint16),
        ("site", c_uint32),
    )


class Demand(Structure):
    _fields_ = (("requests", c_uint32), ("lds_cycles", c_uint32))


class Recording(Structure):
    """The recorder's part of a work-group, which the model leaves alone while it has a job."""

    _fields_ = (
        # For each wave, how much of its tape may be written, and how much has been.
        ("limits", c_uint16 * MAX_GROUP_WAVES),
        ("written", c_uint16 * MAX_GROUP_WAVES),
        ("recorder", c_void_p),
        ("tapes", c_void_p),
        # The engine's memory for the group, or null before the first job.
        ("memory", c_void_p),
        ("index", c_uint32),
        ("lead", c_uint32),
        # The wave that is to go on from a hold, or NOBODY, and the cycle at which it does.
        ("now", c_uint64),
        ("resumed", c_uint32),
        # Its compute unit's two numbers.
        ("compute_unit", c_uint16),
        ("identity", c_uint16),
        # Masks of waves. The first has those that are in none of the others, and have not ended.
        ("running", c_uint32),
        ("held", c_uint32),
        ("at_barrier", c_uint32),
        # Set if a wave of the kernel has faulted, or it was cancelled. The tapes end anywhere.
        ("is_halted", c_uint32),
        ("code_lines", c_uint32 * MAX_GROUP_WAVES),
    )
