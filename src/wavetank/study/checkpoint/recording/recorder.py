"""Records a run for a checkpoint.

Of a launch before the checkpoint it notes what it depended on and where it wrote. What it wrote to
private memory is stored only if it is there at the checkpoint, or if something goes on to use it
that a restored run will do again. After the checkpoint, launches and transfers go into a journal.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import NoReturn

import numpy as np

from wavetank.device.events import Annotation, CheckpointRequested, CodeLoaded
from wavetank.device.failures import RunEnded
from wavetank.device.process import Process
from wavetank.device.runner import Treatment
from wavetank.device.sdma_queue import Transfer
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.watch import Touch
from wavetank.messages import say
from wavetank.plurals import counted
from wavetank.study.checkpoint import caches, excuses, records
from wavetank.study.checkpoint.destination import Destination
from wavetank.study.checkpoint.following.follower import Follower, upload_of
from wavetank.study.checkpoint.following.journal import UNKNOWN, Journal
from wavetank.study.checkpoint.following.launches import close_granule, watch_closely
from wavetank.study.checkpoint.following.pages import Span, joined
from wavetank.study.checkpoint.gpu import parameters_of
from wavetank.study.checkpoint.playback import ANNOTATIONS
from wavetank.study.checkpoint.recording.earlier import Ledger
from wavetank.study.checkpoint.recording.running import Running
from wavetank.study.checkpoint.records import PAGE, AnnotationKind, Index, Program, Step
from wavetank.study.machine.boundary import Boundary
from wavetank.study.machine.history import footprint_of
from wavetank.study.machine.job import Job
from wavetank.study.machine.rig import Rig
from wavetank.study.plan import Saving


class Recorder(Follower):
    def __init__(
        self, rig: Rig, saving: Saving, destination: Destination, program: Program
    ) -> None:
        super().__init__(rig)
        self._saving, self._destination, self._writer = saving, destination, destination.writer
        index = Index(version("wavetank"), program, parameters_of(rig.gpus[0]), len(rig.gpus))
        index.recording.spaces = self._spaces
        self._index, self._journal = index, Journal(self._writer, index.recording)
        self._ledger = Ledger(index.earlier, self._writer, self._journal)
        self._running: dict[Job, Running] = {}
        self._number = saving.at_kernel
        events = rig.machine.events
        for name, kind in ANNOTATIONS.items():
            events.subscribe(kind, partial(self._annotated, name))
        events.subscribe(CodeLoaded, self._code_loaded)
        events.subscribe(CheckpointRequested, self._requested)
        if self._number is not None:
            rig.runner.warming.goals.append(self._number)
            rig.boundaries.add(Boundary(self._number, self._arrive, self._stalled))

    def conclude(self, status: int) -> None:
        index, saving = self._index, self._saving
        if not self._has_arrived and status != 0:
            say(excuses.ENDED_EARLY)
            return
        if not self._has_arrived:
            self._arrive_late()
        index.complete = status >= 0
        self._destination.publish(index)
        count = sum(bool(it.launch and it.launch.number is not None) for it in self._steps)
        say(
            f"the checkpoint at kernel {index.number} is in {saving.folder}, "
            f"with {counted(count, 'kernel')} to replay"
        )

    def begin(self, job: Job, *, timed: bool) -> None:
        self._destination.check()
        with self._lock:
            followed = self._follow(job.launch.space)
            running = Running(followed, self._rig.solitude.now(), timed)
            if self._has_arrived:
                running.step = self._journal.add_launch(followed, job, job.launch.start_ns)
            else:
                self._ledger.begin(job, running)
            self._running[job] = running
        watch_closely(job, timed=timed).observers.append(partial(self._touched, running))

    def rehearsed(self, job: Job) -> None:
        with self._lock:
            running = self._running[job]
            running.rehearsal = running.exposed_digests()

    def end(self, job: Job) -> None:
        with self._lock:
            running = self._running.pop(job)
            for span in running.used:
                span.area.users[span.pages] -= 1
            for span in running.written:
                span.area.writers[span.pages] -= 1
                span.area.stale[span.pages] = True
            alone = not running.exposed or self._rig.solitude.has_lasted(running.began)
            if not alone and running.rehearsal:
                alone = running.rehearsal == running.exposed_digests()
            if running.step:
                self._end_step(job, running, running.step, alone=alone)
                return
            self._ledger.end(job, running, alone=alone)
            if job.launch.watch and job.wave_instructions:
                footprint = footprint_of(job.launch.watch.touches(), job.group_count)
                running.followed.history.add_launch(job, footprint)

    @contextmanager
    def moving(self, process: Process, piece: Transfer) -> Iterator[None]:
        self._destination.check()
        with self._lock:
            followed, start = self._follow(process.space), piece.destination
            if not self._has_arrived:
                yield
                if upload := upload_of(process.space, piece):
                    self._index.uploads.append(upload)
            elif (mapping := process.space.find(start)) and mapping.home is not None:
                step = self._journal.add_step(followed, self._rig.machine.clock.now)
                for edge in (it for it in (start, start + piece.size) if it % PAGE):
                    for span in followed.pages.spans(edge, 1):
                        self._journal.add_pages(step, span)
                yield
                self._journal.add_bytes(followed, step, start, piece.size)
                for span in followed.pages.spans(start, piece.size):
                    self._journal.assume(span, span.hashes())
            else:
                yield

    def transferred(self, space: AddressSpace, address: int, size: int) -> None:
        with self._lock:
            followed = self._follow(space)
            if not self._has_arrived:
                followed.history.add_transfer(address, size)
                return
            step = self._journal.add_step(followed, self._rig.machine.clock.now)
            step.transfer = address, size
            for span in followed.pages.spans(address, 1):
                self._journal.use(step, span)

    @property
    def _steps(self) -> list[Step]:
        return self._index.recording.steps

    def _requested(self, request: CheckpointRequested) -> None:
        if self._number is not None:
            if request.next_kernel != self._number and self._saving.at_kernel is None:
                say(excuses.only_one(request.next_kernel))
            request.go_on()
            return
        self._number = request.next_kernel
        self._rig.runner.warming.goals.append(self._number)
        ends = self._saving.ends_run
        self._rig.boundaries.add(Boundary(self._number, self._arrive, self._stalled, eager=ends))
        if not ends:
            request.go_on()

    def _arrive(self) -> None:
        """All the numbered kernels before the checkpoint have ended, and no later one has begun."""
        index, runner = self._index, self._rig.runner
        index.number, index.recording.start_ns = self._number or 0, runner.timeline.now
        with self._lock:
            self._has_arrived = True
            for running in self._running.values():
                running.obstruct("it was running at the checkpoint")
            for followed in self._followed.values():
                for area in followed.pages.exclusive.values():
                    for span in area.whole.where(area.owed):
                        self._journal.add_initial(span, self._ledger.keep(span))
                index.footprints.append(caches.store_footprints(followed.history))
        for gpu in range(index.gpu_count):
            if runner.has_model(gpu) and not runner.model(gpu).busy:
                model = runner.warm_model(gpu)
                index.models[gpu] = caches.store_model(model, [*self._followed], self._writer)
        self._destination.check()
        if self._saving.ends_run:
            raise RunEnded

    def _arrive_late(self) -> None:
        """The program has ended, and its memory has gone."""
        saving = self._saving
        if saving.at_kernel is not None:
            raise excuses.not_reached(saving.at_kernel, self._rig.choice.how_far)
        if self._number is not None:
            self._index.number = self._number
        elif saving.ends_run:
            self._index.earlier.clear()
        else:
            raise excuses.never_asked()

    def _stalled(self) -> NoReturn:
        raise excuses.no_boundary(self._number)

    def _touched(self, running: Running, touch: Touch) -> None:
        with self._lock:
            span = running.followed.pages.span(touch.mapping, touch.start, touch.end)
            area, pages = span
            if len(self._running) > 1:
                contested = area.users[pages] > 1 if touch.write else area.writers[pages] > 0
                if contested.any():
                    self._obstruct_users(span)
            if running.earlier:
                self._ledger.note_touch(running, touch, span)
            if touch.write:
                running.written.append(span)
                area.writers[pages] += 1
                span.forget_content()
                return
            running.used.append(span)
            area.users[pages] += 1
            if running.step:
                self._journal.add_pages(running.step, span)
            running.exposed += ((it, it.digest()) for it in span.where(area.exposed[pages]))

    def _end_step(self, job: Job, running: Running, step: Step, *, alone: bool) -> None:
        launch = step.launch
        assert launch
        step.end_ns, launch.finished = job.times.end_ns, job.has_finished
        launch.wave_instructions = job.wave_instructions
        launch.timed = job.times.treatment is not Treatment.FUNCTIONAL
        waited = job.has_stalled and not alone and running.has_exposed_changed()
        launch.talks = job.has_called or waited
        for span in running.used:
            if span.area.mapping.pages:
                self._journal.note_home(span)
        for span in joined(running.written):
            hashes = span.hashes().copy()
            if launch.talks or not launch.finished:
                hashes[:] = UNKNOWN
            elif not alone:
                # The program may have been writing what lies beside the launch's results.
                edge = close_granule(span.area.mapping, timed=running.timed) // PAGE
                doubtful = span.area.exposed[span.pages].copy()
                doubtful[edge:-edge] = False
                hashes[np.flatnonzero(doubtful)] = UNKNOWN
            self._journal.assume(span, hashes)

    def _before_outside_read(self, span: Span) -> None:
        self._ledger.settle(span)
        if self._running and span.area.writers[span.pages].any():
            for running in self._running.values():
                running.wanted.append(span)

    def _before_outside_write(self, span: Span) -> None:
        if self._running and span.area.users[span.pages].any():
            self._obstruct_users(span)
        span.forget_content()

    def _obstruct_users(self, span: Span) -> None:
        """Both the launches that have used these pages, and any that is about to."""
        for running in self._running.values():
            if any(it.area is span.area for it in running.used) or not running.used:
                running.obstruct("it shared memory with other work that ran at the same time")

    def _annotated(self, kind: AnnotationKind, it: Annotation) -> None:
        """Of those before the checkpoint, only the ranges that are still open are kept."""
        recording = self._index.recording
        is_later = self._number is not None and it.next_kernel >= self._number
        if is_later or kind == "begin":
            details = it.process, it.thread, it.name, it.id, it.nested, it.next_kernel
            recording.annotations.append(records.Annotation(kind, *details))
        else:
            recording.annotations = [each for each in recording.annotations if each.id != it.id]

    def _code_loaded(self, event: CodeLoaded) -> None:
        self._index.recording.code.append((event.process, self._writer.add(event.content)))
