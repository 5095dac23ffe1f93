"""Tells a script's calls from those of PyTorch and Triton, which must not believe in CUDA."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

_FRAMEWORKS = ("torch", "triton", "wavetank")
#: It evaluates the calls in a compiled function on the script's behalf.
_DEPUTY = "torch._dynamo.variables.torch"


def is_framework(module_globals: Mapping[str, Any]) -> bool:
    module = module_globals.get("__name__") or ""
    return module.partition(".")[0] in _FRAMEWORKS and module != _DEPUTY


def called_by_framework() -> bool:
    """Whether the caller's own caller is part of one."""
    caller = sys._getframe(1).f_back
    return caller is None or is_framework(caller.f_globals)


def for_scripts(stand_in: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def either(*arguments: object, **options: object) -> Any:
        return (original if called_by_framework() else stand_in)(*arguments, **options)

    return either
