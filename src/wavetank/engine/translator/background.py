"""Has jobs translated by another process, since the work would hold this one's GIL."""

import atexit
import functools
import io
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable

import msgpack

from wavetank.engine.translator.jobs import Job, Surroundings, Traces
from wavetank.engine.version import VERSION

#: A run that ends sooner than this would pay for starting the process, and get nothing.
_DELAY_SECONDS = 0.15

Request = tuple[Job, Surroundings]


class Background:
    """If the process cannot start, or fails, handlers go on doing the work."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Request, Callable[[Traces], None]]] = (
            queue.SimpleQueue()
        )
        self._done: dict[Request, Traces] = {}
        threading.Thread(target=self._serve, name="wavetank translator", daemon=True).start()

    def submit(self, job: Job, around: Surroundings, install: Callable[[Traces], None]) -> None:
        """`install` is called on another thread."""
        self._jobs.put(((job, around), install))

    def _serve(self) -> None:
        time.sleep(_DELAY_SECONDS)
        try:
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
            assert process.stdin and process.stdout
            requests, answers = io.BufferedWriter(process.stdin), msgpack.Unpacker(process.stdout)
            while True:
                request, install = self._jobs.get()
                if request not in self._done:
                    requests.write(msgpack.packb(request))
                    requests.flush()
                    self._done[request] = Traces(*next(answers))
                install(self._done[request])
        except (OSError, StopIteration):
            return


@functools.cache
def background() -> Background:
    return Background()
