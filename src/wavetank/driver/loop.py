"""The one thread's wait for descriptors and timers."""

import math
import select
import time
from collections.abc import Callable

Callback = Callable[[], None]


class Loop:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._readers: dict[int, Callback] = {}
        self._timers: dict[Callback, float] = {}

    def close(self) -> None:
        self._epoll.close()

    def watch(self, descriptor: int, callback: Callback) -> None:
        self._epoll.register(descriptor, select.EPOLLIN)
        self._readers[descriptor] = callback

    def unwatch(self, descriptor: int) -> None:
        self._epoll.unregister(descriptor)
        del self._readers[descriptor]

    def call_later(self, seconds: float, callback: Callback) -> None:
        self._timers[callback] = time.monotonic() + seconds

    def cancel(self, callback: Callback) -> None:
        self._timers.pop(callback, None)

    def turn(self, timeout: float) -> bool:
        """Wait for at most `timeout` seconds, and call what is due. Say if there was input."""
        if self._timers:
            timeout = min(timeout, max(0, min(self._timers.values()) - time.monotonic()))
        if 0 < timeout < 0.001:  # epoll counts in milliseconds.
            select.select([self._epoll], [], [], timeout)
            timeout = 0
        return self._call_readers(self._epoll.poll(None if timeout == math.inf else timeout))

    def spin(self, seconds: float) -> bool:
        """As `turn`, but without sleeping, from which a thread takes long to wake."""
        poll, end = self._epoll.poll, time.monotonic() + seconds
        while not (ready := poll(0)) and time.monotonic() < end:
            pass
        return self._call_readers(ready)

    def _call_readers(self, ready: list[tuple[int, int]]) -> bool:
        if ready:
            # A callback may close a descriptor, and a later one may get the same number.
            for descriptor, callback in [(d, self._readers[d]) for d, _ in ready]:
                if self._readers.get(descriptor) is callback:
                    callback()
        if self._timers:
            self._call_timers()
        return bool(ready)

    def _call_timers(self) -> None:
        now = time.monotonic()
        for callback in [callback for callback, due in self._timers.items() if due <= now]:
            if self._timers.pop(callback, None) is not None:
                callback()
