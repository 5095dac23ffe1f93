"""A key for the cache where making the IR takes too long: the code that would make it."""

import os
from pathlib import Path

import xxhash

_PACKAGE = Path(__file__).parents[1]


def digest_sources(*packages: str) -> bytes:
    """Take it as that code is loaded, since wavetank may be upgraded during a run."""
    digest = xxhash.xxh3_128()
    for name in packages:
        for folder, folders, files in os.walk(_PACKAGE / name):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for file in sorted(files):
                # An editor's lock is a link to nothing.
                if file.endswith((".py", ".tsv")) and not file.startswith("."):
                    with open(f"{folder}/{file}", "rb", buffering=0) as source:
                        digest.update(source.read())
    return digest.digest()
