"""Takes a wave's access apart into runs of bytes, finds each one's range, and checks its bounds.

What else is done with a run is up to a *visitor*. That is a routine which takes the range, the
offset in it, the size, and where the run begins in the worker's `data`.
"""

from collections.abc import Callable
from ctypes import sizeof
from enum import IntFlag, auto
from functools import partial

from wavetank.checks.options import Check
from wavetank.checks.routines.scene import Routine, Scene, copy, has, routine
from wavetank.checks.routines.sightings import report
from wavetank.checks.state import CACHED_RANGES, LANE_BYTES, Area, Range, Role, Spill, Symptom
from wavetank.engine.handlers.accesses import CHUNK
from wavetank.ir.control import block, call, counting, each_set_bit, give, loop, when
from wavetank.ir.memory import Variable, View, load
from wavetank.ir.operations import (
    any_lane,
    count_ones,
    leading_zeros,
    mask_bits,
    minimum,
    shuffle,
    trailing_zeros,
)
from wavetank.ir.types import Type, pointer, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.apertures import (
    APERTURE_SIZE,
    LDS_APERTURE,
    SCRATCH_APERTURE,
    SCRATCH_BASE,
    SCRATCH_PITCH,
    scratch_offset,
)
from wavetank.isa.targets import WAVE_SIZE

#: A sweep deals with about this many dwords in the time that a visitor takes for a short run.
_DWORDS_FOR_A_RUN = 8
#: Ranges like these are not cached, since instructions share the cache's places.
_WARY = int(Area.FORBIDDEN | Area.READ_ONLY)
#: Beyond the LDS a read gives zeros. Tensile's kernels clear their registers from this address,
#: to which an instruction may add its offset.
_LDS_NOWHERE, _LDS_OFFSETS = 0xF0_0000, 1 << 16


class Walk(IntFlag):
    #: This is the first walk of the access, which reports what is out of bounds.
    REPORTS = auto()
    WRITES = auto()
    LANE_BY_LANE = auto()


def visitor(needs: Check) -> Callable[[Callable[..., None]], Routine]:
    def register(body: Callable[..., None]) -> Routine:
        def visit(on: Scene, range: Value, offset: Value, size: Value, piece: Value) -> None:
            body(on, View(Range, range), offset, size, piece)

        return routine(pointer, u64, u64, u64, needs=needs)(visit)

    return register


def cached_range(worker: View, site: View) -> View:
    """The range that an instruction used last, if it allows the instruction's access."""
    return worker.part("cached", site.number.to(u64) % CACHED_RANGES)


def _contains(range: View, address: Value) -> Value:
    return address - range.start < range.size


def _is_own(address: Value) -> Value:
    """Whether an address is in the group's LDS or the wave's scratch, or beyond their ends."""
    return address - SCRATCH_BASE < LDS_APERTURE + APERTURE_SIZE - SCRATCH_BASE


@routine(u64, result=pointer)
def find_range(on: Scene, address: Value) -> Value:
    """The range of an address. It stays where it is until the next search."""
    with when(_is_own(address)):
        give(select(address < LDS_APERTURE, *_own_ranges(on)))
    worker = on.worker
    low, high = Variable(constant(0, u64)), Variable(worker.range_count)
    with loop() as halving:
        with when(low.get() >= high.get()):
            give(call(worker.resolve, pointer, address))
        middle = (low.get() + high.get()) // 2
        range = worker.part("ranges", middle)
        halving.leave_if(_contains(range, address))
        below = address < range.start
        low.set(select(below, low.get(), middle + 1))
        high.set(select(below, middle, high.get()))
    return range.address


def _own_ranges(on: Scene) -> tuple[Value, Value]:
    return on.wave.address_of("scratch"), on.group.address_of("lds")


def _holds(range: View, address: Value, size: Value) -> Value:
    return _contains(range, address) & (address - range.start + size <= range.size)


def _objections(walk: Value) -> Value:
    writing = constant(Area.FORBIDDEN | Area.READ_ONLY, u32)
    return select(has(walk, Walk.WRITES), writing, Area.FORBIDDEN)


