"""Tells whether a kernel has had memory to itself, with the program asleep and no copy moving."""

from typing import NamedTuple

from wavetank.device.events import EventStream, ProcessEnded, QueueCreated
from wavetank.driver.timed.threads import Threads, processor_time


class Moment(NamedTuple):
    processor_ns: int
    copies: int


class Solitude:
    def __init__(self) -> None:
        #: Counts the pieces that DMA engines have moved.
        self.copies = 0
        self._processes: set[int] = set()

    def listen(self, events: EventStream) -> None:
        events.subscribe(QueueCreated, lambda event: self._processes.add(event.queue.process.id))
        events.subscribe(ProcessEnded, lambda event: self._processes.discard(event.process))

    def now(self) -> Moment:
        return Moment(processor_time(self._processes), self.copies)

    def has_lasted(self, since: Moment) -> bool:
        """A thread's processor time is brought up to date only when it stops running."""
        return Threads().are_asleep(self._processes) and self.now() == since


class Company(Solitude):
    """In a guest there is no telling whether the program sleeps."""

    def has_lasted(self, since: Moment) -> bool:
        return False
