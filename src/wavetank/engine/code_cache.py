"""Keeps machine code on disk, under a hash of all that it came from.

An entry cannot be stale, and a damaged, missing or read-only cache only costs time.
"""

import contextlib
import hashlib
import os
import re
import stat
from pathlib import Path

import llvmlite

from wavetank.engine import version
from wavetank.ir.host import host

#: Raise it when the compiler module would make other code from the same IR.
_COMPILER_VERSION = 2
_DIGEST_SIZE = 16
#: Bytes in each kind's folder. About one write in 256 looks whether there are more.
_FOLDER_LIMIT = 1 << 30
#: An entry, or one that was never finished.
_OWN_NAME = re.compile(r"\.?[0-9a-f]{32}")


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
    """What a compiler makes of `source`, on this host."""

    def __init__(self, kind: str, source: bytes) -> None:
        tools = f"{_COMPILER_VERSION} {llvmlite.__version__} {host().identity} "
        self._key = _digest(tools.encode() + source)
        path = cache_directory().joinpath(kind, self._key.hex())
        # A user with no home gets no cache, rather than a folder named `~`.
        self._path = None if path.parts[0] == "~" else path

    def read(self) -> bytes | None:
        return _read(self._path, self._key) if self._path else None

    def write(self, content: bytes) -> None:
        if self._path:
            with contextlib.suppress(OSError):
                _write(self._path, _digest(self._key + content) + content)
                if self._key[0] == 0:
                    trim(self._path.parent, _FOLDER_LIMIT)


class VersionedEntry(Entry):
    """For code whose IR takes too long to make for that to be its key. This version of wavetank
    always makes the same code of `source`.
    """

    def __init__(self, kind: str, source: bytes) -> None:
        super().__init__(kind, version.VERSION + source)

    def write(self, content: bytes) -> None:
        if version.is_loaded_whole():
            super().write(content)


def trim(folder: Path, limit: int) -> None:
    """Keep the entries that were used last, up to `limit` bytes."""
    files = []
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):  # Other runs replace and trim too.
            if _OWN_NAME.fullmatch(path.name):
                facts = path.lstat()
                files.append((max(facts.st_atime, facts.st_mtime), facts.st_size, path))
    for _, size, path in sorted(files, reverse=True):
        if (limit := limit - size) < 0:
            path.unlink(missing_ok=True)


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=_DIGEST_SIZE).digest()


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)


def _read(path: Path, key: bytes) -> bytes | None:
    try:
        with open(path, "rb", opener=_open_without_waiting) as file:
            facts = os.fstat(file.fileno())
            # The file is about to be executed, so another user's is not trusted.
            if facts.st_uid not in (0, os.geteuid()) or not stat.S_ISREG(facts.st_mode):
                return None
            digest, code = file.read(_DIGEST_SIZE), file.read()
    except OSError:
        return None
    return code if digest == _digest(key + code) else None


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Others may read it if the umask lets them, so that root can fill a cache for all users.
    temporary = path.with_name(f".{os.urandom(_DIGEST_SIZE).hex()}")
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        os.replace(temporary, path)
    except OSError:
        os.unlink(temporary)
        raise
