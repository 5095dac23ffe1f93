"""The trace as Perfetto's track events. An arrow's number is that of the call where it begins."""

import functools
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from wavetank.config import GpuConfig
from wavetank.results.trace.counters import counters_of
from wavetank.results.trace.formats.packing import Column, Output, objects, packed
from wavetank.results.trace.formats.perfetto_tracks import (
    MEMORY_COUNTER,
    PACKET,
    SEQUENCE,
    Track,
    Tracks,
    track,
    wave_place,
)
from wavetank.results.trace.formats.protobuf import (
    FIXED64,
    LENGTH,
    VARINT,
    key,
    long_varints,
    message,
    number,
    short_varints,
    text,
)
from wavetank.results.trace.options import PERFETTO_FILE
from wavetank.results.trace.records import (
    FIRST_FREE_LANE,
    Objects,
    Ordered,
    Part,
    Record,
    Rows,
    What,
    Work,
)

#: Field numbers of TracePacket, TrackEvent and DebugAnnotation, and the types of TrackEvent.
_TIMESTAMP, _EVENT = 8, 11
_ANNOTATION, _TYPE, _TRACK, _NAME, _COUNTER_VALUE, _FLOW = 4, 9, 11, 23, 44, 47
_UNSIGNED, _STRING, _POINTER, _LABEL = 3, 6, 7, 10
_BEGIN, _END, _INSTANT, _COUNTER = 1, 2, 3, 4

_BEGINNINGS = (
    *(What.CALL_ENTRY, What.IOCTL_ENTRY, What.RANGE_BEGIN),
    *(What.KERNEL_START, What.COPY_START),
)
_ENDS = (What.CALL_EXIT, What.IOCTL_EXIT, What.RANGE_END, What.KERNEL_END, What.COPY_END)
_MEMORY = (What.ALLOCATED, What.FREED, What.MAPPED, What.UNMAPPED)
_WAVES_AT_ONCE = 1 << 16

#: What a record's name becomes.
_TITLES = {
    What.IOCTL_ENTRY: "ioctl {}",
    What.PACKET: "submit {}",
    What.KERNEL_PACKET: "submit kernel",
    What.QUEUE_CREATED: "queue created",
    What.QUEUE_DESTROYED: "queue destroyed",
    What.FAULT: "fault: {}",
    What.PROCESS_ENDED: "process ended",
    What.RUNTIME_INITIALIZED: "runtime initialized",
    What.RUNTIME_SHUT_DOWN: "runtime shut down",
    **{what: what.name.lower() + " {}" for what in _MEMORY},
}
#: The fields of a record that are shown beside its event.
_SHOWN = {
    What.KERNEL_START: {"index": "number", "correlation_id": "call"},
    What.COPY_START: {"bytes": "size", "correlation_id": "call"},
    **{it: {"queue": "queue", "packet": "number"} for it in (What.PACKET, What.KERNEL_PACKET)},
    **{it: {"address": "address", "bytes": "size"} for it in _MEMORY},
}


