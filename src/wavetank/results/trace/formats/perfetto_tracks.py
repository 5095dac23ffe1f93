"""Perfetto's tracks. A track's number says what it is, and it is described on first use."""

from enum import IntEnum
from typing import Any

import numpy as np

from wavetank.config import GpuConfig
from wavetank.results.trace.counters import COUNTERS
from wavetank.results.trace.formats.protobuf import message, number, text
from wavetank.results.trace.records import FIRST_FREE_LANE, PAGING_QUEUE, Rows

#: Field numbers of Perfetto's Trace, TracePacket and TrackDescriptor.
PACKET, SEQUENCE = 1, number(10, 1)
_DESCRIPTOR, _UUID, _NAME, _PROCESS, _THREAD, _PARENT, _COUNTER = 60, 1, 2, 3, 4, 5, 8
_ORDERING, _RANK, _EXPLICIT = 11, 12, 3
#: Of its ProcessDescriptor and ThreadDescriptor.
_PID, _TID, _PROCESS_NAME = 1, 2, 6
_KIND_SHIFT, _OWNER_SHIFT = 50, 24
MEMORY_COUNTER = len(COUNTERS)


class Track(IntEnum):
    """A kind of track. Each has an owner and a place."""

    #: The owner is a process or a thread, and a range's place is its lane.
    PROCESS = 1
    THREAD = 2
    RANGES = 3
    #: The owner is a queue, and the place a lane.
    QUEUE = 4
    #: The owner is an agent.
    GPU = 5
    COUNTER = 6
    COMPUTE_UNIT = 7
    WAVE_SLOT = 8


def track(kind: Track, owner: Any, place: Any = 0) -> Any:
    return kind.value << _KIND_SHIFT | owner << _OWNER_SHIFT | place


def wave_place(compute_unit: Any, simd: Any, slot: Any) -> Any:
    return compute_unit << 8 | simd << 4 | slot


class Tracks:
    def __init__(self, gpu: GpuConfig) -> None:
        self._gpu = gpu
        self._known: set[int] = set()
        self._described: list[bytes] = []
        self.process_names: dict[int, str] = {}
        self.queue_kinds: dict[int, str] = {}

    def use(self, tracks: Any, rows: Rows) -> None:
        """Each track is for the record in the same place."""
        for uuid, place in zip(*np.unique(tracks, return_index=True), strict=True):
            if uuid not in self._known:
                self._describe(int(uuid), int(rows["process"][place]), int(rows["agent"][place]))

    def take_descriptions(self) -> bytes:
        described, self._described = self._described, []
        return b"".join(described)

    def _describe(self, uuid: int, process: int, agent: int) -> None:
        if uuid in self._known:
            return
        self._known.add(uuid)
        kind, place = Track(uuid >> _KIND_SHIFT), uuid % (1 << _OWNER_SHIFT)
        owner = uuid % (1 << _KIND_SHIFT) >> _OWNER_SHIFT
        parent, name, rank, details = track(Track.GPU, agent), "", 0, b""
        match kind:
            case Track.PROCESS:
                title = text(_PROCESS_NAME, self.process_names.get(process, "process"))
                parent, details = 0, message(_PROCESS, number(_PID, process), title)
            case Track.THREAD:
                parent = track(Track.PROCESS, process)
                details = message(_THREAD, number(_PID, process), number(_TID, owner))
            case Track.RANGES:
                parent = track(Track.PROCESS, process)
                name = f"roctx {'ranges' if place < FIRST_FREE_LANE else 'started'}, thread {owner}"
            case Track.GPU:
                parent, name = 0, f"GPU {agent - 1} ({self._gpu.name})"
                details = number(_ORDERING, _EXPLICIT)
            case Track.QUEUE if owner == PAGING_QUEUE:
                name = "paging"
            case Track.QUEUE:
                name, rank = f"queue {owner} ({self.queue_kinds.get(owner, 'compute')})", owner
            case Track.COUNTER:
                name = "allocated bytes" if place == MEMORY_COUNTER else COUNTERS[place].name
                rank, details = (1 << 24) + place, message(_COUNTER)
            case Track.COMPUTE_UNIT:
                name, rank = f"compute unit {place}", (2 << 24) + place
            case Track.WAVE_SLOT:
                parent = track(Track.COMPUTE_UNIT, agent, place >> 8)
                name = f"SIMD {place >> 4 & 15}, slot {place & 15}"
        if parent:
            self._describe(parent, process, agent)
            details += number(_PARENT, parent)
        details += (text(_NAME, name) if name else b"") + (number(_RANK, rank) if rank else b"")
        descriptor = message(_DESCRIPTOR, number(_UUID, uuid), details)
        self._described.append(message(PACKET, SEQUENCE, descriptor))
