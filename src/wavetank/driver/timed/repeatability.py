"""Notices when the way in which kernels overlap has been left to the host's speed."""

from wavetank.device.events import EventStream, KernelEnded, Unrepeatable


class Repeatability:
    """Judges each stretch of work by itself: the kernels between two times that none is pending.

    A submission is timely if it is the one that follows something that the simulation did. Others
    come when they come. That is harmless as long as a stretch has the kernels of one queue only.
    """

    def __init__(self, events: EventStream) -> None:
        self._events = events
        self._queues: set[tuple[int, int]] = set()
        self._prompted = True
        self._untimely = False
        events.subscribe(KernelEnded, self._kernel_ended)

    def prompt(self) -> None:
        """The simulation has done something to which the program may react."""
        self._prompted = True

    def go_on(self, *, has_work: bool) -> None:
        """The program has done all its reacting, and time passes."""
        self._prompted &= not (has_work or self._queues)

    def note_submission(self, *, unattended: bool) -> None:
        """`unattended` means that time has been passing while a thread ran."""
        self._untimely |= not self._prompted or (unattended and bool(self._queues))
        self._prompted = False

    def end_stretch(self) -> None:
        """A thread's wait has ended, and no kernel is pending."""
        self._queues.clear()
        self._untimely = False

    def _kernel_ended(self, event: KernelEnded) -> None:
        origin = event.dispatch.origin
        self._queues.add((origin.process.id, origin.queue_address))
        if self._untimely and len(self._queues) > 1:
            self._events.publish(Unrepeatable())
