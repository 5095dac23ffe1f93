"""Finds conflicting accesses that nothing orders, from the cells of the dwords that a run has."""

from collections.abc import Callable
from functools import reduce
from operator import or_

from wavetank.checks.options import Check
from wavetank.checks.routines import order
from wavetank.checks.routines.cells import Cells, each_chunk
from wavetank.checks.routines.order import add_entry, entry_at, is_forgotten
from wavetank.checks.routines.ranges import visitor
from wavetank.checks.routines.scene import Scene, has, routine
from wavetank.checks.routines.sightings import report
from wavetank.checks.state import (
    CELL_SHIFT,
    UNKNOWN_LANE,
    WHOLE_DWORD,
    Area,
    Deed,
    History,
    Log,
    Range,
    Role,
    Spill,
    Symptom,
)
from wavetank.ir.control import block, call, each_set_bit, give, loop, when
from wavetank.ir.memory import Variable, View, compare_exchange, load, load_atomic, store_atomic
from wavetank.ir.operations import any_lane, mask_bits, trailing_zeros
from wavetank.ir.types import pointer, u8, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.apertures import LDS_APERTURE
from wavetank.isa.targets import WAVE_SIZE

#: How often a thread makes way for another that is about to store, before it stops waiting.
_PATIENCE = 10_000
#: Tells an id of the LDS's log from a node.
_OF_LDS = 1 << 31
#: More than the bytes of any access.
_LANE_STEP = 256
_ORDERED, _UNORDERED = constant(1, u32), constant(0, u32)


class Shadow:
    """A range's cells, and the log that they refer to."""

    def __init__(self, on: Scene, range: View) -> None:
        self.on, self.range = on, range
        self.is_lds = has(range.area, Area.LDS)
        self.log = View(Log, select(self.is_lds, on.group.address_of("log"), on.launch.log))
        #: Lower cells are of accesses that are ordered before everything now.
        self.floor = select(self.is_lds, on.group.part("log").base, on.launch.floor) << CELL_SHIFT
        self._own = select(self.is_lds, *map(on.wave.address_of, ("lds_id", "global_id")))

    @property
    def own_id(self) -> Value:
        """Of the instruction's entry, or 0 if it has none yet."""
        return load(self._own, u32)

    def entry_for(self, deed: Value | int) -> Value:
        with when(self.own_id == 0):
            store_atomic(self._own, add_entry(self.on, self.log.address, deed, 0))
        return self.own_id

    def begin(self, deed: Deed) -> None:
        """Note an access in the range's history, which all threads read, as seldom as can be."""
        history = View(History, self.range.history)
        since = select(self.is_lds, self.log.base, self.on.launch.first_id)
        fields = {Deed.READ: ["plain"], Deed.WRITE: ["plain", "write"], Deed.ATOMIC: ["write"]}
        for field in fields[deed]:
            with when(getattr(history, field) < since):
                setattr(history, field, since)
        if deed is not Deed.ATOMIC:
            self.on.wave.spun_on = 0

    def begin_store(self) -> tuple[Value, Value]:
        """Its deed, and its entry's id."""
        self.begin(Deed.WRITE)
        coherent = self.on.plays(Role.COHERENT) & ~self.on.plays(Role.LOADS_TO_LDS)
        deed = select(coherent, constant(Deed.COHERENT_WRITE, u32), Deed.WRITE)
        id = self.entry_for(deed)
        with when(~self.is_lds):
            entry_at(self.log, id).in_flight = 1
        return deed, id

    def has_recent_write(self) -> Value:
        return View(History, self.range.history).write << CELL_SHIFT >= self.floor

    def has_recent_plain_access(self) -> Value:
        return View(History, self.range.history).plain << CELL_SHIFT >= self.floor

    def surely_unordered(self) -> tuple[Value, Value]:
        """The cells between these two are not worth a look when a read could replace them: in the
        LDS all recent ones, and else those of this launch from before this group."""
        first = self.on.group.first_id
        high = select(self.is_lds | (first == 0), constant(-1, u32), first << CELL_SHIFT)
        return select(self.is_lds, self.floor, self.on.launch.first_id << CELL_SHIFT), high

    def is_recent(self, cells: Value) -> Value:
        return (cells >= self.floor) & (cells >> CELL_SHIFT != self.own_id)

    def judge(self, shadow: Value, chunk: Cells, deed: Value | int) -> None:
        """Look into each cell of an earlier access that shares bytes with the run."""
        wave, cells, which = self.on.wave, chunk.load(shadow), self.is_lds.to(u64)
        ids, shared = cells >> CELL_SHIFT, cells & chunk.bytes
        doubtful = self.is_recent(cells) & (shared != 0) & (ids != wave.element("harmless", which))
        left = Variable(mask_bits(doubtful))
        with loop() as each:
            each.leave_if(left.get() == 0)
            index = trailing_zeros(left.get()).to(u64)
            left.set(left.get() & left.get() - 1)
            details = ids[index], (chunk.first + index) * 4, shared[index], deed
            with when(_judge(self.on, self.range.address, *details) != 0):
                wave.set_element("harmless", which, ids[index])
                left.set(left.get() & ~mask_bits(ids == ids[index]))

    def record(self, shadow: Value, chunk: Cells, mask: Value, id: Value) -> None:
        cells = chunk.load(shadow)
        earlier = select(cells >> CELL_SHIFT == id, cells & WHOLE_DWORD, 0)
        chunk.store(shadow, id << CELL_SHIFT | earlier | chunk.bytes, mask)


