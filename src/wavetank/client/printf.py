"""Formats a kernel's call of `printf`, which arrives as 64-bit words."""

import re
import struct
from collections.abc import Iterable, Iterator

_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d+)?)(hh|h|ll|l|z|)([%cdiouxXeEfFgGps])")
_BITS = {"hh": 8, "h": 16, "": 32}


def formatted(message: Iterable[int]) -> str:
    """The format comes first. A string takes as many words as it needs, and a number takes one."""
    words = iter(message)

    def convert(conversion: re.Match[str]) -> str:
        flags, length, kind = conversion.groups()
        if kind == "%":
            return "%"
        if kind == "s":
            return f"%{flags}s" % _string(words)
        word = next(words, 0)
        if kind == "p":
            return hex(word)
        if kind in "eEfFgG":
            number: float = struct.unpack("<d", word.to_bytes(8, "little"))[0]
            return f"%{flags}{kind}" % number
        content = word.to_bytes(8, "little")[: 1 if kind == "c" else _BITS.get(length, 64) // 8]
        return f"%{flags}{kind}" % int.from_bytes(content, "little", signed=kind in "di")

    return _CONVERSION.sub(convert, _string(words))


def _string(words: Iterator[int]) -> str:
    text = b""
    for word in words:
        piece, end, _ = word.to_bytes(8, "little").partition(b"\0")
        text += piece
        if end:
            break
    return text.decode(errors="replace")
