"""Tells a script's calls from those of PyTorch and Triton, which must not believe in CUDA."""

import functools
import sys
from collections.abc import Callable
from typing import Any

_FRAMEWORKS = ("torch", "triton")


def called_by_framework() -> bool:
    """Whether the caller's own caller is part of one."""
    module = sys._getframe(2).f_globals.get("__name__") or ""
    return module.partition(".")[0] in _FRAMEWORKS


def for_scripts(stand_in: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def either(*arguments: object, **options: object) -> Any:
        return (original if called_by_framework() else stand_in)(*arguments, **options)

    return either
