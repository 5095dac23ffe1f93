"""Quick ways through an access whose lanes are scattered over one range.

A *sweep* takes the range and the lanes. It deals with the dwords that need no judgement, in a loop
so short that the host overlaps its cache misses, and returns the lanes that are left to a visitor.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from wavetank.checks.options import Check
from wavetank.checks.routines import order, races, waits
from wavetank.checks.routines.definedness import define_bytes
from wavetank.checks.routines.races import Shadow
from wavetank.checks.routines.scene import Routine, Scene, has, routine
from wavetank.checks.routines.visits import SHADOWED, note_reach
from wavetank.checks.state import CELL_SHIFT, WHOLE_DWORD, Area, Deed, Range, Role, Spill
from wavetank.ir.control import block, counting, each_set_bit, give, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import minimum
from wavetank.ir.types import pointer, u8, u32, u64
from wavetank.ir.values import Value, constant, select


class _Dword(NamedTuple):
    number: Value
    bytes: Value
    #: Leaves the lane to the visitor.
    give_up_if: Callable[[Value], None]

    def cell(self, shadow: Value) -> Value:
        return load(shadow + self.number * 4, u32)

    def record(self, shadow: Value, id: Value) -> None:
        cell = self.cell(shadow)
        earlier = select(cell >> CELL_SHIFT == id, cell, 0)
        store(shadow + self.number * 4, id << CELL_SHIFT | earlier | self.bytes)


@contextmanager
def _each_dword(on: Scene, range: View, left: Variable, is_narrow: Value) -> Iterator[_Dword]:
    spill = View(Spill, on.worker.spill)
    size, start, room = spill.size.to(u64), select(is_narrow, 0, range.start), range.size
    width, mask = (
        select(is_narrow, constant(4, u64), 8),
        select(is_narrow, constant(u32.highest, u64), -1),
    )
    piece = minimum(size, 4)
    bytes = (1 << piece.to(u32)) - 1
    with each_set_bit(left.get()) as lane, block() as this_lane:
        offset = (load(spill.address_of("addresses") + lane * width, u64) & mask) - start
        this_lane.leave_if((offset >= room) | (offset + size > room) | (offset % 4 + piece > 4))
        with counting((offset + size + 3) // 4, 1, offset // 4) as number:
            yield _Dword(number, bytes << (offset % 4).to(u32), this_lane.leave_if)
        left.set(left.get() ^ 1 << lane)


def _sweep(needs: Check) -> Callable[[Callable[[Scene, View, Variable, Value], None]], Routine]:
    def register(body: Callable[[Scene, View, Variable, Value], None]) -> Routine:
        def sweep(on: Scene, range: Value, lanes: Value, is_narrow: Value) -> Value:
            body(on, View(Range, range), left := Variable(lanes), is_narrow != 0)
            return left.get()

        return routine(pointer, u64, u32, result=u64, needs=needs)(sweep)

    return register


@contextmanager
def _each_read(on: Scene, range: View, left: Variable, is_narrow: Value) -> Iterator[_Dword]:
    """The same, with what the other checks ask of a read."""
    if Check.WAITCNT in on.checking:
        with when(has(range.area, Area.LDS) & waits.lds_may_be_early(on)):
            give(left.get())
    defined, missing = range.defined, Variable(constant(0, u32))
    with _each_dword(on, range, left, is_narrow) as dword:
        if Check.INIT in on.checking:
            with when(defined != 0):
                state = load(defined + dword.number, u8).to(u32)
                missing.set(missing.get() | dword.bytes & ~state)
        yield dword
    on.wave.met_unwritten |= (missing.get() != 0).to(u32)


@_sweep(SHADOWED)
def before_load(on: Scene, range: View, left: Variable, is_narrow: Value) -> None:
    note_reach(on, range, writes=False)
    if Check.RACE in on.checking:
        with when((range.writes != 0) & ~races.is_marked_load(on, range)):
            shadow = Shadow(on, range)
            shadow.begin(Deed.READ)
            id, writes, reads = shadow.entry_for(Deed.READ), range.writes, range.reads
            is_written, (low, high) = shadow.has_recent_write(), shadow.surely_unordered()
            with _each_read(on, range, left, is_narrow) as dword:
                with when(is_written):
                    dword.give_up_if(dword.cell(writes) >= shadow.floor)
                cell = dword.cell(reads)
                is_free = (cell < shadow.floor) | (cell >> CELL_SHIFT == id)
                with when(is_free):
                    dword.record(reads, id)
                dword.give_up_if(~is_free & ((cell < low) | (cell >= high)))
            give(left.get())
    with _each_read(on, range, left, is_narrow):
        pass


@_sweep(SHADOWED)
def before_store(on: Scene, range: View, left: Variable, is_narrow: Value) -> None:
    note_reach(on, range, writes=True)
    if Check.INIT in on.checking:
        defined = range.defined
        with when(defined != 0), _each_dword(on, range, Variable(left.get()), is_narrow) as dword:
            with when(dword.bytes == WHOLE_DWORD):
                store(defined + dword.number, constant(WHOLE_DWORD, u8))
            with when(dword.bytes != WHOLE_DWORD):
                define_bytes(range, dword.number, dword.bytes)
    if Check.WAITCNT in on.checking:
        with when(has(range.area, Area.LDS)):
            writer, writers = waits.next_writer(on), on.group.writers
            with _each_dword(on, range, Variable(left.get()), is_narrow) as dword:
                store(writers + dword.number * 4, writer)
    if Check.RACE in on.checking:
        with when(range.writes != 0):
            shadow, writes, reads = Shadow(on, range), range.writes, range.reads
            id = shadow.begin_store()[1]
            with _each_dword(on, range, left, is_narrow) as dword:
                cell = dword.cell(writes)
                is_taken = (cell >= shadow.floor) & (cell >> CELL_SHIFT != id)
                dword.give_up_if(is_taken | (dword.cell(reads) >= shadow.floor))
                dword.record(writes, id)
            give(left.get())
    with _each_dword(on, range, left, is_narrow):
        pass


@_sweep(SHADOWED)
def before_atomic(on: Scene, range: View, left: Variable, is_narrow: Value) -> None:
    note_reach(on, range, writes=True)
    with _each_read(on, range, left, is_narrow):
        pass


@_sweep(Check.RACE)
def after_atomic(on: Scene, range: View, left: Variable, is_narrow: Value) -> None:
    """Where a range has had only atomics, none can race. Scattered ones are seldom flags, so they
    share one chain of nodes: whoever comes after one of them comes after all that were earlier."""
    with when(range.writes == 0):
        give(constant(0, u64))
    shadow, log = Shadow(on, range), order.global_log(on)
    is_flag = on.plays(Role.SWAPS | Role.POLLS) | on.plays(Role.RETURNS) & ~shadow.is_lds
    with when(is_flag | shadow.has_recent_plain_access()):
        give(left.get())
    shadow.begin(Deed.ATOMIC)
    with when(shadow.is_lds):
        with when(on.plays(Role.RETURNS)):
            order.acquire(on, on.group.lds_chain)
        races.release_in_lds(on, shadow, constant(Deed.ATOMIC, u32))
    with when(~shadow.is_lds):
        chain = select(log.scattered >= on.launch.floor, log.scattered, 0)
        on.wave.global_id = log.scattered = order.add_entry(on, log.address, Deed.ATOMIC, chain)
    id, writes = shadow.own_id, range.writes
    with _each_dword(on, range, left, is_narrow) as dword:
        store(writes + dword.number * 4, id << CELL_SHIFT | dword.bytes)
