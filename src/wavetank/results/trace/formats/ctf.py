"""The trace in CTF 1.8, with LTTng-HSA's names for the events that it has too.

All events are in one stream, so a reader keeps the order of those that have the same time.
"""

import functools
import struct
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wavetank.config import GpuConfig
from wavetank.results.trace.counters import COUNTERS, counters_of
from wavetank.results.trace.formats.packing import Column, Output, objects, packed
from wavetank.results.trace.options import ANALYSES_FILE, CTF_FILES, CTF_FOLDER
from wavetank.results.trace.records import Objects, Ordered, Part, Rows, What


class Field(NamedTuple):
    name: str
    #: One of the metadata's types.
    type: str
    #: The record's field that it holds. A string holds the record's name.
    source: str = ""


_AGENT, _QUEUE = Field("agent_handle", "hex64", "agent"), Field("queue_id", "u64", "queue")
_NAME, _PACKET = Field("name", "string"), Field("packet_id", "u64", "number")
_KERNEL = Field("kernel_object", "hex64", "address"), Field("kernel_name", "string")
_RANGE = _NAME, Field("range_id", "u64", "number")
_ADDRESS, _SIZE = Field("address", "hex64", "address"), Field("size", "u64", "size")
_MEMORY = _ADDRESS, _SIZE, Field("kind", "string"), _AGENT
_ENDS = Field("source", "hex64", "source"), Field("destination", "hex64", "address")
_COPY = _NAME, _AGENT, _QUEUE, *_ENDS, _SIZE

EVENTS: dict[What, tuple[str, tuple[Field, ...]]] = {
    What.RUNTIME_INITIALIZED: ("hsa_runtime:runtime_initialized", ()),
    What.RUNTIME_SHUT_DOWN: ("hsa_runtime:runtime_shut_down", ()),
    What.CALL_ENTRY: ("hsa_runtime:function_entry", (_NAME,)),
    What.CALL_EXIT: ("hsa_runtime:function_exit", (_NAME,)),
    What.QUEUE_CREATED: ("hsa_runtime:queue_created", (_AGENT, _QUEUE)),
    What.QUEUE_DESTROYED: ("hsa_runtime:queue_destroyed", (_QUEUE,)),
    What.PACKET: (
        "hsa_runtime:aql_packet_submitted",
        (_PACKET, Field("packet_type", "string"), _AGENT, _QUEUE),
    ),
    What.KERNEL_PACKET: (
        "hsa_runtime:aql_kernel_dispatch_packet_submitted",
        (_PACKET, _AGENT, _QUEUE, *_KERNEL),
    ),
    What.KERNEL_START: ("hsa_runtime:kernel_start", (*_KERNEL, _AGENT, _QUEUE)),
    What.KERNEL_END: ("hsa_runtime:kernel_end", (*_KERNEL, _AGENT, _QUEUE)),
    What.COPY_START: ("wavetank:copy_start", _COPY),
    What.COPY_END: ("wavetank:copy_end", _COPY),
    What.RANGE_BEGIN: ("roctx:range_begin", _RANGE),
    What.RANGE_END: ("roctx:range_end", _RANGE),
    What.MARK: ("roctx:mark", (_NAME,)),
    What.IOCTL_ENTRY: ("wavetank:ioctl_entry", (_NAME, Field("command", "hex64", "address"))),
    What.IOCTL_EXIT: ("wavetank:ioctl_exit", (_NAME, Field("error", "s32", "number"))),
    What.ALLOCATED: ("wavetank:memory_allocated", _MEMORY),
    What.FREED: ("wavetank:memory_freed", _MEMORY),
    What.MAPPED: ("wavetank:memory_mapped", _MEMORY),
    What.UNMAPPED: ("wavetank:memory_unmapped", _MEMORY),
    What.FAULT: ("wavetank:fault", (_AGENT, _QUEUE, _ADDRESS, Field("report", "string"))),
    What.PROCESS_ENDED: ("wavetank:process_ended", ()),
}
#: By whether the counter is whole: the event's number, and the type of its value.
_COUNTER_EVENTS = {True: (100, "uint64", "u64"), False: (101, "float64", "f64")}
_TYPES = {"u64": "<u8", "hex64": "<u8", "s32": "<i4", "f64": "<f8"}

