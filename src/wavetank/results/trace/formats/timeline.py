"""`timeline.bin`: what `wavetank report` draws of a trace, whichever formats were asked for.

It is a stream of MessagePack values: the format's version, then pairs of names and `SPAN`s.
"""

from collections.abc import Iterator
from pathlib import Path

import msgpack
import numpy as np

from wavetank.errors import WavetankError
from wavetank.results.trace.formats.packing import Output
from wavetank.results.trace.options import TIMELINE_FILE
from wavetank.results.trace.records import Ordered, Rows, What

_FORMAT = {"wavetank timeline": 1}
SPAN = np.dtype(
    [
        *((name, "<u8") for name in ("begin", "time", "call")),
        *((name, "<u4") for name in ("process", "thread", "queue", "number", "name")),
        *((name, "<u2") for name in ("lane", "agent", "kind")),
    ]
)
#: A span's `kind` is its place here.
KINDS = (What.CALL_EXIT, What.IOCTL_EXIT, What.RANGE_END, What.KERNEL_END, What.COPY_END)


class TimelineWriter:
    def __init__(self, folder: Path) -> None:
        self._file = Output(folder / TIMELINE_FILE, msgpack.packb(_FORMAT))

    def write(self, batch: Ordered) -> None:
        pieces = []
        for kind, what in enumerate(KINDS):
            if part := batch.parts.get(what):
                places = {name: place for place, name in enumerate(dict.fromkeys(part.names))}
                spans = np.empty(len(part.rows), SPAN)
                for field in set(SPAN.names or ()) - {"name", "kind"}:
                    spans[field] = part.rows[field]
                spans["name"], spans["kind"] = list(map(places.__getitem__, part.names)), kind
                pieces.append(msgpack.packb([list(places), spans.tobytes()]))
        self._file.write(b"".join(pieces))

    def close(self) -> None:
        self._file.close()


def read_timeline(path: Path) -> Iterator[tuple[list[str], Rows]]:
    """A last piece that was cut short is left out."""
    with path.open("rb") as file:
        values = msgpack.Unpacker(file, max_buffer_size=1 << 30)
        try:
            if next(values, _FORMAT) != _FORMAT:
                raise ValueError
            for names, content in values:
                yield names, np.frombuffer(content, SPAN)
        except (ValueError, TypeError, msgpack.UnpackException):
            raise WavetankError(f"{path} is damaged, or of another version of wavetank") from None
