"""Serves a program's launches from a checkpoint, until the program has come to that checkpoint.

A launch is served if its code, sizes and arguments, and all the memory that it read, are as they
were. What it wrote to private memory is then owed, and is put there only when something needs it:
from the checkpoint if that has it, and otherwise by running the served launches after all. Any
other launch is run. So the checkpoint decides only how long a run takes, and never its results.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from wavetank.device.events import CheckpointRequested
from wavetank.device.process import Process
from wavetank.device.sdma_queue import Transfer
from wavetank.engine.address_space import AddressSpace, Mapping
from wavetank.engine.watch import Touch
from wavetank.messages import say
from wavetank.study.checkpoint import program
from wavetank.study.checkpoint.caches import load_caches
from wavetank.study.checkpoint.file import Checkpoint, size_of
from wavetank.study.checkpoint.following.follower import Followed, Follower, upload_of
from wavetank.study.checkpoint.following.launches import watch_closely
from wavetank.study.checkpoint.following.pages import Area, Span
from wavetank.study.checkpoint.records import PAGE, Earlier, Patch, Program
from wavetank.study.checkpoint.restoring import matching
from wavetank.study.checkpoint.restoring.spool import Spool
from wavetank.study.machine.boundary import Boundary
from wavetank.study.machine.job import Job
from wavetank.study.machine.rig import Rig


class Restorer(Follower):
    def __init__(self, rig: Rig, checkpoint: Checkpoint, present: Program) -> None:
        super().__init__(rig)
        self._checkpoint, self._index = checkpoint, checkpoint.index
        self._counterparts = matching.Counterparts(self._index.earlier)
        self._uploads: defaultdict[tuple[int, int], deque[bytes]] = defaultdict(deque)
        for upload in self._index.uploads:
            self._uploads[upload.address, upload.size].append(upload.digest)
        self._spool = Spool(rig, self._spaces)
        #: The launches that really run, each with its counterpart's place and what it has touched.
        self._running: dict[Job, tuple[int, list[tuple[Span, bool]]]] = {}
        self._has_differed = False
        if difference := program.difference(self._index.program, present):
            say(f"this run is not that of the checkpoint {checkpoint.name}: {difference}")
        rig.choice.paused = rig.machine.dispatcher.muted = True
        rig.boundaries.add(Boundary(self._index.number, self._arrive, self._arrive))
        rig.machine.events.subscribe(CheckpointRequested, lambda request: request.go_on())

    def conclude(self, status: int) -> None:
        self._spool.close()
        if not self._has_arrived:
            say(f"the program ended before kernel {self._index.number}, where the checkpoint is")

    def begin(self, job: Job, *, timed: bool) -> int | None:
        if self._has_arrived:
            return None
        with self._lock:
            followed = self._follow(job.launch.space)
            signature = followed.codes.signature(job)
            place = self._counterparts.take(job.submission.number, signature)
            earlier = self._index.earlier[place - 1] if place else None
            names = self._index.recording.names
            difference = matching.difference(job, signature, earlier, names, followed.pages)
            if difference and job.submission.number is not None:
                self._differ(f"kernel {job.submission.number}, {difference}")
            if earlier and not difference and matching.can_be_served(earlier, followed.pages):
                self._serve(followed, job, earlier, place)
                return earlier.duration_ns
            self._running[job] = place, []
        watch_closely(job, timed=False).observers.append(partial(self._touched, followed, job))
        return None

    def end(self, job: Job) -> None:
        """Results that are the recorded ones let later launches be served."""
        with self._lock:
            place, touched = self._running.pop(job, (0, []))
            for span, written in touched:
                (span.area.writers if written else span.area.users)[span.pages] -= 1
                span.area.stale[span.pages] |= written
            if place and not self._has_arrived:
                pages = self._follow(job.launch.space).pages
                for result in self._index.earlier[place - 1].outputs:
                    found = matching.free_span(pages, result)
                    if found and matching.holds(found, result.digest):
                        found.area.writer[found.pages] = place

    @contextmanager
    def moving(self, process: Process, piece: Transfer) -> Iterator[None]:
        yield
        recorded = self._uploads.get((piece.destination, piece.size))
        if recorded and not self._has_arrived and not self._has_differed:
            upload = upload_of(process.space, piece)
            if upload and upload.digest != recorded.popleft():
                self._differ(f"it copies different input to the GPU, at {upload.address:#x}")

    def expose(self, space: AddressSpace, mapping: Mapping, address: int | None) -> range:
        return super().expose(space, mapping, None if self._has_arrived else address)

    def _differ(self, difference: str) -> None:
        if not self._has_differed:
            self._has_differed = True
            say(
                f"this run differs from the checkpoint {self._checkpoint.name}: {difference}\n"
                "  What depends on that is simulated again, so the results are right."
            )

    def _serve(self, followed: Followed, job: Job, earlier: Earlier, place: int) -> None:
        self._spool.add(followed, job, earlier)
        for result in earlier.outputs:
            (span,) = followed.pages.spans(result.address, result.count * PAGE)
            span.area.writer[span.pages], span.area.owed[span.pages] = place, True
        for change in earlier.changes:
            difference = np.frombuffer(self._checkpoint.read(change.content), np.uint8)
            (span,) = followed.pages.spans(change.address, len(difference))
            content = span.content()[change.address - span.address :][: len(difference)]
            # A thread of the program may be writing the bytes in between.
            np.bitwise_xor(content, difference, out=content, where=difference != 0)
            span.forget_content()
            self._spool.note_change(span)

    def _touched(self, followed: Followed, job: Job, touch: Touch) -> None:
        with self._lock:
            span = followed.pages.span(touch.mapping, touch.start, touch.end)
            self._before_outside_read(span)
            self._running[job][1].append((span, touch.write))
            (span.area.writers if touch.write else span.area.users)[span.pages] += 1
            if touch.write:
                span.forget_content()

    def _before_outside_read(self, span: Span) -> None:
        area, pages = span
        if not area.owed[pages].any():
            return
        for writer in np.unique(area.writer[pages][area.owed[pages]]).tolist():
            for patch in self._index.earlier[writer - 1].kept:
                if span.overlap(patch.address, size_of(patch.content)).length:
                    self._load(area, patch, writer)
        if area.owed[pages].any():
            self._spool.run(self._areas())
            self._spool.close()
            self._spool = Spool(self._rig, self._spaces)

    def _load(self, area: Area, patch: Patch, writer: int) -> None:
        span = area.whole.overlap(patch.address, size_of(patch.content))
        if due := span.where(area.owed[span.pages] & (area.writer[span.pages] == writer)):
            content = np.frombuffer(self._checkpoint.read(patch.content), np.uint8)
            for run in due:
                run.pay(content[run.address - patch.address :][: run.length * PAGE])

    def _areas(self) -> list[Area]:
        return [it for each in self._followed.values() for it in each.pages.exclusive.values()]

    def _arrive(self) -> None:
        rig, number = self._rig, self._index.number
        with self._lock:
            for area in self._areas():
                self._before_outside_read(area.whole)
            self._has_arrived = True
            for space in self._followed:
                space.before_access = None
        rig.choice.paused = rig.machine.dispatcher.muted = False
        if rig.choice.timing:
            rig.runner.warming.forget()
            load_caches(self._checkpoint, rig, [*self._followed])
        again = number - self._spool.kernels
        rest = f"; {again:,} of the kernels before it had to be run again" if again else ""
        say(f"restored {self._checkpoint.name} at kernel {number}{rest}")
        self._spool.close()
