"""KFD's events: what a program's threads sleep on, and how the GPU's interrupts wake them."""

import ctypes
import errno
import heapq
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from wavetank.driver import kfd_abi as kfd
from wavetank.driver.calls import look_up, require
from wavetank.driver.memory import Block

_UNSIGNALED = 2**64 - 1
_SIGNAL_TYPES = (kfd.EventType.SIGNAL, kfd.EventType.DEBUG_EVENT)
_EventPage = ctypes.c_uint64 * kfd.SIGNAL_EVENT_LIMIT


@dataclass(eq=False)
class Event:
    id: int
    type: int
    auto_reset: bool
    signaled: bool = False
    #: Counts the signals, so that a waiter can tell that it has missed one.
    age: int = 1
    exception: kfd.MemoryException | None = None
    waits: list["Wait"] = field(default_factory=list)

    def signal(self) -> None:
        self.signaled = not (self.auto_reset and self.waits)
        self.age += 1
        for wait in dict.fromkeys(self.waits):
            wait.activated.add(self)
            if wait.satisfied:
                wait.end()


@dataclass(eq=False)
class Wait:
    """One thread's wait. `finish` gets the error number, or 0."""

    events: Sequence[Event]
    for_all: bool
    finish: Callable[[int], None]
    activated: set[Event] = field(default_factory=set)

    @property
    def satisfied(self) -> bool:
        return self.activated.issuperset(self.events) or (bool(self.activated) and not self.for_all)

    def begin(self, last_ages: Sequence[int]) -> None:
        """Take the signals that have come already; an age of 0 means that the caller keeps none."""
        for event, last_age in zip(self.events, last_ages, strict=True):
            if event.signaled or last_age not in (0, event.age):
                self.activated.add(event)
            else:
                event.waits.append(self)
            event.signaled &= not event.auto_reset
        if self.satisfied:
            self.end()

    def end(self, error: int = 0) -> None:
        for event in self.events:
            if self in event.waits:
                event.waits.remove(self)
        self.finish(error)


class Events:
    """One process's events. A signal event's id is its slot in the event page."""

    def __init__(self) -> None:
        self._events: dict[int, Event] = {}
        self._free_slots = list(range(1, kfd.SIGNAL_EVENT_LIMIT))
        self._other_ids = itertools.count(1 << 30)
        self.page: Block | None = None
        self._slots = _EventPage()
        self._last_outdated: list[tuple[Event, int, int]] = []

    def __getitem__(self, event_id: int) -> Event:
        return look_up(self._events, event_id)

    def use_page(self, page: Block) -> None:
        require(self.page is None and page.size >= ctypes.sizeof(_EventPage))
        self.page = page
        self._slots = _EventPage.from_address(page.pointer)
        ctypes.memset(page.pointer, 0xFF, ctypes.sizeof(_EventPage))

    def create(self, kind: int, *, auto_reset: bool) -> Event:
        if kind in _SIGNAL_TYPES:
            require(self._free_slots, errno.ENOSPC)
            event_id = heapq.heappop(self._free_slots)
            self._slots[event_id] = _UNSIGNALED
        else:
            event_id = next(self._other_ids)
        event = self._events[event_id] = Event(event_id, kind, auto_reset)
        return event

    def destroy(self, event_id: int) -> None:
        event = self[event_id]
        while event.waits:
            event.waits[0].end(errno.EIO)
        del self._events[event_id]
        if event.type in _SIGNAL_TYPES:
            heapq.heappush(self._free_slots, event_id)

    def close(self) -> None:
        for event_id in tuple(self._events):
            self.destroy(event_id)

    def is_repeat(self, events: Sequence[Event], last_ages: Sequence[int]) -> bool:
        """Whether a wait for several events has been told of these very signals before.

        ROCm 7's handler thread forgets the ages that it is given, and would ask again without end.
        """
        state = [(event, event.age, last) for event, last in zip(events, last_ages, strict=True)]
        if len(state) == 1 or all(last in (0, age) for _, age, last in state):
            return False
        before, self._last_outdated = self._last_outdated, state
        return state == before

    def interrupt(self, hint: int) -> None:
        """Signal the event whose slot the GPU has written. The hint may be only part of its id."""
        if not (hint in self._events and self._acknowledge(hint)):
            for event_id in self._events:
                self._acknowledge(event_id)

    def signal_memory_exception(self, exception: kfd.MemoryException) -> None:
        for event in self._events.values():
            if event.type == kfd.EventType.MEMORY:
                event.exception = exception
                event.signal()

    def _acknowledge(self, event_id: int) -> bool:
        if event_id >= kfd.SIGNAL_EVENT_LIMIT or self._slots[event_id] == _UNSIGNALED:
            return False
        self._slots[event_id] = _UNSIGNALED
        self._events[event_id].signal()
        return True
