"""Keeps the model's caches warm across kernels that run functionally.

Such a kernel is watched, and what it touched is put into the caches before the next timed one.
Where the end of the fast-forwarding is known, the last few kernels before it are taken back and
run through the model, unreported, if they have turned out to be short.
"""

import ctypes
import math
from collections.abc import Hashable
from weakref import WeakKeyDictionary

from wavetank.engine.address_space import AddressSpace
from wavetank.engine.launch import Launch
from wavetank.engine.watch import Touch
from wavetank.study.machine.history import History, footprint_of
from wavetank.study.machine.job import Job
from wavetank.study.machine.solitude import Solitude
from wavetank.timing.gpu import TimedGpu
from wavetank.timing.warmth import Footprint, warm

#: Kernels that are further from the first timed one are not watched, or not run in the model.
_WATCHED, _LEAD_IN = 256, 32
#: The instructions that may be spent on the lead-in, and one more for each so many that have run.
_ALLOWANCE, _ALLOWANCE_SHARE = 400_000, 4000
_MOST_UNDONE = 32 << 20
_MOST_KNOWN = 4096


class Undo:
    """Keeps what a launch overwrites, as long as that is little."""

    def __init__(self, job: Job, solitude: Solitude) -> None:
        self._job, self._solitude, self._began = job, solitude, solitude.now()
        self._saved: list[tuple[int, bytes]] = []
        self._is_complete = True
        self._room = _MOST_UNDONE
        job.watch().observers.append(self._save)

    def is_possible(self) -> bool:
        """Once the launch has ended."""
        job = self._job
        is_whole = self._is_complete and job.has_finished and not job.has_called
        return is_whole and not job.has_stalled and self._solitude.has_lasted(self._began)

    def apply(self) -> None:
        for pointer, content in self._saved:
            ctypes.memmove(pointer, content, len(content))
        self._job.wave_instructions = self._job.groups_finished = 0

    def _save(self, touch: Touch) -> None:
        if touch.write and self._is_complete:
            size = touch.end - touch.start
            self._room -= size
            pointer = self._job.launch.space.pointer(touch.start, size)
            if pointer and self._room >= 0:
                self._saved.append((pointer, ctypes.string_at(pointer, size)))
            else:
                self._is_complete = False


class Warming:
    """With `anywhere`, any kernel may need warm caches."""

    def __init__(self, *, anywhere: bool) -> None:
        #: The kernels that are known to need them.
        self.goals: list[int] = []
        self._anywhere = anywhere
        self._pending: WeakKeyDictionary[AddressSpace, tuple[int, History]] = WeakKeyDictionary()
        self._known: dict[Hashable, Footprint] = {}
        self._instructions = self._spent = 0

    def has_future(self, position: int) -> bool:
        return self._anywhere or self._distance(position) < math.inf

    def is_wanted(self, position: int) -> bool:
        return self._anywhere or self._distance(position) <= _WATCHED

    def may_lead_in(self, position: int) -> bool:
        return self._distance(position) <= _LEAD_IN

    def affords(self, job: Job, position: int) -> bool:
        """Whether a kernel that has run is short enough. Those after it matter more."""
        left = _ALLOWANCE + self._instructions // _ALLOWANCE_SHARE - self._spent
        if affordable := job.wave_instructions * self._distance(position) <= left:
            self._spent += job.wave_instructions
        return affordable

    def recall(self, job: Job) -> tuple[Hashable, Footprint | None]:
        """A launch with an earlier one's pointers is taken to touch the same memory, unwatched."""
        key = _likeness(job)
        known = self._known.get(key)
        if known is None:
            job.watch()
        return key, known

    def known_footprint(self, job: Job) -> Footprint | None:
        return self._known.get(_likeness(job))

    def count(self, job: Job) -> None:
        self._instructions += job.wave_instructions

    def remember(self, job: Job, key: Hashable = None, known: Footprint | None = None) -> int:
        """Return the time by which the pages that it touched have come to its GPU."""
        if key and (watch := job.launch.watch):
            if len(self._known) == _MOST_KNOWN:
                self._known.clear()
            known = self._known[key] = footprint_of(watch.touches(), job.group_count)
        ready_ns, known = _visit_pages(job.launch, known) if known else (0, None)
        self.history(job.submission.gpu, job.launch.space).add_launch(job, known)
        return ready_ns

    def history(self, gpu: int, space: AddressSpace) -> History:
        """What the model has yet to hear of."""
        if space not in self._pending:
            self._pending[space] = gpu, History(space)
        return self._pending[space][1]

    def is_behind(self, space: AddressSpace) -> bool:
        return space in self._pending

    def forget(self) -> None:
        self._pending.clear()

    def catch_up(self, gpu: int, model: TimedGpu) -> None:
        for space, (owner, history) in list(self._pending.items()):
            if owner == gpu:
                warm(model, space, history.footprints())
                del self._pending[space]

    def _distance(self, position: int) -> float:
        ahead = (goal - position for goal in self.goals if goal > position)
        return min(ahead, default=math.inf)


def _likeness(job: Job) -> Hashable:
    return job.submission.kernel, job.launch.grid, job.launch.group, job.pointers


def _visit_pages(launch: Launch, footprint: Footprint) -> tuple[int, Footprint]:
    """Move pages as the kernel's faults would have. Return when they are there, and their uses."""
    ready_ns, uses = 0, []
    for use in footprint.uses:
        mapping, address = launch.space.find(use.start), use.start
        while mapping and mapping.pages and address < min(use.end, mapping.end):
            within = range(mapping.address, mapping.end)
            visit = mapping.pages.visit(within, address, launch.start_ns)
            ready_ns, address = max(ready_ns, visit.ready_ns), visit.end
            use = use._replace(place=use.place._replace(home=visit.home))
        uses.append(use)
    return ready_ns, footprint._replace(uses=tuple(uses))
