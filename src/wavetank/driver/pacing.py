"""When the driver looks at the queues, and how it wakes the threads that wait for them."""

import ctypes
import errno
import math
import mmap
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Collection

from wavetank.device.machine import FunctionalMachine, Machine
from wavetank.driver import linux
from wavetank.driver.calls import Call, Refusal
from wavetank.driver.loop import Loop
from wavetank.driver.protocol import Status
from wavetank.driver.session import Session

_SHORTEST_SLEEP = 0.000_05
_LONGEST_SLEEP = 0.04
_LONGEST_SLEEP_WHILE_WAITING = 0.001


class Pacer(ABC):
    """The shim announces most doorbells. For the rest, the pacer looks ever less often."""

    def __init__(self, machine: Machine, loop: Loop) -> None:
        self._machine = machine
        self._loop = loop
        self.wake_event = os.eventfd(0)
        self.status_file = os.memfd_create("wavetank-status")
        os.ftruncate(self.status_file, linux.PAGE_SIZE)
        self.status = self._status = Status.from_buffer(
            mmap.mmap(self.status_file, linux.PAGE_SIZE)
        )
        self._last_activity = time.monotonic()
        loop.watch(self.wake_event, self._take_wake_event)

    def close(self) -> None:
        os.close(self.wake_event)
        os.close(self.status_file)

    @abstractmethod
    def step(self, sessions: Collection[Session]) -> None:
        """Give the GPUs a turn, then the sockets. Sleep if neither has anything to do."""

    @abstractmethod
    def serve(self, session: Session, call: Call) -> None:
        """Take a request of a kind that only timing mode has."""

    def _sleep(self) -> float:
        longest = _LONGEST_SLEEP_WHILE_WAITING if self._machine.waiting else _LONGEST_SLEEP
        return min(_SHORTEST_SLEEP + (time.monotonic() - self._last_activity) / 4, longest)

    def _take_wake_event(self) -> None:
        os.eventfd_read(self.wake_event)


class FunctionalPacer(Pacer):
    """The GPUs and the program each go as fast as they can."""

    def __init__(self, machine: FunctionalMachine, loop: Loop) -> None:
        super().__init__(machine, loop)
        loop.watch(machine.fileno(), lambda: None)

    def step(self, sessions: Collection[Session]) -> None:
        progressed = self._machine.poll()
        if not progressed and not self._status.driver_asleep:
            # A doorbell that rang before the flag was up has not been announced.
            self._status.driver_asleep = 1
            progressed = self._machine.poll()
        if progressed:
            self._status.driver_asleep = 0
            self._announce_progress()
        timeout = 0 if progressed else self._sleep() if sessions else math.inf
        if self._loop.turn(timeout) or progressed:
            self._last_activity = time.monotonic()

    def serve(self, session: Session, call: Call) -> None:
        raise Refusal(errno.EINVAL)

    def _announce_progress(self) -> None:
        status = self._status
        status.progress += 1
        if status.waiters:
            status.waiters = 0
            linux.wake_futex(ctypes.addressof(status) + Status.progress.offset)
