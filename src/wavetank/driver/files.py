"""The files under /dev, /sys and /proc by which a program finds the GPUs. None is on disk."""

import contextlib
import ctypes
import errno
import os
import posixpath
import stat
from collections import defaultdict
from pathlib import Path
from typing import Annotated

from wavetank.driver import linux
from wavetank.driver.calls import require
from wavetank.driver.layout import U64, layout
from wavetank.driver.linux import reopen
from wavetank.driver.protocol import Lookup
from wavetank.driver.sysfs import DRM_MAJOR, Entry, Link, device_files
from wavetank.driver.system import System
from wavetank.driver.topology import Node, topology_files

KFD_DEVICE = os.makedev(235, 0)

#: `lsmod`, which rocminfo runs, complains unless this empty directory is there.
_HOLDERS = "/sys/module/amdgpu/holders"

_FILE, _DIRECTORY, _DEVICE = stat.S_IFREG | 0o444, stat.S_IFDIR | 0o555, stat.S_IFCHR | 0o600
_LINK = stat.S_IFLNK | 0o777


@layout
class _DirectoryEntry(ctypes.Structure):
    d_ino: U64
    d_off: U64
    d_reclen: Annotated[int, ctypes.c_uint16]
    d_type: Annotated[int, ctypes.c_uint8]
    d_name: Annotated[bytes, ctypes.c_char * 256]


def render_device(node: Node) -> int:
    return os.makedev(DRM_MAJOR, node.render_minor)


class Files:
    def __init__(self, system: System) -> None:
        self._shared_memory = system.file.descriptor
        self._devices = {"/dev/kfd": KFD_DEVICE}
        for node in system.nodes:
            self._devices[f"/dev/dri/renderD{node.render_minor}"] = render_device(node)
        self._entries = _entries(system)
        self._directories: defaultdict[str, set[str]] = defaultdict(set)
        self._directories[_HOLDERS] = set()
        for path in (*self._devices, *self._entries, _HOLDERS):
            while path != "/":
                path, name = posixpath.split(path)
                self._directories[path].add(name)

    def open(self, path: str, lookup: Lookup) -> tuple[int, int]:
        """A new descriptor for the path, and its mode, as `protocol.Kind.OPEN` describes them."""
        path = self._resolve(path, follow_last=lookup is not Lookup.LINK)
        mode = self._mode(path)
        if lookup is Lookup.REAL_PATH:
            return _holding(path.encode()), _LINK
        if mode == _DEVICE:
            descriptor = reopen(self._shared_memory)
            os.lseek(descriptor, self._devices[path], os.SEEK_SET)
            return descriptor, mode
        return _holding(self._listing(path) if mode == _DIRECTORY else self._text(path)), mode

    def _resolve(self, path: str, follow_last: bool) -> str:
        """The path without links, `.` or `..`. No link leads through another."""
        resolved, names = "/", path.split("/")
        for count, name in enumerate(names, 1):
            resolved = posixpath.normpath(posixpath.join(resolved, name))
            entry = self._entries.get(resolved)
            if isinstance(entry, Link) and (follow_last or count < len(names)):
                resolved = entry.target
        return resolved

    def _mode(self, path: str) -> int:
        if path in self._entries:
            return _LINK if isinstance(self._entries[path], Link) else _FILE
        if path in self._directories:
            return _DIRECTORY
        require(path in self._devices, errno.ENOENT)
        return _DEVICE

    def _text(self, path: str) -> bytes:
        entry = self._entries[path]
        if isinstance(entry, Link):
            return entry.text(path).encode()
        return (entry if isinstance(entry, str) else entry()).encode()

    def _listing(self, path: str) -> bytes:
        entries = (
            _DirectoryEntry(
                d_ino=number,
                d_reclen=ctypes.sizeof(_DirectoryEntry),
                d_type=stat.S_IFMT(self._mode(f"{path}/{name}")) >> 12,
                d_name=name.encode(),
            )
            for number, name in enumerate(sorted(self._directories[path]), 1)
        )
        return b"".join(map(bytes, entries))


def _holding(content: bytes) -> int:
    descriptor = linux.memory_file("wavetank-sysfs")
    os.pwrite(descriptor, content, 0)
    return descriptor


def _entries(system: System) -> dict[str, Entry]:
    entries: dict[str, Entry] = {
        "/proc/modules": "amdgpu 4096 0 - Live 0x0000000000000000\n" + _other_modules(),
        "/sys/module/amdgpu/coresize": "4096\n",
        "/sys/module/amdgpu/initstate": "live\n",
        "/sys/module/amdgpu/refcnt": "0\n",
    }
    for path, text in topology_files(system.nodes).items():
        entries[f"/sys/class/kfd/kfd/topology/{path}"] = text
        entries[f"/sys/devices/virtual/kfd/kfd/topology/{path}"] = text
    for node, heap in zip(system.nodes, system.device_heaps, strict=True):
        entries |= device_files(node, heap, system.host_heap)
    return entries


def _other_modules() -> str:
    with contextlib.suppress(OSError):
        lines = Path("/proc/modules").read_text().splitlines(keepends=True)
        return "".join(line for line in lines if not line.startswith("amdgpu "))
    return ""
