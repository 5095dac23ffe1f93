"""Executable memory, and the loading of functions into it."""

import contextlib
import ctypes
import functools
import mmap
import threading
from collections.abc import Callable, Mapping

from wavetank.arithmetic import round_up
from wavetank.engine.code_cache import VersionedEntry, machine_code
from wavetank.engine.linker import Image, library_function
from wavetank.ir.host import HUGE_PAGE_SIZE

#: All code is in one stretch, so that 32 bits give the distance between any two functions.
_CODE_SIZE = 1 << 30
_ALIGNMENT = 64
MAP_NORESERVE = 0x4000

_lock = threading.RLock()
_loaded: dict[bytes, int] = {}


def address_of(memory: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def sparse_memory(size: int) -> mmap.mmap:
    """Zeroed memory that costs only the small pages that are touched."""
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | MAP_NORESERVE)
    with contextlib.suppress(OSError):  # A kernel with no huge pages refuses the advice.
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    return memory


def dense_memory(size: int) -> mmap.mmap:
    """Zeroed memory that is used all over, on huge pages where the host has them."""
    memory = mmap.mmap(-1, round_up(size, HUGE_PAGE_SIZE), mmap.MAP_PRIVATE | MAP_NORESERVE)
    with contextlib.suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


def load_function(text: str, kind: str = "routines") -> int:
    """The address of the function in a module of IR. It stays loaded for good."""
    with _lock:
        return load_code(machine_code(text, kind))


def load_routine(name: str, make_text: Callable[[], str]) -> int:
    """As `load_function`, for IR that follows from the engine's source and the host alone.

    The cache has it by name, so that a warm run need not make the text.
    """
    entry = VersionedEntry("routines", name.encode())
    with _lock:
        if (code := entry.read()) is None:
            entry.write(code := machine_code(make_text(), "routines"))
        return load_code(code)


def load_code(code: bytes, imports: Mapping[str, bytes] | None = None) -> int:
    """The address of a packed image. It may call `imports`, and the host's libraries."""
    with _lock:
        if code not in _loaded:
            image, given = Image.unpacked(code), imports or {}
            callees = {
                name: load_code(given[name] if name in given else library_function(name).packed())
                for _, name in image.calls
            }
            _loaded[code] = _place(image, callees)
        return _loaded[code]


@functools.cache
def _code_memory() -> mmap.mmap:
    """It is never unmapped: other threads may be running in it while Python shuts down."""
    protection = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    memory = mmap.mmap(-1, _CODE_SIZE, mmap.MAP_PRIVATE | MAP_NORESERVE, protection)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(memory))
    return memory


def _place(image: Image, callees: Mapping[str, int]) -> int:
    memory = _code_memory()
    address = address_of(memory) + memory.tell()
    code = image.at(address, callees)
    memory.write(code + bytes(-len(code) % _ALIGNMENT))
    return address
