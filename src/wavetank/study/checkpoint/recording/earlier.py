"""Writes the records of the launches before a checkpoint, from which a restored run is served."""

import numpy as np
from msgspec.structs import replace

from wavetank.engine.address_space import LocalMemory
from wavetank.engine.watch import Touch
from wavetank.study.checkpoint import records
from wavetank.study.checkpoint.file import Writer
from wavetank.study.checkpoint.following.journal import Journal
from wavetank.study.checkpoint.following.pages import Span, joined
from wavetank.study.checkpoint.recording.running import Before, Running
from wavetank.study.checkpoint.records import PIECE, Earlier, Patch
from wavetank.study.machine.job import Job

#: What the launches may store of their changes to exposed memory. It is a restored run's time
#: against the checkpoint's size: launches beyond it are run again.
_MOST_CHANGES = 256 << 20


class Ledger:
    def __init__(self, launches: list[Earlier], writer: Writer, journal: Journal) -> None:
        self._launches, self._writer, self._journal = launches, writer, journal
        self._room_for_changes = _MOST_CHANGES

    def begin(self, job: Job, running: Running) -> None:
        name = self._journal.names.place(job.submission.kernel.name)
        signature = running.followed.codes.signature(job)
        running.earlier = Earlier(job.submission.number, name, signature)
        self._launches.append(running.earlier)
        running.place = len(self._launches)

    def note_touch(self, running: Running, touch: Touch, span: Span) -> None:
        earlier = running.earlier
        assert earlier
        if touch.end - touch.start == 1 and not touch.write:
            content = span.content()[touch.start - span.address :][:1]
            earlier.fragments.append(Patch(touch.start, content.tobytes()))
        elif not isinstance(touch.mapping.backing, LocalMemory):
            running.obstruct("it used the program's own pages, which hold more than its data")
            earlier.signature = replace(earlier.signature, arguments=b"")
        elif touch.write:
            running.keep_before_writing(span)
        else:
            for run, writer in span.runs(span.area.writer[span.pages]):
                digest = b"" if writer else run.digest()
                earlier.inputs.append(records.Pages(run.address, run.length, writer, digest))

    def end(self, job: Job, running: Running, *, alone: bool) -> None:
        """It was `alone` if nothing else can have changed the exposed pages that it used."""
        earlier = running.earlier
        assert earlier
        earlier.duration_ns = max(job.times.end_ns - job.launch.start_ns, 1)
        earlier.wave_instructions = job.wave_instructions
        running.obstruct(self._obstacle(job, running, alone=alone))
        if earlier.obstacle:
            earlier.inputs, earlier.fragments = [], []
            for span in running.used:
                self.settle(span)
            for span, content, writer in running.overwritten:
                patch = Patch(span.address, self._writer.add(content.data))
                self._launches[writer - 1].kept.append(patch)
            return
        earlier.inputs = _joined_inputs(earlier.inputs)
        earlier.changes = [patch for before in running.changed for patch in self._changes(before)]
        for span in joined(running.written):
            for run in span.where(~span.area.exposed[span.pages]):
                earlier.outputs.append(records.Pages(run.address, run.length, 0, run.digest()))
                run.area.writer[run.pages], run.area.owed[run.pages] = running.place, True
        for span in running.wanted:
            self.settle(span)

    def settle(self, span: Span) -> None:
        for run in span.where(span.area.owed[span.pages]):
            self.keep(run)

    def keep(self, span: Span) -> list[Patch]:
        """Store owed pages, each with the launch that wrote it."""
        patches = []
        for run, writer in span.runs(span.area.writer[span.pages]):
            patches += (kept := self._journal.patches(run))
            self._launches[writer - 1].kept += kept
        span.area.owed[span.pages] = False
        return patches

    def _obstacle(self, job: Job, running: Running, *, alone: bool) -> str:
        if not job.has_finished:
            return "it did not finish"
        if job.has_called or job.has_stalled:
            return "it waited for the program or for another kernel"
        if not alone and running.has_exposed_changed():
            return "the program was awake while memory changed that both could reach"
        if job.submission.number is None and any(it.span.is_hosts for it in running.changed):
            return "it is a copy to the host, whose buffer may be another in each run"
        if running.changed and self._room_for_changes < 0:
            return "what it wrote for the host would have made the checkpoint too large"
        return ""

    def _changes(self, before: Before) -> list[Patch]:
        difference = before.content ^ before.span.content()
        if not (changed := difference != 0).any():
            return []
        first, last = int(changed.argmax()), len(changed) - int(np.argmax(changed[::-1]))
        patches = []
        for start in range(first, last, PIECE):
            content = self._writer.add(difference[start : min(start + PIECE, last)].data)
            patches.append(Patch(before.span.address + start, content))
            self._room_for_changes -= len(content) if isinstance(content, bytes) else content.stored
        return patches


def _joined_inputs(inputs: list[records.Pages]) -> list[records.Pages]:
    """One launch's results that follow each other become one input."""
    result: list[records.Pages] = []
    for pages in sorted(inputs, key=lambda it: it.address):
        last = result[-1] if result else None
        if last and last.writer == pages.writer != 0 and last.end == pages.address:
            last.count += pages.count
        else:
            result.append(pages)
    return result
