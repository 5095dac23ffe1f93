"""Simulated time, which goes from one instant at which something is due to the next."""

from wavetank.device.clock import Clock


class Timeline(Clock):
    """Whatever waits for an instant asks for it again at every turn, so nothing is cancelled."""

    def __init__(self) -> None:
        super().__init__()
        #: The earliest instant that was asked for in this turn.
        self.next_ns: int | None = None
        #: The host's time, at which the packets that are fetched now were submitted.
        self.host_ns = self.now
        #: Whatever asks for an instant gets it at once, so nothing overlaps. No model may be busy.
        self.hurries = False

    def reached(self, instant: int) -> bool:
        """Whether that time has come. If not, the clock will stop at it."""
        if instant <= self.now:
            return True
        if self.hurries:
            self.now = instant
            return True
        if self.next_ns is None or instant < self.next_ns:
            self.next_ns = instant
        return False
