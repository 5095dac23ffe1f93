"""The checkpoint's one file: a head, compressed blobs, the index, and a tail with a checksum."""

import mmap
import os
import struct
import threading
from pathlib import Path
from typing import BinaryIO

import msgspec
import xxhash
import zstandard

from wavetank.errors import WavetankError
from wavetank.study.checkpoint.records import Blob, Index, inconsistency

FILE_NAME = "checkpoint.wavetank"
FORMAT_VERSION = 1
#: Memory is stored in far smaller pieces. Only the index grows with the run.
LARGEST_BLOB = 16 << 30

_MAGIC, _END_MAGIC = b"wavetank checkpoint\n", b"the end\n"
_HEAD = struct.Struct(f"<{len(_MAGIC)}sI")
#: The index, as a `Blob`. After it come the XXH3-128 of all before, and the end's magic.
_TAIL = struct.Struct("<QQQ")
_CHECKSUM_SIZE = 16
_INLINE_SIZE = 512
#: Beyond so many bytes, speed counts for more than size.
_WELL_COMPRESSED = 64 << 20

Content = Blob | bytes


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.size


def digest(content: bytes | memoryview | mmap.mmap) -> bytes:
    return xxhash.xxh3_128_digest(content)


class Writer:
    """Any thread may add to it. Its first error is raised by `check` and `finish` alone."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._checksum = xxhash.xxh3_128()
        self._size = self._taken = 0
        self._thorough, self._fast = (zstandard.ZstdCompressor(level) for level in (1, -1))
        self._lock = threading.Lock()
        self._error: OSError | None = None
        self._write(_HEAD.pack(_MAGIC, FORMAT_VERSION))

    def add(self, content: bytes | memoryview) -> Content:
        return bytes(content) if len(content) <= _INLINE_SIZE else self._add_blob(content)

    def read(self, content: Content) -> bytes:
        if isinstance(content, bytes):
            return content
        return zstandard.decompress(os.pread(self._file.fileno(), content.stored, content.offset))

    def check(self) -> None:
        if self._error:
            raise self._error

    def finish(self, index: Index) -> None:
        self._taken = 0
        blob = self._add_blob(msgspec.msgpack.encode(index))
        self._write(_TAIL.pack(blob.offset, blob.stored, blob.size))
        self._write(self._checksum.digest() + _END_MAGIC)
        self.check()

    def _add_blob(self, content: bytes | memoryview) -> Blob:
        with self._lock:
            compressor = self._thorough if self._taken < _WELL_COMPRESSED else self._fast
            frame, offset = compressor.compress(content), self._size
            self._taken += len(content)
            self._write(frame)
            return Blob(offset, len(frame), len(content))

    def _write(self, content: bytes) -> None:
        self._checksum.update(content)
        self._size += len(content)
        rest = memoryview(content)
        try:
            while rest and not self._error:
                rest = rest[os.write(self._file.fileno(), rest) :]
        except OSError as error:
            self._error = error


class Checkpoint:
    """One that has been checked from its first byte to its last. `path` is its folder or file."""

    def __init__(self, path: str | os.PathLike[str], *, of_guest: bool = False) -> None:
        self.name = os.fspath(path)
        self.path = _file_in(Path(path))
        try:
            with self.path.open("rb") as file:
                self._check_head(file.read(_HEAD.size))
                self.content = memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
        except OSError as error:
            raise WavetankError(f"cannot read the checkpoint {path}: {error.strerror}") from None
        end = len(self.content) - len(_END_MAGIC) - _CHECKSUM_SIZE
        if end < _HEAD.size + _TAIL.size or self.content[end + _CHECKSUM_SIZE :] != _END_MAGIC:
            raise self.damaged("it is truncated, or its end has been altered")
        self.checksum = digest(self.content[:end])
        if self.checksum != self.content[end : end + _CHECKSUM_SIZE]:
            raise self.damaged("it has been altered, and its checksum does not match")
        packed = self.read(Blob(*_TAIL.unpack_from(self.content, end - _TAIL.size)))
        try:
            self.index = msgspec.msgpack.decode(packed, type=Index)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise self.damaged(f"its index is malformed: {error}") from None
        if reason := inconsistency(self.index):
            raise self.damaged(reason)
        if self.index.guest and not of_guest:
            raise WavetankError(
                f"the checkpoint {path} is of a whole machine: "
                "only `run --full-system --restore-dir` can use it"
            )
        if of_guest and not self.index.guest:
            raise WavetankError(f"the checkpoint {path} was made without --full-system")

    def read(self, content: Content) -> bytes:
        if isinstance(content, bytes):
            return content
        frame = self.content[content.offset : content.offset + content.stored]
        if content.size > LARGEST_BLOB:
            raise self.damaged(
                f"a part of it would unpack to {content.size} bytes; "
                f"wavetank reads up to {LARGEST_BLOB >> 30} GiB"
            )
        try:
            if zstandard.frame_content_size(frame) == content.size:
                return zstandard.decompress(frame)
        except (zstandard.ZstdError, MemoryError):
            pass
        raise self.damaged(f"it has no blob at offset {content.offset}")

    def damaged(self, reason: str) -> WavetankError:
        return WavetankError(f"the checkpoint {self.name} is damaged: {reason}")

    def _check_head(self, head: bytes) -> None:
        if len(head) < _HEAD.size and _MAGIC.startswith(head[: len(_MAGIC)]):
            raise self.damaged("it is truncated")
        if not head.startswith(_MAGIC):
            raise WavetankError(f"{self.path} is not a checkpoint of wavetank")
        _, version = _HEAD.unpack(head)
        if not version:
            raise self.damaged("its format version has been altered")
        if version > FORMAT_VERSION:
            raise WavetankError(
                f"the checkpoint {self.name} has format version {version}, and this wavetank reads "
                f"up to {FORMAT_VERSION}; use a newer wavetank"
            )


def _file_in(path: Path) -> Path:
    if path.is_file():
        return path
    if (path / FILE_NAME).is_file():
        return path / FILE_NAME
    if not path.exists():
        raise WavetankError(f"there is no checkpoint {path}: no such folder")
    if (path / "m5.cpt").exists():
        raise WavetankError(f"{path} is a checkpoint of gem5, which wavetank cannot read")
    raise WavetankError(f"{path} is not a checkpoint of wavetank: it has no {FILE_NAME}")
