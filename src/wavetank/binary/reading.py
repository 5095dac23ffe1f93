"""Reads from untrusted bytes, each checked against their end."""

import ctypes
import mmap
import os
import stat
from collections.abc import Iterator
from typing import TypeVar

from wavetank.binary.errors import BadBinary

_Structure = TypeVar("_Structure", bound=ctypes.Structure)


def map_file(path: str | os.PathLike[str]) -> memoryview:
    """A file's content. Only the pages that are looked at are read."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise BadBinary("not a regular file")
        if status.st_size == 0:
            raise BadBinary("the file is empty")
        with open(path, "rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise BadBinary(error.strerror) from None


def span(data: memoryview, offset: int, size: int, what: str) -> memoryview:
    """`size` bytes at `offset`, which hold `what`."""
    if offset + size > len(data):
        raise BadBinary(f"truncated or damaged: the data ends before {what} does")
    return data[offset : offset + size]


def structure(layout: type[_Structure], data: memoryview, offset: int, what: str) -> _Structure:
    """A copy of the structure at `offset`."""
    return layout.from_buffer_copy(span(data, offset, ctypes.sizeof(layout), what))


def structures(layout: type[_Structure], data: memoryview) -> Iterator[_Structure]:
    """Copies of the structures that fill `data`."""
    return iter((layout * (len(data) // ctypes.sizeof(layout))).from_buffer_copy(data))


def printable(name: str) -> str:
    """A name from a file, with whatever could break a line or steer a terminal escaped."""
    return name if name.isprintable() else name.encode("unicode_escape").decode()
