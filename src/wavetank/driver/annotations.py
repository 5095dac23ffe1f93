"""One process's roctx ranges and marks, as events in order with its kernels."""

import ctypes
import itertools
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator

from wavetank.device.events import Annotation, Marked, RangeBegan, RangeEnded
from wavetank.device.machine import Machine
from wavetank.driver.calls import Call
from wavetank.driver.protocol import Roctx, RoctxCall

KINDS = (RangeBegan, RangeEnded, Marked)


def range_ids() -> Iterator[int]:
    return itertools.count(1)


class Annotations:
    """As in roctx, a pop or a stop that matches no range is ignored."""

    def __init__(self, machine: Machine, process: int, ids: Iterator[int]) -> None:
        self._machine = machine
        self._process = process
        self._ids = ids
        self._stacks: defaultdict[int, list[Annotation]] = defaultdict(list)
        self._started: dict[Hashable, Annotation] = {}

    def serve(self, call: Call) -> None:
        note = call.view(RoctxCall)
        name = call.payload[ctypes.sizeof(note) :].decode(errors="replace")
        match note.function:
            case Roctx.MARK:
                self._publish(Marked, note.thread, name, next(self._ids), nested=False)
            case Roctx.PUSH:
                began = self._publish(RangeBegan, note.thread, name, next(self._ids), nested=True)
                self._stacks[note.thread].append(began)
            case Roctx.START:
                self.start(note.range, note.thread, name)
            case Roctx.POP if self._stacks.get(note.thread):
                self._end(self._stacks[note.thread].pop())
            case Roctx.STOP:
                self.stop(note.range)

    def start(self, key: Hashable, thread: int, name: str) -> None:
        self.stop(key)
        self._started[key] = self._publish(RangeBegan, thread, name, next(self._ids), nested=False)

    def stop(self, key: Hashable) -> bool:
        """Say whether there was such a range."""
        if began := self._started.pop(key, None):
            self._end(began)
        return began is not None

    def close(self) -> None:
        for ranges in (*self._stacks.values(), [*self._started.values()]):
            for began in reversed(ranges):
                self._end(began)

    def _end(self, began: Annotation) -> None:
        self._publish(RangeEnded, began.thread, began.name, began.id, nested=began.nested)

    def _publish(
        self, kind: type[Annotation], thread: int, name: str, id: int, *, nested: bool
    ) -> Annotation:
        now = self._machine.clock.host_now()
        event = kind(self._process, thread, name, id, nested, now, time.monotonic_ns())
        self._machine.annotate(event)
        return event
