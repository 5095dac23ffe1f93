"""The layouts of the SDMA packets that ROCr sends to a gfx9 GPU.

Counts, sizes and pitches are stored less one.
"""

from ctypes import LittleEndianStructure, c_uint8, c_uint16, c_uint32, c_uint64
from enum import IntEnum
from typing import Any, ClassVar


class Opcode(IntEnum):
    NOP = 0
    COPY = 1
    FENCE = 5
    TRAP = 6
    POLL = 8
    ATOMIC = 10
    FILL = 11
    TIMESTAMP = 13
    CACHE_CONTROL = 17


class Packet(LittleEndianStructure):
    """Packets are aligned to dwords, and so are their 64-bit fields."""

    _pack_ = 4
    _layout_ = "ms"
    _fields_: ClassVar[tuple[Any, ...]] = (("opcode", c_uint8), ("sub_opcode", c_uint8))


class Nop(Packet):
    _fields_ = (("skipped_dwords", c_uint16, 14), ("reserved", c_uint16, 2))


#: Orders of bytes other than the host's.
_SWAPS = (
    ("destination_swap", c_uint32, 2),
    ("destination_flags", c_uint32, 6),
    ("source_swap", c_uint32, 2),
    ("source_flags", c_uint32, 6),
)


class LinearCopy(Packet):
    _fields_ = (
        ("flags", c_uint16),
        ("count", c_uint32, 30),
        ("reserved", c_uint32, 2),
        ("reserved1", c_uint32, 16),
        *_SWAPS,
        ("source", c_uint64),
        ("destination", c_uint64),
    )


class Window(LittleEndianStructure):
    """One side of a rectangular copy, in elements."""

    _pack_ = 4
    _layout_ = "ms"
    _fields_ = (
        ("address", c_uint64),
        ("x", c_uint32, 14),
        ("reserved0", c_uint32, 2),
        ("y", c_uint32, 14),
        ("reserved1", c_uint32, 2),
        ("z", c_uint32, 11),
        ("reserved2", c_uint32, 2),
        ("pitch", c_uint32, 19),
        ("slice_pitch", c_uint32, 28),
        ("reserved3", c_uint32, 4),
    )


class RectangularCopy(Packet):
    _fields_ = (
        ("flags", c_uint16, 13),
        ("log2_element_size", c_uint16, 3),
        ("source", Window),
        ("destination", Window),
        ("width", c_uint32, 14),
        ("reserved0", c_uint32, 2),
        ("height", c_uint32, 14),
        ("reserved1", c_uint32, 2),
        ("depth", c_uint32, 11),
        ("reserved2", c_uint32, 5),
        *_SWAPS,
    )


class Fill(Packet):
    _fields_ = (
        ("destination_swap", c_uint16, 2),
        ("flags", c_uint16, 12),
        ("log2_element_size", c_uint16, 2),
        ("address", c_uint64),
        ("data", c_uint32),
        ("count", c_uint32, 30),
        ("reserved", c_uint32, 2),
    )


class Fence(Packet):
    _fields_ = (("flags", c_uint16), ("address", c_uint64), ("data", c_uint32))


class Trap(Packet):
    _fields_ = (("flags", c_uint16), ("context", c_uint32, 28), ("reserved", c_uint32, 4))


class Poll(Packet):
    _fields_ = (
        ("flags", c_uint16, 12),
        ("function", c_uint16, 3),
        ("polls_memory", c_uint16, 1),
        ("address", c_uint64),
        ("value", c_uint32),
        ("mask", c_uint32),
        ("retries", c_uint32),
    )


#: The `operation` of an `Atomic`.
ADD_64 = 47


class Atomic(Packet):
    _fields_ = (
        ("flags", c_uint16, 9),
        ("operation", c_uint16, 7),
        ("address", c_uint64),
        ("data", c_uint64),
        ("compare", c_uint64),
        ("loop_interval", c_uint32),
    )


class Timestamp(Packet):
    _fields_ = (("flags", c_uint16), ("address", c_uint64))


class CacheControl(Packet):
    _fields_ = (("flags", c_uint16), ("range_and_caches", c_uint32 * 4))


#: The layout of each opcode and sub-opcode.
LAYOUTS: dict[tuple[int, int], type[Packet]] = {
    (Opcode.NOP, 0): Nop,
    (Opcode.COPY, 0): LinearCopy,
    (Opcode.COPY, 4): RectangularCopy,
    (Opcode.FENCE, 0): Fence,
    (Opcode.TRAP, 0): Trap,
    (Opcode.POLL, 0): Poll,
    (Opcode.ATOMIC, 0): Atomic,
    (Opcode.FILL, 0): Fill,
    (Opcode.TIMESTAMP, 2): Timestamp,
    (Opcode.CACHE_CONTROL, 1): CacheControl,
}
