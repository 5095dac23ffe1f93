"""The bases of the structures that cross to QEMU and to the guest's driver."""

import ctypes
from typing import Self


class Packed(ctypes.Structure):
    """It has no padding. Declare its fields with `layout`."""

    _pack_ = 1
    _layout_ = "ms"


class Word(Packed):
    """The bit fields of one register, or of one entry of a table."""

    @classmethod
    def of(cls, value: int) -> Self:
        return cls.from_buffer_copy(value.to_bytes(8, "little"))

    def __int__(self) -> int:
        return int.from_bytes(self, "little")
