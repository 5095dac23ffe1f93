"""Has the engine run a work-group's waves some way ahead of the model, and writes their tapes.

It holds a wave before anything that communicates, which then runs when the model gets there.
"""

from ctypes import sizeof

from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE
from wavetank.engine.handlers.frame import RESULT
from wavetank.engine.routines.group_start import start_group, wave_of
from wavetank.engine.state import (
    CYCLES_PER_INSTRUCTION,
    TRACED_ACCESSES,
    Dispatch,
    GroupState,
    Record,
    Status,
    WorkerState,
)
from wavetank.ir.control import (
    THREADED,
    Block,
    block,
    call,
    counting,
    each_set_bit,
    give,
    loop,
    when,
)
from wavetank.ir.host import CACHE_LINE
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import count_ones, mask_bits
from wavetank.ir.types import i16, i64, pointer, u8, u16, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.operands import EXEC
from wavetank.timing.counters import Counters, Site
from wavetank.timing.instructions import (
    ALU_KINDS,
    MATRIX_KINDS,
    SCALAR_MEMORY_KINDS,
    VECTOR_MEMORY_KINDS,
    Kind,
    Note,
    Trait,
)
from wavetank.timing.model.coalescer import ACCESSING_KINDS
from wavetank.timing.model.common import Tape, add, call_routine, is_among, item, prefetch_lines
from wavetank.timing.policies import Instruction, Policies
from wavetank.timing.state import CODE_LINE, SITES, Recorder, Unit
from wavetank.timing.tape import (
    MAX_GROUP_WAVES,
    NOBODY,
    POLLING_LEAD,
    TAPE_STRIDE,
    Entry,
    Mark,
    Recording,
)

#: The group's `Recording`.
PARAMETERS = (pointer,)

#: A wave polls if it sleeps, or does one access to the LDS this many times in a row.
_REPEATS = 8
#: In the host's cache lines.
_TAPE_AHEAD = 4


def record(policies: Policies, model: View, recording: Value) -> None:
    _Job(policies, model, View(Recording, recording)).run()
    give(constant(0, u32))


