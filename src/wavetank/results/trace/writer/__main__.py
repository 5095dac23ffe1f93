"""The process that writes a trace in each format. `sending` starts it, and sends it notes."""

import contextlib
import gc
import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol

from wavetank.config import GpuConfig
from wavetank.results.trace.formats.timeline import TimelineWriter
from wavetank.results.trace.options import FORMATS
from wavetank.results.trace.records import Ordered
from wavetank.results.trace.writer.recorder import Recorder


class _Writer(Protocol):
    def write(self, batch: Ordered) -> None: ...

    def close(self) -> None: ...


def _writer(name: str, folder: Path, gpu: GpuConfig) -> _Writer:
    make = resolve_name(f"wavetank.results.trace.formats.{FORMATS[name].writer}")
    writer: _Writer = make(folder, gpu)
    return writer


def _messages() -> Iterator[Any]:
    """The last is cut short if wavetank is killed."""
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(sys.stdin.buffer)


def _serve(
    messages: Iterator[Any],
    folder: Path,
    gpu: GpuConfig,
    formats: frozenset[str],
    ioctls: dict[int, str],
) -> None:
    writers: list[_Writer] = [TimelineWriter(folder)]
    writers += (_writer(name, folder, gpu) for name in sorted(formats))

    def write(batch: Ordered) -> None:
        for writer in writers:
            writer.write(batch)

    with contextlib.ExitStack() as stack:
        for writer in writers:
            stack.callback(writer.close)
        recorder = Recorder(write, ioctls)
        for notes in messages:
            recorder.take(notes)
        recorder.close()


def main() -> None:
    # Records make no cycles, and searching millions of them for some would take long.
    gc.disable()
    messages = _messages()
    try:
        for beginning in messages:
            _serve(messages, *beginning)
    except OSError as error:
        with contextlib.suppress(BrokenPipeError):  # The run has met the error itself, and gone.
            print(error.errno, end="", flush=True)
    # All is written, and the run waits for this process to end.
    os._exit(0)


if __name__ == "__main__":
    main()
