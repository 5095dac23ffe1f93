"""A SIMD's issue: which wave goes next, and what its instruction occupies."""

from wavetank.ir.control import block, counting, each_set_bit, loop, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import maximum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.instructions import Kind, Trait
from wavetank.timing.model import blame, dispatcher, scalar_cache, vector_cache, wheel
from wavetank.timing.model.common import add, call_routine, counters_of, has, item, site_of
from wavetank.timing.model.waits import Progress, find_next_issue
from wavetank.timing.policies import Policies, Wave
from wavetank.timing.state import (
    MAX_WAVE_SLOTS,
    NEVER,
    ComputeUnit,
    Simd,
    TimedGroup,
    TimedWave,
    Unit,
)

#: A SIMD may run this far ahead of the others with instructions that concern nobody else. A wave
#: that starts or leaves a barrier meanwhile is held up by at most this, on a SIMD that is busy.
_RUN_AHEAD = 128


def run(policies: Policies, model: View, simd: View) -> None:
    """Issue what is due, and have the SIMD visited again when more is."""
    with loop() as issues:
        simd.wake = NEVER
        issues.leave_if(simd.runnable == 0)
        index, now = _choose(simd)
        shared = simd.part("slots", index).unit >= Unit.SCALAR_MEMORY
        with when(~wheel.is_due(model, now) & (shared | (now > model.now + _RUN_AHEAD))):
            simd.next_wave = item(TimedWave, simd.waves, index).address
            wheel.wake(model, simd, simd.number, now)
            issues.leave()
        _Issue(policies, model, simd, index, now).run()


def _choose(simd: View) -> tuple[Value, Value]:
    """The slot whose wave can issue first, and when. The lowest rank breaks a tie."""
    best, time = Variable(constant(0, u64)), Variable(constant(NEVER, u64))
    rank = Variable(constant(0, u32))
    with each_set_bit(simd.runnable) as index:
        slot = simd.part("slots", index)
        earliest = maximum(slot.ready, simd.element("unit_free", slot.unit.to(u64)))
        better = earliest < time.get() + (slot.rank < rank.get()).to(u64)
        for variable, value in ((best, index), (time, earliest), (rank, slot.rank)):
            variable.set(select(better, value, variable.get()))
    return best.get(), time.get()


