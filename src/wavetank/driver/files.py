"""The files under /dev, /sys and /proc by which a program finds the GPUs. None is on disk."""

import contextlib
import ctypes
import errno
import os
import posixpath
import stat
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from wavetank.driver.calls import Refusal
from wavetank.driver.layout import U64, layout
from wavetank.driver.linux import reopen
from wavetank.driver.topology import Node, topology_files

_DRM_MAJOR = 226
KFD_DEVICE = os.makedev(235, 0)

#: `lsmod`, which rocminfo runs, complains unless this empty directory is there.
_HOLDERS = "/sys/module/amdgpu/holders"

_FILE, _DIRECTORY, _DEVICE = stat.S_IFREG | 0o444, stat.S_IFDIR | 0o555, stat.S_IFCHR | 0o600


@layout
class _DirectoryEntry(ctypes.Structure):
    d_ino: U64
    d_off: U64
    d_reclen: Annotated[int, ctypes.c_uint16]
    d_type: Annotated[int, ctypes.c_uint8]
    d_name: Annotated[bytes, ctypes.c_char * 256]


def render_device(node: Node) -> int:
    return os.makedev(_DRM_MAJOR, node.render_minor)


class Files:
    def __init__(self, nodes: Sequence[Node], shared_memory: int) -> None:
        self._shared_memory = shared_memory
        self._devices = {"/dev/kfd": KFD_DEVICE}
        self._devices |= {f"/dev/dri/renderD{n.render_minor}": render_device(n) for n in nodes}
        self._texts = _texts(nodes)
        self._directories: defaultdict[str, set[str]] = defaultdict(set)
        self._directories[_HOLDERS] = set()
        for path in (*self._devices, *self._texts, _HOLDERS):
            while path != "/":
                path, name = posixpath.split(path)
                self._directories[path].add(name)

    def open(self, path: str) -> tuple[int, int]:
        """A new descriptor for the path, and its mode, as `protocol.Kind.OPEN` describes them."""
        path = posixpath.normpath(path)
        mode = self._mode(path)
        if mode == _DEVICE:
            descriptor = reopen(self._shared_memory)
            os.lseek(descriptor, self._devices[path], os.SEEK_SET)
        else:
            descriptor = os.memfd_create("wavetank-sysfs")
            content = self._texts[path].encode() if mode == _FILE else self._listing(path)
            os.pwrite(descriptor, content, 0)
        return descriptor, mode

    def _mode(self, path: str) -> int:
        kinds = ((self._texts, _FILE), (self._directories, _DIRECTORY), (self._devices, _DEVICE))
        for paths, mode in kinds:
            if path in paths:
                return mode
        raise Refusal(errno.ENOENT)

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


def _texts(nodes: Sequence[Node]) -> dict[str, str]:
    texts = {
        "/proc/modules": "amdgpu 4096 0 - Live 0x0000000000000000\n" + _other_modules(),
        "/sys/module/amdgpu/coresize": "4096\n",
        "/sys/module/amdgpu/initstate": "live\n",
        "/sys/module/amdgpu/refcnt": "0\n",
    }
    for path, text in topology_files(nodes).items():
        texts[f"/sys/class/kfd/kfd/topology/{path}"] = text
        texts[f"/sys/devices/virtual/kfd/kfd/topology/{path}"] = text
    for node in nodes:
        # libdrm tells GPUs apart by the card that it finds beside the render node.
        drm = f"/sys/dev/char/{_DRM_MAJOR}:{node.render_minor}/device/drm"
        texts[f"{drm}/card{node.index}/dev"] = f"{_DRM_MAJOR}:{node.index}\n"
        texts[f"{drm}/renderD{node.render_minor}/dev"] = f"{_DRM_MAJOR}:{node.render_minor}\n"
    return texts


def _other_modules() -> str:
    with contextlib.suppress(OSError):
        lines = Path("/proc/modules").read_text().splitlines(keepends=True)
        return "".join(line for line in lines if not line.startswith("amdgpu "))
    return ""
