"""Marks regions and checkpoints in a Python program. Outside `wavetank run` nothing happens."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

_process = ctypes.CDLL(None)


def _call(name: str, *arguments: bytes) -> int:
    function = getattr(_process, name, None)
    return int(function(*arguments)) if function else 0


def push(name: str) -> int:
    return _call("roctxRangePushA", name.encode(errors="replace"))


def pop() -> int:
    return _call("roctxRangePop")


def mark(name: str) -> None:
    _call("roctxMarkA", name.encode(errors="replace"))


@contextmanager
def region(name: str) -> Iterator[None]:
    """The kernels launched meanwhile are those of `--region NAME`. It is also a decorator."""
    push(name)
    try:
        yield
    finally:
        pop()


def checkpoint() -> None:
    """Under `--checkpoint-dir`, put the checkpoint before the next kernel to be launched."""
    _call("wavetank_request_checkpoint")