_PACKET_HEAD, _MAGIC = struct.Struct("<II4Q"), 0xC1FC1FC1
_PREAMBLE = """/* CTF 1.8 */
typealias integer { size = 16; align = 8; signed = false; } := u16;
typealias integer { size = 32; align = 8; signed = false; } := u32;
typealias integer { size = 32; align = 8; signed = true; } := s32;
typealias integer { size = 64; align = 8; signed = false; } := u64;
typealias integer { size = 64; align = 8; signed = false; base = 16; } := hex64;
typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := f64;

trace {
    major = 1; minor = 8; byte_order = le;
    packet.header := struct { u32 magic; u32 stream_id; };
};
env { domain = "ust"; tracer_name = "wavetank"; tracer_major = 1; tracer_minor = 0; };
clock { name = "device"; description = "The simulated GPUs' clock"; freq = 1000000000; };
typealias integer { size = 64; align = 8; signed = false; map = clock.device.value; } := time64;

stream {
    id = 0;
    packet.context := struct {
        time64 timestamp_begin; time64 timestamp_end; u64 content_size; u64 packet_size;
    };
    event.header := struct { u16 id; time64 timestamp; };
    event.context := struct { s32 _vpid; s32 _vtid; u64 _correlation_id; };
};
"""


class CtfWriter:
    def __init__(self, folder: Path, gpu: GpuConfig) -> None:
        self._gpu = gpu
        metadata, stream = (folder / CTF_FOLDER / name for name in CTF_FILES)
        metadata.parent.mkdir(exist_ok=True)
        metadata.write_text(_metadata())
        (folder / ANALYSES_FILE).write_bytes((files(__package__) / ANALYSES_FILE).read_bytes())
        self._stream = Output(stream)

    def write(self, batch: Ordered) -> None:
        pieces = np.empty((len(batch.rows), 3), object)
        for what, part in batch.parts.items():
            before, text, after = _event(what, part)
            if what is What.KERNEL_END:
                after += self._counters(part)
            for column, piece in enumerate((before, text, after)):
                pieces[part.places, column] = piece
        content, times = b"".join(pieces.ravel().tolist()), batch.rows["time"]
        bits = 8 * (_PACKET_HEAD.size + len(content))
        self._stream.write(_PACKET_HEAD.pack(_MAGIC, 0, times[0], times[-1], bits, bits) + content)

    def close(self) -> None:
        self._stream.close()

    def _counters(self, ends: Part) -> Objects:
        events = np.full(len(ends.rows), b"", object)
        for index, values in enumerate(counters_of(ends.work, self._gpu)):
            if len(places := np.flatnonzero(~np.isnan(values))):
                counter, rows = COUNTERS[index], ends.rows[places]
                number, _, kind = _COUNTER_EVENTS[counter.is_whole]
                label = struct.pack("<I", index) + _string(counter.name)
                fields = rows["address"], label, values[places].astype(_TYPES[kind])
                events[places] += packed(len(rows), *_head(number, rows), *fields)
        return events


def _head(number: int, rows: Rows) -> list[Column]:
    owners = (rows[name].astype("<i4") for name in ("process", "thread"))
    return [struct.pack("<H", number), rows["time"], *owners, rows["call"]]


def _event(what: What, part: Part) -> tuple[Objects, Objects, Objects]:
    """What comes before an event's string, the string, and what comes after it."""
    rows, count = part.rows, len(part.rows)
    sides, text = [_head(what, rows), []], packed(count)
    side = sides[0]
    for field in EVENTS[what][1]:
        if field.type == "string":
            side, text = sides[1], objects(map(_string, part.names), count)
        else:
            side.append(rows[field.source].astype(_TYPES[field.type]))
    return packed(count, *sides[0]), text, packed(count, *sides[1])


@functools.lru_cache(maxsize=4096)
def _string(text: str) -> bytes:
    return text.encode(errors="replace") + b"\0"


def _metadata() -> str:
    events = [(what.value, name, fields) for what, (name, fields) in EVENTS.items()]
    for number, suffix, kind in _COUNTER_EVENTS.values():
        fields = (
            Field("counter_index", "u32"),
            Field("counter_name", "string"),
            Field("value", kind),
        )
        events.append(
            (number, f"hsa_runtime:kernel_perf_counter_{suffix}_nm", (_KERNEL[0], *fields))
        )
    return _PREAMBLE + "".join(
        f'\nevent {{\n    name = "{name}"; id = {number}; stream_id = 0;\n'
        f"    fields := struct {{ {''.join(f'{it.type} _{it.name}; ' for it in fields)}}};\n}};\n"
        for number, name, fields in events
    )
