"""Decides, as each kernel starts, whether it is one of those that the user wants timed."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from wavetank.device.events import Annotation, EventStream, KernelStarted, RangeBegan, RangeEnded
from wavetank.device.kernels import Kernel
from wavetank.device.runner import Submission
from wavetank.study.selection import Selection

_MOST_NAMES = 8


class Choice:
    """The runtime's own kernels go with the next numbered kernel, and match no regex."""

    def __init__(self, selection: Selection, *, timing: bool, first: int = 0) -> None:
        self.selection = selection
        self.timing = timing
        #: Nothing is timed, as before the checkpoint of a restored run.
        self.paused = False
        #: One more than the highest number that has started.
        self.next_number = first
        self._chosen = 0
        #: For each range of the region, its first kernel and the one after its last.
        self._open: dict[int, int] = {}
        self._closed: list[range] = []
        self._range_names: dict[str, None] = {}
        self._has_region = False
        self._matches = lru_cache(maxsize=None)(self._search_name)

    @property
    def is_everything(self) -> bool:
        return self.timing and not self.paused and not self.selection.implies_timing

    @property
    def how_far(self) -> str:
        """How far the run has come, in words."""
        count = self.next_number
        return f"the last kernel was number {count - 1}" if count else "no kernel ran"

    def listen(self, events: EventStream) -> None:
        if self.selection.region is not None:
            events.subscribe(RangeBegan, self._range_began)
            events.subscribe(RangeEnded, self._range_ended)

    def count(self, event: KernelStarted) -> None:
        if (number := event.dispatch.number) is not None:
            self.next_number = max(self.next_number, number + 1)

    def position(self, submission: Submission) -> int:
        return self.next_number if submission.number is None else submission.number

    def takes(self, submission: Submission) -> bool:
        """Called once for each kernel."""
        selection, position = self.selection, self.position(submission)
        taken = (
            self.timing
            and not self.paused
            and selection.spans(position)
            and (selection.kernel_regex is None or self._matches(submission.kernel))
            and (selection.region is None or self._is_in_region(position))
        )
        if submission.number is not None:
            self._chosen += taken
        return taken

    def complaints(self) -> Iterator[str]:
        """At the end of a run: why it did not do what the user must have meant."""
        selection, count, ran = self.selection, self.next_number, self.how_far
        if selection.exit_after is not None and selection.exit_after >= count:
            yield f"--exit-after-gpu-kernel {selection.exit_after} was not reached: {ran}"
        if self._chosen:
            return
        if selection.skip_until is not None and selection.skip_until >= count:
            yield f"--skip-until-gpu-kernel {selection.skip_until} was not reached: {ran}"
        elif selection.region is not None and not self._has_region:
            names = ", ".join(map(repr, self._range_names)) or "none"
            yield f"--region {selection.region!r} matched no range; the program marked {names}"
        elif selection.region is not None and selection.kernel_regex is None:
            yield f"--region {selection.region!r} holds no kernel that could be timed"
        elif selection.kernel_regex is not None:
            yield f"--kernel-regex {selection.kernel_regex!r} matched no kernel that could be timed"

    def _search_name(self, kernel: Kernel) -> bool:
        names = () if kernel.belongs_to_runtime else (kernel.name, kernel.symbol or kernel.name)
        return any(re.search(self.selection.kernel_regex or "", name) for name in names)

    def _is_in_region(self, position: int) -> bool:
        if any(first <= position for first in self._open.values()):
            return True
        recent = takewhile(lambda kernels: position < kernels.stop, reversed(self._closed))
        return any(position in kernels for kernels in recent)

    def _range_began(self, event: Annotation) -> None:
        region = self.selection.region or ""
        if len(self._range_names) < _MOST_NAMES:
            self._range_names[event.name] = None
        if event.name == region or re.fullmatch(region, event.name):
            self._open[event.id], self._has_region = event.next_kernel, True

    def _range_ended(self, event: Annotation) -> None:
        if event.id in self._open:
            self._closed.append(range(self._open.pop(event.id), event.next_kernel))
