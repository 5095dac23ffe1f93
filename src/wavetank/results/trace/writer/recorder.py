"""Gathers the records of a run, and passes them on in the order of time.

A record is held back for a moment, since others that belong before it may still be on their way.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from wavetank.results.trace.records import PAGING_QUEUE, Batch, Moment, Note, Ordered, Record, What
from wavetank.results.trace.writer.gpu_work import GpuWork
from wavetank.results.trace.writer.host_calls import HostCalls
from wavetank.results.trace.writer.origins import CopyCalls

#: In real nanoseconds: how long any record is held, how long a packet waits for its doorbell, and
#: how long a kernel's start waits for its end.
_DELAY, _PACKET_DELAY, _KERNEL_DELAY = 100_000_000, 500_000_000, 2_000_000_000
#: With more records than this, writing begins at once.
_MOST_HELD = 200_000
_WORK_KINDS = (
    *(What.PACKET, What.KERNEL_PACKET),
    *(What.KERNEL_START, What.KERNEL_END, What.COPY_START, What.COPY_END),
)


class Recorder:
    """Its methods from `add` to `advance` each take a note of `feed`."""

    def __init__(self, write: Callable[[Ordered], None], ioctl_names: dict[int, str]) -> None:
        self._write = write
        self._entries: list[tuple[Any, ...]] = []
        self._batches: list[Batch] = []
        self._gpu, self._host = GpuWork(self._entries.append), HostCalls(ioctl_names)
        self._copies = CopyCalls()
        self._process_names: dict[int, str] = {}
        self._written_ns = self._stamp = 0
        self._starts: dict[int, int] = {}

    def take(self, notes: list[Note]) -> None:
        names = {note[0] for note in notes}
        methods = {it: getattr(self, it, None) or getattr(self._gpu, it) for it in names}
        for note in notes:
            methods[note[0]](*note[1:])

    def close(self) -> None:
        self._flush(everything=True)

    def add(self, entry: tuple[Any, ...]) -> None:
        self._entries.append(entry)

    def process_began(self, process: int, name: str) -> None:
        self._process_names[process] = name

    def host_called(self, process: int, records: bytes) -> None:
        batch, doorbells, copies = self._host.read(process, records)
        self._batches.append(batch)
        self._gpu.note_doorbells(process, doorbells)
        self._copies.note(process, copies)

    def process_ended(self, process: int, time: int, stamp: int) -> None:
        self.add((*Record(What.PROCESS_ENDED, time, stamp, process), "", None))
        self._batches.append(self._host.end(process, time, stamp + 1))

    def advance(self, time: int, stamp: int, starts: dict[int, int]) -> None:
        """It ends each message, with the start of each kernel that is running."""
        self._gpu.now, self._stamp, self._starts = max(self._gpu.now, time), stamp, starts
        self._flush()

    def _flush(self, *, everything: bool = False) -> None:
        now = self._stamp
        everything |= sum(len(batch.rows) for batch in self._batches) > _MOST_HELD
        packet_stamp, kernel_stamp = (
            now - it * (not everything) for it in (_PACKET_DELAY, _KERNEL_DELAY)
        )
        moments = self._gpu.settle(packet_stamp, kernel_stamp, self._starts)
        if self._entries:
            self._batches.append(Batch.of(self._entries))
            self._entries.clear()
        if not self._batches:
            return
        held = Batch.joined(self._batches)
        times, stamps = held.rows["time"], held.rows["stamp"]
        order = np.lexsort((stamps, times))
        count = len(order)
        if not everything:
            limit = min([(self._gpu.now, now), *moments])
            stays = _from(limit, times[order], stamps[order]) | (stamps[order] > now - _DELAY)
            count = int(stays.argmax()) if stays.any() else count
        self._batches = [held.take(order[count:])] if count < len(order) else []
        if count:
            self._emit(held.take(order[:count]))

    def _emit(self, batch: Batch) -> None:
        rows = batch.rows
        # Only a record that came later than any delay allows for is moved by this.
        rows["time"] = np.maximum(rows["time"], self._written_ns)
        self._written_ns = int(rows["time"][-1])
        kinds = rows["what"]
        for place in np.flatnonzero(kinds == What.COPY_START).tolist():
            if not batch.work[place].call and rows["queue"][place] != PAGING_QUEUE:
                self._copies.find(Record(*rows[place].item()), batch.work[place])
        places = np.flatnonzero(np.isin(kinds, _WORK_KINDS))
        work = batch.work[places].tolist()
        rows["call"][places] = [each.call for each in work]
        rows["thread"][places] = [each.thread for each in work]
        self._mark_launches(batch)
        self._write(Ordered.of(batch, self._process_names))

    def _mark_launches(self, batch: Batch) -> None:
        """The name of a call does not always say that it launches a kernel, as in plain HSA."""
        launching = [
            work.call
            for each in (batch, *self._batches)
            for work in each.work[each.rows["what"] == What.KERNEL_PACKET].tolist()
        ]
        rows = batch.rows
        entries = np.flatnonzero((rows["what"] == What.CALL_ENTRY) & (rows["lane"] == 0))
        rows["number"][entries[np.isin(rows["call"][entries], launching)]] = 1


def _from(moment: Moment, times: Any, stamps: Any) -> Any:
    return (times > moment[0]) | (times == moment[0]) & (stamps >= moment[1])
