"""Atomic operations for Python, on memory that waves and other processes use too."""

import ctypes
import functools
from collections.abc import Callable

from wavetank.engine.native import load_function
from wavetank.ir.control import build, give
from wavetank.ir.memory import compare_exchange, fetch_and_add
from wavetank.ir.types import pointer, u64
from wavetank.ir.values import Value

_SWAP = ctypes.PYFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint64)
_ADD = ctypes.PYFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, ctypes.c_uint64)


@functools.cache
def _swap_routine(size: int) -> Callable[[int, int, int], int]:
    type = u64.resized(8 * size)

    def body(address: Value, expected: Value, desired: Value) -> None:
        give(compare_exchange(address, expected.to(type), desired.to(type)).to(u64))

    return _SWAP(load_function(build(body, u64, [pointer, u64, u64])))


@functools.cache
def _add_routine(size: int) -> Callable[[int, int], int]:
    def body(address: Value, value: Value) -> None:
        give(fetch_and_add(address, value.to(u64.resized(8 * size))).to(u64))

    return _ADD(load_function(build(body, u64, [pointer, u64])))


def atomic_add(address: int, size: int, value: int) -> int:
    """Add to the bytes at a host address. Return what they held."""
    return _add_routine(size)(address, value)


def compare_and_swap(address: int, size: int, expected: int, desired: int) -> int:
    """Replace the bytes at a host address if they hold `expected`. Return what they held."""
    return _swap_routine(size)(address, expected, desired)
