"""Writes down launches, with as much memory as it takes to run them again somewhere else."""

import contextlib
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from wavetank.device import operators
from wavetank.device.aql_packets import PACKET_SIZE, DispatchPacket
from wavetank.engine.address_space import BadAddress
from wavetank.engine.program import fetch
from wavetank.study.checkpoint import records
from wavetank.study.checkpoint.file import Writer
from wavetank.study.checkpoint.following.follower import Followed
from wavetank.study.checkpoint.following.launches import Code
from wavetank.study.checkpoint.following.pages import Area, Span
from wavetank.study.checkpoint.records import Launch, Patch, Recording, Step
from wavetank.study.machine.job import Job

#: The hash of a page whose content in the playback is not known. Zeros have 0.
UNKNOWN = 1

Hashes = NDArray[np.uint64]


class Names:
    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._places: dict[str, int] = {}

    def place(self, name: str) -> int:
        if name not in self._places:
            self._places[name] = len(self._names)
            self._names.append(name)
        return self._places[name]


class Journal:
    """A page is stored whenever its hash is not that of what the playback will have there."""

    def __init__(self, writer: Writer, recording: Recording) -> None:
        self._writer, self.recording = writer, recording
        self.names = Names(recording.names)
        #: Each area's number, and the hashes of its pages in the playback.
        self._areas: WeakKeyDictionary[Area, tuple[int, Hashes]] = WeakKeyDictionary()
        #: What was last seen at each code object's address.
        self._code: dict[tuple[int, int], tuple[Code, list[Span]]] = {}

    def add_step(self, followed: Followed, now_ns: int) -> Step:
        self.recording.steps.append(step := Step(now_ns, now_ns, followed.number))
        return step

    def add_launch(self, followed: Followed, job: Job, now_ns: int) -> Step:
        """With its code and all else that it reads unwatched."""
        launch, step = job.launch, self.add_step(followed, now_ns)
        name = self.names.place(job.submission.kernel.name)
        origin = launch.packet_address, launch.queue_address, launch.dispatch_id
        step.launch = Launch(job.submission.number, name, *origin)
        self._add_code(followed, step, followed.codes.of(job.submission.kernel))
        for address, size in job.granted():
            self.add_bytes(followed, step, address, size)
        content = launch.space.read(launch.packet_address, PACKET_SIZE)
        if DispatchPacket.from_buffer_copy(content).reserved1:
            self.add_bytes(followed, step, launch.kernarg_address - operators.ROOM, operators.ROOM)
        return step

    def add_pages(self, step: Step, span: Span) -> None:
        """Pages that a running launch is writing, and those that are owed, are left to a launch."""
        known, (area, pages) = self.use(step, span), span
        for part in span.where((area.writers[pages] == 0) & ~area.owed[pages]):
            hashes = part.hashes()
            had = known[part.pages.start - pages.start : part.pages.stop - pages.start]
            for run in part.where(had != hashes):
                step.patches += self.patches(run)
            had[:] = hashes

    def add_bytes(self, followed: Followed, step: Step, address: int, size: int) -> None:
        with contextlib.suppress(BadAddress):
            content = fetch(followed.space, address, size)
            for span in followed.pages.spans(address, len(content)):
                self.use(step, span)[:] = UNKNOWN
            step.patches.append(Patch(address, self._writer.add(content)))

    def add_initial(self, span: Span, patches: list[Patch]) -> None:
        self.recording.areas[self.number_of(span.area)].initial += patches
        self.assume(span, span.hashes())

    def assume(self, span: Span, hashes: Hashes | int) -> None:
        """The playback will have these there by itself."""
        self._entry(span.area)[1][span.pages] = hashes

    def use(self, step: Step, span: Span) -> Hashes:
        number, hashes = self._entry(span.area)
        if number not in step.areas:
            step.areas.append(number)
        return hashes[span.pages]

    def note_home(self, span: Span) -> None:
        """After a launch that has used these pages."""
        mapping, stored = span.area.mapping, self.recording.areas[self.number_of(span.area)]
        if not stored.migrates and (home := mapping.home_of(span.address)) != stored.home:
            stored.home, stored.migrates = home, True

    def number_of(self, area: Area) -> int:
        return self._entry(area)[0]

    def patches(self, span: Span) -> list[Patch]:
        return [Patch(it.address, self._writer.add(it.content().data)) for it in span.pieces()]

    def _add_code(self, followed: Followed, step: Step, code: Code) -> None:
        spans = list(followed.pages.spans(code.extent.start, len(code.extent)))
        key = followed.number, code.extent.start
        step.changes_code = self._code.get(key) != (code, spans)
        self._code[key] = code, spans
        for span in spans:
            if step.changes_code:
                self.add_pages(step, span)
            else:
                self.use(step, span)

    def _entry(self, area: Area) -> tuple[int, Hashes]:
        if area not in self._areas:
            it, areas = area.mapping, self.recording.areas
            self._areas[area] = len(areas), np.zeros(area.count, np.uint64)
            areas.append(
                records.Area(it.address, it.size, it.writable, it.label, it.home, it.uncached)
            )
        return self._areas[area]
