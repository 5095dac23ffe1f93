"""The page's timeline: spans in rows, packed so that a million of them load at once."""

import base64
import zlib
from collections.abc import Mapping
from enum import IntEnum

import numpy as np

from wavetank.binary.reading import printable
from wavetank.results.report.reading.calls import Calls
from wavetank.results.report.reading.run import Run
from wavetank.results.trace.formats.timeline import KINDS, SPAN, read_timeline
from wavetank.results.trace.options import TIMELINE_FILE
from wavetank.results.trace.records import PAGING_QUEUE, Rows, What

_MOST_SPANS, _MOST_ROWS = 2_000_000, 400
_CALL, _IOCTL, _RANGE, _KERNEL, _COPY = map(
    KINDS.index, (What.CALL_EXIT, What.IOCTL_EXIT, What.RANGE_END, What.KERNEL_END, What.COPY_END)
)


class _Section(IntEnum):
    QUEUE = 0
    RANGES = 1
    CALLS = 2


def timeline(run: Run, pages: Mapping[str, int]) -> dict[str, object] | None:
    """What `timeline.js` draws. `pages` numbers the kernels that are explained."""
    notes: list[str] = []
    if (run.path / TIMELINE_FILE).exists():
        names, spans = _traced(run, notes)
    else:
        names, spans = _untraced(run.calls.only(run.calls.are_timed))
        notes.append("Run with --trace to see calls, copies and roctx ranges too.")
    if not len(spans):
        return None
    if not run.calls.are_timed.all():
        notes.append("A kernel that ran functionally has a nominal length, which predicts nothing.")
    spans, rows = _in_rows(spans, notes)
    origin = int(spans["begin"].min())
    columns = (
        _steps(spans["begin"] - origin, "<f8"),
        (spans["time"] - spans["begin"]).astype("<f8"),
        _steps(spans["call"], "<i4"),
        _steps(spans["number"] * (spans["kind"] == _KERNEL), "<i4"),
        spans["name"].astype("<u4"),
    )
    return {
        "rows": rows,
        "names": [[name, _class_of(kind, name), pages.get(name)] for kind, name in names],
        "spans": base64.b64encode(zlib.compress(b"".join(map(bytes, columns)), 3)).decode(),
        "notes": notes,
    }


def _steps(values: Rows, kind: str) -> Rows:
    """Differences repeat, and so they compress."""
    return np.diff(values.astype(np.int64), prepend=0).astype(kind)


def _class_of(kind: int, name: str) -> str:
    if kind == _CALL:
        return "hip" if name.startswith("hip") else "hsa"
    return {_IOCTL: "driver", _RANGE: "range", _KERNEL: "kernel"}.get(kind, "copy")


def _traced(run: Run, notes: list[str]) -> tuple[list[tuple[int, str]], Rows]:
    """With too many spans, inner calls go first, and then the rest of the run."""
    places: dict[tuple[int, str], int] = {}
    pieces, held, has_inner_calls = [np.empty(0, SPAN)], 0, True
    for names, piece in read_timeline(run.path / TIMELINE_FILE):
        piece, kind = piece.copy() if has_inner_calls else _outermost(piece), int(piece["kind"][0])
        own = [places.setdefault((kind, printable(name)), len(places)) for name in names]
        piece["name"] = np.take(own, piece["name"], mode="clip")
        pieces.append(piece)
        if (held := held + len(piece)) > _MOST_SPANS and has_inner_calls:
            pieces, has_inner_calls = list(map(_outermost, pieces)), False
            held = sum(map(len, pieces))
            notes.append("There are too many calls to show those that others made.")
        if held > _MOST_SPANS:
            notes.append("Only the beginning of the run fits; the trace has it all.")
            break
    return list(places), np.concatenate(pieces)


def _outermost(spans: Rows) -> Rows:
    return spans.compress((spans["lane"] == 0) | ~np.isin(spans["kind"], (_CALL, _IOCTL)))


def _untraced(calls: Calls) -> tuple[list[tuple[int, str]], Rows]:
    spans = np.zeros(len(calls), SPAN)
    _, firsts, spans["name"] = np.unique(calls["name"], return_index=True, return_inverse=True)
    spans["begin"], spans["time"] = calls["start_ns"], calls["start_ns"] + calls["duration_ns"]
    spans["agent"], spans["queue"] = calls["gpu"] + 1, calls["queue"]
    spans["number"], spans["kind"] = calls["index"], _KERNEL
    return [(_KERNEL, calls.text("name", row)) for row in firsts], spans


def _in_rows(spans: Rows, notes: list[str]) -> tuple[Rows, list[dict[str, object]]]:
    """The spans in the order of their rows and their starts, and each row's title and end."""
    is_work = np.isin(spans["kind"], (_KERNEL, _COPY))
    on_host = np.where(spans["kind"] == _RANGE, _Section.RANGES, _Section.CALLS)
    keys = np.array(
        [
            np.where(is_work, 0, spans["process"]),
            np.where(is_work, spans["agent"], spans["thread"]),
            np.where(is_work, _Section.QUEUE, on_host),
            np.where(is_work, spans["queue"], 0),
            spans["lane"],
        ],
        np.int64,
    )
    order = np.lexsort((spans["time"], spans["begin"], *keys[::-1]))
    keys = keys[:, order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0)).tolist()
    ends = [*starts[1:], len(order)][:_MOST_ROWS]
    if len(starts) > _MOST_ROWS:
        notes.append(f"Only {_MOST_ROWS} of {len(starts):,} rows fit; the trace has them all.")
    rows = [
        {"title": _title(*keys[1:4, start].tolist()), "end": end}
        for start, end in zip(starts, ends, strict=False)
    ]
    return spans[order[: ends[-1]]], rows


def _title(owner: int, section: int, queue: int) -> str:
    if section == _Section.QUEUE:
        return f"GPU {owner - 1}, {'paging' if queue == PAGING_QUEUE else f'queue {queue}'}"
    return f"{'ranges' if section == _Section.RANGES else 'thread'} {owner}"
