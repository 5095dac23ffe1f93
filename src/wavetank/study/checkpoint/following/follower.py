"""What recording and restoring have in common: they follow all that uses device memory."""

import threading
from abc import ABC, abstractmethod
from functools import partial

from wavetank.device.events import QueueCreated
from wavetank.device.sdma_queue import Transfer
from wavetank.engine.address_space import AddressSpace, Mapping
from wavetank.study.checkpoint.file import digest
from wavetank.study.checkpoint.following.launches import Codes, close_granule
from wavetank.study.checkpoint.following.pages import Pages, Span
from wavetank.study.checkpoint.records import PAGE, Space, Upload
from wavetank.study.machine.history import History
from wavetank.study.machine.rig import Rig
from wavetank.study.machine.runner import Witness


class Followed:
    """One address space. They are numbered in the order in which they are first used."""

    def __init__(self, space: AddressSpace, number: int) -> None:
        self.space, self.number = space, number
        self.pages, self.codes, self.history = Pages(space), Codes(space), History(space)


class Follower(Witness, ABC):
    """Sees to it that a page is settled before anything uses it that is not a followed launch.

    It is the runner's witness and the driver's custodian.
    """

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        #: Watched launches report from worker threads.
        self._lock = threading.RLock()
        self._followed: dict[AddressSpace, Followed] = {}
        self._spaces: list[Space] = []
        self._has_arrived = False
        rig.runner.witness = self
        rig.machine.events.subscribe(QueueCreated, self._queue_created)

    @abstractmethod
    def conclude(self, status: int) -> None:
        """The run has ended with this exit status, or negated signal."""

    def expose(self, space: AddressSpace, mapping: Mapping, address: int | None) -> range:
        with self._lock:
            span = self._follow(space).pages.area(mapping, mapping.address).whole
            if address is not None:
                granule = close_granule(mapping, timed=True)
                span = span.overlap(address - (address - mapping.address) % granule, granule)
            for part in span.where(~span.area.exposed[span.pages]):
                self._before_outside_read(part)
                self._before_outside_write(part)
                part.area.exposed[part.pages] = True
            return range(span.address, span.address + span.length * PAGE)

    def release(self, space: AddressSpace, mapping: Mapping) -> None:
        with self._lock:
            self._follow(space).pages.exclusive.pop(mapping, None)

    @abstractmethod
    def _before_outside_read(self, span: Span) -> None:
        """Deal with the pages that are `owed`."""

    def _before_outside_write(self, span: Span) -> None:
        span.forget_content()

    def _follow(self, space: AddressSpace) -> Followed:
        if space not in self._followed:
            followed = self._followed[space] = Followed(space, len(self._followed))
            self._spaces.append(Space(0, 0))
            space.before_access = partial(self._before_access, followed)
        return self._followed[space]

    def _queue_created(self, event: QueueCreated) -> None:
        queue = event.queue
        with self._lock:
            number = self._follow(queue.process.space).number
            self._spaces[number] = Space(queue.process.id, queue.gpu)

    def _before_access(self, followed: Followed, address: int, size: int, write: bool) -> None:
        end = address + size
        while address < end and (mapping := followed.space.find(address)):
            if mapping.exclusive:
                with self._lock:
                    span = followed.pages.span(mapping, address, end)
                    if not write:
                        self._before_outside_read(span)
                    else:
                        # Pages that are overwritten whole need not be settled.
                        for edge in (it for it in (address, end) if it % PAGE):
                            self._before_outside_read(span.overlap(edge, 1))
                        self._before_outside_write(span)
            address = mapping.end


def upload_of(space: AddressSpace, piece: Transfer) -> Upload | None:
    """Of a piece that has been moved, if it went from the host to the device."""
    source, destination = space.find(piece.source or 0), space.find(piece.destination)
    if source and destination and source.home is None and destination.home is not None:
        content = space.read(piece.destination, piece.size)
        return Upload(piece.destination, piece.size, digest(content))
    return None
