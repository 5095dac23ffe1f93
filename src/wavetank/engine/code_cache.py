"""Keeps machine code on disk, under a hash of all that it came from.

An entry cannot be stale, and a damaged, missing or read-only cache only costs time.
"""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

import llvmlite

from wavetank.ir.host import host

#: Raise it when the compiler module would make other code from the same IR.
_COMPILER_VERSION = 2
_DIGEST_SIZE = 16


def cache_directory() -> Path:
    if chosen := os.environ.get("WAVETANK_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "wavetank")


def machine_code(text: str, kind: str) -> bytes:
    """The code for a module of IR, from the cache's folder `kind` or else compiled into it."""
    entry = Entry(kind, text.encode())
    if code := entry.read():
        return code
    from wavetank.engine.compiler import compile_module

    entry.write(code := compile_module(text))
    return code


class Entry:
    """What the compiler makes of `source`, on this host."""

    def __init__(self, kind: str, source: bytes) -> None:
        tools = f"{_COMPILER_VERSION} {llvmlite.__version__} {host().identity} "
        self._key = _digest(tools.encode() + source)
        self._path = cache_directory() / kind / self._key.hex()

    def read(self) -> bytes | None:
        return _read(self._path, self._key)

    def write(self, content: bytes) -> None:
        with contextlib.suppress(OSError):
            _write(self._path, _digest(self._key + content) + content)


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=_DIGEST_SIZE).digest()


def _read(path: Path, key: bytes) -> bytes | None:
    try:
        with path.open("rb") as file:
            # The file is about to be executed, so another user's is not trusted.
            if os.fstat(file.fileno()).st_uid not in (0, os.geteuid()):
                return None
            digest, code = file.read(_DIGEST_SIZE), file.read()
    except OSError:
        return None
    return code if digest == _digest(key + code) else None


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        os.replace(temporary, path)
    except OSError:
        os.unlink(temporary)
        raise
