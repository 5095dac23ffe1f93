"""Makes the bytes of many records at once."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from wavetank.results.trace.records import Objects

#: Constant bytes, or an array with an element for each record.
Column = Any


def packed(count: int, *columns: Column) -> Objects:
    """For each record, the bytes of its element in each column."""
    pieces = [np.void(it) if isinstance(it, bytes) else it for it in columns if len(it)]
    if not pieces:
        return np.full(count, b"", object)
    table = np.empty(count, [("", piece.dtype) for piece in pieces])
    for name, piece in zip(table.dtype.names or (), pieces, strict=True):
        table[name] = piece
    return table.view(f"V{table.itemsize}").astype(object)


def objects(items: Any, count: int) -> Objects:
    return np.fromiter(items, object, count)


class Output:
    """A new file that is written in whole pieces, so that it can be read at any time."""

    def __init__(self, path: Path, beginning: bytes = b"") -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        self._size = 0
        self.write(beginning)

    def write(self, content: bytes) -> None:
        """A piece that does not fit on the disk is taken back."""
        rest = memoryview(content)
        try:
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        except OSError:
            os.ftruncate(self._descriptor, self._size)
            os.lseek(self._descriptor, self._size, os.SEEK_SET)
            raise
        self._size += len(content)

    def close(self) -> None:
        os.close(self._descriptor)
