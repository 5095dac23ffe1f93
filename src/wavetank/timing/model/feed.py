"""Fills a wave's ring from its tape: fetches the instructions' code, and places their requests."""

from wavetank.ir.control import Block, counting, give, loop, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import maximum
from wavetank.ir.types import boolean, pointer, u8, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.instructions import SCALAR_MEMORY_KINDS, Kind, Trait
from wavetank.timing.model import jobs, scalar_cache, supply
from wavetank.timing.model.common import Tape, call_routine, dispatch_of, is_among, kernel_of
from wavetank.timing.model.placement import Placer
from wavetank.timing.state import (
    CODE_LINE,
    RING_ENTRIES,
    RING_REQUESTS,
    SCALAR_LINE,
    ComputeUnit,
    TimedGroup,
    TimedWave,
    Unit,
)
from wavetank.timing.tape import WORD, Demand, Entry, Mark

#: The compute unit, the wave and the cycle.
PARAMETERS = (pointer, pointer, u64)

#: In cycles.
_LONGEST_RUN = 32


class _Feed:
    def __init__(self, model: View, unit: View, wave: View, now: Value) -> None:
        self._model, self._unit, self._wave, self._now = model, unit, wave, now
        self._settings, self._group = model.part("settings"), View(TimedGroup, wave.group)
        self._member, self._tape = wave.member.to(u64), Tape(wave.tape, wave.position)
        self._known = Variable(self._group.element("known", self._member))
        self._end = Variable(wave.address_of("ring"))
        #: Where the ring would end with all its entries, and no further requests.
        self._full = Variable(wave.address_of("ring", RING_ENTRIES))
        self._requests, self._instructions = _zero(), _zero()
        self._code_ready, self._pages_ready = _zero(), _zero()
        self._placer = Placer(model, wave, self._pages_ready)
        self._awaits = Variable(constant(0, boolean))
        #: The last entry's unit, if others can join it.
        self._run_unit = Variable(constant(Unit.FEED, u8))

    def run(self) -> None:
        wave, tape, group, kernel = self._wave, self._tape, self._group, kernel_of(self._wave)
        with when(dispatch_of(kernel).stopped != 0, likely=False):
            self._end_wave()
        with loop() as steps:
            with when(tape.position == self._known.get(), likely=False):
                self._extend(resumes=constant(0, boolean))
                steps.repeat()
            self._step(steps)
        self._append_mark(Mark.EMPTY)
        wave.position = tape.position
        group.set_element("taken", self._member, tape.position)
        is_low = (self._known.get() - tape.position).to(u64) < group.lead // 2
        with when(is_low & (group.job == 0) & group.paused.bit(self._member)):
            supply.order(self._model, group)
        kernel.instructions += self._instructions.get()
        self._model.budget -= (self._instructions.get() + self._requests.get() + 1).signed

    def _extend(self, resumes: Value) -> None:
        self._group.set_element("taken", self._member, self._tape.position)
        arguments = self._wave.address, resumes.to(u32), self._now
        with when(call_routine(self._model, "extend", u32, *arguments) == 0, likely=False):
            dispatch_of(kernel_of(self._wave)).stopped = 1
            self._model.budget = 0
            self._end_wave()
        self._known.set(self._group.element("known", self._member))

    def _end_wave(self) -> None:
        """A stopped kernel's waves leave at once."""
        jobs.await_job(self._model, self._group.job)
        self._end.set(self._wave.address_of("ring"))
        self._append_mark(Kind.END)
        give(constant(0, u32))

    def _append(self, word: Value) -> Value:
        """Return the word's address."""
        store(place := self._end.get(), word)
        self._end.set(place + WORD)
        return place

    def _append_mark(self, kind: Kind | Mark) -> None:
        View(Entry, self._append(constant(0, u64))).kind = kind

    def _step(self, steps: Block) -> None:
        with when(~self._awaits.get(), likely=True):
            self._take_plain()
            steps.leave_if(self._end.get() == self._full.get())
            with when(self._tape.position == self._known.get(), likely=False):
                steps.repeat()
        entry = View(Entry, self._tape.word)
        with when(entry.kind == Mark.LINE):
            self._tape.next_word()
            self._fetch(load(self._tape.next_word(), u64))
            steps.repeat()
        with when(entry.kind == Mark.HOLD, likely=False):
            steps.leave_if(self._end.get() != self._wave.address_of("ring"))
            self._tape.next_word()
            self._instructions.set(self._instructions.get() - entry.cycles.to(u64))
            self._extend(resumes=constant(1, boolean))
            steps.repeat()
        unit = self._unit_of(entry)
        with when((unit <= Unit.LDS) & ~self._awaits.get(), likely=False):
            steps.repeat()  # The tape has come round.
        copy = View(Entry, self._append(load(self._tape.next_word(), u64)))
        self._run_unit.set(Unit.FEED)
        _count(self._instructions)
        with when((unit == Unit.SCALAR_MEMORY) | (unit == Unit.VECTOR_MEMORY)):
            self._place_requests(copy.kind)
        with when(self._awaits.get() | (self._pages_ready.get() > self._now), likely=False):
            self._wave.code_ready = self._code_ready.get()
            self._wave.pages_ready = self._pages_ready.get()
            copy.traits |= Trait.AWAITS.value
            steps.leave()
        steps.leave_if((unit == Unit.CONTROL) | (self._requests.get() >= RING_REQUESTS))
        steps.leave_if(self._end.get() == self._full.get())

    def _unit_of(self, entry: View) -> Value:
        return self._settings.element("units", entry.kind.to(u64))

    def _take_plain(self) -> None:
        """Copy entries that need nothing more.

        Arithmetic for one unit is timed in short runs, which saves arbitrating each time.
        """
        first, full = self._tape.word, self._full.get()
        stop, word = first + self._tape.words_before(self._known.get()) * WORD, Variable(first)
        with loop() as entries:
            entries.leave_if(word.get() == stop)
            entry, last = View(Entry, word.get()), View(Entry, self._end.get() + -WORD)
            unit = self._unit_of(entry)
            entries.leave_if(unit > Unit.LDS)
            word.set(entry.address + WORD)
            with when(unit == self._run_unit.get()):
                together = last.cycles + entry.cycles
                with when(together <= _LONGEST_RUN):
                    last.cycles = together
                    entries.repeat()
            self._append(load(entry.address, u64))
            joins = (unit == Unit.VECTOR) | (unit == Unit.SCALAR)
            self._run_unit.set(select(joins, unit, Unit.FEED))
            entries.leave_if(self._end.get() == full)
        count = (word.get().to(u64) - first.to(u64)) // WORD
        self._tape.skip(count)
        _count(self._instructions, count)

    def _fetch(self, pc: Value) -> None:
        model, wave = self._model, self._wave
        address = self._placer.line(pc, constant(CODE_LINE, u64))
        self._code_ready.set(scalar_cache.fetch(model, self._unit, wave, address, self._now))
        self._awaits.set(maximum(self._code_ready.get(), self._pages_ready.get()) > self._now)

    def _place_requests(self, kind: Value) -> None:
        settings = self._settings
        count = View(Demand, self._append(load(self._tape.next_word(), u64))).requests.to(u64)
        is_read = (kind != Kind.VECTOR_STORE) & (kind != Kind.VECTOR_ATOMIC)
        size = select(is_read, settings.l1_line_size, settings.sector_size)
        size = select(is_among(kind, SCALAR_MEMORY_KINDS), SCALAR_LINE, size)
        with when(count > 0), counting(count):
            address = load(self._tape.next_word(), u64)
            self._append(self._placer.line(address, size))
        _count(self._full, (1 + count) * WORD)
        _count(self._requests, count)


def _zero() -> Variable:
    return Variable(constant(0, u64))


def _count(variable: Variable, amount: Value | int = 1) -> None:
    variable.set(variable.get() + amount)


def feed(model: View, unit: Value, wave: Value, now: Value) -> None:
    _Feed(model, View(ComputeUnit, unit), View(TimedWave, wave), now).run()
    give(constant(0, u32))
