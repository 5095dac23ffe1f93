"""A hash of the source that decides what handlers and traces are."""

import functools
import sys

from wavetank.engine.sources import digest_sources

_PACKAGES = ("engine", "ir", "isa")
VERSION = digest_sources(*_PACKAGES)


def is_loaded_whole() -> bool:
    """Whether all the code that has been imported so far is that of `VERSION`."""
    return _is_unchanged_after(len(sys.modules))


@functools.lru_cache(maxsize=1)
def _is_unchanged_after(imports: int) -> bool:
    try:
        return digest_sources(*_PACKAGES) == VERSION
    except OSError:
        return False
