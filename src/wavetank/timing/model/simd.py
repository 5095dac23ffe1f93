"""A SIMD's issue: which wave goes next, and what its instruction occupies."""

from wavetank.ir.control import block, each_set_bit, loop, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import maximum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.instructions import Kind, Trait
from wavetank.timing.model import blame, dispatcher, scalar_cache, slots, wheel
from wavetank.timing.model.common import (
    add,
    call_routine,
    counters_of,
    demand_of,
    has,
    item,
    site_of,
)
from wavetank.timing.model.waits import Progress, find_next_issue, read_stamp, stamp
from wavetank.timing.policies import Policies, Wave
from wavetank.timing.state import (
    BUCKET_CYCLES,
    MAX_WAVE_SLOTS,
    RUN_AHEAD,
    ComputeUnit,
    Simd,
    TimedGroup,
    TimedWave,
    Unit,
)
from wavetank.timing.tape import Entry


def run(policies: Policies, model: View, simd: View) -> None:
    """Issue what is due, and have the SIMD visited again when more is."""
    chosen = Variable(simd.next)
    with loop() as issues:
        _Issue(policies, model, simd, chosen.get()).run()
        chosen.set(key := slots.Slots(model, simd).choose())
        now, is_shared = slots.time_of(key), slots.unit_of(key) >= Unit.LDS
        lead = select(is_shared, constant(BUCKET_CYCLES - 1, u64), RUN_AHEAD)
        issues.leave_if(now > model.now + lead)
    simd.next = key
    with when(slots.is_ready(key)):
        wheel.schedule_simd(model, simd, now)


