"""Has jobs translated by another process, since the work would hold this one's GIL."""

import atexit
import contextlib
import functools
import os
import queue
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable

import msgpack

from wavetank.engine.translator.jobs import Job, Surroundings, Traces
from wavetank.engine.version import VERSION

#: A run that ends sooner than this would pay for starting the process, and get nothing.
_DELAY_SECONDS = 0.1

_Install = Callable[[Traces], None]


class Background:
    """If the process cannot start, or ends, handlers go on doing the work."""

    def __init__(self) -> None:
        self._requests: queue.SimpleQueue[tuple[bytes, _Install]] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name="wavetank translator", daemon=True).start()

    def submit(self, job: Job, around: Surroundings, install: _Install) -> None:
        """`install` is called on another thread."""
        self._requests.put((msgpack.packb((job, around)), install))

    def _serve(self) -> None:
        time.sleep(_DELAY_SECONDS)
        with contextlib.suppress(OSError, StopIteration):
            process = _start()
            assert process.stdin and process.stdout
            answers = msgpack.Unpacker(process.stdout)
            while True:
                request, install = self._requests.get()
                while request:
                    request = request[process.stdin.write(request) :]
                if isinstance(answer := next(answers), str):
                    warnings.warn(f"some code stays untranslated: {answer}", stacklevel=1)
                else:
                    install(Traces(*answer))
        while True:
            self._requests.get()


def _start() -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __package__, VERSION.hex()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        process_group=0,  # Out of reach of Ctrl-C.
    )
    atexit.register(process.kill)
    return process


@functools.cache
def background() -> Background:
    return Background()
