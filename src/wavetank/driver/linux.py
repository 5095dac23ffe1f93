"""The calls into Linux that Python's library lacks, in all builds or in some, such as conda's."""

import ctypes
import errno
import mmap
import os
import signal
import socket
from collections.abc import Callable, Iterable, Iterator
from ctypes import byref, c_int, c_long, c_size_t, c_uint64, c_void_p

from wavetank.arithmetic import round_up
from wavetank.driver.layout import I32, U32, layout

PAGE_SIZE = mmap.PAGESIZE

_SYS_FUTEX, _FUTEX_WAKE = 202, 1
_SYS_PIDFD_OPEN = 434
_MFD_CLOEXEC = 1
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 4
_CURRENT_PERSONALITY, _ADDR_NO_RANDOMIZE = -1, 0x4_0000
_MAP_FIXED = 0x10
_SI_KERNEL = 0x80
_SIGNAL_RECORD_SIZE = 128


class _IoVector(ctypes.Structure):
    _fields_ = (("base", c_void_p), ("size", c_size_t))


_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = c_long
_libc.mmap.argtypes = (c_void_p, c_size_t, c_int, c_int, c_int, c_long)
_libc.munmap.argtypes = (c_void_p, c_size_t)
_libc.madvise.argtypes = (c_void_p, c_size_t, c_int)
_libc.syscall.argtypes = (c_long, c_void_p, c_int, c_int)
_libc.copy_file_range.restype = c_long
_libc.copy_file_range.argtypes = (c_int, c_void_p, c_int, c_void_p, c_size_t, c_int)
for _function in (_libc.process_vm_readv, _libc.process_vm_writev):
    _function.restype = c_long
    _function.argtypes = (c_int, *(ctypes.POINTER(_IoVector), c_long) * 2, c_long)


def _checked(result: int) -> int:
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def round_up_to_page(size: int) -> int:
    return round_up(size, PAGE_SIZE)


def host_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * PAGE_SIZE


def memory_file(name: str) -> int:
    """A new, empty file that has no path."""
    return _checked(_libc.memfd_create(os.fsencode(name), _MFD_CLOEXEC))


def copy_range(source: int, part: range, destination: int, position: int) -> None:
    """Copy a part of one file, which must be there, to a position in another."""
    start, target = c_long(part.start), c_long(position)
    while (size := part.stop - start.value) > 0:
        _checked(_libc.copy_file_range(source, byref(start), destination, byref(target), size, 0))


def map_shared(descriptor: int, offset: int, size: int, *, at: int | None = None) -> int:
    """Map part of a file. Python's own `mmap` would spend a descriptor on each mapping."""
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | (_MAP_FIXED if at else 0)
    return _checked(_libc.mmap(at, size, access, flags, descriptor, offset))


def unmap(pointer: int, size: int) -> None:
    _checked(_libc.munmap(pointer, size))


def discard(pointer: int, size: int) -> None:
    """Give the pages behind a shared mapping back to the host. They read as zero afterwards."""
    _checked(_libc.madvise(pointer, size, mmap.MADV_REMOVE))


def move_process_memory(pid: int, address: int, buffer: memoryview, *, write: bool) -> int:
    """Copy between a writable buffer and another process. Return how many bytes went, if any."""
    ours = _IoVector(ctypes.addressof(ctypes.c_char.from_buffer(buffer)), len(buffer))
    function = _libc.process_vm_writev if write else _libc.process_vm_readv
    return max(int(function(pid, ours, 1, _IoVector(address, len(buffer)), 1, 0)), 0)


def data_in(descriptor: int, start: int, end: int) -> Iterator[range]:
    """The parts of a sparse file's range that may hold anything but zeros."""
    while start < end:
        try:
            start = os.lseek(descriptor, start, os.SEEK_DATA)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            return
        if start < end:
            hole = os.lseek(descriptor, start, os.SEEK_HOLE)
            yield range(start, min(hole, end))
            start = hole


def reopen(descriptor: int) -> int:
    """A descriptor of the same file with a position and locks of its own."""
    return os.open(f"/proc/self/fd/{descriptor}", os.O_RDWR)


def wake_futex(pointer: int) -> None:
    _checked(_libc.syscall(_SYS_FUTEX, pointer, _FUTEX_WAKE, 2**31 - 1))


def open_process(pid: int) -> int:
    """A descriptor that becomes readable when the process ends."""
    return _checked(_libc.syscall(_SYS_PIDFD_OPEN, pid, 0, 0))


def die_with_parent() -> None:
    _checked(_libc.prctl(_PR_SET_PDEATHSIG, c_long(signal.SIGKILL)))


def child_preparation(blocked: Iterable[int]) -> Callable[[], None]:
    """A `preexec_fn`, after which a child has these signals blocked and dies with this process."""
    parent = os.getpid()

    def prepare() -> None:
        die_with_parent()
        if os.getppid() != parent:
            os._exit(1)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    return prepare


def repeat_addresses() -> None:
    """Turn address randomisation off for programs that start from now on, unless that is barred."""
    _libc.personality(_libc.personality(_CURRENT_PERSONALITY) | _ADDR_NO_RANDOMIZE)


def forbid_core_dump() -> None:
    _checked(_libc.prctl(_PR_SET_DUMPABLE, c_long(0)))


@layout
class Credentials(ctypes.Structure):
    pid: I32
    uid: U32
    gid: U32


def peer_of(connection: socket.socket) -> Credentials:
    answer = connection.getsockopt(
        socket.SOL_SOCKET, socket.SO_PEERCRED, ctypes.sizeof(Credentials)
    )
    return Credentials.from_buffer_copy(answer)


@layout
class SignalRecord(ctypes.Structure):
    """The start of `signalfd_siginfo`."""

    number: U32
    error: I32
    code: I32

    @property
    def from_terminal(self) -> bool:
        return self.code == _SI_KERNEL


def open_signals(numbers: Iterable[int]) -> int:
    """A descriptor from which these signals, once blocked, can be read with their origin."""
    mask = (c_uint64 * 16)(sum(1 << number - 1 for number in numbers))
    return _checked(_libc.signalfd(-1, mask, os.O_CLOEXEC))


def read_signal(descriptor: int) -> SignalRecord:
    return SignalRecord.from_buffer_copy(os.read(descriptor, _SIGNAL_RECORD_SIZE))
