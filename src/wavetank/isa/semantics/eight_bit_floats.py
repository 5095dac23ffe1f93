"""gfx942's 8-bit floats, which have no infinity and whose only NaN takes the place of -0."""

import math
from typing import NamedTuple

from wavetank.ir.operations import maximum, minimum
from wavetank.ir.types import f32, u32
from wavetank.ir.values import Value, select

_NAN = _SIGN = 0x80
_LARGEST = 0x7F
_TO_F32_SIGN = 24
_HIDDEN_BIT = 1 << f32.fraction_bits


class EightBitFloat(NamedTuple):
    """One format. Its values travel in the low byte of a u32."""

    fraction_bits: int
    exponent_bias: int

    def decode(self, bits: Value) -> Value:
        """The f32 that the low byte stands for."""
        magnitude = bits & _LARGEST
        normal = (magnitude << self._dropped_bits) + (self._rebias << f32.fraction_bits)
        denormal = magnitude.signed.to(f32) * 2.0 ** (1 - self.exponent_bias - self.fraction_bits)
        unsigned = select(magnitude < 1 << self.fraction_bits, denormal.bits, normal)
        value = (unsigned | (bits & _SIGN) << _TO_F32_SIGN).view(f32)
        return select(bits & 0xFF == _NAN, math.nan, value)

    def encode(self, value: Value, *, saturate: bool, random: Value | None = None) -> Value:
        """Round an f32 to nearest even, or up if adding a random fraction of a step carries."""
        bits = abs(value).bits
        exponent = bits >> f32.fraction_bits
        # A denormal result has the lowest normal exponent, and drops more bits in exchange.
        kept_exponent = maximum(exponent, self._rebias + 1)
        extra_bits = minimum(kept_exponent - exponent, u32.bits - 1 - self._dropped_bits)
        significand = bits % _HIDDEN_BIT | _HIDDEN_BIT
        if random is None:
            dropped = extra_bits + self._dropped_bits
            rounded = significand + (1 << dropped - 1) - 1 + (significand >> dropped & 1) >> dropped
        else:
            aligned = significand >> minimum(kept_exponent - exponent, u32.bits - 1)
            rounded = aligned + (random >> u32.bits - self._dropped_bits) >> self._dropped_bits
        magnitude = (kept_exponent - (self._rebias + 1) << self.fraction_bits) + rounded
        sign = select(magnitude == 0, 0, value.bits >> _TO_F32_SIGN & _SIGN)
        invalid = value != value if saturate else magnitude > _LARGEST
        return select(invalid, _NAN, sign | minimum(magnitude, _LARGEST))

    @property
    def _dropped_bits(self) -> int:
        return f32.fraction_bits - self.fraction_bits

    @property
    def _rebias(self) -> int:
        return f32.exponent_bias - self.exponent_bias


FP8 = EightBitFloat(fraction_bits=3, exponent_bias=8)
BF8 = EightBitFloat(fraction_bits=2, exponent_bias=16)
