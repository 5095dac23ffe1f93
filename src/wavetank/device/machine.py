"""All GPUs of a run, with one clock and one numbering of kernels."""

import itertools
import time
from bisect import insort
from collections.abc import Sequence
from operator import attrgetter
from typing import Self

from wavetank.config import GpuConfig
from wavetank.device.aql_queue import AqlQueue
from wavetank.device.clock import Clock
from wavetank.device.dispatcher import Dispatcher
from wavetank.device.events import (
    Annotation,
    EventStream,
    QueueCreated,
    QueueDestroyed,
    QueueFailed,
)
from wavetank.device.failures import Failure
from wavetank.device.process import Process
from wavetank.device.queue import Queue, Ring
from wavetank.device.reports import access_failure
from wavetank.device.runner import FunctionalRunner, Runner
from wavetank.device.sdma_queue import SdmaQueue
from wavetank.engine.address_space import BadAddress
from wavetank.engine.instrument import Instrument

_POLL_SECONDS = 0.002


class Machine:
    """What a front end drives, from one thread. It calls back only from within `poll`.

    Queues read their write indices from memory, so a doorbell is merely a reason to poll.
    """

    def __init__(self, configs: Sequence[GpuConfig], clock: Clock, runner: Runner) -> None:
        self.clock = clock
        self.events = EventStream()
        self._runner = runner
        self._dispatcher = Dispatcher(configs, runner, clock, self.events)
        self._queues: list[Queue] = []
        self._preempted: list[Queue] = []
        self._queue_ids = itertools.count(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            for queue in (*self._queues, *self._preempted):
                self.destroy_queue(queue)
            self._dispatcher.numbering.settle(time.monotonic_ns())
        finally:
            self._runner.close()

    @property
    def waiting(self) -> bool:
        """Some queue waits for a write to memory, which only polling will notice."""
        return any(queue.waiting for queue in self._queues)

    @property
    def dispatcher(self) -> Dispatcher:
        return self._dispatcher

    def create_aql_queue(self, process: Process, gpu: int, ring: Ring) -> AqlQueue:
        queue = self._aql_queue(process, gpu, ring)
        self._add(queue)
        return queue

    def create_sdma_queue(self, process: Process, gpu: int, ring: Ring) -> SdmaQueue:
        queue = self._sdma_queue(process, gpu, ring)
        self._add(queue)
        return queue

    def destroy_queue(self, queue: Queue) -> None:
        """Cancel the queue's kernels and forget it. A queue that has failed is gone already."""
        holder = self._preempted if queue in self._preempted else self._queues
        if queue in holder:
            holder.remove(queue)
            queue.active = False
            queue.stop()
            self.events.publish(QueueDestroyed(queue, self.clock.host_now()))

    def preempt(self, queue: Queue) -> None:
        """Until `resume`, neither the queue nor its kernels touch memory.

        The timing model cannot hold one kernel alone, so no time may pass while one is held.
        """
        if queue in self._queues:
            self._queues.remove(queue)
            self._preempted.append(queue)
            for execution in queue.executions:
                self._runner.pause(execution, True)

    def resume(self, queue: Queue) -> None:
        if queue in self._preempted:
            self._preempted.remove(queue)
            insort(self._queues, queue, key=attrgetter("id"))
            for execution in queue.executions:
                self._runner.pause(execution, False)

    @property
    def preempted(self) -> Sequence[Queue]:
        return self._preempted

    @property
    def holds_kernels(self) -> bool:
        """Whether a queue has been preempted in the midst of a kernel."""
        return any(queue.executions for queue in self._preempted)

    def annotate(self, event: Annotation) -> None:
        """Publish the event in a later poll, in its place among the kernels."""

        def publish(next_kernel: int) -> None:
            event.next_kernel = next_kernel
            self.events.publish(event)

        self._dispatcher.numbering.landmark(event.stamp_ns, publish)

    def poll(self) -> bool:
        """Give every queue a short turn. True means that there may be more to do at once."""
        progressed = self._dispatcher.collect()
        horizon = time.monotonic_ns()
        for queue in tuple(self._queues):
            try:
                queue.fetch()
            except BadAddress as error:
                self._fail(queue, error)
                progressed = True
        numbering = self._dispatcher.numbering
        numbering.settle(horizon)
        deadline = time.monotonic() + _POLL_SECONDS
        for queue in tuple(self._queues):
            try:
                progressed |= queue.advance(deadline)
            except (BadAddress, Failure) as error:
                self._fail(queue, error)
                progressed = True
        return progressed or bool(numbering.pending)

    def _add(self, queue: Queue) -> None:
        queue.id, queue.events = next(self._queue_ids), self.events
        self._queues.append(queue)
        self.events.publish(QueueCreated(queue, self.clock.host_now()))

    def _aql_queue(self, process: Process, gpu: int, ring: Ring) -> AqlQueue:
        return AqlQueue(process, gpu, ring, self._dispatcher, self.clock)

    def _sdma_queue(self, process: Process, gpu: int, ring: Ring) -> SdmaQueue:
        return SdmaQueue(process, gpu, ring, self.clock)

    def _fail(self, queue: Queue, error: BadAddress | Failure) -> None:
        if isinstance(error, BadAddress):
            error = access_failure(queue.process.space, error, queue.consumer)
        self.destroy_queue(queue)
        self.events.publish(QueueFailed(error, queue, self.clock.now))
        queue.process.listener.queue_failed(queue, error)


class FunctionalMachine(Machine):
    """Its kernels run on worker threads, also between polls."""

    def __init__(
        self,
        configs: Sequence[GpuConfig],
        threads: int | None = None,
        instrument: Instrument | None = None,
    ) -> None:
        clock = Clock()
        self._workers = FunctionalRunner(configs, clock, threads, instrument)
        super().__init__(configs, clock, self._workers)

    def fileno(self) -> int:
        """Readable when a running kernel has ended or sent an interrupt."""
        return self._workers.fileno()
