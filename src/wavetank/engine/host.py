"""The host's processor, as far as it decides what code is compiled."""

import functools
import os
from typing import NamedTuple

from wavetank.errors import WavetankError

_NEEDED = ("avx2", "fma", "f16c")
_IDENTITY = ("vendor_id", "cpu family", "model", "flags")


class Host(NamedTuple):
    #: Equal on hosts that get the same code.
    identity: str
    #: The LLVM processor name in WAVETANK_HOST_CPU, to compile for in place of the real one.
    forced_cpu: str
    has_avx512: bool


@functools.cache
def host() -> Host:
    facts = {}
    with open("/proc/cpuinfo", encoding="ascii", errors="replace") as lines:
        for line in iter(lines.readline, "\n"):
            name, _, value = line.partition(":")
            facts[name.strip()] = value.strip()
            if not line:
                break
    flags = facts.get("flags", "").split()
    if missing := [flag for flag in _NEEDED if flag not in flags]:
        raise WavetankError(f"wavetank needs an x86-64 processor with {', '.join(missing).upper()}")
    forced = os.environ.get("WAVETANK_HOST_CPU", "")
    identity = forced or " ".join(facts.get(name, "") for name in _IDENTITY)
    return Host(identity, forced, "avx512f" in flags and not forced)
