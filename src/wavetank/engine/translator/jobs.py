"""A stretch of code to translate, and its traces in the cache."""

import functools
from pathlib import Path
from typing import NamedTuple

import msgpack
import xxhash

from wavetank.engine.code_cache import Entry
from wavetank.isa.operands import Context
from wavetank.isa.targets import TARGETS

#: The machine code of each trace, by its offset in the stretch.
Traces = list[tuple[int, bytes]]

_PACKAGE = Path(__file__).parents[2]
_SOURCES = ("engine", "ir", "isa")


class Job(NamedTuple):
    code: bytes
    target: str
    mode: int
    first_accumulator: int
    #: Traces with fewer instructions are left out.
    shortest: int

    def cached(self) -> Traces | None:
        content = self._entry().read()
        return None if content is None else msgpack.unpackb(content)

    def translate(self) -> Traces:
        from wavetank.engine.compiler import compile_module
        from wavetank.engine.translator.traces import traces_of

        context = Context(TARGETS[self.target], self.mode, self.first_accumulator)
        modules = traces_of(self.code, context, self.shortest)
        traces = [(offset, compile_module(text)) for offset, text in modules]
        self._entry().write(msgpack.packb(traces))
        return traces

    def _entry(self) -> Entry:
        return Entry("traces", _translator_version() + msgpack.packb(self))


@functools.cache
def _translator_version() -> bytes:
    """Making the IR takes too long for it to be the key, so that has the code that would."""
    digest = xxhash.xxh3_128()
    for path in sorted(it for name in _SOURCES for it in (_PACKAGE / name).rglob("*")):
        if path.suffix in (".py", ".tsv"):
            digest.update(path.read_bytes())
    return digest.digest()
