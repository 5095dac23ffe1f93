"""The buffer descriptor: four scalar registers that say where a buffer is and how to address it."""

import functools
from ctypes import LittleEndianStructure, c_uint64

from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value
from wavetank.isa.machine import Wave
from wavetank.isa.operands import Operand

_FIELDS = {
    "base": 48,
    "stride": 14,
    "cache_swizzle": 1,
    "swizzle_enable": 1,
    "num_records": 32,
    "dst_sel": 12,
    "num_format": 3,
    "data_format": 4,
    "user_vm": 2,
    "index_stride": 2,
    "add_tid_enable": 1,
}


class _Layout(LittleEndianStructure):
    _fields_ = tuple((name, c_uint64, width) for name, width in _FIELDS.items())


@functools.cache
def scratch_descriptor(base: int) -> int:
    """The 128 bits that interleave the dwords of 64 lanes, from `base` on."""
    layout = _Layout(base, swizzle_enable=1, num_records=-1, index_stride=3, add_tid_enable=1)
    return int.from_bytes(bytes(layout), "little")


class Descriptor:
    """A descriptor in a wave's registers. Its attributes are its fields: u32, but for the base."""

    def __init__(self, wave: Wave, registers: Operand) -> None:
        self._fields: dict[str, Value] = {}
        halves, position = [wave.read(registers.plus(i), u64) for i in (0, 2)], 0
        for name, width in _FIELDS.items():
            field = halves[position // 64].field(position % 64, width)
            self._fields[name] = field if width > 32 else field.to(u32)
            position += width

    def __getattr__(self, name: str) -> Value:
        return self._fields[name]
