"""What the checks do with each run of a load, a store or an atomic, before it happens."""

from wavetank.checks.options import Check
from wavetank.checks.routines import definedness, races, waits
from wavetank.checks.routines.ranges import visitor
from wavetank.checks.routines.scene import Scene, has
from wavetank.checks.state import Area
from wavetank.ir.control import when
from wavetank.ir.memory import View
from wavetank.ir.types import u32
from wavetank.ir.values import Value, constant, select

SHADOWED = Check.RACE | Check.WAITCNT | Check.INIT


def note_reach(on: Scene, range: View, *, writes: bool) -> None:
    wave, is_lds = on.wave, has(range.area, Area.LDS)
    if Check.WAITCNT in on.checking:
        wave.areas |= select(is_lds, constant(Area.LDS, u32), waits.BEYOND_LDS)
    if Check.RACE in on.checking:
        wave.is_busy |= (~has(range.area, Area.SCRATCH) if writes else is_lds).to(u32)
        if writes:
            with when(has(range.area, Area.ON_HOST) & (on.launch.wrote_to_host == 0)):
                on.launch.wrote_to_host = 1


def _read(on: Scene, range: View, offset: Value, size: Value, piece: Value) -> None:
    if Check.INIT in on.checking:
        with when(range.defined != 0):
            definedness.look_at(on, range, offset, size)
    if Check.WAITCNT in on.checking:
        with when(has(range.area, Area.LDS)):
            waits.check_lds_read(on, offset, size, piece)


@visitor(SHADOWED)
def before_load(on: Scene, range: View, offset: Value, size: Value, piece: Value) -> None:
    note_reach(on, range, writes=False)
    _read(on, range, offset, size, piece)
    if Check.RACE in on.checking:
        with when((range.writes != 0) & ~races.is_marked_load(on, range)):
            races.check_read(on, range, offset, size)


@visitor(SHADOWED)
def before_store(on: Scene, range: View, offset: Value, size: Value, piece: Value) -> None:
    note_reach(on, range, writes=True)
    if Check.INIT in on.checking:
        with when(range.defined != 0):
            definedness.define(range, offset, size)
    if Check.WAITCNT in on.checking:
        with when(has(range.area, Area.LDS)):
            waits.note_lds_write(on, offset, size)
    if Check.RACE in on.checking:
        with when(range.writes != 0):
            races.check_write(on, range, offset, size)


@visitor(SHADOWED)
def before_atomic(on: Scene, range: View, offset: Value, size: Value, piece: Value) -> None:
    note_reach(on, range, writes=True)
    _read(on, range, offset, size, piece)


@visitor(Check.RACE)
def visit_copy(on: Scene, range: View, offset: Value, size: Value, write: Value) -> None:
    wave = on.wave
    wave.stamp = wave.global_id = wave.unfenced = 0
    wave.set_element("harmless", 0, 0)
    on.group.first_id = on.launch.first_id
    with when(write == 0):
        races.check_read(on, range, offset, size)
    with when(write != 0):
        races.check_write(on, range, offset, size)
        races.after_store(on)