def _is(deed: Value, *deeds: Deed) -> Value:
    return reduce(or_, (deed.to(u32) == int(each) for each in deeds))


def _is_excused(on: Scene, entry: View, deed: Value, is_lds: Value) -> Value:
    """Whether two unordered accesses may be the means by which waves talk to each other.

    Before gfx942 an atomic store is a plain one, so a store to what others swap or poll is taken
    for one. So is a store to what they add to, in a kernel that has fences.
    """
    other, launch = entry.deed.to(u32), on.launch
    same_launch = entry.serial == launch.serial
    fenced = (launch.has_published != 0) & ~is_lds

    def stores_flag(store: Value, atomic: Value) -> Value:
        within = _is(atomic, Deed.SWAP) | _is(atomic, Deed.ATOMIC) & fenced
        is_store = _is(store, Deed.WRITE, Deed.DUPLICATE)
        return is_store & (_is(atomic, Deed.POLL) | same_launch & within)

    both_marked = (deed >= Deed.COHERENT_WRITE) & (other >= Deed.COHERENT_WRITE)
    reads_duplicate = _is(deed, Deed.READ) & _is(other, Deed.DUPLICATE)
    return both_marked | reads_duplicate | stores_flag(deed, other) | stores_flag(other, deed)


def _lacks_fence(on: Scene, entry: View, deed: Value) -> Value:
    """Each compute unit has its own cache, so atomics alone do not hand a plain store over."""
    other_group = (entry.serial == on.launch.serial) & (entry.group != on.group.index)
    handed_over = _is(entry.deed, Deed.WRITE) & _is(deed, Deed.READ)
    return other_group & handed_over & (on.launch.has_published == 0)


@routine(pointer, u32, u64, u32, u32, needs=Check.RACE)
def _judge(
    on: Scene, range_address: Value, id: Value, offset: Value, bytes: Value, deed: Value
) -> Value:
    """Report a race with an entry on some bytes of a dword. Return if the entry is harmless."""
    range = View(Range, range_address)
    shadow = Shadow(on, range)
    entry = entry_at(shadow.log, id)
    with when(is_forgotten(shadow.log, id) | order.is_plainly_ordered(on, entry)):
        give(_ORDERED)
    with when(_is_excused(on, entry, deed, shadow.is_lds)):
        give(_ORDERED)
    with when(~_lacks_fence(on, entry, deed)), when(order.is_known(on, entry.address) != 0):
        give(_ORDERED)
    first_byte = offset + trailing_zeros(bytes).to(u64)
    stores = Deed.WRITE, Deed.DUPLICATE, Deed.COHERENT_WRITE
    with when(_is(deed, *stores)):
        own = entry_at(shadow.log, shadow.own_id)
        with when(_is(entry.deed, Deed.READ) & _is(own.deed, Deed.DUPLICATE)):
            give(_UNORDERED)
        with (
            when(_is(entry.deed, *stores)),
            when(_changes_nothing(on, range, entry, offset, bytes)),
        ):
            own.deed = Deed.DUPLICATE
            give(_UNORDERED)
    place = range.start + first_byte
    lane = _find_lane(on, place) // _LANE_STEP
    with when(~is_forgotten(shadow.log, id)):
        report(on, Symptom.RACE, other=entry, lane=lane, deed=deed, place=place)
    return _UNORDERED


@routine(u64, needs=Check.RACE)
def _find_lane(on: Scene, place: Value) -> Value:
    """`_LANE_STEP` times the last lane that accesses a byte, plus the byte's place in it."""
    spill = View(Spill, on.worker.spill)
    found = Variable(constant(_LANE_STEP * UNKNOWN_LANE, u64))
    is_narrow = (place >= LDS_APERTURE) & ~on.plays(Role.FLAT)
    with each_set_bit(spill.lanes) as lane:
        narrow = load(spill.address_of("addresses") + lane * 4, u32).to(u64) + LDS_APERTURE
        within = place - select(is_narrow, narrow, spill.element("addresses", lane))
        found.set(select(within < spill.size.to(u64), lane * _LANE_STEP + within, found.get()))
    return found.get()