class PerfettoWriter:
    def __init__(self, folder: Path, gpu: GpuConfig) -> None:
        self._gpu, self._tracks = gpu, Tracks(gpu)
        self._file = Output(folder / PERFETTO_FILE)
        #: By GPU and process.
        self._allocated: defaultdict[int, Counter[int]] = defaultdict(Counter)

    def write(self, batch: Ordered) -> None:
        self._tracks.process_names = batch.process_names
        if created := batch.parts.get(What.QUEUE_CREATED):
            self._tracks.queue_kinds |= zip(
                created.rows["queue"].tolist(), created.names, strict=True
            )
        pieces = np.full((len(batch.rows), 3), b"", object)
        for what, part in batch.parts.items():
            pieces[part.places, 0], pieces[part.places, 1] = self._events(what, part)
            if what in (What.KERNEL_START, What.KERNEL_END):
                self._add_counters(what, part, pieces)
        self._add_memory(batch, pieces)
        self._file.write(self._tracks.take_descriptions() + b"".join(pieces.ravel().tolist()))
        if ends := batch.parts.get(What.KERNEL_END):
            for place, work in enumerate(ends.work):
                if work.waves is not None:
                    self._write_waves(ends.rows[place : place + 1], work, work.waves)

    def close(self) -> None:
        self._file.close()

    def _events(self, what: What, part: Part) -> tuple[Objects, Objects | bytes]:
        rows, tracks = part.rows, _tracks_of(what, part.rows)
        self._tracks.use(tracks, rows)
        if what in _ENDS:
            return _packets(rows["time"], _END, tracks), b""
        title = _TITLES.get(what, "{}")
        tails = objects(map(_titles(title), part.names), len(rows))
        if what is What.KERNEL_START:
            tails += objects(map(_shape, part.work), len(rows))
        if what in (What.CALL_ENTRY, What.KERNEL_START):
            linked = np.flatnonzero(rows["number" if what is What.CALL_ENTRY else "call"])
            if len(linked):
                tails[linked] += packed(len(linked), key(_FLOW, FIXED64), rows["call"][linked])
        shown = [
            column
            for label, field in _SHOWN.get(what, {}).items()
            for column in _annotation(label, rows[field])
        ]
        kind = _BEGIN if what in _BEGINNINGS else _INSTANT
        lengths = np.fromiter(map(len, tails.tolist()), np.uint64, len(rows))
        return _packets(rows["time"], kind, tracks, *shown, more=lengths), tails

    def _add_counters(self, what: What, part: Part, pieces: Objects) -> None:
        """A kernel's values stand at its start. A long kernel's are written after its end."""
        is_end = what is What.KERNEL_END
        chosen = np.flatnonzero([bool(work.announced_ns) == is_end for work in part.work])
        rows, work = part.rows[chosen], [part.work[place] for place in chosen.tolist()]
        for index, values in enumerate(counters_of(work, self._gpu)):
            if len(known := np.flatnonzero(~np.isnan(values))):
                times = rows["begin" if is_end else "time"][known]
                samples = self._samples(rows[known], times, index, values[known])
                pieces[part.places[chosen[known]], 2] += samples

    def _add_memory(self, batch: Ordered, pieces: Objects) -> None:
        changing = np.isin(batch.rows["what"], (What.ALLOCATED, What.FREED, What.PROCESS_ENDED))
        for place in np.flatnonzero(changing).tolist():
            row = batch.rows[place : place + 1].copy()
            for agent in self._account(Record(*row.item())):
                row["agent"], total = agent, np.array([self._allocated[agent].total()], float)
                pieces[place, 2] += self._samples(row, row["time"], MEMORY_COUNTER, total)[0]

    def _account(self, record: Record) -> list[int]:
        """Return the GPUs whose memory is concerned. A process's end frees all that it has."""
        if record.what == What.PROCESS_ENDED:
            return [gpu for gpu, held in self._allocated.items() if held.pop(record.process, 0)]
        if record.agent:
            change = record.size if record.what == What.ALLOCATED else -record.size
            self._allocated[record.agent][record.process] += change
        return [record.agent] if record.agent else []

    def _samples(self, rows: Rows, times: Any, index: int, values: Any) -> Objects:
        tracks = track(Track.COUNTER, rows["agent"], index)
        self._tracks.use(tracks, rows)
        return _packets(times, _COUNTER, tracks, key(_COUNTER_VALUE, FIXED64), values)

    def _write_waves(self, end: Rows, work: Work, waves: Rows) -> None:
        title = _titles("{}")(work.name)
        for first in range(0, len(waves), _WAVES_AT_ONCE):
            some = waves[first : first + _WAVES_AT_ONCE]
            places = (some[name].astype(np.uint64) for name in ("compute_unit", "simd", "slot"))
            tracks = track(Track.WAVE_SLOT, end["agent"][0], wave_place(*places))
            self._tracks.use(tracks, np.broadcast_to(end, len(some)))
            starts, ends = (
                some[name] * 1000 // self._gpu.cu.clock_mhz for name in ("start", "end")
            )
            starts = _after_predecessors(starts, ends, tracks)
            group = _annotation("work_group", some["group"])
            both = _packets(starts, _BEGIN, tracks, *group, title), _packets(ends, _END, tracks)
            content = b"".join(np.column_stack(both).ravel().tolist())
            self._file.write(self._tracks.take_descriptions() + content)


def _after_predecessors(starts: Any, ends: Any, tracks: Any) -> Any:
    """The model gives a slot away while its wave's last instruction is still being issued."""
    order = np.argsort(tracks, kind="stable")
    earlier, later = order[:-1], order[1:]
    follows = tracks[earlier] == tracks[later]
    starts[later] = np.maximum(starts[later], ends[earlier] * follows)
    return starts


def _tracks_of(what: What, rows: Rows) -> Any:
    thread, process = track(Track.THREAD, rows["thread"]), track(Track.PROCESS, rows["process"])
    match what:
        case What.RANGE_BEGIN | What.RANGE_END | What.MARK:
            lanes = rows["lane"] * (rows["lane"] >= FIRST_FREE_LANE)
            return track(Track.RANGES, rows["thread"], lanes)
        case What.KERNEL_START | What.KERNEL_END | What.COPY_START | What.COPY_END:
            return track(Track.QUEUE, rows["queue"], rows["lane"])
        case What.QUEUE_CREATED | What.QUEUE_DESTROYED | What.FAULT:
            return track(Track.QUEUE, rows["queue"])
    return np.where(rows["thread"], thread, process)


def _packets(times: Any, kind: int, tracks: Any, *fields: Column, more: Any = 0) -> Objects:
    """Each packet but for its last `more` bytes, which are fields of its event."""
    event = [number(_TYPE, kind) + key(_TRACK, VARINT), long_varints(tracks), *fields]
    event_size = np.full(len(times), _size(event), np.uint64) + more
    head = [key(_TIMESTAMP, VARINT), long_varints(times), SEQUENCE + key(_EVENT, LENGTH)]
    head.append(short_varints(event_size))
    size = short_varints(event_size + _size(head))
    return packed(len(times), key(PACKET, LENGTH), size, *head, *event)


def _size(columns: list[Column]) -> int:
    return sum(len(it) if isinstance(it, bytes) else it.itemsize for it in columns)


def _annotation(label: str, values: Any) -> list[Column]:
    head = text(_LABEL, label) + key(_POINTER if label == "address" else _UNSIGNED, VARINT)
    return [message(_ANNOTATION, head, bytes(8))[:-8], long_varints(values)]


@functools.cache
def _titles(pattern: str) -> Any:
    return functools.lru_cache(maxsize=4096)(lambda name: text(_NAME, pattern.format(name)))


def _shape(work: Work) -> bytes:
    return _extents(*work.shape[:2])


@functools.lru_cache(maxsize=4096)
def _extents(grid: tuple[int, ...], group: tuple[int, ...]) -> bytes:
    return b"".join(
        message(_ANNOTATION, text(_LABEL, label), text(_STRING, " x ".join(map(str, extent))))
        for label, extent in (("grid", grid), ("work_group", group))
    )
