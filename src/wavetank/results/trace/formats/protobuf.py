"""As much of Protocol Buffers' wire format as Perfetto's trace needs.

A number may be padded with zeros, so that many messages have one layout and are made as arrays.
"""

from typing import Any

import numpy as np

VARINT, FIXED64, LENGTH = 0, 1, 2


def varint(number: int) -> bytes:
    content = bytearray()
    while number > 0x7F:
        content.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*content, number])


def key(field: int, wire_type: int) -> bytes:
    return varint(field << 3 | wire_type)


def number(field: int, value: int) -> bytes:
    return key(field, VARINT) + varint(value)


def message(field: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    return key(field, LENGTH) + varint(len(content)) + content


def text(field: int, value: str) -> bytes:
    return message(field, value.encode(errors="replace"))


def long_varints(numbers: Any) -> Any:
    """Numbers below 2^56, in eight bytes each."""
    bits: Any = np.asarray(numbers).astype(np.uint64)
    bits = bits & 0x0FFF_FFFF | (bits & 0x00FF_FFFF_F000_0000) << 4
    bits = bits & 0x0000_3FFF_0000_3FFF | (bits & 0x0FFF_C000_0FFF_C000) << 2
    bits = bits & 0x007F_007F_007F_007F | (bits & 0x3F80_3F80_3F80_3F80) << 1
    return bits | 0x0080_8080_8080_8080


def short_varints(numbers: Any) -> Any:
    """Numbers below 2^28, in four bytes each."""
    return long_varints(numbers).astype(np.uint32) & 0x7FFF_FFFF
