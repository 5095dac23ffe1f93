"""The environment that puts the shim into a program and its children."""

import os
from collections.abc import Mapping
from pathlib import Path

from wavetank.driver.protocol import SOCKET_VARIABLE
from wavetank.driver.simulation import Managed
from wavetank.errors import WavetankError

SHIM = Path(__file__).with_name("_shim.abi3.so")
TRACER = SHIM.with_name("_tracer.abi3.so")
CHECKER = SHIM.with_name("_checker.abi3.so")
PAGER = SHIM.with_name("_pager.abi3.so")
MARKS = SHIM.with_name("_marks.abi3.so")
#: Where a guest has a copy of it.
GUEST_MARKS = "/dev/wavetank/marks.so"

_SETTINGS = {
    # Rings, signals and pinned memory then come from the driver, and so lie in the shared file.
    "HSA_USERPTR_FOR_PAGED_MEM": "0",
}


def program_environment(
    socket_name: str,
    *,
    traced: bool = False,
    managed: Managed | None = None,
    check_variables: Mapping[str, str] | None = None,
) -> dict[str, str]:
    environment = _inherited() | _SETTINGS | {SOCKET_VARIABLE: socket_name}
    shim = _path_of(SHIM)
    if traced:
        _append(environment, "LD_PRELOAD", _path_of(TRACER), ":")
    if check_variables:
        environment |= check_variables
        _append(environment, "LD_PRELOAD", _path_of(CHECKER), ":")
    if managed:
        environment |= managed.variables
        if managed.needs_pager:
            _append(environment, "LD_PRELOAD", _path_of(PAGER), ":")
    return _with_library(environment, shim)


def guest_environment(socket_name: str) -> dict[str, str]:
    return _with_library(_inherited() | {SOCKET_VARIABLE: socket_name}, GUEST_MARKS)


def _with_library(environment: dict[str, str], library: str) -> dict[str, str]:
    _append(environment, "LD_PRELOAD", library, ":")
    _append(environment, "HSA_TOOLS_LIB", library, " ")
    # AddressSanitizer refuses to start behind a preloaded library, unless told that all is well.
    _append(environment, "ASAN_OPTIONS", "verify_asan_link_order=0", ":")
    # ROCr 6 and later load tools only on request.
    return environment | {"HSA_TOOLS_ROCPROFILER_V1_TOOLS": "1"}


def _inherited() -> dict[str, str]:
    """The environment as wavetank got it: Python adds a locale to `os.environ`."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return dict(entry.split("=", 1) for entry in entries if entry.find("=") > 0)


def _append(environment: dict[str, str], name: str, item: str, separator: str) -> None:
    before = environment.get(name)
    if not before:
        environment[name] = item
    elif item not in before.split(separator):
        environment[name] = before + separator + item


def can_be_preloaded(library: Path) -> bool:
    """Whether the loader's lists, which have no quoting, can hold the library's path."""
    if not library.is_file():
        advice = "install wavetank again, with a C compiler at hand"
        raise WavetankError(f"{library} is missing: {advice}")
    return not any(character in str(library) for character in ' :$"\\')


def _path_of(library: Path) -> str:
    if can_be_preloaded(library):
        return str(library)
    # The descriptor stays open for the whole run.
    return f"/proc/{os.getpid()}/fd/{os.open(library, os.O_RDONLY)}"
