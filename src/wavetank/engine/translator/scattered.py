"""The routines that traces share, for accesses whose lanes may be anywhere.

They keep all of their caller's registers. A store's data comes in the worker's transfer, lane after
lane, and a load's goes there, as one vector for each of its units.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from wavetank.engine.handlers.accesses import CHUNK, LaneAccess, likely_region
from wavetank.engine.handlers.frame import RESULT, Frame
from wavetank.engine.state import Status
from wavetank.engine.translator.addresses import Address
from wavetank.engine.translator.foresight import NARROWEST, next_distance
from wavetank.engine.translator.site import SiteFrame
from wavetank.engine.translator.strip import Strip
from wavetank.ir.control import (
    CAREFUL,
    block,
    build,
    call_imported,
    call_subroutine,
    each_set_bit,
    give,
    when,
)
from wavetank.ir.halves import halves
from wavetank.ir.host import CACHE_LINE
from wavetank.ir.memory import load, prefetch, spilled, store
from wavetank.ir.operations import (
    clamp,
    concatenate,
    deinterleave,
    join,
    mask_bits,
    maximum,
    minimum,
    split,
    trailing_zeros,
)
from wavetank.ir.types import boolean, i32, pointer, u8, u16, u32, u64
from wavetank.ir.values import Value, constant, select, value_of
from wavetank.isa.machine import Access, Space

#: The wave and the trace's record; the base; the step, and above it the instruction's distance into
#: the trace; and the chunk's first lane and its active ones.
_PARAMETERS = (pointer, pointer, u64, u64, u64, u16)
_READY = constant(Status.READY, RESULT)


class Route(NamedTuple):
    """What a routine is made for. With a `unit` of 0 that is a scalar load."""

    space: Space
    size: int
    #: In bits.
    unit: int
    write: bool = False
    shift: int = 0
    is_wide: bool = False
    #: The access has lengths or a pitch.
    is_ranged: bool = False

    @property
    def name(self) -> str:
        return ".".join([self.space.name, *(str(int(field)) for field in self[1:])])

    def module(self) -> str:
        body = _move_chunk if self.unit else _move_anywhere
        return build(partial(body, self), RESULT, _PARAMETERS, CAREFUL)


#: Every route that has been called, by name.
ROUTES: dict[str, Route] = {}


def is_plain(access: Access) -> Value:
    """For each lane, whether it has all of its bytes, one after the other."""
    plain = constant(1, boolean).broadcast(CHUNK)
    if access.length is not None:
        plain &= access.length == access.size
    if access.pitch is not None:
        within_dword = (_low_bits(access.address) & 3) + access.size <= 4
        plain &= (access.pitch == 4) | within_dword
    return plain


def _low_bits(address: Value) -> Value:
    return halves(address.broadcast(CHUNK))[0]


def call_route(
    frame: SiteFrame,
    strip: Strip,
    route: Route,
    access: Access,
    address: Address,
    here: Callable[[Value], Value],
) -> None:
    scatter = frame.worker.part("scatter")
    store(scatter.address_of("lows"), here(address.low))
    if address.high is not None:
        store(scatter.address_of("highs"), here(address.high))
    if route.is_ranged:
        length = value_of(access.size if access.length is None else access.length, u32)
        store(scatter.address_of("lengths"), length.broadcast(CHUNK))
        scatter.pitch = 4 if access.pitch is None else access.pitch
    _call(frame, route, address.base, address.step, strip.first, strip.bits)


def load_for_scalar_unit(frame: SiteFrame, access: Access) -> Value:
    """Return where the bytes are."""
    route = Route(access.space, access.size, 0)
    _call(frame, route, access.address, constant(0, u32), constant(0, u64), constant(1, u16))
    return frame.worker.part("transfer").address_of("data")


def _call(frame: SiteFrame, route: Route, base: Value, step: Value, *lanes: Value) -> None:
    ROUTES[route.name] = route
    trace = frame.trace
    place = (
        trace.wave.address,
        trace.record.address,
        base,
        join(step, value_of(frame.distance, u32)),
    )
    with when(call_imported(route.name, RESULT, *place, *lanes) != _READY, likely=False):
        trace.wave.instructions = trace.count
        give(constant(Status.FAULTED, RESULT))


class _Chunk:
    """A routine's arguments, and what its caller has left in the worker."""

    def __init__(self, route: Route, *arguments: Value) -> None:
        wave, record, self.base, both, self.first, self.bits = arguments
        self.step, distance = split(both)
        trace = Frame(wave, record, constant(0, u64), constant(0, pointer), 0, False)
        self.route, self.frame = route, SiteFrame(trace, distance.to(u64), 0, 0)
        self.scatter = self.frame.worker.part("scatter")
        self.data = self.frame.worker.part("transfer").address_of("data")

    def vector(self, field: str) -> Value:
        return load(self.scatter.address_of(field), u32, CHUNK)

    def access(self) -> Access:
        route, lows = self.route, self.vector("lows") + self.step
        if route.space is Space.LDS:
            return Access(route.space, lows, route.size)
        index = join(lows, self.vector("highs")) if route.is_wide else lows.to(u64) << route.shift
        ranges = (self.vector("lengths"), self.scatter.pitch) if route.is_ranged else (None, None)
        return Access(route.space, self.base + index, route.size, *ranges)


