"""Has the engine run a wave a short way ahead of the model, and notes what it did in its ring.

It stops before anything that communicates, which then runs when the model gets there.
"""

from ctypes import sizeof

from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE
from wavetank.engine.handlers.frame import RESULT
from wavetank.engine.state import CYCLES_PER_INSTRUCTION, Record, Status, WaveState
from wavetank.ir.control import THREADED, call, give, loop, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import count_ones, maximum
from wavetank.ir.types import boolean, i64, pointer, u8, u16, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.operands import EXEC
from wavetank.isa.targets import WAVE_SIZE
from wavetank.timing.instructions import ALU_KINDS, MATRIX_KINDS, Kind, Note, Trait
from wavetank.timing.model import scalar_cache
from wavetank.timing.model.common import (
    add,
    call_routine,
    counters_of,
    dispatch_of,
    has,
    is_among,
    kernel_of,
    site_of,
    worker_of,
)
from wavetank.timing.model.placement import physical_line
from wavetank.timing.policies import Instruction, Policies
from wavetank.timing.state import (
    CODE_LINE,
    RING_ENTRIES,
    RING_REQUESTS,
    SITES,
    ComputeUnit,
    Model,
    TimedWave,
    Unit,
)

#: The model, the compute unit, the wave and the cycle.
PARAMETERS = (pointer, pointer, pointer, u64)

#: In cycles.
_LONGEST_RUN = 32
_ACCESSING = tuple(kind for kind in Kind if Kind.SCALAR_LOAD <= kind <= Kind.LDS)


