"""Writes a run's trace in each format that was asked for."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Protocol

from wavetank.config import GpuConfig
from wavetank.device.events import EventStream, WavesRan
from wavetank.results.trace.ctf import CtfWriter
from wavetank.results.trace.options import TraceOptions
from wavetank.results.trace.perfetto import PerfettoWriter
from wavetank.results.trace.recorder import Recorder
from wavetank.results.trace.records import Ordered
from wavetank.results.trace.rocprof_csv import CsvWriter
from wavetank.results.trace.timeline import TimelineWriter


class _Writer(Protocol):
    def write(self, batch: Ordered) -> None: ...

    def close(self) -> None: ...


_WRITERS: dict[str, Callable[[Path, GpuConfig], _Writer]] = {
    "ctf": CtfWriter,
    "perfetto": PerfettoWriter,
    "csv": CsvWriter,
}


class Trace:
    """`writing` surrounds each write, and explains its failure."""

    def __init__(
        self,
        folder: Path,
        gpu: GpuConfig,
        options: TraceOptions,
        events: EventStream,
        writing: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._writing = writing
        self._writers: list[_Writer] = [TimelineWriter(folder)]
        self._writers += (_WRITERS[name](folder, gpu) for name in sorted(options.formats))
        self._recorder = Recorder(events, self._write)
        if options.waves:
            # They come with the kernel's timing, but are listed only for a subscriber.
            events.subscribe(WavesRan, lambda _: None)

    def close(self) -> None:
        with ExitStack() as stack:
            for writer in self._writers:
                stack.callback(writer.close)
            self._recorder.close()

    def _write(self, batch: Ordered) -> None:
        with self._writing():
            for writer in self._writers:
                writer.write(batch)
