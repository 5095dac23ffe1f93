"""C++ names as they are written in source, by the C++ runtime's own demangler."""

import ctypes
from collections.abc import Callable
from functools import cache


@cache
def _demangler() -> Callable[[str], str | None]:
    try:
        runtime = ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return lambda name: None
    function = runtime["__cxa_demangle"]
    function.argtypes = (ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
    function.restype = ctypes.c_void_p
    free = ctypes.CDLL(None).free
    free.argtypes = (ctypes.c_void_p,)

    def call(name: str) -> str | None:
        text = function(name.encode(errors="replace"), None, None, None)
        if text is None:
            return None
        try:
            return ctypes.string_at(text).decode(errors="replace")
        finally:
            free(text)

    return call


def demangle(name: str) -> str:
    """The C++ spelling of a symbol. Any other name, or one too hard to read, is left as it is."""
    if not name.startswith("_Z"):
        return name
    demangler = _demangler()
    # Before GCC 13 the runtime misreads the code for _Float16, but knows the one for half.
    return demangler(name.replace("DF16_", "Dh")) or demangler(name) or name