def _move_anywhere(route: Route, *arguments: Value) -> None:
    chunk = _Chunk(route, *arguments)
    if route.unit:
        access, mask = chunk.access(), chunk.bits.view(boolean, CHUNK)
    else:
        access = Access(route.space, chunk.base, route.size)
        mask = constant(1, boolean).broadcast(1)
    LaneAccess(chunk.frame, chunk.first, mask, access, route.write).move_each_lane()
    give(_READY)


class _Window(NamedTuple):
    """The part of the likely region that a chunk's indices can reach."""

    #: The host's address of the first index in it, and each lane's distance from that index.
    start: Value
    indices: Value
    inside: Value


def _window(chunk: _Chunk) -> _Window:
    route, base, lane = chunk.route, chunk.base, trailing_zeros(chunk.bits).to(u64)
    indices = chunk.vector("lows") + chunk.step
    if route.is_wide:
        high = chunk.scatter.element("highs", lane)
        base += high.to(u64) << 32
    address = base + ((chunk.scatter.element("lows", lane) + chunk.step).to(u64) << route.shift)
    region = likely_region(chunk.frame, route.space, address, write=route.write)
    if route.space is Space.LDS:
        room = maximum(region.size.to(u32), route.size - 1) - (route.size - 1)
        return _Window(region.host, indices, indices < room)
    # Halving leaves room for the signs, and only loses bases that are nowhere near a region.
    below = (region.start - base).signed
    is_near = abs(below >> 1) < 1 << 60
    least = maximum(below + (1 << route.shift) - 1 >> route.shift, 0)
    beyond = minimum((below + region.size.signed - route.size >> route.shift) + 1, 1 << 32)
    room = select(is_near, clamp(beyond - least, 0, i32.highest), 0).to(u32)
    indices -= least.to(u32)
    inside = indices < room
    if route.is_wide:
        inside &= chunk.vector("highs") == high
    return _Window(region.host + ((least << route.shift) - below), indices, inside)


def _move_chunk(route: Route, *arguments: Value) -> None:
    chunk = _Chunk(route, *arguments)
    window, wanted = _window(chunk), chunk.bits
    if route.is_ranged:
        access = chunk.access()
        wanted &= mask_bits(chunk.vector("lengths") != 0)
        window = window._replace(inside=window.inside & is_plain(access))
    reached = wanted & mask_bits(window.inside)
    unit = u8.resized(route.unit)
    count = route.size // unit.size
    if route.space is not Space.LDS:
        with when((reached != wanted) | (wanted == 0), likely=False):
            status = call_subroutine(route, partial(_move_anywhere, route), RESULT, *arguments)
            if not route.write:
                _spread(chunk, load(chunk.data, unit, CHUNK * count), count)
            give(status)
    (_scatter if route.write else _gather)(chunk, window, reached)
    give(_READY)


def _places(chunk: _Chunk, window: _Window, indices: Value) -> Callable[[int | Value], Value]:
    index = spilled(indices)
    return lambda lane: window.start + (index(lane).to(u64) << chunk.route.shift)


def _gather(chunk: _Chunk, window: _Window, reached: Value) -> None:
    route, mask = chunk.route, reached.view(boolean, CHUNK)
    unit = u8.resized(route.unit)
    count = route.size // unit.size
    place = _places(chunk, window, select(mask, window.indices, 0))
    if route.space is not Space.LDS and route.size >= NARROWEST:
        distance = next_distance(chunk.frame, chunk.first, place(0))
        with when(abs(distance) >= CACHE_LINE):
            for lane in range(CHUNK):
                prefetch(place(lane) + distance)
    packed = concatenate([load(place(lane), unit, count) for lane in range(CHUNK)])
    gives_zeros = route.is_ranged or route.space is Space.LDS
    _spread(chunk, packed, count, mask if gives_zeros else None)


def _spread(chunk: _Chunk, packed: Value, count: int, mask: Value | None = None) -> None:
    for index, units in enumerate(deinterleave(packed, count)):
        place = chunk.data + index * CHUNK * units.type.size
        store(place, units if mask is None else select(mask, units, 0))


def _scatter(chunk: _Chunk, window: _Window, reached: Value) -> None:
    size, place = chunk.route.size, _places(chunk, window, window.indices)
    piece = u8.resized(8 * min(size, 4))

    def move(lane: int | Value) -> None:
        store(place(lane), load(chunk.data + lane * size, piece, size // piece.size))

    with block() as done:
        with when(reached == -1, likely=True):
            for lane in range(CHUNK):
                move(lane)
            done.leave()
        with each_set_bit(reached) as set_lane:
            move(set_lane)
