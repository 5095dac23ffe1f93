"""Executable memory, and the loading of functions into it."""

import contextlib
import ctypes
import mmap
import threading

from wavetank.engine.code_cache import machine_code

_BLOCK_SIZE = 4 << 20
_ALIGNMENT = 64
_MAP_NORESERVE = 0x4000

_lock = threading.Lock()
_blocks: list[mmap.mmap] = []
_loaded: dict[bytes, int] = {}


def address_of(memory: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def sparse_memory(size: int) -> mmap.mmap:
    """Zeroed memory that costs only the small pages that are touched."""
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
    with contextlib.suppress(OSError):  # A kernel with no huge pages refuses the advice.
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    return memory


def load_function(text: str, kind: str = "routines") -> int:
    """The address of the function in a module of IR. It stays loaded for good."""
    with _lock:
        code = machine_code(text, kind)
        if code not in _loaded:
            _loaded[code] = _place(code)
        return _loaded[code]


def _place(code: bytes) -> int:
    if not _blocks or _blocks[-1].tell() + len(code) + _ALIGNMENT > _BLOCK_SIZE:
        protection = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
        _blocks.append(mmap.mmap(-1, _BLOCK_SIZE, mmap.MAP_PRIVATE, protection))
    block = _blocks[-1]
    address = address_of(block) + block.tell()
    block.write(code + bytes(-len(code) % _ALIGNMENT))
    return address
