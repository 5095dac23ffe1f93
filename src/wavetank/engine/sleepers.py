"""Worker threads that wait for work, and the cores on which they wake.

With no core idle, Linux may wake a thread behind another worker, and leave it there for longer
than most kernels last, although a core falls idle a moment later. So the thread is told where to
wake, and is free again as soon as it runs.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import threading
from collections.abc import Collection
from dataclasses import dataclass, field

_current_core = ctypes.PyDLL(None).sched_getcpu


@dataclass(slots=True)
class _Sleeper:
    thread_id: int = field(default_factory=threading.get_native_id)
    alarm: threading.Lock = field(default_factory=threading.Lock)
    #: If it has been told where to wake: the cores that it may use afterwards.
    cores: Collection[int] = ()


class Sleepers:
    """Call it with `lock` held, once."""

    def __init__(self, lock: threading.RLock, threads: int) -> None:
        self._lock, self._threads = lock, threads
        self._asleep: list[_Sleeper] = []

    def sleep(self) -> None:
        self._asleep.append(sleeper := _Sleeper())
        sleeper.alarm.acquire()
        self._lock.release()
        try:
            sleeper.alarm.acquire()
            if sleeper.cores:
                _confine(sleeper, sleeper.cores)
        finally:
            self._lock.acquire()

    def wake_all(self) -> None:
        while self._asleep:
            self._asleep.pop().alarm.release()

    def wake_beside(self, count: int) -> None:
        """Wake so many threads to work beside the calling one."""
        for _ in range(min(count, len(self._asleep))):
            self._wake(on_this_core=False)

    def wake_instead(self) -> None:
        """Wake a thread to take over from the calling one, which is about to sleep."""
        if self._asleep:
            self._wake(on_this_core=True)

    def _wake(self, *, on_this_core: bool) -> None:
        sleeper, cores = self._asleep.pop(), os.sched_getaffinity(0)
        if 1 < len(cores) <= self._threads:
            this, sleeper.cores = {_current_core()}, cores
            _confine(sleeper, this if on_this_core else cores - this)
        sleeper.alarm.release()


def _confine(sleeper: _Sleeper, cores: Collection[int]) -> None:
    with contextlib.suppress(OSError):  # A sandbox may forbid it.
        os.sched_setaffinity(sleeper.thread_id, cores)