class _Issue:
    """One wave's turn."""

    def __init__(self, policies: Policies, model: View, simd: View, key: Value) -> None:
        self._policies, self._model, self._simd = policies, model, simd
        self._index, self._now = slots.number_of(key), slots.time_of(key)
        self._needed, self._settings = slots.unit_of(key), model.part("settings")
        self._wave, self._slots = item(TimedWave, simd.waves, self._index), slots.Slots(model, simd)
        self._unit, self._counters = View(ComputeUnit, simd.compute_unit), counters_of(self._wave)
        self._progress = Progress(self._wave, self._wave.ready)
        self._cursor = Variable(simd.element("cursors", self._index).to(u64))
        #: Until when the instruction keeps its unit.
        self._busy = Variable(constant(0, u64))

    def run(self) -> None:
        wave, progress, needed, cursor = self._wave, self._progress, self._needed, self._cursor
        with block() as turn:
            with block() as issued:
                with when(needed == Unit.FEED):
                    call_routine(
                        self._model, "feed", u32, self._unit.address, wave.address, self._now
                    )
                    cursor.set(0)
                    progress.begin_at(self._now)
                    issued.leave()
                entry = View(Entry, wave.address_of("ring", cursor.get()))
                cursor.set(cursor.get() + 1)
                progress.stall_until(self._now, "stall_unit_cycles", entry.site)
                self._rank()
                actions = (
                    (_is_any(needed, Unit.VECTOR, Unit.SCALAR, Unit.BRANCH), self._plain),
                    (needed == Unit.LDS, self._lds),
                    (needed == Unit.VECTOR_MEMORY, self._vector_memory),
                    (needed == Unit.SCALAR_MEMORY, self._scalar_memory),
                    (needed == Unit.MATRIX, self._matrix),
                    (needed == Unit.NONE, self._message),
                )
                for is_needed, action in actions:
                    with when(is_needed):
                        action(entry)
                        issued.leave()
                self._leave_or_wait(entry)
                turn.leave()
            following = find_next_issue(self._settings, wave, cursor, progress)
            self._simd.set_element("cursors", self._index, cursor.get())
            wave.ready = progress.ready
            self._slots.end_turn(self._index, needed, self._busy.get(), progress.ready, following)

    def _rank(self) -> None:
        before = self._simd.element("ranks", self._index)
        rank = self._policies.rank_wave(Wave(self._now.to(u32), before, self._index.to(u32)))
        if rank is not before:
            self._slots.set_rank(self._index, rank)

    def _take_slot(self) -> None:
        self._busy.set(self._now + self._settings.cu_issue_cycles)
        self._progress.spend(self._settings.cu_issue_cycles)

    def _plain(self, entry: View) -> None:
        """Arithmetic and branches, which take turns too unpredictably for code of their own."""
        cycles = entry.cycles.to(u64)
        self._busy.set(self._now + cycles)
        add(self._counters, "valu_busy_cycles", select(self._needed == Unit.VECTOR, cycles, 0))
        self._progress.spend(cycles)
        with when(has(entry.traits, Trait.TAKEN)):
            self._progress.stall(self._settings.cu_branch_cycles, "stall_fetch_cycles", entry.site)

    def _matrix(self, entry: View) -> None:
        self._take_slot()
        vector_alu = constant(Unit.VECTOR, u64)
        self._slots.occupy(vector_alu, vector_alu, self._busy.get())
        self._busy.set(self._now + entry.cycles.to(u64))
        add(self._counters, "matrix_busy_cycles", entry.cycles)

    def _message(self, entry: View) -> None:
        self._progress.spend(self._settings.cu_issue_cycles)

    def _pass_requests(self, entry: View) -> None:
        self._cursor.set(self._cursor.get() + 1 + demand_of(entry).requests.to(u64))

    def _scalar_memory(self, entry: View) -> None:
        self._take_slot()
        done = scalar_cache.access(self._model, self._unit, self._wave, entry, self._now)
        self._progress.begin_access("scalar", done, entry.site)
        self._pass_requests(entry)

    def _vector_memory(self, entry: View) -> None:
        self._take_slot()
        start = maximum(self._unit.l1_free, self._now)
        arguments = self._unit.address, self._wave.address, entry.address, self._now
        done = call_routine(self._model, "access", u64, *arguments)
        self._wait_for_queue(start, entry)
        self._progress.begin_access("vector", done, entry.site)
        lds_cycles = demand_of(entry).lds_cycles.to(u64)
        with when(has(entry.traits, Trait.GENERIC) | (lds_cycles > 0)):
            in_lds = self._use_lds(entry, lds_cycles)
            with when(has(entry.traits, Trait.GENERIC)):
                done = select(lds_cycles > 0, in_lds, self._now)
                self._progress.begin_access("scalar", done, entry.site)
        self._pass_requests(entry)

    def _lds(self, entry: View) -> None:
        self._take_slot()
        # The global wave sync is as far away as the L2.
        farther = select(entry.kind == Kind.GLOBAL_SYNC, self._settings.l2_latency, 0)
        done = self._use_lds(entry, entry.cycles.to(u64)) + farther
        self._progress.begin_access("scalar", done, entry.site)
        with when(entry.kind == Kind.GLOBAL_SYNC, likely=False):
            self._progress.wait("scalar", constant(0, u64))

    def _use_lds(self, entry: View, cycles: Value) -> Value:
        start = maximum(self._unit.lds_free, self._now)
        self._unit.lds_free = end = start + cycles
        add(self._counters, "lds_busy_cycles", cycles)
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
        wave, group = self._wave, View(TimedGroup, self._wave.group)
        self._progress.spend(self._settings.cu_issue_cycles)
        ready, ends = self._progress.ready, entry.kind == Kind.END
        self._slots.stop(self._index)
        group.set_element("arrivals", wave.member.to(u64), stamp(wave, ready, entry.site))
        group.waiting += (~ends).to(u32)
        group.live -= ends.to(u32)
        group.ended |= ends.to(u32) << wave.member
        with when((group.waiting == group.live) & (group.live > 0)):
            self._release(group, ready + self._settings.cu_barrier_cycles)
        with when(ends):
            dispatcher.retire(self._model, self._simd, self._index, wave, ready)

    def _release(self, group: View, time: Value) -> None:
        """A group's waves were all born at once, so this one can read the others' stamps."""
        group.waiting = 0
        with each_set_bit((1 << group.waves) - 1 & ~group.ended) as number:
            member = group.element("members", number).to(u64)
            simd = item(Simd, self._unit.simds, member // MAX_WAVE_SLOTS)
            arrived, site = read_stamp(self._wave, group.element("arrivals", number))
            released = maximum(time, arrived)
            for counters in (self._counters, site_of(self._wave, site)):
                add(counters, "stall_barrier_cycles", released - arrived)
            key = slots.Slots(self._model, simd).start(member % MAX_WAVE_SLOTS, released)
            wheel.wake_simd(self._model, simd, key)


def _is_any(unit: Value, *units: Unit) -> Value:
    return constant(sum(1 << each for each in units), u64).bit(unit)
