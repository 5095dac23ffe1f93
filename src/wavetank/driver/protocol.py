"""What the shim and the driver say to each other.

This is the only declaration: `setup.py` turns it into the shim's `protocol.h`, and so it imports
nothing but the standard library. Each message is one packet on a Unix socket: a `Request` or a
`Reply`, then its payload. Descriptors travel beside it.
"""

from ctypes import Structure, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from enum import IntEnum

#: The environment variable that holds the name of the driver's abstract socket.
SOCKET_VARIABLE = "WAVETANK_SOCKET"

#: The shim asks the driver for these paths, and for everything that begins with them.
VIRTUAL_PATHS = (
    "/dev/dri",
    "/dev/kfd",
    "/proc/modules",
    "/sys/class/drm",
    "/sys/class/kfd",
    "/sys/dev/char/226:",
    "/sys/devices/virtual/kfd",
    "/sys/devices/wavetank",
    "/sys/module/amdgpu",
)

#: An ioctl's number has 14 bits for the size of its argument.
PAYLOAD_LIMIT = 1 << 14

#: A time-out of this many nanoseconds, or more, is none.
NEVER = 1 << 60

#: In functional mode each side spins for a moment before it sleeps. After N spins in a row that
#: were in vain it leaves out the next 2**N / 4, with N at most this.
MOST_VAIN_SPINS = 8

#: The names of the ranges that m5ops mark.
WORK_RANGE, SWITCH_RANGE = "m5_work", "m5_switch_cpu"

CALL_RING_RECORDS = 1 << 16
#: The bits of a command that hold its letter and its number, and not its argument's size.
IOCTL_KEY = 0xFFFF

#: In a `CallRecord`, an ioctl is this function plus the low 16 bits of its command.
FIRST_IOCTL = 1 << 16


class Kind(IntEnum):
    """What a request asks for."""

    #: Payload: a path; `command` is a `Lookup`. The reply has a descriptor, and the file's mode as
    #: its value. A directory reads as an array of `struct dirent`, and a link as its target. A
    #: device is the shared memory, and its file position is its device number, so that it keeps
    #: its identity through `dup`.
    OPEN = 1
    #: Makes a session, which lasts as long as this connection. Brings `/proc/self/mem`. The reply
    #: has the session as its value, and three descriptors: a page with the `Status`, an eventfd
    #: that wakes the driver, and a socket on which an `Errand` arrives.
    ATTACH = 2
    #: Payload: the argument of ioctl `command` on `device`, which comes back as the reply's. The
    #: range is the last memory that the runtime reserved on this thread; if the reply has a
    #: value, the range that the ioctl names is to be mapped from that offset of the device.
    IOCTL = 3
    #: The program has unmapped or replaced the range.
    FORGET = 4
    #: The program is about to fork. The reply has a copy of its managed memory, in a file that
    #: begins with as many `Extent`s as the value says.
    SNAPSHOT = 5
    #: Up to `ALARM`, for timing mode. The reply's value is the device's time, in nanoseconds.
    CLOCK = 6
    #: The thread has rung a doorbell, and the reply comes when the time for that has passed.
    SUBMIT = 7
    #: Payload: a `SignalWait`. The reply comes when the wait is over, with the signal's value.
    WAIT = 8
    #: The thread spins. The reply comes when something has changed, or a little time has passed.
    POLL = 9
    #: Payload: an `AlarmSetting`. The reply comes at once.
    ALARM = 10
    #: Up to `M5OP`, for those who watch a run. Payload: a `RoctxCall`, and then a name.
    ROCTX = 11
    #: A code object is about to be loaded, from the range or from the file that this brings.
    CODE = 12
    #: The first reply has a file: a `CallRingHead`, and then the `CallRecord`s. Each later
    #: request says that this ring is full, and its reply that it is not.
    CALLS = 13
    #: `command` is an `M5op`. Payload: `M5Arguments`. The reply's value is its result.
    M5OP = 14
    #: For checkpoints, as is `FAULT`. Payload: an `Extent` of the device that has just been mapped.
    #: If the reply has a value, the program's access to it is to be withdrawn.
    GUARD = 15
    #: The program has faulted at the address. The reply's payload is the `Extent` to give back.
    FAULT = 16
    #: For paging: the process has taken page faults while `Status.watches_pages` is set. The
    #: reply's value is the simulated time at which the managed memory that it touched is back.
    PAGES = 17
    #: For the checks. `command` is a `Note`.
    NOTE = 18


class Note(IntEnum):
    """What a checked process tells the driver, about the request's range.

    The first five have a payload: `NoteDetails`, a function's name, and a line for each caller
    with a number and a file. The number is an address, or for a tensor a line.
    """

    ALLOCATED = 0
    FREED = 1
    #: What was freed may now be used again, by ROCr itself too.
    RELEASED = 2
    FREE_REFUSED = 3
    #: The range is about to be written by a copy or a fill.
    COPYING = 4
    #: Another process may use it.
    SHARED = 5
    #: The host has seen that the signal at the address has been raised.
    SAW_SIGNAL = 6
    SAW_EVERYTHING = 7
    #: The process waits for each packet before it submits the next.
    ALWAYS_WAITS = 8


class Stock(IntEnum):
    """What an allocation is of."""

    #: HIP has it from ROCr, and has yet to say what for.
    RUNTIME = 0
    DEVICE = 1
    HOST = 2
    MANAGED = 3
    REGISTERED = 4
    #: These two are the device's or the host's, as their pool is.
    HSA = 5
    OPENCL = 6
    #: Of wavetank's own client.
    TENSOR = 7


