"""What a launch reads without its waves' asking: its code and arguments; and how it is watched."""

import contextlib
from typing import NamedTuple

from wavetank.device.kernels import Kernel
from wavetank.device.loaded_symbols import segments_around
from wavetank.engine.address_space import AddressSpace, BadAddress, Mapping, RemoteMemory
from wavetank.engine.program import fetch
from wavetank.engine.watch import Watch
from wavetank.study.checkpoint.file import digest
from wavetank.study.checkpoint.records import LARGEST_AREA, PAGE, Signature
from wavetank.study.machine.job import Job, coarse_granule
from wavetank.study.machine.kernel_code import BARE_CODE_SIZE

#: The runtime cuts many small buffers from a mapping of this size.
_SHARED_MAPPING = 2 << 20
#: It may keep the pattern of a fill in a page of the heap, of which the rest differs in each run.
_LONGEST_PATTERN = 128


class Code(NamedTuple):
    """A loaded code object: all its addresses, and the digest of what cannot be written."""

    extent: range
    digest: bytes


class Codes:
    """Reads each code object once, until instructions may have changed."""

    def __init__(self, space: AddressSpace) -> None:
        self._space = space
        self._version = space.code_version
        self._by_kernel: dict[Kernel, Code] = {}
        self._by_extent: dict[range, Code] = {}

    def of(self, kernel: Kernel) -> Code:
        if self._version != self._space.code_version:
            self._version, self._by_kernel, self._by_extent = self._space.code_version, {}, {}
        if kernel not in self._by_kernel:
            segments = segments_around(self._space, kernel.address) if kernel.symbol else []
            if not segments:
                ends = kernel.address, kernel.entry
                segments = [(range(min(ends), max(ends) + BARE_CODE_SIZE), False)]
            extent = range(segments[0][0].start, max(it.stop for it, _ in segments))
            if extent not in self._by_extent:
                fixed = b"".join(self._digest(it) for it, writable in segments if not writable)
                self._by_extent[extent] = Code(extent, digest(fixed))
            self._by_kernel[kernel] = self._by_extent[extent]
        return self._by_kernel[kernel]

    def signature(self, job: Job) -> Signature:
        launch, arguments = job.launch, b"unreadable"
        with contextlib.suppress(BadAddress):  # The kernel will fault by itself.
            arguments = digest(job.arguments())
        sizes = launch.grid, launch.group, launch.lds_size, launch.scratch_size
        code = self.of(job.submission.kernel).digest
        return Signature(code, launch.kernel_object, *sizes, arguments)

    def _digest(self, addresses: range) -> bytes:
        with contextlib.suppress(BadAddress):
            return digest(fetch(self._space, addresses.start, len(addresses)))
        return b""


def close_granule(mapping: Mapping, *, timed: bool) -> int:
    """Small buffers are told apart where another launch or the host may use the next one."""
    is_shared = mapping.size <= _SHARED_MAPPING and (timed or not mapping.exclusive)
    return PAGE if is_shared or mapping.size > LARGEST_AREA else coarse_granule(mapping)


def watch_closely(job: Job, *, timed: bool) -> Watch:
    single_bytes = iter(range(_LONGEST_PATTERN if job.submission.number is None else 0))

    def granule(mapping: Mapping) -> int:
        is_borrowed = isinstance(mapping.backing, RemoteMemory) and mapping.size <= 2 * PAGE
        if is_borrowed and next(single_bytes, None) is not None:
            return 1
        return close_granule(mapping, timed=timed)

    return job.watch(granule)
