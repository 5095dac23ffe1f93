"""Has jobs translated by another process, since the work would hold this one's GIL."""

import atexit
import functools
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable

import msgpack

from wavetank.engine.translator.jobs import Job, Traces


class Background:
    """If the process cannot start, or fails, handlers go on doing the work."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Job, Callable[[Traces], None]]] = queue.SimpleQueue()
        self._done: dict[Job, Traces] = {}
        threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, job: Job, install: Callable[[Traces], None]) -> None:
        """`install` is called on another thread."""
        self._jobs.put((job, install))

    def _serve(self) -> None:
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __package__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                process_group=0,  # Out of reach of Ctrl-C.
            )
            atexit.register(process.kill)
            assert process.stdin and process.stdout
            answers = msgpack.Unpacker(process.stdout)
            while True:
                job, install = self._jobs.get()
                if job not in self._done:
                    process.stdin.write(msgpack.packb(job))
                    self._done[job] = next(answers)
                install(self._done[job])
        except (OSError, StopIteration):
            return


@functools.cache
def background() -> Background:
    return Background()
