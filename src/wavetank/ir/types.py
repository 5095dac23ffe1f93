"""Element types. Unlike LLVM's, an integer type knows whether it is signed."""

import struct
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    UNSIGNED = "u"
    SIGNED = "i"
    FLOAT = "f"
    POINTER = "p"


_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_FRACTION_BITS = {16: 10, 32: 23, 64: 52}


class Type(NamedTuple):
    """The type of a scalar, or of each lane of a vector."""

    kind: Kind
    bits: int

    def __repr__(self) -> str:
        return f"{self.kind.value}{self.bits}"

    @property
    def is_float(self) -> bool:
        return self.kind is Kind.FLOAT

    @property
    def is_signed(self) -> bool:
        return self.kind is Kind.SIGNED

    @property
    def unsigned(self) -> "Type":
        return Type(Kind.UNSIGNED, self.bits)

    @property
    def signed(self) -> "Type":
        return Type(Kind.SIGNED, self.bits)

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.is_signed else 0

    @property
    def highest(self) -> int:
        return (1 << self.bits - self.is_signed) - 1

    @property
    def sign_bit(self) -> int:
        return 1 << self.bits - 1

    @property
    def fraction_bits(self) -> int:
        return _FRACTION_BITS[self.bits]

    @property
    def exponent_bias(self) -> int:
        return (1 << self.bits - self.fraction_bits - 2) - 1

    def resized(self, bits: int) -> "Type":
        return Type(self.kind, bits)

    def encode(self, number: float) -> int:
        """The bits of a Python number in this type."""
        if self.is_float:
            return int.from_bytes(struct.pack(_FLOAT_FORMATS[self.bits], number), "little")
        if not isinstance(number, int):
            raise TypeError(f"{number!r} is no {self!r}")
        return number % (1 << self.bits)

    def llvm(self, lanes: int = 0) -> str:
        """The LLVM type of a vector of these, or of one if `lanes` is 0.

        An f16 is held as its bits, since LLVM would take vectors of `half` apart on most hosts.
        """
        element = _NAMED.get(self) or f"i{self.bits}"
        return f"<{lanes} x {element}>" if lanes else element

    def suffix(self, lanes: int = 0) -> str:
        """The same, as the names of intrinsics spell it."""
        if self.kind is Kind.POINTER:
            element = "p0"
        else:
            element = f"{'f' if self.is_float and self.bits > 16 else 'i'}{self.bits}"
        return f"v{lanes}{element}" if lanes else element


boolean, u8, u16, u32, u64 = (Type(Kind.UNSIGNED, bits) for bits in (1, 8, 16, 32, 64))
i8, i16, i32, i64 = (Type(Kind.SIGNED, bits) for bits in (8, 16, 32, 64))
f16, f32, f64 = (Type(Kind.FLOAT, bits) for bits in (16, 32, 64))
pointer = Type(Kind.POINTER, 64)

_NAMED = {f32: "float", f64: "double", pointer: "ptr"}
