"""Starts the process that writes a trace, and keeps it fed.

If wavetank is killed, that process still writes all that it has been sent.
"""

import contextlib
import fcntl
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from types import SimpleNamespace

from wavetank.config import GpuConfig
from wavetank.device.events import EventStream, WavesRan
from wavetank.driver.ioctls.table import ioctl_names
from wavetank.errors import WavetankError
from wavetank.results.trace.feed import Feed
from wavetank.results.trace.options import TraceOptions

#: With so many messages unread, the run waits for the writer.
_MOST_WAITING = 8
_PIPE_SIZE = 1 << 20


class Trace:
    """`writing` surrounds whatever may fail to write, and explains its failure."""

    def __init__(
        self,
        folder: Path,
        gpu: GpuConfig,
        options: TraceOptions,
        events: EventStream,
        writing: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._writing = writing
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.writer"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Out of reach of Ctrl-C.
        )
        self._messages: queue.Queue[list[bytes]] = queue.Queue(_MOST_WAITING)
        self._sender = threading.Thread(target=self._pass_on, daemon=True)
        self._sender.start()
        self._send((folder, gpu, options.formats, ioctl_names()))
        self._feed = Feed(events, gpu, self._send)
        if options.waves:
            # They come with the kernel's timing, but are listed only for a subscriber.
            events.subscribe(WavesRan, lambda _: None)

    def close(self) -> None:
        if self._sender.is_alive():
            self._feed.flush()
            self._finish()

    def _send(self, message: object) -> None:
        if self._process.poll() is not None:
            self._finish()
        # In pieces, large bytes are not copied. Looking for shared objects would double the time.
        pieces: list[bytes] = []
        pickler = pickle.Pickler(SimpleNamespace(write=pieces.append), protocol=4)
        pickler.fast = True
        pickler.dump(message)
        self._messages.put(pieces)

    def _pass_on(self) -> None:
        """An empty message is the last. Those for a writer that has failed are dropped."""
        pipe = self._process.stdin
        assert pipe is not None
        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
        while message := self._messages.get():
            with contextlib.suppress(BrokenPipeError):
                pipe.write(b"".join(message))
                pipe.flush()
        with contextlib.suppress(BrokenPipeError):
            pipe.close()

    def _finish(self) -> None:
        """The writer prints the number of the error that has stopped it, if one has."""
        self._messages.put([])
        self._sender.join()
        assert self._process.stdout is not None
        with self._process.stdout as output:
            error, status = output.read(), self._process.wait()
        if error.isdigit():
            with self._writing():
                raise OSError(int(error), os.strerror(int(error)))
        if status:
            raise WavetankError(f"the process that writes the trace has ended with status {status}")