class Chore(IntEnum):
    """What an `Errand` asks for."""

    #: An atomic operation on the program's own memory. It comes back with what was there.
    COMPARE_AND_SWAP = 0
    #: Flush the C library's streams, since the process is about to be ended.
    FLUSH = 1
    #: Take a range of the shared file out of the page table, which then shows the next touch.
    DROP_PAGES = 2


class M5op(IntEnum):
    RPNS = 0x07
    EXIT = 0x21
    FAIL = 0x22
    SUM = 0x23
    RESET_STATS = 0x40
    DUMP_STATS = 0x41
    DUMP_RESET_STATS = 0x42
    CHECKPOINT = 0x43
    SWITCH_CPU = 0x52
    WORK_BEGIN = 0x5A
    WORK_END = 0x5B


class Roctx(IntEnum):
    MARK = 0
    PUSH = 1
    POP = 2
    START = 3
    STOP = 4


class Phase(IntEnum):
    """What a `CallRecord` is of."""

    ENTRY = 0
    EXIT = 1
    DOORBELL = 2


class Lookup(IntEnum):
    """What `Kind.OPEN` makes of symbolic links."""

    #: It follows them all.
    FILE = 0
    #: If the path names a link, it opens that.
    LINK = 1
    #: It opens a link to the file, whose target is the path without links.
    REAL_PATH = 2


class Request(Structure):
    _fields_ = (
        ("kind", c_uint32),
        ("command", c_uint32),
        ("session", c_uint64),
        ("device", c_uint64),
        ("address", c_uint64),
        ("size", c_uint64),
    )


class Reply(Structure):
    _fields_ = (
        ("error", c_int32),
        # Where in an ioctl's argument the number of the reply's descriptor belongs.
        ("descriptor_offset", c_uint32),
        ("value", c_uint64),
    )


class Status(Structure):
    """The words by which the driver and the programs wake each other."""

    _fields_ = (
        # The driver may sleep: whoever has work for it clears this and writes the eventfd.
        ("driver_asleep", c_uint32),
        # A futex that counts the times that the GPU has done something.
        ("progress", c_uint32),
        # A thread may be asleep on `progress`.
        ("waiters", c_uint32),
        # This is timing mode; and the program's own clocks are to show simulated time.
        ("timed", c_uint32),
        ("simulated_clocks", c_uint32),
        # Simulated time is the later of these. The driver writes the first, programs the second.
        ("device_ns", c_uint64),
        ("host_ns", c_uint64),
        # Whether to send `ROCTX` and `CODE`.
        ("wants_annotations", c_uint32),
        ("wants_code", c_uint32),
        # Whether to send `PAGES`.
        ("watches_pages", c_uint64),
        # The traced calls of all processes so far.
        ("calls", c_uint64),
        # Whether to send `GUARD` and `FAULT`.
        ("guards_memory", c_uint32),
    )


class NoteDetails(Structure):
    """An allocation's size with its padding and its `Stock`, or a copy's source."""

    _fields_ = (("room", c_uint64), ("stock", c_uint64), ("source", c_uint64))


class M5Arguments(Structure):
    _fields_ = tuple(
        (name, c_uint64) for name in ("first", "second", "third", "fourth", "fifth", "sixth")
    )


class RoctxCall(Structure):
    _fields_ = (("function", c_uint32), ("thread", c_uint32), ("range", c_uint64))


class CallRingHead(Structure):
    """Counts of records, which never wrap."""

    _fields_ = (("written", c_uint64), ("read", c_uint64))


class CallRecord(Structure):
    """A thread enters or leaves a function, or rings a doorbell."""

    _fields_ = (
        # On the device's clock, and on the host's monotonic clock, which orders equal times.
        ("time", c_uint64),
        ("stamp", c_uint64),
        # The call's number. For a doorbell, that of the outermost call that the thread is in.
        ("call", c_uint64),
        # An entry's first argument, an exit's time of entry, or a doorbell's queue.
        ("subject", c_uint64),
        # An entry's outermost call, an exit's result, or a doorbell's packet.
        ("value", c_uint64),
        ("thread", c_uint32),
        ("function", c_uint32),
        ("phase", c_uint8),
        ("reserved", c_uint8),
        # How many calls the thread is in, beside this one.
        ("depth", c_uint16),
    )


class SignalWait(Structure):
    """A wait until the value at `address` meets one of HSA's conditions."""

    _fields_ = (
        ("address", c_uint64),
        ("condition", c_uint64),
        ("operand", c_int64),
        ("timeout_ns", c_uint64),
        ("timeout_is_real", c_uint64),
    )


class AlarmSetting(Structure):
    """A thread sleeps until a simulated time, or has woken if that is 0. `key` is the thread's."""

    _fields_ = (("key", c_uint64), ("deadline_ns", c_uint64))


class Errand(Structure):
    """What the driver has a thread of the shim do. It comes back when it is done."""

    _fields_ = (
        ("chore", c_uint64),
        ("address", c_uint64),
        ("size", c_uint64),
        ("expected", c_uint64),
        ("desired", c_uint64),
    )


class Extent(Structure):
    """A range of the program's addresses, and where its bytes are in a file."""

    _fields_ = (("address", c_uint64), ("size", c_uint64), ("offset", c_uint64))
