"""Adds up the faults and migrations of managed memory."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any

from wavetank.device.events import PagesMoved, PagingCause
from wavetank.plurals import counted
from wavetank.results.units import amount, duration


def _total(meaning: str, unit: str) -> Any:
    return field(default=0, metadata={"meaning": meaning, "unit": unit})


@dataclass
class PagingTotals:
    gpu_faults: int = _total("Page faults of kernels", "Count")
    host_faults: int = _total("Page faults of the host on pages that a GPU held", "Count")
    bytes_to_gpu: int = _total("Bytes migrated to a GPU", "Byte")
    bytes_to_host: int = _total("Bytes migrated to the host", "Byte")
    prefetched_bytes: int = _total("Bytes of those that were prefetched", "Byte")
    evicted_bytes: int = _total("Bytes of those that were evicted", "Byte")
    busy_ns: int = _total("Nanoseconds that the driver spent on all that", "Count")

    def __bool__(self) -> bool:
        return any(getattr(self, each.name) for each in fields(self))

    def add(self, event: PagesMoved) -> None:
        moved = 0 if event.source == event.destination else event.size
        self.gpu_faults += event.cause is PagingCause.GPU_FAULT
        self.host_faults += event.cause is PagingCause.HOST_FAULT
        self.bytes_to_gpu += moved * (event.destination is not None)
        self.bytes_to_host += moved * (event.destination is None)
        self.prefetched_bytes += moved * (event.cause is PagingCause.PREFETCH)
        self.evicted_bytes += moved * (event.cause is PagingCause.EVICTION)
        self.busy_ns += event.end_ns - event.start_ns

    def sentence(self) -> str:
        evicted = f" ({amount(self.evicted_bytes, 'B')} evicted)" if self.evicted_bytes else ""
        return (
            f"Paging took {duration(self.busy_ns)}: {counted(self.gpu_faults, 'GPU fault')}, "
            f"{counted(self.host_faults, 'host fault')}, {amount(self.bytes_to_gpu, 'B')} to the "
            f"GPU and {amount(self.bytes_to_host, 'B')} back{evicted}."
        )
