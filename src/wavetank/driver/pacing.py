"""When the driver looks at the queues, and how it wakes the threads that wait for them."""

import ctypes
import errno
import math
import mmap
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import partial

from wavetank.device.machine import FunctionalMachine, Machine
from wavetank.driver import linux
from wavetank.driver.calls import Call, Refusal
from wavetank.driver.loop import Loop
from wavetank.driver.protocol import MOST_VAIN_SPINS, Status
from wavetank.driver.session import Session

#: Long enough for PyTorch to come back with its next kernel.
_SPIN_SECONDS = 0.000_5
_SHORTEST_SLEEP = 0.000_05
_SHORTEST_SLEEP_BESIDE_KERNELS = 0.002
_LONGEST_SLEEP = 0.04
_LONGEST_SLEEP_WHILE_WAITING = 0.001


class Pacer(ABC):
    """The shim announces most doorbells. For the rest, the pacer looks ever less often."""

    def __init__(self, machine: Machine, loop: Loop) -> None:
        self._machine = machine
        self._loop = loop
        self.wake_event = os.eventfd(0)
        self.status_file = linux.memory_file("wavetank-status")
        os.ftruncate(self.status_file, linux.PAGE_SIZE)
        self.status = Status.from_buffer(mmap.mmap(self.status_file, linux.PAGE_SIZE))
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
        self._vain_spins = self._spins_to_skip = 0
        self.status.device_ns = machine.clock.now
        machine.clock.on_move = partial(setattr, self.status, "device_ns")

    def step(self, sessions: Collection[Session]) -> None:
        # The flag goes up first, so that a doorbell that the poll misses is announced.
        self.status.driver_asleep = 1
        if self._machine.poll():
            self._announce_progress()
            self._loop.turn(0)
        elif not (self._spin() or self._loop.turn(self._sleep() if sessions else math.inf)):
            return
        self._last_activity = time.monotonic()

    def serve(self, session: Session, call: Call) -> None:
        raise Refusal(errno.EINVAL)

    def _sleep(self) -> float:
        """Each look takes a core from the kernels for a moment."""
        is_busy = self._machine.dispatcher.running and not self._machine.waiting
        return max(super()._sleep(), _SHORTEST_SLEEP_BESIDE_KERNELS if is_busy else 0)

    def _spin(self) -> bool:
        """Stay awake for a moment after activity, unless kernels need the core.

        Where that is in vain, as when the program has to share the core, it is tried ever less.
        """
        left = self._last_activity + _SPIN_SECONDS - time.monotonic()
        if left <= 0 or self._machine.dispatcher.running:
            return False
        if self._spins_to_skip:
            self._spins_to_skip -= 1
            return False
        heard = self._loop.spin(left)
        self._vain_spins = 0 if heard else min(self._vain_spins + 1, MOST_VAIN_SPINS)
        self._spins_to_skip = (1 << self._vain_spins) // 4
        return heard

    def _announce_progress(self) -> None:
        status = self.status
        status.progress += 1
        if status.waiters:
            status.waiters = 0
            linux.wake_futex(ctypes.addressof(status) + Status.progress.offset)
