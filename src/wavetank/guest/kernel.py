"""A Linux kernel's image, and those of its modules that the guest needs."""

import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from ctypes import c_char, c_uint8, sizeof
from pathlib import Path
from typing import Annotated, Any

import zstandard

from wavetank.driver.layout import U16, layout
from wavetank.errors import WavetankError
from wavetank.guest.structures import Packed

#: In the order of their loading. Each may be built in instead.
_WANTED = ("virtio_pci", "virtio_console", "virtiofs", "overlay", "amdgpu")
_SECTOR = 0x200
_SIGNATURE_MARK, _TRACE_SITES = b"~Module signature appended~\n", b"__mcount_loc\0"
_DEPENDENCIES = re.compile(rb"\0depends=([^\0]*)\0")
_MODULE = re.compile(r"(.+)\.ko(|\.xz|\.gz|\.zst)")
_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".ko": bytes,
    ".xz": lzma.decompress,
    ".gz": gzip.decompress,
    ".zst": lambda packed: zstandard.ZstdDecompressor().decompressobj().decompress(packed),
}


@layout
class _BootHeader(Packed):
    """From Linux's x86 boot protocol."""

    boot_sector: Annotated[Any, c_uint8 * _SECTOR]
    jump: U16
    magic: Annotated[bytes, c_char * 4]
    protocol: U16
    unused: Annotated[Any, c_uint8 * 6]
    #: From the end of the boot sector.
    version_offset: U16


def release_of(image: Path) -> str:
    """What `uname -r` says under this kernel."""
    try:
        with image.open("rb") as file:
            start = file.read(_SECTOR + (1 << 16))
    except OSError as error:
        raise WavetankError(f"cannot read the kernel {image}: {error.strerror}") from None
    header = _BootHeader.from_buffer_copy(start.ljust(sizeof(_BootHeader), b"\0"))
    words = start[_SECTOR + header.version_offset :].partition(b"\0")[0].split()
    if header.magic != b"HdrS" or not words:
        raise WavetankError(f"{image} is not a kernel for x86: give a vmlinuz or a bzImage")
    return os.fsdecode(words[0])


def modules_for(image: Path, replacements: Path | None) -> dict[str, bytes]:
    """The modules by their names, each after those that it depends on."""
    if replacements and not replacements.is_dir():
        raise WavetankError(f"cannot take modules from {replacements}: it is not a folder")
    own = _module_folder(image)
    files = dict(_modules_in(own) if own else ())
    if replacements:
        if not (replaced := dict(_modules_in(replacements))):
            raise WavetankError(f"{replacements} holds no kernel module")
        files |= replaced
    modules: dict[str, bytes] = {}
    begun: set[str] = set()

    def add(name: str) -> None:
        if name in files and name not in begun:
            begun.add(name)
            content = _read(files[name])
            listed = _DEPENDENCIES.search(content)
            for other in listed[1].decode(errors="replace").split(",") if listed else ():
                add(other.replace("-", "_"))
            modules[name] = content

    for name in _WANTED:
        add(name)
    return modules


def is_signed(module: bytes) -> bool:
    return module.endswith(_SIGNATURE_MARK)


def without_trace_sites(module: bytes) -> bytes:
    """The same code, with no signature, and with its list of places for ftrace under another name.

    Linux searches all of a module's symbols for each such place. For amdgpu under software
    emulation that takes longer than all the rest of the boot.
    """
    before, found, after = module.removesuffix(_SIGNATURE_MARK).rpartition(_TRACE_SITES)
    return before + found.upper() + after


def _module_folder(image: Path) -> Path | None:
    """Beside an installed or unpacked kernel, or else the tree that it was built in."""
    release, image = release_of(image), image.resolve()
    if image.parent.parts[-3:] == ("arch", "x86", "boot"):
        return image.parents[3]
    if image.with_name("modules.order").exists():
        return image.parent
    roots = (image.parent, image.parent.parent, Path("/"))
    places = (root / lib / "modules" / release for root in roots for lib in ("lib", "usr/lib"))
    return next((place for place in places if place.is_dir()), None)


def _modules_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """By the names of their folders, so that those in `updates` come after those in `kernel`."""
    for parent, _, names in sorted(os.walk(folder)):
        for found in filter(None, map(_MODULE.fullmatch, names)):
            yield found[1].replace("-", "_"), Path(parent, found[0])


def _read(module: Path) -> bytes:
    try:
        return _DECOMPRESSORS[module.suffix](module.read_bytes())
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zstandard.ZstdError) as error:
        raise WavetankError(f"cannot read the module {module}: {error}") from None
