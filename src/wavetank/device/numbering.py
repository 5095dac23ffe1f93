"""Numbers kernels in the order of their submission, over all queues and processes.

The order in which the device comes upon packets says little, since a program may write to several
queues between two looks. So a front end may stamp each dispatch packet with the host's monotonic
clock as its doorbell rings. A packet with no stamp counts as submitted when it was first seen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter


@dataclass(slots=True)
class Ticket:
    """A kernel's place in the order. The kernel starts only once it has its number."""

    submitted_ns: int
    number: int | None = None
    #: A landmark is no kernel, and takes no number. It is told the next.
    on_passing: Callable[[int], None] | None = None


class Numbering:
    """Hands out the numbers from 0."""

    def __init__(self) -> None:
        self.pending: list[Ticket] = []
        self.next_number = 0

    def ticket(self, submitted_ns: int) -> Ticket:
        self.pending.append(Ticket(submitted_ns))
        return self.pending[-1]

    def landmark(self, stamp_ns: int, on_passing: Callable[[int], None]) -> None:
        self.pending.append(Ticket(stamp_ns, on_passing=on_passing))

    def settle(self, horizon_ns: int) -> None:
        """Every queue has been read since `horizon_ns`, so all earlier submissions are known."""
        if not self.pending:
            return
        tickets, self.pending = self.pending, []
        for ticket in sorted(tickets, key=attrgetter("submitted_ns")):
            if ticket.submitted_ns > horizon_ns:
                self.pending.append(ticket)
            elif ticket.on_passing:
                ticket.on_passing(self.next_number)
            else:
                ticket.number = self.next_number
                self.next_number += 1
