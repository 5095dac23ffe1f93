"""The process that translates in the background: jobs come on stdin, and traces go to stdout.

In place of traces that cannot be made goes the reason.
"""

import os
import select
import sys
import threading

import msgpack

from wavetank.engine.translator.jobs import Job, Surroundings, Traces
from wavetank.engine.translator.translation import translate
from wavetank.engine.version import VERSION

#: Where all cores run waves, it gets about a quarter of one.
_NICENESS = 5


def _answer(job: Job, around: Surroundings) -> Traces | str:
    """Another queue, process or run may have had the same job done meanwhile."""
    try:
        return job.cached(around.read) or translate(job, around)
    except Exception as error:
        return repr(error)


def _end_with_the_run() -> None:
    """A run that is killed cannot end this process, but its end of stdin closes."""
    poller = select.poll()
    poller.register(sys.stdin, select.POLLHUP)
    poller.poll()
    os._exit(0)


if sys.argv[1:] != [VERSION.hex()]:
    sys.exit("wavetank has changed since the run began, and these traces would not fit it")
os.nice(_NICENESS)
threading.Thread(target=_end_with_the_run, daemon=True).start()
for job, around in msgpack.Unpacker(os.fdopen(sys.stdin.fileno(), "rb", buffering=0)):
    sys.stdout.buffer.write(msgpack.packb(_answer(Job(*job), Surroundings(*around))))
    sys.stdout.buffer.flush()
