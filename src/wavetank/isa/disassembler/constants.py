"""The text of inline constants and literals, which depends on the type of the operand."""

import struct
from collections.abc import Set

from wavetank.isa.encodings import INTEGER_OF_SOURCE

_INLINE_INTEGERS = range(-16, 65)
_INVERSE_TWO_PI = "0.15915494"
_INVERSE_TWO_PI_64 = "0.15915494309189532"
_FLOATS = ("0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", _INVERSE_TWO_PI)
_FLOAT_OF_SOURCE = dict(enumerate(_FLOATS, start=240))


def _float_bits(code: str, text: str) -> int:
    return int.from_bytes(struct.pack(f"<{code}", float(text)), "little")


_HALVES = {_float_bits("e", text): text for text in _FLOATS}
_SINGLES = {_float_bits("f", text): text for text in _FLOATS}
_DOUBLES = {_float_bits("d", text): text for text in ("0", *_FLOATS)}


def inline_constant_text(source: int, traits: Set[str]) -> str | None:
    """The constant that a source operand stands for, or None if it is no inline constant."""
    if source in INTEGER_OF_SOURCE:
        return str(INTEGER_OF_SOURCE[source])
    text = _FLOAT_OF_SOURCE.get(source)
    if text and "i16" in traits:
        return hex(_float_bits("e", text))
    if text == _INVERSE_TWO_PI and traits & {"b64", "f64"}:
        return _INVERSE_TWO_PI_64
    return text


def literal_text(literal: int, traits: Set[str] = frozenset()) -> str:
    """A literal in hexadecimal, or as the inline constant that has its value."""
    low_half = literal & 0xFFFF
    if "f64" in traits:
        return _DOUBLES.get(literal << 32, hex(literal))
    if "b64" in traits:
        return _integer_text(literal, 64) or hex(literal)
    if "f16" in traits:
        return _integer_text(low_half, 16) or _HALVES.get(low_half, hex(low_half))
    floats = _HALVES if "pk16" in traits else _SINGLES
    shown = low_half if "i16" in traits else literal
    return _integer_text(literal, 32) or floats.get(literal, hex(shown))


def _integer_text(bits: int, width: int) -> str | None:
    value = bits - (1 << width) if bits >> (width - 1) else bits
    return str(value) if value in _INLINE_INTEGERS else None
