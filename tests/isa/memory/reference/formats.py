"""The data and number formats of typed buffer accesses."""

from enum import IntEnum
from fractions import Fraction

from tests.support.exact_floats import F16, F32, FloatFormat
from tests.support.wave import ones, signed

#: The widths of the components of each data format, lowest first.
COMPONENT_BITS = {
    1: (8,),
    2: (16,),
    3: (8, 8),
    4: (32,),
    5: (16, 16),
    6: (11, 11, 10),
    7: (10, 11, 11),
    8: (2, 10, 10, 10),
    9: (10, 10, 10, 2),
    10: (8, 8, 8, 8),
    11: (32, 32),
    12: (16, 16, 16, 16),
    13: (32, 32, 32),
    14: (32, 32, 32, 32),
}
# The two small formats have no sign: their sign bit lies outside the component.
_FLOATS = {10: FloatFormat(5, 5), 11: FloatFormat(5, 6), 16: F16, 32: F32}


class Number(IntEnum):
    UNORM = 0
    SNORM = 1
    USCALED = 2
    SSCALED = 3
    UINT = 4
    SINT = 5
    FLOAT = 7


def one(number, register_bits):
    return 1 if number in (Number.UINT, Number.SINT) else _FLOATS[register_bits].nearest(1)


def decode(word, bits, number, register_bits):
    """Turns a component of memory into 16 or 32 bits of a register."""
    result = _FLOATS[register_bits]
    match number:
        case Number.UNORM:
            return result.nearest(Fraction(word, ones(bits)))
        case Number.SNORM:
            return result.nearest(max(Fraction(signed(word, bits), ones(bits - 1)), -1))
        case Number.USCALED:
            return result.nearest(word)
        case Number.SSCALED:
            return result.nearest(signed(word, bits))
        case Number.UINT:
            return word & ones(register_bits)
        case Number.SINT:
            return signed(word, bits) & ones(register_bits)
    return word if bits == register_bits else result.convert(word, _FLOATS[bits])


def encode(word, bits, number, register_bits):
    """The opposite of `decode`. Only normalised formats say what becomes of other values."""
    source = _FLOATS[register_bits]
    if number == Number.UINT:
        return word
    if number == Number.SINT:
        return signed(word, register_bits) & ones(bits)
    if number == Number.FLOAT:
        return word if bits == register_bits else _FLOATS[bits].convert(word, source)
    value = 0 if source.is_nan(word) else source.value(word)
    if number == Number.UNORM:
        return round(min(max(value, 0), 1) * ones(bits))
    return round(min(max(value, -1), 1) * ones(bits - 1)) & ones(bits)