def _visit(on: Scene, visit: Value, range: View, address: Value, size: Value, piece: Value) -> None:
    if on.checking.has_shadows:
        call(visit, u32, on.wave.address, range.address, address - range.start, size, piece)


@routine(pointer, u32, u64, u64, u64)
def _visit_lane(
    on: Scene, visit: Value, walk: Value, address: Value, size: Value, piece: Value
) -> None:
    range = View(Range, find_range(on, address))
    area = Variable(range.area)
    with when(_holds(range, address, size) & (area.get() & _objections(walk) == 0)):
        _visit(on, visit, range, address, size, piece)
        give(constant(0, u32))
    with when(_is_own(address)):
        with when(address - (LDS_APERTURE + _LDS_NOWHERE) < _LDS_OFFSETS):
            give(constant(0, u32))
        area.set(select(address < LDS_APERTURE, _BEYOND_SCRATCH, Area.FORBIDDEN))
    with when(~_is_own(address)):
        # A compiler loads a uniform byte or half as the whole dword that holds it.
        widened = on.plays(Role.SCALAR) & ~has(walk, Walk.WRITES) & ~has(area.get(), Area.FORBIDDEN)
        room = range.start + range.size - address
        with when(widened & (size - room < 4)):
            _visit(on, visit, range, address, room, piece)
            with when(~has(View(Range, find_range(on, address + room)).area, Area.SKIPS_READS)):
                give(constant(0, u32))
        area.set(area.get() | View(Range, find_range(on, address + size - 1)).area)
    if Check.MEMORY in on.checking:
        with when(has(walk, Walk.REPORTS) & (area.get() & _objections(walk) != 0)):
            _object(on, area.get(), has(walk, Walk.WRITES), address, size, piece // LANE_BYTES)


_BEYOND_SCRATCH = constant(Area.FORBIDDEN | Area.SKIPS_READS | Area.SKIPS_WRITES, u32)


def _object(on: Scene, area: Value, write: Value, address: Value, size: Value, lane: Value) -> None:
    bad_address = constant(Symptom.BAD_ADDRESS, u32)
    symptom = select(has(area, Area.FORBIDDEN), bad_address, Symptom.READ_ONLY)
    report(on, symptom, lane=lane, deed=write, place=address, size=size)
    with when(select(write, has(area, Area.SKIPS_WRITES), has(area, Area.SKIPS_READS))):
        on.wave.skipped |= 1 << lane


def _address(spill: View, type: Type, lane: Value) -> Value:
    address = load(spill.address_of("addresses") + lane * type.size, type)
    return address if type == u64 else address.to(u64) + LDS_APERTURE


def _walk_lanes(
    on: Scene, type: Type, spill: View, visit: Value, walk: Value, lanes: Value
) -> None:
    with each_set_bit(lanes) as lane:
        start = _address(spill, type, lane)
        size = select(spill.is_ragged != 0, spill.element("lengths", lane), spill.size).to(u64)
        private = start - SCRATCH_APERTURE < APERTURE_SIZE
        physical = SCRATCH_BASE + scratch_offset(start - SCRATCH_APERTURE, lane)
        pitch = select(private, constant(SCRATCH_PITCH, u64), spill.pitch)
        address, done = Variable(select(private, physical, start)), Variable(constant(0, u64))
        with loop() as pieces:
            here, left = address.get(), size - done.get()
            pieces.leave_if(left == 0)
            step = select(pitch == 4, left, minimum(left, 4 - here % 4))
            _visit_lane(on, visit, walk, here, step, lane * LANE_BYTES + done.get())
            address.set(here + step + pitch - 4)
            done.set(done.get() + step)


def _neighbours(spill: View, type: Type) -> tuple[Value, Value, Value]:
    """The lanes whose bytes follow on from the lane before, those that have the same address as
    it, and whether any lane has an address in the aperture of scratch."""
    following, same, private = (Variable(constant(0, u64)) for _ in range(3))
    before = Variable(constant(0, type).broadcast(CHUNK))
    with counting(WAVE_SIZE, CHUNK) as first:
        addresses = load(spill.address_of("addresses") + first * type.size, type, CHUNK)
        step = addresses - shuffle(before.get(), range(CHUNK - 1, 2 * CHUNK - 1), addresses)
        before.set(addresses)
        following.set(following.get() | mask_bits(step == spill.size.to(type)).to(u64) << first)
        same.set(same.get() | mask_bits(step == 0).to(u64) << first)
        if type == u64:
            private.set(private.get() | any_lane(addresses & SCRATCH_APERTURE != 0).to(u64))
    return following.get(), same.get(), private.get() != 0


def _likely_range(on: Scene, type: Type, address: Value) -> View:
    if type != u64:
        return on.group.part("lds")
    cached = cached_range(on.worker, on.site)
    found = Variable(cached.address)
    with when(~_contains(cached, address), likely=False):
        found.set(find_range(on, address))
        with when(~_is_own(address) & (View(Range, found.get()).area & _WARY == 0)):
            copy(cached.address, found.get(), sizeof(Range))
    return View(Range, found.get())


def _walk_runs(
    on: Scene, type: Type, spill: View, visit: Value, walk: Value, lanes: Value, starts: Value
) -> Value:
    """Return the lanes of the runs that are not within one range which allows the access."""
    size, doubtful = spill.size.to(u64), Variable(constant(0, u64))
    last_start, last_size = Variable(constant(0, u64)), Variable(constant(0, u64))
    with each_set_bit(starts) as lane, block() as done:
        later = starts >> lane >> 1 << lane << 1
        members = lanes & (later & 0 - later) - 1 & constant(-1, u64) << lane
        address = _address(spill, type, lane)
        length = _address(spill, type, 63 - leading_zeros(members)) + size - address
        done.leave_if((address == last_start.get()) & (length == last_size.get()))
        last_start.set(address)
        last_size.set(length)
        range = _likely_range(on, type, address)
        with when(~_holds(range, address, length) | (range.area & _objections(walk) != 0)):
            doubtful.set(doubtful.get() | members)
            last_size.set(0)
            done.leave()
        _visit(on, visit, range, address, length, lane * LANE_BYTES)
    return doubtful.get()


def _walk(
    type: Type, on: Scene, spill_address: Value, visit: Value, sweep: Value, walk: Value
) -> None:
    spill, run = View(Spill, spill_address), on.wave.part("run")
    on.worker.spill = spill_address
    lanes, size = spill.lanes, spill.size.to(u64)
    with when(lanes == 0):
        give(constant(0, u32))
    following, same, private = _neighbours(spill, type)
    in_pieces = (spill.is_ragged != 0) | (spill.pitch != 4) & (size != 4) | private
    first_lane = trailing_zeros(lanes)
    in_step = lanes & ~(following & lanes << 1) == 1 << first_lane
    run.lane, run.pitch = first_lane, select(in_step & ~in_pieces, size, 0)
    run.base = first_address = _address(spill, type, first_lane)
    left = Variable(lanes)

    def starts() -> Value:
        return left.get() & ~((following | same) & left.get() << 1)

    with when(~in_pieces & ~has(walk, Walk.LANE_BY_LANE)):
        distinct = lanes & ~(same & lanes << 1)
        dwords, runs = count_ones(distinct) * ((size + 3) // 4), count_ones(starts())
        with when((sweep != 0) & (runs > 1) & (runs * _DWORDS_FOR_A_RUN > dwords)):
            range = _likely_range(on, type, first_address)
            with when(range.area & _objections(walk) == 0):
                narrow = constant(type != u64, u32)
                rest = call(sweep, u64, on.wave.address, range.address, distinct, narrow)
                left.set(select(rest == 0, rest, rest | lanes & ~distinct))
        left.set(_walk_runs(on, type, spill, visit, walk, left.get(), starts()))
    _walk_lanes(on, type, spill, visit, walk, left.get())


#: These take a spill, a visitor, a sweep or null, and a `Walk`.
walk_lds = routine(pointer, pointer, pointer, u32)(partial(_walk, u32))
walk_memory = routine(pointer, pointer, pointer, u32)(partial(_walk, u64))
