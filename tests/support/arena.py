"""A process whose memory lies between decoys, which no GPU may touch."""

import select
import time
from contextlib import contextmanager

import numpy as np

from tests.support import device
from wavetank.config import load_gpu
from wavetank.device.failures import Cause
from wavetank.device.modes import create_machine

SIZE = 1 << 16
_DECOY = 0xD5
_POLLS = 30


class Arena(device.Host):
    """`addresses` has that of its buffer on the GPU, and those of the decoys in this process."""

    def __init__(self, machine, process_id):
        super().__init__(machine, process_id)
        self._decoys, self._queues = [], []
        self.buffer = self.place(bytes(SIZE))
        self.addresses = [self.buffer, self.buffer, self.buffer + SIZE - 8, device.UNMAPPED]
        self.addresses += [decoy.ctypes.data for decoy in self._decoys]

    def place(self, content, **options):
        if isinstance(content, np.ndarray):
            return super().place(content, **options)
        whole = np.full(SIZE + len(content) + SIZE, _DECOY, np.uint8)
        whole[SIZE:-SIZE] = np.frombuffer(content, np.uint8)
        self._decoys += whole[:SIZE], whole[-SIZE:]
        return super().place(whole[SIZE:-SIZE], **options)

    def outcome(self, queue, is_done):
        """Random work may never end, so it gets a few turns and is then cancelled."""
        for _ in range(_POLLS):
            if self.failures or is_done():
                break
            deadline = time.monotonic() + 0.01
            while self.machine.poll() and time.monotonic() < deadline:
                pass
            if queue.executions and hasattr(self.machine, "fileno"):
                select.select([self.machine], [], [], 0.02)
        outcome = "done" if is_done() else "endless"
        self.machine.destroy_queue(queue)
        assert all(np.all(decoy == _DECOY) for decoy in self._decoys), "a decoy has been written"
        for failure in self.failures:
            assert failure.cause is not Cause.INTERNAL, failure.report
            assert failure.report and "Traceback" not in failure.report
            return failure.cause.name.lower()
        return outcome


@contextmanager
def arenas(target, mode):
    """Yields a function that makes a new process on one small GPU."""
    with create_machine([load_gpu(target, {"cu.count": 8})], mode, 1) as machine:
        process_ids = iter(range(1, 1 << 30))
        yield lambda: Arena(machine, next(process_ids))
