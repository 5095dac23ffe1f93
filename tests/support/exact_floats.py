"""Binary floating-point formats, worked in exact fractions."""

from dataclasses import dataclass
from fractions import Fraction

from tests.support.wave import field, ones


@dataclass(frozen=True)
class FloatFormat:
    exponent_bits: int
    fraction_bits: int

    @property
    def bits(self):
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def sign(self):
        return 1 << (self.bits - 1)

    @property
    def infinity(self):
        return ones(self.exponent_bits) << self.fraction_bits

    @property
    def quiet_nan(self):
        return self.infinity | 1 << (self.fraction_bits - 1)

    @property
    def _lowest_exponent(self):
        """The exponent of the smallest denormal."""
        return 1 - ones(self.exponent_bits - 1) - self.fraction_bits

    def is_nan(self, word):
        return word & ~self.sign > self.infinity

    def is_infinite(self, word):
        return word & ~self.sign == self.infinity

    def is_signalling(self, word):
        return self.is_nan(word) and word & self.quiet_nan != self.quiet_nan

    def flush(self, word):
        return word if word & self.infinity else word & self.sign

    def rank(self, word):
        """Orders all but NaNs, with -0 below +0."""
        return -(word ^ self.sign) - 1 if word & self.sign else word

    def value(self, word):
        exponent = field(word, self.fraction_bits, self.exponent_bits)
        significand = word & ones(self.fraction_bits) | bool(exponent) << self.fraction_bits
        magnitude = significand * Fraction(2) ** (self._lowest_exponent + max(exponent - 1, 0))
        return -magnitude if word & self.sign else magnitude

    def nearest(self, value):
        """Rounds to nearest even."""
        units = abs(Fraction(value)) / Fraction(2) ** self._lowest_exponent
        shift = max(int(units).bit_length() - self.fraction_bits - 1, 0)
        word = (shift << self.fraction_bits) + round(units / (1 << shift))
        return min(word, self.infinity) | (self.sign if value < 0 else 0)

    def convert(self, word, source):
        """Converts from the format `source`."""
        if source.is_nan(word):
            return self.quiet_nan
        sign = self.sign if word & source.sign else 0
        return sign | (
            self.infinity if source.is_infinite(word) else self.nearest(source.value(word))
        )

    def add(self, a, b):
        if self.is_nan(a) or self.is_nan(b) or (self.is_infinite(a) and a ^ b == self.sign):
            return self.quiet_nan
        if self.is_infinite(a) or self.is_infinite(b):
            return a if self.is_infinite(a) else b
        return self.nearest(self.value(a) + self.value(b)) | a & b & self.sign

    def edges(self):
        one, normal = self.nearest(1), 1 << self.fraction_bits
        half_ulp = self.nearest(Fraction(1, 2 * normal))
        positive = [0, 1, normal + 1, half_ulp, one, one + 1, self.infinity - 1, self.infinity]
        negative = [0, normal - 1, normal, one, self.infinity - 1, self.infinity]
        nans = [self.quiet_nan | 1, self.infinity | 1]
        return positive + [word | self.sign for word in negative] + nans


F16, BF16 = FloatFormat(5, 10), FloatFormat(8, 7)
F32, F64 = FloatFormat(8, 23), FloatFormat(11, 52)
FLOAT_FORMATS = {"f16": F16, "bf16": BF16, "f32": F32, "f64": F64}
