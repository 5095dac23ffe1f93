"""`profile.zip`: what each instruction of each timed kernel did, over all the kernel's calls.

Its `profile.json` names code objects and source files in the same archive. They are kept because
the user will have changed both by the time that two runs are compared.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from wavetank.binary.code_object import CodeObject
from wavetank.binary.errors import BadBinary
from wavetank.config import GpuConfig
from wavetank.device.events import CodeLoaded, EventStream, KernelEnded
from wavetank.engine.address_space import AddressSpace, BadAddress
from wavetank.engine.program import fetch
from wavetank.isa.decoder import LONGEST_INSTRUCTION
from wavetank.timing.counters import SITE_COUNTERS

if TYPE_CHECKING:
    from wavetank.device.kernels import Kernel

FORMAT_VERSION = 1
CONTENTS = "profile.json"

#: Kernels of one name are told apart by this much of their code.
_COMPARED_BYTES = 4096
#: A kernel whose arguments are preloaded is entered this far in.
_ENTRIES = (0, 256)
_LARGEST_SOURCE = 4 << 20
_LIBRARY = re.compile(
    r"^/usr/(include|lib)/|^/opt/rocm|/include/(hip|c\+\+)/|/lib/clang/|/triton/language/"
)


def is_library(file: str) -> bool:
    """Whether a source file is the compiler's or the runtime's, and not the user's."""
    return bool(_LIBRARY.search(file))


class _KernelProfile:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.calls = kernel, 0
        #: For each instruction, by its distance from the kernel's entry: its row, and its bytes.
        self.rows: dict[int, int] = {}
        self.code: list[bytes] = []
        self.counts = np.zeros((0, len(SITE_COUNTERS)), np.uint64)
        self._last: tuple[bytes, NDArray[np.intp]] = b"", np.empty(0, np.intp)

    def add(self, sites: NDArray[np.void], entry: int, space: AddressSpace) -> None:
        words = sites.view(np.uint64).reshape(len(sites), -1)
        offsets = (words[:, -1] - entry).view(np.int64)
        if (key := offsets.tobytes()) != self._last[0]:
            self._last = key, self._places(offsets.tolist(), entry, space)
        self.counts[self._last[1]] += words[:, :-1]
        self.calls += 1

    def _places(self, offsets: list[int], entry: int, space: AddressSpace) -> NDArray[np.intp]:
        for offset in offsets:
            if offset not in self.rows:
                self.rows[offset] = len(self.code)
                self.code.append(_read(space, entry + offset, LONGEST_INSTRUCTION))
        if missing := len(self.code) - len(self.counts):
            self.counts = np.pad(self.counts, ((0, missing), (0, 0)))
        return np.array([self.rows[offset] for offset in offsets], np.intp)


class Profile:
    def __init__(self, gpu: GpuConfig, events: EventStream) -> None:
        self._gpu = gpu
        self._profiles: dict[tuple[str, bytes], _KernelProfile] = {}
        self._by_kernel: weakref.WeakKeyDictionary[Kernel, _KernelProfile]
        self._by_kernel = weakref.WeakKeyDictionary()
        self._code_objects: dict[bytes, None] = {}
        self._seen: weakref.WeakValueDictionary[int, NDArray[np.void]]
        self._seen = weakref.WeakValueDictionary()
        events.subscribe(KernelEnded, self._kernel_ended)
        events.subscribe(CodeLoaded, lambda event: self._code_objects.setdefault(event.content))

    def write(self, path: Path) -> None:
        import zipfile

        homes = self._find_code_objects()
        used = list(dict.fromkeys(content for content, _ in homes.values()))
        sources = {name: text for content in used for name, text in _sources_of(content).items()}
        kernels = [self._describe(each, homes.get(each), used) for each in self._profiles.values()]
        contents = {
            "format_version": FORMAT_VERSION,
            "counters": SITE_COUNTERS,
            "kernels": kernels,
            "sources": list(sources),
        }
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(CONTENTS, json.dumps(contents))
            for number, content in enumerate(used):
                archive.writestr(f"code/{number}", content)
            for number, text in enumerate(sources.values()):
                archive.writestr(f"sources/{number}", text)

    def _kernel_ended(self, event: KernelEnded) -> None:
        dispatch, kernel = event.dispatch, event.dispatch.kernel
        sites = dispatch.timing.by_instruction if dispatch.timing else None
        if dispatch.number is None or sites is None or not len(sites):
            return
        if dispatch.treatment == "sampled":
            # It has the sites of the kernel that it is estimated from, which count once.
            if id(sites) in self._seen or int(sites[0]["address"]) - kernel.entry not in _ENTRIES:
                return
            self._seen[id(sites)] = sites
        space = dispatch.origin.process.space
        if (profile := self._by_kernel.get(kernel)) is None:
            code = hashlib.sha256(_read(space, kernel.entry, _COMPARED_BYTES)).digest()
            key = kernel.name, bytes(kernel.descriptor) + code
            profile = self._profiles.setdefault(key, _KernelProfile(kernel))
            self._by_kernel[kernel] = profile
        profile.add(sites, kernel.entry, space)

    def _find_code_objects(self) -> dict[_KernelProfile, tuple[bytes, int]]:
        """For each kernel that has a line table: its code object, and its entry in that."""
        homes = {}
        for content in self._code_objects:
            with contextlib.suppress(BadBinary):
                code_object = CodeObject(content)
                for profile in self._profiles.values():
                    kernel = code_object.kernels.get(profile.kernel.symbol or "")
                    if kernel and _has_code(code_object, kernel.entry, profile):
                        homes[profile] = content, kernel.entry
        return homes

    def _describe(
        self, profile: _KernelProfile, home: tuple[bytes, int] | None, used: list[bytes]
    ) -> dict[str, object]:
        kernel = profile.kernel
        return {
            "name": kernel.name,
            "symbol": kernel.symbol,
            "calls": profile.calls,
            "vgprs": kernel.descriptor.allocated_vgprs(self._gpu.target),
            "sgprs": kernel.descriptor.allocated_sgprs(),
            "code_object": home and used.index(home[0]),
            "entry": home and home[1],
            "offsets": list(profile.rows),
            "code": [code.hex() for code in profile.code],
            "counts": profile.counts.tolist(),
        }


def _read(space: AddressSpace, address: int, size: int) -> bytes:
    try:
        return fetch(space, address, size)
    except BadAddress:
        return b""


def _has_code(code_object: CodeObject, entry: int, profile: _KernelProfile) -> bool:
    """Only the first dword of each is sure to be part of the instruction."""
    return all(
        code_object.bytes_from(entry + offset)[:4] == code[:4]
        for offset, code in zip(profile.rows, profile.code, strict=True)
    )


def _sources_of(content: bytes) -> dict[str, bytes]:
    from wavetank.binary.line_table import source_files

    sources = {}
    with contextlib.suppress(BadBinary):
        for name in source_files(content):
            path = Path(name)
            with contextlib.suppress(OSError):
                is_wanted = path.is_file() and not is_library(name)
                if is_wanted and path.stat().st_size <= _LARGEST_SOURCE:
                    sources[name] = path.read_bytes()
    return sources
