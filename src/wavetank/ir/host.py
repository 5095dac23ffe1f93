"""The host's processor, as far as it decides what code is compiled."""

import functools
import os
from itertools import takewhile
from typing import NamedTuple

from wavetank.errors import UsageError

#: In bytes, on every x86-64 processor.
CACHE_LINE, PAGE_SIZE, HUGE_PAGE_SIZE = 64, 4 << 10, 2 << 20

_VARIABLE = "WAVETANK_HOST_CPU"
#: The levels of the x86-64 ABI, each with the flags in /proc/cpuinfo that it adds and that matter.
_LEVELS = {
    "x86-64": (),
    "x86-64-v2": ("sse4_2", "popcnt"),
    "x86-64-v3": ("avx2", "fma", "f16c", "bmi2"),
    "x86-64-v4": ("avx512f", "avx512bw", "avx512dq", "avx512vl"),
}
_IDENTITY = ("vendor_id", "cpu family", "model", "flags")


class Host(NamedTuple):
    #: Equal on hosts that get the same code.
    identity: str
    #: The level in WAVETANK_HOST_CPU, to compile for in place of the real processor.
    forced_cpu: str
    has_avx: bool
    #: With fused multiply-add.
    has_avx2: bool
    has_avx512: bool

    @property
    def vector_size(self) -> int:
        """In bytes."""
        return 64 if self.has_avx512 else 32 if self.has_avx else 16


@functools.cache
def host() -> Host:
    facts = {}
    with open("/proc/cpuinfo", encoding="ascii", errors="replace") as lines:
        for line in iter(lines.readline, "\n"):
            name, _, value = line.partition(":")
            facts[name.strip()] = value.strip()
            if not line:
                break
    flags = set(facts.get("flags", "").split())
    if not (forced := os.environ.get(_VARIABLE, "")):
        identity = " ".join(facts.get(name, "") for name in _IDENTITY)
        return Host(identity, "", "avx" in flags, {"avx2", "fma"} <= flags, "avx512f" in flags)
    possible = list(takewhile(lambda level: flags.issuperset(_LEVELS[level]), _LEVELS))
    if forced not in possible:
        raise UsageError(f"{_VARIABLE} is {forced!r}, and here it can be {', '.join(possible)}")
    is_v3 = forced >= "x86-64-v3"
    return Host(forced, forced, is_v3, is_v3, forced >= "x86-64-v4")