class _Job:
    def __init__(self, policies: Policies, model: View, recording: View) -> None:
        self.policies, self.model, self.recording = policies, model, recording
        self.recorder = View(Recorder, recording.recorder)
        self.worker = View(WorkerState, self.recorder.worker)
        self.dispatch = View(Dispatch, self.worker.dispatch)
        self.plan = self.dispatch.part("plan")
        self.counters = item(Counters, self.recorder.counters, recording.compute_unit)

    def run(self) -> None:
        recording = self.recording
        resumed = 1 << recording.resumed & recording.held
        recording.running |= resumed
        recording.held &= ~resumed
        self._leave_if_halted()
        with when(recording.memory == 0):
            self._start()
        limits, written = (
            load(recording.address_of(name), u16, MAX_GROUP_WAVES) for name in ("limits", "written")
        )
        # With less room, a wave is not worth its registers' way into the host's caches.
        wanted = mask_bits((limits - written).signed >= (recording.lead // 4).to(i16)).to(u32)
        with loop() as rounds:
            with each_set_bit(recording.running & wanted) as member:
                _Turn(self, member).run()
            rounds.leave_if((recording.running | recording.held != 0) | (recording.at_barrier == 0))
            recording.running, recording.at_barrier = recording.at_barrier, 0
        with when(recording.running | recording.held == 0):
            memory = View(GroupState, recording.memory)
            memory.next, self.recorder.first_free = self.recorder.first_free, memory.address

    def halt(self) -> None:
        """Nothing more of the kernel runs."""
        self.recording.is_halted = self.recorder.has_halted = 1
        give(constant(0, u32))

    def _leave_if_halted(self) -> None:
        with when((self.recorder.has_halted != 0) | (self.dispatch.stopped != 0), likely=False):
            self.halt()

    def _start(self) -> None:
        recording, recorder, plan = self.recording, self.recorder, self.plan
        recording.memory = recorder.first_free
        with block() as found:
            with when(recording.memory != 0):
                recorder.first_free = View(GroupState, recording.memory).next
                found.leave()
            recording.memory = plan.arena + recorder.arena_used
            recorder.arena_used += plan.group_stride
        memory = View(GroupState, recording.memory)
        start_group(self.worker, plan, memory, recording.index.to(u64))
        with counting(memory.waves) as member:
            wave_of(memory, plan, member).compute_unit = recording.identity
        store(recording.address_of("code_lines"), constant(-1, u32).broadcast(MAX_GROUP_WAVES))


class _Turn:
    """One wave runs until it ends, comes to a barrier or a hold, or has no more room."""

    def __init__(self, job: _Job, member: Value) -> None:
        self._job, self._member, recording = job, member, job.recording
        self._settings, self._worker = job.model.part("settings"), job.worker
        self._state = wave_of(View(GroupState, recording.memory), job.plan, member)
        self._undecoded = self._worker.part("routines").undecoded
        start = recording.tapes + member * TAPE_STRIDE
        self._tape = Tape(start, recording.element("written", member))
        self._limit = Variable(recording.element("limits", member))
        self._last_access, self._repeats = (Variable(constant(0, u64)) for _ in range(2))
        self._code_line = Variable(recording.element("code_lines", member))

    def run(self) -> None:
        recording, state, member = self._job.recording, self._state, self._member
        self._worker.wave, self._worker.waiting, state.limit = state.address, 0, i64.highest
        holds = Variable(constant(Trait.COMMUNICATES, u8))
        with when(member.to(u32) == recording.resumed):
            recording.resumed = NOBODY
            holds.set(0)
            self._set_clock()
        prefetch_lines(self._tape.word, _TAPE_AHEAD)
        self._call(View(Record, state.record).handler)
        with loop() as steps:
            steps.leave_if((self._limit.get() - self._tape.position).signed <= 0)
            record = View(Record, state.record)
            note = View(Note, record.address_of("note"))
            with when(note.traits & holds.get() != 0, likely=False):
                with when(note.kind == Kind.IDLE):
                    recording.lead = POLLING_LEAD
                self._hold(steps, constant(0, u64))
            holds.set(Trait.COMMUNICATES)
            status = self._step(record, note)
            with when(status | self._worker.waiting != Status.READY, likely=False):
                with when(status == Status.READY):
                    self._hold(steps, state.record == record.address)
                self._stop_running()
                recording.at_barrier |= (status == Status.AT_BARRIER).to(u32) << member
                steps.leave()
        recording.set_element("written", member, self._tape.position)
        recording.set_element("code_lines", member, self._code_line.get())

    def _hold(self, steps: Block, repeats: Value) -> None:
        mark = self._tape.append(Entry)
        mark.kind, mark.cycles = Mark.HOLD, repeats
        self._stop_running()
        self._job.recording.held |= 1 << self._member.to(u32)
        steps.leave()

    def _stop_running(self) -> None:
        self._job.recording.running &= ~(1 << self._member.to(u32))

    def _set_clock(self) -> None:
        """The engine's clock is the wave's count of instructions and its stalls, from the start."""
        plan, state = self._job.plan, self._state
        since_start = self._job.recording.now - plan.start_ns * plan.clock_mhz // 1000
        state.stalled_cycles = since_start - state.instructions * CYCLES_PER_INSTRUCTION

    def _call(self, handler: Value) -> Value:
        """Run a handler. It comes back at the next instruction, which is decoded by then."""
        state, undecoded = self._state, self._undecoded
        arguments = state.address, state.record, state.instructions, undecoded
        status = call(undecoded + handler, RESULT, *arguments, convention=THREADED)
        with when(status == Status.FAULTED, likely=False):
            self._worker.faulted = 1
            for index in range(TRACED_ACCESSES):
                self._worker.part("trace", index).lanes = 0
            self._job.halt()
        return status

    def _step(self, record: View, note: View) -> Value:
        """Run one instruction, write its entry, and return the wave's status."""
        job, state, kind = self._job, self._state, note.kind
        pc = (record.address.to(u64) - state.record_origin) // RECORD_BYTES_PER_CODE_BYTE
        with when((pc // CODE_LINE).to(u32) != self._code_line.get()):
            self._code_line.set((pc // CODE_LINE).to(u32))
            prefetch_lines(self._tape.word + _TAPE_AHEAD * CACHE_LINE, 3)
            self._tape.append(Entry).kind = Mark.LINE
            self._tape.append_word(pc)
        entry = self._tape.append(Entry)
        store(entry.address, load(note.address, u8, sizeof(Note)))
        lanes = count_ones(load(state.address_of("sgprs", EXEC.slot), u64))
        site = self._visit_site(entry, pc, lanes)
        counters = job.counters
        counted = counters.element("instructions", kind.to(u64))
        counters.set_element("instructions", kind.to(u64), counted + 1)
        is_vector = is_among(kind, ALU_KINDS + MATRIX_KINDS)
        add(counters, "valu_active_lanes", select(is_vector, lanes, 0))
        status = self._call(record.step)
        after_entry, conflicts_before = self._tape.position, site.lds_bank_conflict_cycles
        with block() as completed:
            with when(is_among(kind, ACCESSING_KINDS)):
                arguments = job.worker.address, counters.address, site.address, self._tape.start
                routine = "coalesce", u32, *arguments, self._tape.position
                self._tape.skip(call_routine(job.model, *routine).to(u64))
                with when(kind == Kind.LDS):
                    self._watch_for_polling(site)
                completed.leave()
            with when(kind == Kind.BRANCH):
                taken = state.record != record.address + sizeof(Record)
                entry.traits |= taken.to(u8) * Trait.TAKEN.value
        if (count := job.policies.counter) is not None:
            conflicts = site.lds_bank_conflict_cycles - conflicts_before
            is_memory = is_among(kind, SCALAR_MEMORY_KINDS + VECTOR_MEMORY_KINDS)
            requests = select(is_memory, self._tape.position - after_entry - 1, 0)
            facts = (fact.to(u32) for fact in (kind, lanes, requests, conflicts))
            add(counters, "custom", count(Instruction(*facts)))
        return status

    def _watch_for_polling(self, site: View) -> None:
        address = load(self._worker.part("trace", 0).address_of("addresses"), u32)
        access = site.address.to(u64) << 32 | address.to(u64)
        self._repeats.set(select(access == self._last_access.get(), self._repeats.get() + 1, 0))
        self._last_access.set(access)
        with when(self._repeats.get() == _REPEATS, likely=False):
            self._job.recording.lead = POLLING_LEAD
            self._limit.set(self._tape.position)

    def _visit_site(self, entry: View, pc: Value, lanes: Value) -> View:
        """While a kernel runs, a site's `issue_cycles` are those of one execution."""
        recorder, settings = self._job.recorder, self._settings
        entry.site = number = (pc // 4 % SITES).to(u32)
        site = item(Site, recorder.sites, number)
        with when(site.executions == 0, likely=False):
            store(recorder.used_sites + recorder.used_site_count * u32.size, number)
            recorder.used_site_count += 1
            unit = settings.element("units", entry.kind.to(u64))
            slot = select(entry.kind == Kind.IDLE, 0, settings.cu_issue_cycles)
            is_alu = (unit == Unit.VECTOR) | (unit == Unit.SCALAR)
            site.address, site.issue_cycles = pc, select(is_alu, entry.cycles.to(u64), slot)
        add(site, "executions")
        add(site, "active_lanes", lanes)
        return site
