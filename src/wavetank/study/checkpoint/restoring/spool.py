"""The launches that a restored run has been served, kept so that they can be run after all."""

import tempfile
from collections.abc import Iterable

from wavetank.device.failures import Failure
from wavetank.errors import WavetankError
from wavetank.study.checkpoint.file import Writer, digest, size_of
from wavetank.study.checkpoint.following.follower import Followed
from wavetank.study.checkpoint.following.journal import UNKNOWN, Journal
from wavetank.study.checkpoint.following.pages import Area, Span, page_hashes
from wavetank.study.checkpoint.playback import Playback
from wavetank.study.checkpoint.records import PAGE, Earlier, Recording, Space, Step
from wavetank.study.machine.job import Job
from wavetank.study.machine.rig import Rig
from wavetank.study.selection import Selection

_ADVICE = "run it without --restore-dir"


class Spool:
    """What they read is in a temporary file."""

    def __init__(self, rig: Rig, spaces: list[Space]) -> None:
        self._rig = rig
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._writer, self._recording = Writer(self._file), Recording(spaces=spaces)
        self._journal = Journal(self._writer, self._recording)
        #: For each step, the area, pages and digest of each of its results.
        self._results: list[list[tuple[int, slice, bytes]]] = []
        #: How many of the launches have numbers.
        self.kernels = 0

    def close(self) -> None:
        self._file.close()

    def add(self, followed: Followed, job: Job, earlier: Earlier) -> None:
        """Before memory shows any of its effects. Steps have no length, so none overlap."""
        journal, pages = self._journal, followed.pages
        step = journal.add_launch(followed, job, len(self._results))
        assert step.launch
        step.launch.finished, step.launch.wave_instructions = True, earlier.wave_instructions
        for read in earlier.inputs:
            for span in pages.spans(read.address, read.count * PAGE):
                journal.add_pages(step, span)
        for fragment in earlier.fragments:
            journal.add_bytes(followed, step, fragment.address, size_of(fragment.content))
        self._results.append([])
        for result in earlier.outputs:
            (span,) = pages.spans(result.address, result.count * PAGE)
            self._results[-1].append((journal.number_of(span.area), span.pages, result.digest))
            journal.assume(span, UNKNOWN)
        self.kernels += earlier.number is not None

    def note_change(self, span: Span) -> None:
        self._journal.assume(span, UNKNOWN)

    def run(self, areas: Iterable[Area]) -> None:
        """Run all the launches, and pay what the areas are owed."""
        try:
            self._writer.check()
        except OSError as error:
            raise WavetankError(
                f"the skipped kernels must be run, and {tempfile.gettempdir()} could not hold "
                f"their input: {error.strerror}; set TMPDIR, or {_ADVICE}"
            ) from None
        owed = {self._journal.number_of(area): area for area in areas if area.owed.any()}
        playback = Playback(self._recording, self._writer.read, kept_areas=owed)
        playback.on_end = lambda index, step: self._verify(playback, index, step)
        rig = Rig(
            self._rig.gpus, Selection(), timing=False, threads=self._rig.threads, witnessed=True
        )
        try:
            with rig.machine:
                playback.run(rig)
        except Failure as failure:
            raise WavetankError(f"{failure.report}\nThat was a skipped kernel; {_ADVICE}") from None
        for number, area in owed.items():
            memory = playback.memory(number).reshape(-1, PAGE)
            for span in area.whole.where(area.owed):
                span.pay(memory[span.pages].ravel())

    def _verify(self, playback: Playback, index: int, step: Step) -> None:
        """The program may have seen some of the recorded results, so the rest must fit them."""
        assert step.launch
        for area, pages, recorded in self._results[index]:
            content = playback.memory(area).reshape(-1, PAGE)[pages].ravel()
            if digest(page_hashes(content).tobytes()) != recorded:
                raise WavetankError(
                    "the skipped kernels must be run, and the results of "
                    f"{self._recording.names[step.launch.name]} do not repeat; {_ADVICE}"
                )