def _changes_nothing(on: Scene, range: View, entry: View, offset: Value, bytes: Value) -> Value:
    """Whether a store's bytes are those that the entry's store leaves in memory.

    Two threads may each be waiting for the other's store. Then there is no telling, and no finding.
    """
    spill, waits = View(Spill, on.worker.spill), Variable(constant(0, u32))
    with loop() as waiting:
        waiting.leave_if(load_atomic(entry.address_of("in_flight"), u8) == 0)
        waits.set(waits.get() + 1)
        waiting.leave_if(waits.get() == _PATIENCE)
        call(on.worker.sched_yield, u32)
    same = Variable(spill.lanes != 0)
    comparable = (range.host != 0) & (waits.get() < _PATIENCE) & ~on.plays(Role.LOADS_TO_LDS)
    with when(comparable & same.get()), each_set_bit(bytes) as byte:
        found = _find_lane(on, range.start + offset + byte).to(u64)
        lane, within = found // _LANE_STEP, found % _LANE_STEP
        with when(lane != UNKNOWN_LANE):
            stored = spill.address_of("dwords", within // 4 * WAVE_SIZE + lane) + within % 4
            same.set(same.get() & (load(stored, u8) == load(range.host + (offset + byte), u8)))
    return same.get()


def is_marked_load(on: Scene, range: View) -> Value:
    """Such a load is how a wave watches what others write, and races with nothing."""
    return on.plays(Role.POLLS) | on.plays(Role.COHERENT) & ~has(range.area, Area.LDS)


def _each_id(ids: Value, mask: Value, action: Callable[[Value, Value], None]) -> None:
    """Call `action` with each id that the mask has, and with the cells that have it."""
    left = Variable(mask)
    with loop() as each:
        each.leave_if(~any_lane(left.get()))
        id = ids[trailing_zeros(mask_bits(left.get()))]
        action(id, left.get() & (ids == id))
        left.set(left.get() & (ids != id))


def check_read(on: Scene, range: View, offset: Value, size: Value) -> None:
    """A cell keeps one read. It stays until a later read comes after it, since then whatever
    races with the earlier one is unlikely to be ordered with the later."""
    shadow = Shadow(on, range)
    shadow.begin(Deed.READ)
    is_written, (low, high) = shadow.has_recent_write(), shadow.surely_unordered()
    with each_chunk(offset, size) as chunk:
        with when(is_written):
            shadow.judge(range.writes, chunk, Deed.READ)
        cells, wanted = chunk.load(range.reads), chunk.bytes != 0
        recent = wanted & shadow.is_recent(cells)
        replaced = Variable(wanted & ~recent)

        def replace_if_ordered(id: Value, members: Value) -> None:
            ordered = order.is_plainly_ordered(on, entry_at(shadow.log, id))
            replaced.set(replaced.get() | members & (ordered | is_forgotten(shadow.log, id)))

        _each_id(
            cells >> CELL_SHIFT, recent & ((cells < low) | (cells >= high)), replace_if_ordered
        )
        with when(any_lane(replaced.get())):
            shadow.record(range.reads, chunk, replaced.get(), shadow.entry_for(Deed.READ))


def check_write(on: Scene, range: View, offset: Value, size: Value) -> None:
    shadow = Shadow(on, range)
    deed, id = shadow.begin_store()
    with each_chunk(offset, size) as chunk:
        shadow.judge(range.writes, chunk, deed)
        shadow.judge(range.reads, chunk, deed)
        shadow.record(range.writes, chunk, chunk.bytes != 0, id)


def after_store(on: Scene) -> None:
    """The instruction has written. It is complete once the wave has waited for it."""
    wave = on.wave
    with when(wave.global_id != 0):
        entry = entry_at(order.global_log(on), wave.global_id)
        store_atomic(entry.address_of("in_flight"), constant(0, u8))
        with when((wave.unfenced == 0) & ~on.plays(Role.SCALAR)):
            wave.unfenced = wave.stamp


def _acquire_writers(on: Scene, shadow: Shadow, chunk: Cells) -> None:
    def acquire(id: Value, members: Value) -> None:
        entry = entry_at(shadow.log, id)
        with when(~is_forgotten(shadow.log, id) & ~shadow.is_lds):
            order.acquire(on, id)
        with when(shadow.is_lds & (entry.wave.to(u32) != on.wave.index)), block() as done:
            with when(entry.deed >= Deed.ATOMIC):
                order.acquire(on, on.group.lds_chain)
                done.leave()
            done.leave_if(on.wave.last_acquired == id | _OF_LDS)
            order.acquire_from_lds(on, entry)
            on.wave.last_acquired = id | _OF_LDS

    cells = chunk.load(shadow.range.writes)
    _each_id(cells >> CELL_SHIFT, (cells >= shadow.floor) & (cells & chunk.bytes != 0), acquire)


@visitor(Check.RACE)
def after_marked_load(on: Scene, range: View, offset: Value, size: Value, piece: Value) -> None:
    """A writer changes the cell first, so this finds the one that was read, or a later one."""
    with when((range.writes == 0) & is_marked_load(on, range)):
        order.acquire(on, on.launch.global_sync)
    with when((range.writes != 0) & is_marked_load(on, range)):
        shadow = Shadow(on, range)
        with each_chunk(offset, size) as chunk:
            _acquire_writers(on, shadow, chunk)


@visitor(Check.RACE)
def after_atomic(on: Scene, range: View, offset: Value, size: Value, piece: Value) -> None:
    with when(range.writes == 0):
        _meet_without_cells(on, range.start + offset)
        give(constant(0, u32))
    shadow, wave = Shadow(on, range), on.wave
    deed = select(on.plays(Role.SWAPS), constant(Deed.SWAP, u32), Deed.ATOMIC)
    deed = select(on.plays(Role.POLLS), Deed.POLL, deed)
    # A wave that spins has nothing new to release, and would fill the log.
    releases = wave.spun_on != range.start + offset
    shadow.begin(Deed.ATOMIC)
    with when(~shadow.is_lds):
        shadow.begin(Deed.WRITE)
    wave.spun_on = select(on.plays(Role.POLLS), range.start + offset, 0)
    with each_chunk(offset, size) as chunk:
        shadow.judge(range.writes, chunk, deed)
        shadow.judge(range.reads, chunk, deed)
        with when(on.plays(Role.RETURNS)):
            _acquire_writers(on, shadow, chunk)
        _keep_stores(on, shadow, chunk)
        with when(releases & shadow.is_lds):
            shadow.record(range.writes, chunk, chunk.bytes != 0, release_in_lds(on, shadow, deed))
        with when(releases & ~shadow.is_lds):
            _extend_chains(on, shadow, chunk, deed)


def _meet_without_cells(on: Scene, address: Value) -> None:
    """A grid's barrier may lie in the runtime's own memory, which has no cells. All of a launch's
    atomics on such memory share the chain of the global wave sync."""
    wave, launch = on.wave, on.launch
    with when(on.plays(Role.RETURNS)):
        order.acquire(on, launch.global_sync)
    with when(wave.spun_on != address):
        launch.global_sync = add_entry(on, launch.log, Deed.SWAP, launch.global_sync)
    wave.spun_on = select(on.plays(Role.POLLS), address, 0)


def release_in_lds(on: Scene, shadow: Shadow, deed: Value) -> Value:
    """A group's atomics in its LDS share one chain of nodes. Return the id for their cells."""
    group = on.group
    with when((shadow.own_id == 0) & (group.waves > 1)):
        group.lds_chain = add_entry(on, on.launch.log, deed, group.lds_chain)
        entry_at(order.global_log(on), group.lds_chain).released = on.wave.stamp
    return shadow.entry_for(deed)


def _keep_stores(on: Scene, shadow: Shadow, chunk: Cells) -> None:
    """A plain store races with other waves' atomics too, so it moves to the cell for reads."""

    def keep(id: Value, members: Value) -> None:
        with when(_is(entry_at(shadow.log, id).deed, Deed.WRITE)):
            chunk.store(shadow.range.reads, cells, members)

    cells = chunk.load(shadow.range.writes)
    _each_id(cells >> CELL_SHIFT, shadow.is_recent(cells) & (chunk.bytes != 0), keep)


def _extend_chains(on: Scene, shadow: Shadow, chunk: Cells, deed: Value) -> None:
    """Each dword's cell gets a node that leads to the one that it had."""
    previous = Variable(constant(-1, u32))
    with each_set_bit(mask_bits(chunk.bytes != 0)) as index, loop() as attempts:
        place = shadow.range.writes + (chunk.first + index) * 4
        cell = load_atomic(place, u32)
        id = select(cell >= shadow.floor, cell >> CELL_SHIFT, 0)
        with when(id != previous.get()):
            previous.set(id)
            on.wave.global_id = add_entry(on, shadow.log.address, deed, id)
        new = on.wave.global_id << CELL_SHIFT | chunk.bytes[index]
        attempts.leave_if(compare_exchange(place, cell, new) == cell)
