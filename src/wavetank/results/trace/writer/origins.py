"""Finds the call that each packet and each copy came from.

The device may come upon a packet before its doorbell rings, or long after, and the two are seen by
different processes. So a packet is recorded only once both are known.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

from wavetank.results.trace.records import Moment, Record, Rows, Work

_REMEMBERED_COPIES = 1 << 16


class Submissions:
    """The packets of one AQL queue. A doorbell announces all packets up to its index."""

    def __init__(self, add: Callable[[tuple[Any, ...]], None]) -> None:
        self._add = add
        self.packets: deque[tuple[Record, Work]] = deque()
        #: Each is an index, a time, a stamp, a call and a thread.
        self.doorbells: deque[tuple[int, int, int, int, int]] = deque()

    def settle(self, oldest_stamp: int) -> Moment | None:
        """Record what is known or too old to wait for. Return the moment of the first other."""
        packets, doorbells = self.packets, self.doorbells
        while packets:
            record, work = packets[0]
            while doorbells and doorbells[0][0] < record.number:
                doorbells.popleft()
            moment = record.time, record.stamp
            if doorbells:
                _, time, stamp, work.call, work.thread = doorbells[0]
                moment = min(moment, (time, stamp))
            elif record.stamp > oldest_stamp:
                return moment
            self._add((record.what, *moment, *record[3:], work.name, work))
            packets.popleft()
        return None


class CopyCalls:
    """The runtime rings a DMA engine's doorbell unseen, so a copy is known by its destination."""

    def __init__(self) -> None:
        self._asked: dict[tuple[int, int], deque[tuple[int, int]]] = {}
        #: For each queue, where its last copy ended, and that copy.
        self._last: dict[int, tuple[int, Work]] = {}

    def note(self, process: int, entries: Rows) -> None:
        for destination, call, thread in entries[["subject", "value", "thread"]].tolist():
            self._asked.setdefault((process, destination), deque()).append((call, thread))
        while len(self._asked) > _REMEMBERED_COPIES:
            del self._asked[next(iter(self._asked))]

    def find(self, start: Record, work: Work) -> None:
        """A long copy is several of the engine's, each of which begins where the last one ended."""
        key, (end, last) = (start.process, start.address), self._last.get(start.queue, (0, work))
        if calls := self._asked.get(key):
            work.call, work.thread = calls.popleft()
            if not calls:
                del self._asked[key]
        elif start.address == end:
            work.call, work.thread = last.call, last.thread
        elif start.size == 0:  # ROCr's kernels that fill look like those that copy.
            work.route = None
        self._last[start.queue] = start.address + start.size, work
