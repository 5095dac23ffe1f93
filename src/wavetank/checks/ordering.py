"""The order among one process's launches and copies, as its queues, signals and host give it.

That one thing ended before another began orders nothing: something must have waited for it.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from operator import itemgetter

#: For each queue's timeline, the serial of the last work that is ordered before. None is changed.
Clock = Mapping[int, int]

_REMEMBERED = 4096
_serial = itemgetter(0)


def join(first: Clock, second: Clock) -> Clock:
    later = {line: serial for line, serial in second.items() if serial > first.get(line, 0)}
    return {**first, **later} if later else first


class Order:
    def __init__(self) -> None:
        #: What the host has seen to be over.
        self.host: Clock = {}
        #: All that has begun.
        self.everything: Clock = {}
        #: The host waits for each launch and copy before it submits the next.
        self.is_serial = False
        self._signals: dict[int, Clock] = {}
        #: Work that the host has not seen to be over: its serial, and its first entry's id.
        self._unseen: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def begin(self, timeline: int, serial: int, first_id: int, before: Clock) -> int:
        """Return the lowest id of any entry that is not ordered before the new work."""
        if self.is_serial:
            return first_id
        floor = first_id
        for line, unseen in self._unseen.items():
            index = bisect_right(unseen, before.get(line, 0), key=_serial)
            if index < len(unseen):
                floor = min(floor, unseen[index][1])
        self._unseen[timeline].append((serial, first_id))
        del self._unseen[timeline][:-_REMEMBERED]
        self.everything = join(self.everything, {timeline: serial})
        return floor

    def drop(self, timeline: int, serial: int) -> None:
        """Work that has left no entries need not hold a floor down. Of ROCr's own, which loads
        code, the host is never seen to see the end."""
        unseen = self._unseen.get(timeline, [])
        index = bisect_left(unseen, serial, key=_serial)
        if unseen[index : index + 1] and unseen[index][0] == serial:
            del unseen[index]

    def up_to(self, serial: int) -> Clock:
        return {line: min(serial, last) for line, last in self.everything.items()}

    def raise_signal(self, value_address: int, clock: Clock) -> None:
        """What a signal stood for before stays: it may count several packets down."""
        self._signals[value_address] = join(self._signals.get(value_address, {}), clock)

    def after_signal(self, value_address: int) -> Clock:
        """Of a signal that no queue has raised, there is no telling what it stands for."""
        return self._signals.get(value_address, self.everything)

    def host_sees_signal(self, value_address: int) -> None:
        self.host_sees(self._signals.get(value_address, {}))

    def host_sees(self, clock: Clock) -> None:
        self.host = join(self.host, clock)
        for line, serial in clock.items():
            if unseen := self._unseen.get(line):
                del unseen[: bisect_right(unseen, serial, key=_serial)]

    def forget_entries(self) -> None:
        self._unseen.clear()
