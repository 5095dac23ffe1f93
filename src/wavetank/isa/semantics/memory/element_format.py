"""The data and number formats of a buffer's elements, which are known only when the wave runs."""

import math
from enum import IntEnum
from typing import NamedTuple

from wavetank.ir.operations import clamp, maximum, minimum, round_even, saturate
from wavetank.ir.types import f16, f32, f64, i16, i32, u16, u32
from wavetank.ir.values import Value, constant, select, vector

#: For each data format, its components' widths from the lowest bit up. 0 is an unbound buffer.
_WIDTHS = (
    *((), (8,), (16,), (8, 8), (32,), (16, 16), (11, 11, 10), (10, 11, 11), (2, 10, 10, 10)),
    *((10, 10, 10, 2), (8,) * 4, (32, 32), (16,) * 4, (32,) * 3, (32,) * 4, ()),
)
_RESERVED_DATA_FORMAT = 15
_FLOAT_DATA_FORMATS = sum(1 << n for n, widths in enumerate(_WIDTHS) if not {2, 8} & set(widths))

#: Floats of 10 and 11 bits are an f16 without its sign and the end of its fraction.
_F16_MAGNITUDE_BITS = 15


class Number(IntEnum):
    """The number formats. Those of signed integers are odd."""

    UNORM = 0
    SNORM = 1
    USCALED = 2
    SSCALED = 3
    UINT = 4
    SINT = 5
    RESERVED = 6
    FLOAT = 7


class Component(NamedTuple):
    """Where one component is. None crosses a dword, and one that is missing has width 0."""

    dword: Value
    shift: Value
    width: Value


class ElementFormat:
    """Converts between components in memory and the dwords or halves that registers hold."""

    def __init__(self, data: Value, number: Value) -> None:
        self._data, self._number = data, number
        packed = [int.from_bytes(bytes(widths), "little") for widths in _WIDTHS]
        self._widths = vector(packed, u32)[data]
        self._ends = self._widths * 0x0101_0101
        self._signed = number.bit(0)
        self._integer = (number == Number.UINT) | (number == Number.SINT)
        self._normalized = number <= Number.SNORM
        self._float = number == Number.FLOAT

    @property
    def size(self) -> Value:
        """The bytes of one element."""
        return self._ends.field(24, 8) // 8

    @property
    def is_reserved(self) -> Value:
        no_such_float = self._float & (1 << self._data & _FLOAT_DATA_FORMATS == 0)
        bad_number = (self._number == Number.RESERVED) & (self._data != 0)
        return (self._data == _RESERVED_DATA_FORMAT) | bad_number | no_such_float

    @property
    def one(self) -> Value:
        return select(self._integer, constant(1, u32), f32.encode(1.0))

    def component(self, index: Value) -> Component:
        width = self._widths.field(8 * index, 8)
        start = self._ends.field(8 * index, 8) - width
        return Component(start // 32, start % 32, width)

    def decode(self, dword: Value, component: Component) -> Value:
        """A register's bits for a component, from the dword that has it."""
        _, shift, width = component
        top = dword << 32 - width - shift
        unsigned = top >> 32 - width
        integer = select(self._signed, top.signed >> 32 - width, unsigned.signed)
        divisor = select(self._normalized, self._highest(width), 1).to(f32)
        scaled = integer.to(f32) / divisor
        fixed = select(self._normalized, maximum(scaled, -1.0), scaled)
        half = (unsigned << _missing_f16_bits(width)).to(u16).view(f16)
        real = select(self._float, half.to(f32), fixed)
        return select(self._integer | (width == 32), integer.bits, real.bits)

    def encode(self, bits: Value, component: Component) -> Value:
        """A component's share of its dword. Values that do not fit give the nearest that does."""
        _, shift, width = component
        highest = self._highest(width)
        lowest = select(self._signed, ~highest, 0)
        signed = clamp(bits.signed, lowest, highest).bits
        integer = select(self._signed, signed, minimum(bits, highest.bits))
        value = bits.view(f32)
        real = select(self._float, _small_float(value, width), self._fixed(value, lowest, highest))
        encoded = select(width == 32, bits, select(self._integer, integer, real))
        return encoded << 32 - width >> 32 - width << shift

    def narrow(self, bits: Value) -> Value:
        """The half that a d16 load gives in place of a register's bits."""
        integer = select(self._signed, saturate(bits.signed, i16).bits, saturate(bits, u16))
        return select(self._integer, integer, bits.view(f32).to(f16).bits)

    def widen(self, half: Value) -> Value:
        """The register's bits that a d16 store's half stands for."""
        integer = select(self._signed, half.signed.to(u32), half.to(u32))
        return select(self._integer, integer, half.view(f16).to(f32).bits)

    def _highest(self, width: Value) -> Value:
        return ((1 << minimum(width, 16) - self._signed.to(u32)) - 1).signed

    def _fixed(self, value: Value, lowest: Value, highest: Value) -> Value:
        # In f64 the scaling is exact.
        number, top = select(value == value, value, 0).to(f64), highest.to(f64)
        normalized = round_even(maximum(number, -1.0) * top)
        scaled = select(self._normalized, normalized, number)
        return clamp(scaled, lowest.to(f64), top).to(i32).bits


def _missing_f16_bits(width: Value) -> Value:
    return _F16_MAGNITUDE_BITS - minimum(width, _F16_MAGNITUDE_BITS)


def _small_float(value: Value, width: Value) -> Value:
    """An f16, or an unsigned float of 10 or 11 bits, rounded to nearest even."""
    missing = _missing_f16_bits(width)
    # Adding and taking away a large power of two rounds off the bits that the format lacks.
    bounded = clamp(value, 0.0, 2.0 ** (f16.exponent_bias + 1))
    exponent = maximum(bounded, 2.0 ** (1 - f16.exponent_bias)).bits >> f32.fraction_bits
    dropped = missing + (f32.fraction_bits - f16.fraction_bits)
    power = (exponent + dropped << f32.fraction_bits).view(f32)
    rounded = (bounded + power - power).to(f16).bits.to(u32) >> missing
    infinity = constant(f16.encode(math.inf), u32) >> missing
    unsigned = select(value == math.inf, infinity, minimum(rounded, infinity - 1))
    unsigned = select(value == value, unsigned, infinity | infinity >> 1)
    return select(width == 16, value.to(f16).bits.to(u32), unsigned)
