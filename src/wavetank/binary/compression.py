"""Compressed offload bundles ("CCOB"), unpacked only as far as they are read."""

import zlib
from ctypes import LittleEndianStructure, c_char, c_uint16, c_uint32, c_uint64, sizeof
from typing import Any

from wavetank.binary.errors import BadBinary
from wavetank.binary.reading import span, structure

MAGIC = b"CCOB"
_METHODS = ("zlib", "zstd")
_LARGEST_ZSTD_WINDOW = 1 << 31
#: Version 3 of the format came when libraries' bundles passed 4 GiB.
LARGEST_UNPACKED = 16 << 30
#: Small, so that a bundle's table costs little, and so that damaged input cannot balloon.
_INPUT_STEP = 4096


class _Prefix(LittleEndianStructure):
    _fields_ = (("magic", c_char * 4), ("version", c_uint16), ("method", c_uint16))


class _HeaderV1(LittleEndianStructure):
    _fields_ = (("prefix", _Prefix), ("unpacked_size", c_uint32), ("hash", c_uint32 * 2))


class _HeaderV2(LittleEndianStructure):
    _fields_ = (
        ("prefix", _Prefix),
        ("total_size", c_uint32),
        ("unpacked_size", c_uint32),
        ("hash", c_uint64),
    )


class _HeaderV3(LittleEndianStructure):
    _fields_ = (
        ("prefix", _Prefix),
        ("total_size", c_uint64),
        ("unpacked_size", c_uint64),
        ("hash", c_uint64),
    )


_HEADERS: dict[int, type[LittleEndianStructure]] = {1: _HeaderV1, 2: _HeaderV2, 3: _HeaderV3}


def _decompressor(method: str) -> tuple[Any, type[Exception]]:
    """An object with zlib's streaming interface, and the error that it raises."""
    if method == "zlib":
        return zlib.decompressobj(), zlib.error
    import zstandard

    context = zstandard.ZstdDecompressor(max_window_size=_LARGEST_ZSTD_WINDOW)
    return context.decompressobj(), zstandard.ZstdError


class Compressed:
    """The compressed bundle at the start of `data`, which may go on with other things."""

    def __init__(self, data: memoryview) -> None:
        what = "a compressed bundle"
        prefix = structure(_Prefix, data, 0, what)
        if prefix.version not in _HEADERS:
            raise BadBinary(f"compressed bundle version {prefix.version}; wavetank reads 1 to 3")
        if prefix.method >= len(_METHODS):
            raise BadBinary(f"compression method {prefix.method} is neither zlib nor zstd")
        self.method: str = _METHODS[prefix.method]
        self._header = structure(_HEADERS[prefix.version], data, 0, what)
        if self._header.unpacked_size > LARGEST_UNPACKED:
            raise BadBinary(
                f"{what} would unpack to {self._header.unpacked_size} bytes; "
                f"wavetank reads up to {LARGEST_UNPACKED >> 30} GiB"
            )
        self._sized = not isinstance(self._header, _HeaderV1)
        self._input = span(data, 0, self._header.total_size, what) if self._sized else data
        self._consumed = sizeof(self._header)
        if len(self._input) <= self._consumed:
            raise BadBinary(f"truncated or damaged: {what} is empty")
        self._stream, self._stream_error = _decompressor(self.method)
        self._unpacked = bytearray()

    def read(self, offset: int, size: int, what: str) -> memoryview:
        """`size` of the unpacked bytes, which hold `what`."""
        while len(self._unpacked) < offset + size and not self._stream.eof:
            self._unpack_more()
        with memoryview(self._unpacked) as unpacked:
            return memoryview(bytes(span(unpacked, offset, size, what)))

    def packed_size(self) -> int:
        """The bytes of `data` that the bundle takes. Version 1 tells only by coming to its end."""
        if self._sized:
            return len(self._input)
        while not self._stream.eof:
            self._unpack_more()
        return self._consumed - len(self._stream.unused_data)

    def _unpack_more(self) -> None:
        step = self._input[self._consumed : self._consumed + _INPUT_STEP]
        if not step:
            raise BadBinary(f"truncated or damaged: a bundle's {self.method} stream has no end")
        self._consumed += len(step)
        try:
            self._unpacked += self._stream.decompress(step)
        except self._stream_error:
            raise BadBinary(f"damaged: a bundle is not valid {self.method}") from None
        if len(self._unpacked) > self._header.unpacked_size:
            raise BadBinary("damaged: a bundle unpacks to more than its stated size")
