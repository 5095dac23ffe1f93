"""The way from Python into code that runs waves."""

import ctypes
import functools
from collections.abc import Callable

from wavetank.engine.native import load_function
from wavetank.ir.control import build, call, give, host_float_mode
from wavetank.ir.host import host
from wavetank.ir.operations import effect
from wavetank.ir.types import pointer, u32, u64
from wavetank.ir.values import Value

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint64)


def _enter(routine: Value, state: Value, argument: Value) -> None:
    with host_float_mode():
        result = call(routine, u32, state, argument)
    if host().has_avx:
        # Some processors run the interpreter's SSE code slowly until this is done.
        effect("x86.avx.vzeroupper")
    give(result)


@functools.cache
def _entry() -> Callable[[int, int, int], int]:
    return _SIGNATURE(load_function(build(_enter, u32, [pointer, pointer, u64])))


def enter(routine: int, state: ctypes.Structure, argument: int = 0) -> None:
    """Call a routine with the GIL released and the host's floating point in its default mode.

    A library in the same process may have set the thread to flush denormals.
    """
    _entry()(routine, ctypes.addressof(state), argument)
