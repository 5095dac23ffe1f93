"""Reads and changes, for copies, which bytes of an allocation have never been written."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from wavetank.checks.state import CARRIED, WHOLE_DWORD

Shadow = NDArray[np.uint8]
Bytes = NDArray[np.bool_]

_BITS = np.array([1, 2, 4, 8], np.uint8)
#: Padding is shorter than this, and a structure that has some is no longer than the second.
_WIDEST_ALIGNMENT, _LARGEST_STRUCTURE = 16, 256


def _dwords(offset: int, size: int) -> slice:
    return slice(offset // 4, (offset + size + 3) // 4)


def unwritten_bytes(defined: Shadow, offset: int, size: int, host: int | None) -> Bytes | None:
    """None if all have values. `host` is where the allocation is, if the host may write it."""
    states = defined[dwords := _dwords(offset, size)]
    if not (~states & WHOLE_DWORD).any():
        return None
    missing = states[:, None] & _BITS == 0
    if host is not None:
        content = ctypes.string_at(host + 4 * dwords.start, missing.size)
        changed = np.frombuffer(content, np.uint8).reshape(-1, 4) != 0
        missing[(changed & missing).any(axis=1) & (states & CARRIED == 0)] = False
    wanted: Bytes = missing.reshape(-1)[offset % 4 :][:size]
    return wanted if wanted.any() else None


def set_unwritten(defined: Shadow, offset: int, size: int, unwritten: Bytes | None) -> None:
    states = defined[_dwords(offset, size)]
    if unwritten is None and not (offset | size) % 4:
        states[:] = WHOLE_DWORD
        return
    missing = states[:, None] & _BITS == 0
    missing.reshape(-1)[offset % 4 :][:size] = False if unwritten is None else unwritten
    carried = missing.any(axis=1) * np.uint8(CARRIED * (unwritten is not None))
    states[:] = (~missing * _BITS).sum(axis=1, dtype=np.uint8) | states & CARRIED | carried


def is_padding(unwritten: Bytes, offset: int) -> bool:
    """Whether the gaps are those that alignment leaves in an array of structures."""
    edges = np.flatnonzero(np.diff(unwritten, prepend=False, append=False))
    ends, lengths = edges[1::2] + offset, edges[1::2] - edges[::2]
    # A gap ends where a wider member begins, and so is less than half of what it lies in.
    alignments = 1 << np.log2(lengths).astype(int) + 1
    is_aligned = lengths.max() < _WIDEST_ALIGNMENT and not (ends % alignments).any()
    recurs = (
        np.diff(ends, prepend=offset, append=offset + unwritten.size).max() <= _LARGEST_STRUCTURE
    )
    # One missing dword at the end is more likely an array's last element.
    is_last_element = lengths.size == 1 and unwritten[-1] and lengths[0] % 4 == 0
    _, repeats = np.unique(lengths, return_counts=True)
    recurs &= repeats.min() >= unwritten.size // _LARGEST_STRUCTURE
    # So are gaps as long as what is between them more likely every other element.
    alternates = 2 * lengths.sum() >= unwritten.size and (alignments == 2 * lengths).all()
    return bool(is_aligned and recurs and not alternates and not is_last_element)