class _Feed:
    def __init__(self, policies: Policies, model: View, unit: View, wave: View, now: Value) -> None:
        self._policies, self._model, self._unit, self._wave = policies, model, unit, wave
        self._now = now
        self._kernel, self._counters = kernel_of(wave), counters_of(wave)
        self._state, self._worker = View(WaveState, wave.state), worker_of(self._kernel)
        self._undecoded = self._worker.part("routines").undecoded

    def run(self) -> None:
        wave, state, worker = self._wave, self._state, self._worker
        wave.cursor = wave.entry_count = wave.request_cursor = wave.request_count = 0
        worker.wave, before = state.address, state.instructions
        with when(dispatch_of(self._kernel).stopped != 0, likely=False):
            self._end_wave()
        self._set_clock()
        self._call(View(Record, state.record).handler)
        with loop() as steps:
            record = View(Record, state.record)
            note = View(Note, record.address_of("note"))
            steps.leave_if(has(note.traits, Trait.COMMUNICATES) & (wave.entry_count > 0))
            steps.leave_if(self._step(record, note))
            steps.leave_if(
                (wave.entry_count == RING_ENTRIES) | (wave.request_count >= RING_REQUESTS)
            )
        worker.instructions += state.instructions - before
        self._model.budget -= (state.instructions - before + 1).signed
        give(constant(0, u32))

    def _set_clock(self) -> None:
        """The engine's clock is the wave's count of instructions and its stalls, from the start."""
        plan = dispatch_of(self._kernel).part("plan")
        start = plan.start_ns * plan.clock_mhz // 1000
        self._state.stalled_cycles = (
            self._now - start - self._state.instructions * CYCLES_PER_INSTRUCTION
        )

    def _call(self, handler: Value) -> Value:
        """Run a handler. It comes back at the next instruction, which is decoded by then."""
        state, undecoded = self._state, self._undecoded
        state.limit = i64.highest
        arguments = state.address, state.record, state.instructions, undecoded
        status = call(undecoded + handler, RESULT, *arguments, convention=THREADED)
        with when(status == Status.FAULTED, likely=False):
            dispatch_of(self._kernel).stopped = self._worker.faulted = 1
            self._model.budget = 0
            self._end_wave()
        return status

    def _end_wave(self) -> None:
        """A stopped kernel's waves leave at once."""
        entry = self._wave.part("entries", 0)
        entry.kind, entry.traits, self._wave.entry_count = Kind.END, 0, 1
        give(constant(0, u32))

    def _step(self, record: View, note: View) -> Value:
        """Run one instruction and add its entry. Return whether the wave cannot go on yet."""
        wave, state, counters = self._wave, self._state, self._counters
        entry, kind = wave.part("entries", wave.entry_count.to(u64)), note.kind
        pc = (record.address.to(u64) - state.record_origin) // RECORD_BYTES_PER_CODE_BYTE
        awaits_code = self._fetch(pc)
        entry.kind, entry.traits = kind, note.traits
        entry.cycles, entry.requests, entry.lds_cycles = self._cycles(note), 0, 0
        lanes = count_ones(load(state.address_of("sgprs", EXEC.slot), u64))
        site = self._visit_site(entry, pc, lanes)
        self._worker.waiting = 0
        status = self._call(record.step)
        wave.entry_count += 1
        counted = counters.element("instructions", kind.to(u64))
        counters.set_element("instructions", kind.to(u64), counted + 1)
        add(
            counters,
            "valu_active_lanes",
            select(is_among(kind, ALU_KINDS + MATRIX_KINDS), lanes, 0),
        )
        taken = (kind == Kind.BRANCH) & (state.record != record.address + sizeof(Record))
        entry.traits |= taken.to(entry.traits.type) * Trait.TAKEN.value
        conflicts = Variable(constant(0, u32))
        with when(is_among(kind, _ACCESSING)):
            conflicts.set(call_routine(self._model, "coalesce", u32, wave.address, entry.address))
            add(site, "coalesced_requests", select(kind >= Kind.VECTOR_LOAD, entry.requests, 0))
            add(site, "lds_bank_conflict_cycles", conflicts.get())
            flat = has(note.traits, Trait.FLAT)
            add(counters, "flat_instructions", flat)
            add(
                counters,
                "flat_lds_instructions",
                has(note.traits, Trait.GENERIC) & (entry.lds_cycles > 0),
            )
        if (count := self._policies.counter) is not None:
            facts = (fact.to(u32) for fact in (kind, lanes, entry.requests, conflicts.get()))
            add(counters, "custom", count(Instruction(*facts)))
        awaits = awaits_code | (wave.pages_ready > self._now)
        entry.traits |= awaits.to(u8) * Trait.AWAITS.value
        self._join_run(entry)
        return (status != Status.READY) | (self._worker.waiting != 0) | awaits

    def _visit_site(self, entry: View, pc: Value, lanes: Value) -> View:
        """While a kernel runs, a site's `issue_cycles` are those of one execution."""
        kernel, settings = self._kernel, self._model.part("settings")
        entry.site = number = (pc // 4 % SITES).to(u32)
        site = site_of(self._wave, number)
        with when(site.executions == 0, likely=False):
            store(kernel.used_sites + kernel.used_site_count * u32.size, number)
            kernel.used_site_count += 1
            unit = settings.element("units", entry.kind.to(u64))
            slot = select(entry.kind == Kind.IDLE, 0, settings.cu_issue_cycles)
            is_alu = (unit == Unit.VECTOR) | (unit == Unit.SCALAR)
            site.address, site.issue_cycles = pc, select(is_alu, entry.cycles.to(u64), slot)
        add(site, "executions")
        add(site, "active_lanes", lanes)
        return site

    def _join_run(self, entry: View) -> None:
        """Arithmetic for one unit is timed in short runs, which saves arbitrating each time."""
        wave, settings = self._wave, self._model.part("settings")
        before = wave.part("entries", maximum(wave.entry_count.to(u64), 2) - 2)
        unit, other = (settings.element("units", each.kind.to(u64)) for each in (entry, before))
        cycles = before.cycles + entry.cycles
        joins = (unit == other) & ((unit == Unit.VECTOR) | (unit == Unit.SCALAR))
        joins &= (wave.entry_count > 1) & (entry.traits == 0) & (cycles <= _LONGEST_RUN)
        before.cycles = select(joins, cycles, before.cycles)
        wave.entry_count -= joins.to(u16)

    def _fetch(self, pc: Value) -> Value:
        """Return whether the instruction's line has yet to arrive."""
        wave, missing = self._wave, Variable(constant(0, boolean))
        with when((pc // CODE_LINE).to(u32) != wave.code_line):
            wave.code_line = pc // CODE_LINE
            address = physical_line(self._model, wave, pc, constant(CODE_LINE, u64))
            wave.code_ready = scalar_cache.fetch(self._model, self._unit, wave, address, self._now)
            missing.set(wave.code_ready > self._now)
        return missing.get()

    def _cycles(self, note: View) -> Value:
        cost = self._model.part("settings").element("costs", note.kind.to(u64))
        cycles = Variable(select(cost == 0, note.amount, cost))
        with when(is_among(note.kind, MATRIX_KINDS)):
            cycles.set(maximum(note.amount * WAVE_SIZE // cost, note.least_cycles))
        return cycles.get()


def feed(policies: Policies, model: Value, unit: Value, wave: Value, now: Value) -> None:
    _Feed(policies, View(Model, model), View(ComputeUnit, unit), View(TimedWave, wave), now).run()
