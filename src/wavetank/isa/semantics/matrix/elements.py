"""The formats of the elements of A and B."""

from collections.abc import Callable
from typing import NamedTuple

from wavetank.ir.types import f16, f32, f64, u16
from wavetank.ir.values import Value, select
from wavetank.isa.semantics.eight_bit_floats import BF8, FP8

_XF32_DROPPED_BITS = 13


class Element(NamedTuple):
    """A format whose every value is exact in f32, unless it is f64."""

    bits: int
    #: Gives the value of the low bits of an unsigned integer.
    decode: Callable[[Value], Value]
    #: Where the exponent is, in a format whose denormals some GPU flushes.
    exponent_mask: int = 0
    #: Whether a sum of products can leave the range of f32.
    overflows: bool = False

    def flushed(self, bits: Value) -> Value:
        """The value, or +0 in place of a denormal."""
        return select(bits & self.exponent_mask == 0, 0, self.decode(bits))


F64 = Element(64, lambda bits: bits.view(f64))
F32 = Element(32, lambda bits: bits.view(f32), 0x7F80_0000, overflows=True)
BF16 = Element(16, lambda bits: (bits << 16).view(f32), 0x7F80, overflows=True)

#: By the names that opcodes use. Sums of up to 1,024 products of i8 are exact in f32.
ELEMENTS = {
    "f64": F64,
    "f32": F32,
    "xf32": Element(32, lambda bits: (bits & -1 << _XF32_DROPPED_BITS).view(f32), overflows=True),
    "f16": Element(16, lambda bits: bits.to(u16).view(f16).to(f32), 0x7C00),
    "bf16": BF16,
    "i8": Element(8, lambda bits: bits.signed.field(0, 8).to(f32)),
    "fp8": Element(8, FP8.decode),
    "bf8": Element(8, BF8.decode),
}
