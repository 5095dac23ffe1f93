"""Follows a machine's launches and copies, and puts what is wrong with them in a ledger."""

import itertools
from collections import deque
from ctypes import addressof, sizeof
from weakref import WeakKeyDictionary

from wavetank.arithmetic import GOLDEN_RATIO, round_up
from wavetank.checks.allocations import Allocation, Allocations, Kind
from wavetank.checks.copies import CopyChecker
from wavetank.checks.describing import Describer, block_of, party_of_call
from wavetank.checks.findings import Finding
from wavetank.checks.geometry import lay_out
from wavetank.checks.ledger import Ledger
from wavetank.checks.options import Check, Checking
from wavetank.checks.ordering import Clock
from wavetank.checks.sites import Sites
from wavetank.checks.sources import Image
from wavetank.checks.state import (
    GLOBAL_LOG_ENTRIES,
    ID_LIMIT,
    TIMELINES,
    Entry,
    LaunchShadow,
    Log,
    Sighting,
)
from wavetank.checks.work import Subject, Work
from wavetank.checks.workers import CheckWorker
from wavetank.device.dispatcher import Dispatch
from wavetank.device.events import (
    CodeLoaded,
    EventStream,
    KernelEnded,
    KernelsRunning,
    KernelStarted,
    ProcessEnded,
)
from wavetank.device.kernels import Kernel
from wavetank.device.queue import Queue
from wavetank.device.sdma_queue import Transfer
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.execution import Arenas, Execution
from wavetank.engine.handlers.records import Prepared
from wavetank.engine.native import address_of, sparse_memory
from wavetank.engine.state import WorkerState
from wavetank.ir.host import PAGE_SIZE
from wavetank.isa.operands import Context

#: How many launches back the other side of a race can still be named.
_HISTORY = 1 << 14


