"""Numbers kernels in the order of their submission, over all queues and processes.

The order in which the device comes upon packets says little, since a program may write to several
queues between two looks. So a front end may stamp each dispatch packet with the host's monotonic
clock as its doorbell rings. A packet with no stamp counts as submitted when it was first seen.
"""

from dataclasses import dataclass
from itertools import count
from operator import attrgetter


@dataclass(slots=True)
class Ticket:
    """A kernel's place in the order. The kernel starts only once it has its number."""

    submitted_ns: int
    number: int | None = None


class Numbering:
    """Hands out the numbers from 0."""

    def __init__(self) -> None:
        self.pending: list[Ticket] = []
        self._numbers = count()

    def ticket(self, submitted_ns: int) -> Ticket:
        self.pending.append(Ticket(submitted_ns))
        return self.pending[-1]

    def settle(self, horizon_ns: int) -> None:
        """Every queue has been read since `horizon_ns`, so all earlier submissions are known."""
        tickets, self.pending = self.pending, []
        for ticket in sorted(tickets, key=attrgetter("submitted_ns")):
            if ticket.submitted_ns <= horizon_ns:
                ticket.number = next(self._numbers)
            else:
                self.pending.append(ticket)
