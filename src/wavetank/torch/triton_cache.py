"""Gives Triton a cache where its usual one, in the user's home, cannot be written."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path


def ensure_writable() -> None:
    """Triton would fail, rather than do without. The stand-in lasts as long as this process."""
    if os.environ.keys() & {"TRITON_CACHE_DIR", "TRITON_HOME"}:
        return
    try:
        (usual := Path.home() / ".triton" / "cache").mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=usual).close()
    except (OSError, RuntimeError):
        folder = os.environ["TRITON_CACHE_DIR"] = tempfile.mkdtemp(prefix="wavetank-triton-")
        atexit.register(_remove, folder, os.getpid())


def _remove(folder: str, owner: int) -> None:
    """A forked child leaves it to its parent."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
