"""How a parameter is declared: as a field of its group, with a kind and a description."""

from dataclasses import field
from typing import Any

from wavetank.config.kinds import Count, Kind, Policy, Size

CLOCK = Count(1, 10_000, "MHz")
LINE = Size(32, 256, step=1, power_of_two=True)
WAYS = Count(1, 256)
REPLACEMENT = Policy(("lru", "fifo", "random"))
#: For a delay, and for how long something is occupied.
DELAY, OCCUPIED = Count(0, 100_000, "cycles"), Count(1, 1000, "cycles")
NANOSECONDS = Count(0, 10_000_000, "ns")
BANDWIDTH = Count(1, 1_000_000, "GB/s")
WIDTH = Count(1, 1024, "bytes a cycle")
PERCENT = Count(1, 100, "%")


def parameter(kind: Kind, description: str) -> Any:
    return field(metadata={"kind": kind, "description": description})