class _Issue:
    """One wave's turn."""

    def __init__(self, policies: Policies, model: View, simd: View, index: Value, now: Value):
        self._policies, self._model, self._simd = policies, model, simd
        self._index, self._now, self._settings = index, now, model.part("settings")
        self._slot, self._wave = simd.part("slots", index), item(TimedWave, simd.waves, index)
        self._unit, self._counters = View(ComputeUnit, simd.compute_unit), counters_of(self._wave)
        self._progress = Progress(self._wave, self._slot.ready)

    def run(self) -> None:
        wave, slot, progress, needed = self._wave, self._slot, self._progress, self._slot.unit
        with block() as turn:
            with block() as issued:
                with when(needed == Unit.FEED):
                    call_routine(
                        self._model, "feed", u32, self._unit.address, wave.address, self._now
                    )
                    issued.leave()
                entry = wave.part("entries", wave.cursor.to(u64))
                wave.cursor += 1
                progress.stall_until(self._now, "stall_unit_cycles", entry.site)
                rank = Wave(self._now.to(u32), slot.rank, self._index.to(u32))
                slot.rank = self._policies.rank_wave(rank)
                actions = {
                    Unit.VECTOR: self._vector,
                    Unit.SCALAR: self._scalar,
                    Unit.BRANCH: self._branch,
                    Unit.VECTOR_MEMORY: self._vector_memory,
                    Unit.SCALAR_MEMORY: self._scalar_memory,
                    Unit.LDS: self._lds,
                    Unit.MATRIX: self._matrix,
                    Unit.NONE: self._message,
                }
                for unit, action in actions.items():
                    with when(needed == unit):
                        action(entry)
                        issued.leave()
                self._leave_or_wait(entry)
                turn.leave()
            slot.unit = find_next_issue(self._settings, wave, progress)
            slot.ready = progress.ready

    def _occupy(self, cycles: Value, *units: Unit) -> None:
        for unit in units:
            self._simd.set_element("unit_free", unit, self._now + cycles)

    def _take_slot(self, *units: Unit) -> None:
        self._occupy(self._settings.cu_issue_cycles, *units)
        self._progress.spend(self._settings.cu_issue_cycles)

    def _vector(self, entry: View) -> None:
        simd, cycles = self._simd, entry.cycles.to(u64)
        self._occupy(cycles, Unit.VECTOR)
        # A matrix instruction is issued through the vector ALU.
        matrix_free = maximum(simd.element("unit_free", Unit.MATRIX), self._now + cycles)
        simd.set_element("unit_free", Unit.MATRIX, matrix_free)
        add(self._counters, "valu_busy_cycles", cycles)
        self._progress.spend(cycles)

    def _matrix(self, entry: View) -> None:
        self._take_slot(Unit.VECTOR)
        self._occupy(entry.cycles.to(u64), Unit.MATRIX)
        add(self._counters, "matrix_busy_cycles", entry.cycles)

    def _scalar(self, entry: View) -> None:
        self._occupy(entry.cycles.to(u64), Unit.SCALAR, Unit.SCALAR_MEMORY)
        self._progress.spend(entry.cycles)

    def _message(self, entry: View) -> None:
        self._take_slot()

    def _branch(self, entry: View) -> None:
        self._take_slot(Unit.BRANCH)
        delay = select(has(entry.traits, Trait.TAKEN), self._settings.cu_branch_cycles, 0)
        self._progress.stall(delay, "stall_fetch_cycles", entry.site)

    def _scalar_memory(self, entry: View) -> None:
        self._take_slot(Unit.SCALAR, Unit.SCALAR_MEMORY)
        done = scalar_cache.access(self._model, self._unit, self._wave, entry, self._now)
        self._progress.begin_access("scalar", done, entry.site)

    def _vector_memory(self, entry: View) -> None:
        self._take_slot(Unit.VECTOR_MEMORY)
        start, done = vector_cache.access(
            self._model, self._unit, self._wave, entry, self._now, self._policies.l1
        )
        self._wait_for_queue(start, entry)
        self._progress.begin_access("vector", done, entry.site)
        with when(has(entry.traits, Trait.GENERIC) | (entry.lds_cycles > 0)):
            in_lds = self._use_lds(entry)
            with when(has(entry.traits, Trait.GENERIC)):
                done = select(entry.lds_cycles > 0, in_lds, 0)
                self._progress.begin_access("scalar", done, entry.site)

    def _lds(self, entry: View) -> None:
        self._take_slot(Unit.LDS)
        # The global wave sync is as far away as the L2.
        farther = select(entry.kind == Kind.GLOBAL_SYNC, self._settings.l2_latency, 0)
        done = self._use_lds(entry) + farther
        self._progress.begin_access("scalar", done, entry.site)
        with when(entry.kind == Kind.GLOBAL_SYNC):
            self._progress.wait("scalar", constant(0, u32))

    def _use_lds(self, entry: View) -> Value:
        start = maximum(self._unit.lds_free, self._now)
        self._unit.lds_free = end = start + entry.lds_cycles.to(u64)
        add(self._counters, "lds_busy_cycles", entry.lds_cycles)
        blame.pass_on(
            self._unit.part("lds_holder"),
            self._wave,
            entry,
            now=self._now,
            cost=end - start,
            end=end,
            is_late=start - self._now > self._settings.lds_latency,
        )
        self._wait_for_queue(start, entry)
        return end + self._settings.lds_latency

    def _wait_for_queue(self, start: Value, entry: View) -> None:
        room = self._settings.l1_queue_cycles
        self._progress.stall_until(maximum(start, room) - room, "stall_queue_cycles", entry.site)

    def _leave_or_wait(self, entry: View) -> None:
        """End the wave, or have it wait at its group's barrier."""
        wave, slot, group = self._wave, self._slot, View(TimedGroup, self._wave.group)
        self._take_slot()
        slot.ready, slot.unit = self._progress.ready, Unit.FEED
        wave.barrier_site = entry.site
        self._simd.runnable &= ~(1 << self._index.to(u32))
        ends = entry.kind == Kind.END
        group.waiting += (~ends).to(u32)
        group.live -= ends.to(u32)
        group.ended |= ends.to(u32) << wave.member
        with when((group.waiting == group.live) & (group.live > 0)):
            self._release(group, slot.ready + self._settings.cu_barrier_cycles)
        with when(ends):
            dispatcher.retire(self._model, self._simd, self._index, wave, slot.ready)

    def _release(self, group: View, time: Value) -> None:
        group.waiting = 0
        with counting(group.waves) as number, when(~group.ended.bit(number)):
            member = group.element("members", number.to(u64)).to(u64)
            simd = item(Simd, self._unit.simds, member // MAX_WAVE_SLOTS)
            slot = simd.part("slots", member % MAX_WAVE_SLOTS)
            released = maximum(time, slot.ready)
            add(self._counters, "stall_barrier_cycles", released - slot.ready)
            wave = item(TimedWave, simd.waves, member % MAX_WAVE_SLOTS)
            add(site_of(wave, wave.barrier_site), "stall_barrier_cycles", released - slot.ready)
            slot.ready = released
            simd.runnable |= 1 << (member % MAX_WAVE_SLOTS).to(u32)
            wheel.wake(self._model, simd, simd.number, released)
