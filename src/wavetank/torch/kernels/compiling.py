"""From a kernel's text to a code object, which is kept on disk.

A warm run does not import Triton, whose own cache hashes half a gigabyte before its first answer.
"""

import hashlib
import linecache
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import msgpack

from wavetank.engine.code_cache import Entry
from wavetank.torch.versions import VERSIONS

_LIBRARY = Path(__file__).with_name("library.py")
_LIBRARY_DIGEST = hashlib.blake2b(_LIBRARY.read_bytes()).hexdigest()


class Source(NamedTuple):
    name: str
    #: Each parameter's name and Triton type. A final `:16` promises a multiple of 16.
    parameters: tuple[tuple[str, str], ...]
    body: str
    waves: int

    @property
    def text(self) -> str:
        names = ", ".join(name for name, _ in self.parameters)
        return f"def {self.name}({names}):\n{textwrap.indent(self.body, '    ')}\n"


class Compiled(NamedTuple):
    code_object: bytes
    lds: int


def compiled(source: Source, target: str) -> Compiled:
    recipe = repr((VERSIONS["triton"], _LIBRARY_DIGEST, target, source)).encode()
    entry = Entry("operators", recipe)
    if content := entry.read():
        return Compiled(*msgpack.unpackb(content))
    digest = hashlib.blake2b(recipe, digest_size=16).hexdigest()
    result = _compile(source, target, f"<{source.name} {digest}>")
    entry.write(msgpack.packb(result))
    return result


def _compile(source: Source, target: str, file_name: str) -> Compiled:
    from wavetank.torch.kernels import library
    from wavetank.torch.private.triton_compiler import compile_function

    # Triton reads a function's text back through `inspect`.
    linecache.cache[file_name] = (0, None, source.text.splitlines(keepends=True), file_name)
    # A kernel may have the name of a function of the library that it calls.
    scope: dict[str, Any] = {}
    exec(compile(source.text, file_name, "exec"), vars(library), scope)
    return Compiled(*compile_function(scope[source.name], source.parameters, target, source.waves))
