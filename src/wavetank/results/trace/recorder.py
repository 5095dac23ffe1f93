"""Gathers the records of a run, and passes them on in the order of time.

A record is held back for a moment, since others that belong before it may still be on their way.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path
from time import monotonic_ns
from typing import Any

import numpy as np

from wavetank.device import events
from wavetank.results.trace.gpu_work import GpuWork
from wavetank.results.trace.host_calls import HostCalls
from wavetank.results.trace.origins import CopyCalls
from wavetank.results.trace.records import FIRST_FREE_LANE, Batch, Moment, Ordered, Record, What

#: In real nanoseconds: how long any record is held, and how long a kernel's start waits for its
#: end. Writing begins at once when there are more records than the third.
_DELAY, _KERNEL_DELAY, _MOST_HELD = 200_000_000, 2_000_000_000, 200_000
_WORK_KINDS = (
    *(What.PACKET, What.KERNEL_PACKET),
    *(What.KERNEL_START, What.KERNEL_END, What.COPY_START, What.COPY_END),
)


class Recorder:
    def __init__(self, stream: events.EventStream, write: Callable[[Ordered], None]) -> None:
        self._write = write
        self._entries: list[tuple[Any, ...]] = []
        self._batches: list[Batch] = []
        self._gpu, self._host, self._copies = (
            GpuWork(stream, self._entries.append),
            HostCalls(),
            CopyCalls(),
        )
        self._process_names: dict[int, str] = {}
        #: The lane and the time of each open range, and the lanes that are taken.
        self._ranges: dict[int, tuple[int, int]] = {}
        self._lanes: set[tuple[int, int, int]] = set()
        self._written_ns, self._next_look = 0, monotonic_ns() + 2 * _DELAY
        for kind in (events.RangeBegan, events.RangeEnded, events.Marked):
            stream.subscribe(kind, self._annotated)
        stream.subscribe(events.HostCalls, self._host_called)
        stream.subscribe(events.HostCallsRead, self._host_calls_read)
        stream.subscribe(events.MemoryChanged, self._memory_changed)
        stream.subscribe(events.QueueFailed, self._queue_failed)
        stream.subscribe(events.ProcessEnded, self._process_ended)
        # A front end that has no host never says that its calls have been read.
        for tick in (events.KernelEnded, events.KernelsRunning, events.CopyEnded):
            stream.subscribe(tick, self._look)

    def close(self) -> None:
        self._flush(everything=True)

    def _look(self, event: events.Event) -> None:
        if not self._process_names and monotonic_ns() > self._next_look:
            self._next_look = monotonic_ns() + _DELAY
            self._flush()

    def _host_called(self, event: events.HostCalls) -> None:
        if event.process not in self._process_names:
            self._process_names[event.process] = _name_of(event.process)
        if event.records:
            batch, doorbells, copies = self._host.read(event.process, event.records)
            self._batches.append(batch)
            self._gpu.note_doorbells(event.process, doorbells)
            self._copies.note(event.process, copies)

    def _host_calls_read(self, event: events.HostCallsRead) -> None:
        self._gpu.now = max(self._gpu.now, event.time_ns)
        self._flush()

    def _process_ended(self, event: events.ProcessEnded) -> None:
        record = Record(What.PROCESS_ENDED, event.time_ns, monotonic_ns(), event.process)
        self._entries.append((*record, "", None))
        self._batches.append(self._host.end(event.process, event.time_ns))

    def _annotated(self, event: events.Annotation) -> None:
        what, lane, begin = What.MARK, 0, 0
        owner = event.process, event.thread
        if isinstance(event, events.RangeBegan):
            what, lane = What.RANGE_BEGIN, 0 if event.nested else FIRST_FREE_LANE
            while (*owner, lane) in self._lanes:
                lane += 1
            self._lanes.add((*owner, lane))
            self._ranges[event.id] = lane, event.time_ns
        elif isinstance(event, events.RangeEnded):
            what, (lane, begin) = What.RANGE_END, self._ranges.pop(event.id, (0, event.time_ns))
            self._lanes.discard((*owner, lane))
        moment = event.time_ns, event.stamp_ns
        record = Record(what, *moment, *owner, begin=begin, lane=lane, number=event.id)
        self._entries.append((*record, event.name, None))

    def _memory_changed(self, event: events.MemoryChanged) -> None:
        head = What[event.action.name], event.time_ns, monotonic_ns(), event.process
        agent = 0 if event.gpu is None else event.gpu + 1
        record = Record(*head, agent=agent, address=event.address, size=event.size)
        self._entries.append((*record, event.label, None))

    def _queue_failed(self, event: events.QueueFailed) -> None:
        queue, failure = event.queue, event.failure
        head = What.FAULT, event.time_ns, monotonic_ns(), queue.process.id
        record = Record(*head, agent=queue.gpu + 1, queue=queue.id, address=failure.address or 0)
        self._entries.append((*record, failure.report, None))

    def _flush(self, *, everything: bool = False) -> None:
        now = monotonic_ns()
        crowded = sum(len(batch.rows) for batch in self._batches) > _MOST_HELD
        oldest = now if everything or crowded else now - _DELAY
        moments = self._gpu.settle(oldest, now if everything or crowded else now - _KERNEL_DELAY)
        if self._entries:
            self._batches.append(Batch.of(self._entries))
            self._entries.clear()
        if not self._batches:
            return
        held = Batch.joined(self._batches)
        times, stamps = held.rows["time"], held.rows["stamp"]
        order = np.lexsort((stamps, times))
        count = len(order)
        if not (everything or crowded):
            limit = min([(self._gpu.now, now), *moments])
            stays = _from(limit, times[order], stamps[order]) | (stamps[order] > oldest)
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
            if not batch.work[place].call:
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


def _name_of(process: int) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/comm").read_text(errors="replace").rstrip("\n")
    return "process"
