"""The one form that everything in a trace has before it is written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.void]
Objects = NDArray[np.object_]
Indices = NDArray[np.intp]
#: A time and a stamp.
Moment = tuple[int, int]
#: The agents that a copy goes from and to.
Route = tuple[int, int]
#: Of a launch: its grid; its work-group; its LDS and scratch; its three kinds of registers.
Shape = tuple[tuple[int, ...], ...]
#: See `feed`.
Note = tuple[Any, ...]


class What(IntEnum):
    CALL_ENTRY = 0
    CALL_EXIT = auto()
    IOCTL_ENTRY = auto()
    IOCTL_EXIT = auto()
    RUNTIME_INITIALIZED = auto()
    RUNTIME_SHUT_DOWN = auto()
    RANGE_BEGIN = auto()
    RANGE_END = auto()
    MARK = auto()
    QUEUE_CREATED = auto()
    QUEUE_DESTROYED = auto()
    PACKET = auto()
    KERNEL_PACKET = auto()
    KERNEL_START = auto()
    KERNEL_END = auto()
    COPY_START = auto()
    COPY_END = auto()
    ALLOCATED = auto()
    FREED = auto()
    MAPPED = auto()
    UNMAPPED = auto()
    FAULT = auto()
    PROCESS_ENDED = auto()


class Record(NamedTuple):
    """A field that means nothing for a record's kind is 0."""

    what: int
    #: On the device's clock, and on the host's monotonic clock, which orders equal times.
    time: int
    stamp: int
    process: int
    thread: int = 0
    #: The number of the call; for the GPU's work, of the outermost call that submitted it.
    call: int = 0
    #: For the end of something, the time of its start.
    begin: int = 0
    #: From 1, as rocprofv3 counts. 0 is the host.
    agent: int = 0
    queue: int = 0
    #: Keeps apart what overlaps: a call's depth, or a kernel's place among those of its queue.
    lane: int = 0
    #: A packet's index, a kernel's number, a range's id, or a call's result. For a call's entry,
    #: 1 if it launches a kernel.
    number: int = 0
    #: A kernel object, memory, a copy's destination, or a call's first argument.
    address: int = 0
    source: int = 0
    size: int = 0


RECORD = np.dtype([(name, np.uint64) for name in Record._fields])
#: The driver's migrations are recorded as the copies of this queue, which no real one is.
PAGING_QUEUE = 0
#: A range that was started, and not pushed, is in a lane from this one on.
FIRST_FREE_LANE = 1 << 12


@dataclass(slots=True)
class Work:
    """A packet or a copy. What is known of it grows until its last record is written."""

    name: str
    call: int = 0
    thread: int = 0
    #: Only a kernel has one.
    shape: Shape = ()
    route: Route | None = None
    #: The time of its start, if that was recorded before its end was known.
    announced_ns: int = 0
    instructions: int = 0
    cycles: int = 0
    #: The model's `Counters`, over all compute units.
    totals: bytes = b""
    waves: Rows | None = None


class Batch(NamedTuple):
    """Records, each with its name and perhaps its `Work`."""

    rows: Rows
    names: Objects
    work: Objects

    @classmethod
    def of(cls, entries: Sequence[tuple[Any, ...]]) -> Self:
        """From tuples of a `Record`'s fields, a name and a `Work`."""
        table = np.array(entries, object).reshape(-1, len(Record._fields) + 2)
        rows = table[:, :-2].astype(np.uint64).view(RECORD).ravel()
        return cls(rows, table[:, -2], table[:, -1])

    @classmethod
    def joined(cls, batches: Sequence[Batch]) -> Self:
        words = np.concatenate([batch.rows.view(np.uint64) for batch in batches])
        names = np.concatenate([batch.names for batch in batches])
        return cls(words.view(RECORD), names, np.concatenate([batch.work for batch in batches]))

    def take(self, indices: Indices) -> Batch:
        return Batch(self.rows.take(indices), self.names.take(indices), self.work.take(indices))


class Part(NamedTuple):
    """The records of one kind in a batch, and their places in it."""

    places: Indices
    rows: Rows
    names: list[str]
    work: list[Work]


class Ordered(NamedTuple):
    """What the formats get: records that follow all earlier ones, by their kinds."""

    rows: Rows
    parts: dict[What, Part]
    process_names: dict[int, str]

    @classmethod
    def of(cls, batch: Batch, process_names: dict[int, str]) -> Self:
        kinds, parts = batch.rows["what"].astype(np.uint8), {}
        for kind in np.flatnonzero(np.bincount(kinds)).tolist():
            places = np.flatnonzero(kinds == kind)
            rows, names, work = batch.take(places)
            parts[What(kind)] = Part(places, rows, names.tolist(), work.tolist())
        return cls(batch.rows, parts, process_names)