class Checker:
    """The engine's `Instrument`. All but that protocol's methods are for the device's thread."""

    def __init__(self, checks: Check, ledger: Ledger, seed: int | None = None) -> None:
        self.checking = Checking(checks, shuffles=seed is not None)
        self.ledger = ledger
        self._seed = seed
        self._sites = Sites(self.checking)
        self._subjects: dict[int, Subject] = {}
        self._serials = itertools.count(1)
        self._history: dict[int, Work] = {}
        self._describer = Describer(self._sites, self._history)
        self._entries = sparse_memory(GLOBAL_LOG_ENTRIES * sizeof(Entry))
        self._log = Log(address_of(self._entries), capacity=GLOBAL_LOG_ENTRIES, next=1)
        self._arenas = Arenas()
        self._images: WeakKeyDictionary[Kernel, Image | None] = WeakKeyDictionary()
        self._workers: dict[int, CheckWorker] = {}
        self._copy_worker = CheckWorker(self.checking, self._sites)
        self._copies = CopyChecker(self.checking, self._copy_worker)
        self._starting: Work
        self._running: dict[Execution, Work] = {}
        self._sightings: deque[tuple[Work, Sighting | BaseException]] = deque()

    def listen(self, events: EventStream) -> None:
        events.subscribe(KernelStarted, lambda event: self._name(event.dispatch))
        events.subscribe(KernelsRunning, lambda event: self._describe_sightings())
        events.subscribe(KernelEnded, lambda event: self._end(event.dispatch))
        events.subscribe(CodeLoaded, lambda event: self.note_code(event.process, event.content))
        events.subscribe(ProcessEnded, lambda event: self.end_process(event.process))

    def subject(self, process: int) -> Subject:
        if process not in self._subjects:
            self._subjects[process] = Subject(process, Allocations(self.checking.checks))
        return self._subjects[process]

    def note_code(self, process: int, content: bytes) -> None:
        code_objects = self.subject(process).code_objects
        code_objects.pop(content, None)
        code_objects[content] = None

    def end_process(self, process: int) -> None:
        subject = self._subjects.pop(process, None)
        for allocation in subject.allocations if subject and Check.LEAKS in self.checking else ():
            if allocation.origin and allocation.kind not in (Kind.RUNTIME, Kind.REGISTERED):
                message = f"{allocation.size:,} bytes of {allocation.kind.value} are never freed"
                parties, block = (party_of_call(allocation.origin),), block_of(allocation)
                self.ledger.add(Finding("leak", message, parties, process, allocation=block))
        if subject:
            subject.allocations = Allocations(self.checking.checks)

    def begin_work(self, queue: Queue, before: Clock) -> Work:
        """A launch or a copy is about to begin. `before` is all that is ordered before it."""
        subject, serial = self.subject(queue.process.id), next(self._serials)
        shadow = LaunchShadow(addressof(self._log), serial=serial, timeline=queue.id % TIMELINES)
        if Check.RACE in self.checking:
            if self._log.next > ID_LIMIT // 2 and not self._running:
                self._start_log_again()
            shadow.first_id = min(self._log.next, ID_LIMIT - 1)
            shadow.floor = subject.order.begin(shadow.timeline, serial, shadow.first_id, before)
            for timeline, known in before.items():
                shadow.known[timeline] = known
        work = self._history[serial] = Work(subject, serial, queue.id, queue.process.space, shadow)
        self._history.pop(serial - _HISTORY, None)
        return work

    def end_work(self, work: Work) -> None:
        assert work.shadow
        if not work.shadow.has_entries:
            work.subject.order.drop(work.shadow.timeline, work.serial)
        work.acquired = work.shadow.acquired
        work.arena = work.shadow = work.space = None

    def expect(self, work: Work, kernel: Kernel) -> None:
        """The launch that the engine is given next is this one."""
        assert work.space
        if kernel not in self._images:
            image = self._images[kernel] = Image.around(work.space, kernel.address)
            if image and not kernel.belongs_to_runtime:
                _note_segments(work.subject.allocations, work.space, image)
        work.image, work.kernel, work.entry = self._images[kernel], "", kernel.entry
        self._starting = work

    def check_copy(self, work: Work, piece: Transfer) -> None:
        for finding in filter(None, self._copies.check(work, piece)):
            self.ledger.add(finding)
        self._sightings.extend((work, it) for it in self._copy_worker.take_sightings())
        self._describe_sightings()

    def hear_from_running(self) -> None:
        """A kernel that writes the host's memory behind a fence may be telling it how far it is."""
        for work in self._running.values():
            _hear_from(work)

    def begin(self, execution: Execution) -> None:
        work, launch, plan = self._starting, execution.launch, execution.dispatch.plan
        assert work.shadow and execution.arena
        lay_out(work.shadow, launch)
        slots = min(len(execution.arena.memory) // plan.group_stride, plan.group_count)
        work.arena = self._arenas.take(slots * work.shadow.group_stride)
        work.shadow.arena = work.arena.address
        work.groups, work.lds_size = launch.groups, launch.lds_size
        work.scratch_size = launch.scratch_size
        if self._seed is not None:
            work.shadow.random = (2 * self._seed + 1) * GOLDEN_RATIO
        self._sites.entries.add(plan.entry)
        self._running[execution] = work

    def prepare(self, space: AddressSpace, pc: int, code: bytes, context: Context) -> Prepared:
        return self._sites.prepare(space, pc, code, context)

    def attach(self, worker: WorkerState, execution: Execution) -> None:
        if not worker.instrument:
            ours = CheckWorker(self.checking, self._sites)
            self._workers[ours.address], worker.instrument = ours, ours.address
        work = self._running[execution]
        self._workers[worker.instrument].take_up(work)
        if self._seed is not None and work.shadow:
            worker.random = work.shadow.random >> 32

    def detach(self, worker: WorkerState) -> None:
        ours = self._workers[worker.instrument]
        if sightings := ours.take_sightings():
            self._sightings.extend([(ours.work, sighting) for sighting in sightings])
        if ours.error:
            self._sightings.append((ours.work, ours.error))
            ours.error = None

    def _name(self, dispatch: Dispatch) -> None:
        work = self._running[dispatch.execution]
        work.kernel, work.number = dispatch.kernel.name, dispatch.number
        work.is_runtimes = dispatch.kernel.belongs_to_runtime

    def _end(self, dispatch: Dispatch) -> None:
        self._describe_sightings()
        work, state = self._running.pop(dispatch.execution), dispatch.execution.dispatch
        assert work.shadow and work.arena
        _hear_from(work)
        slots = state.arena_used // state.plan.group_stride if state.plan.group_stride else 0
        self._arenas.give_back(work.arena, slots * work.shadow.group_stride)
        self.end_work(work)

    def _describe_sightings(self) -> None:
        while self._sightings:
            work, sighting = self._sightings.popleft()
            if isinstance(sighting, BaseException):
                raise sighting
            if finding := self._describer.describe(work, sighting):
                self.ledger.add(finding)

    def _start_log_again(self) -> None:
        self._log.next, self._log.scattered = 1, 0
        for subject in self._subjects.values():
            subject.allocations.forget_accesses()
            subject.order.forget_entries()


def _hear_from(work: Work) -> None:
    shadow, order = work.shadow, work.subject.order
    if shadow and shadow.wrote_to_host and shadow.has_published and not work.is_runtimes:
        order.host_sees(order.up_to(work.serial))


def _note_segments(allocations: Allocations, space: AddressSpace, image: Image) -> None:
    for segment, writable in image.segments:
        if (mapping := space.find(segment.start)) is None:
            continue
        known = allocations.holding(segment.start)
        kind = Kind.VARIABLES if writable else Kind.CONSTANTS
        wanted = segment.start, segment.stop, kind, mapping.backing
        if known and (known.start, known.end, known.kind, known.backing) == wanted:
            continue
        is_padded = writable and segment is image.segments[-1][0]
        end = round_up(segment.stop, PAGE_SIZE) if is_padded else segment.stop
        allocation = Allocation(segment.start, len(segment), kind, room=range(segment.start, end))
        allocation.writable, allocation.backing = writable, mapping.backing
        allocations.add(allocation)
