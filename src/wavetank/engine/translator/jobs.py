"""A block of code to translate, and its translations in the cache."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import msgpack

from wavetank.engine.code_cache import VersionedEntry

#: Takes an offset from the block's start and a size. Returns the bytes that are there, or fewer.
Read = Callable[[int, int], bytes]

#: How many translations of one block are kept, each for other code around it.
_VARIANTS = 16


class Traces(NamedTuple):
    """A block's translation."""

    #: Each trace's image, by its offset in the block.
    images: Sequence[tuple[int, bytes]]
    #: The images that those call, by name.
    routines: Mapping[str, bytes]
    #: The code that says which registers are live, by its offsets from the block.
    context: Sequence[tuple[int, bytes]]

    def is_valid(self, read: Read) -> bool:
        return all(read(offset, len(code)) == code for offset, code in self.context)


class Surroundings(NamedTuple):
    """The code around a block, which begins at `start`."""

    code: bytes
    start: int

    def read(self, offset: int, size: int) -> bytes:
        first = self.start + offset
        return self.code[first : first + size] if first >= 0 else b""


class Job(NamedTuple):
    code: bytes
    target: str
    mode: int
    first_accumulator: int
    #: Traces with fewer instructions are left out.
    shortest: int
    #: The offsets of the accesses that have been sampled, each with its usual strides.
    strides: tuple[tuple[int, tuple[int, ...]], ...] = ()

    def cached(self, read: Read) -> Traces | None:
        return next((it for it in self._variants() if it.is_valid(read)), None)

    def store(self, traces: Traces) -> None:
        others = (it for it in self._variants() if it.context != traces.context)
        self._entry().write(msgpack.packb([traces, *others][:_VARIANTS]))

    def _variants(self) -> list[Traces]:
        content = self._entry().read()
        return [Traces(*it) for it in msgpack.unpackb(content, use_list=False)] if content else []

    def _entry(self) -> VersionedEntry:
        return VersionedEntry("traces", msgpack.packb(self))
