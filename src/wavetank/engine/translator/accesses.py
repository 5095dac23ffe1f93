"""A trace's loads and stores. With a stride that was expected, a chunk needs one check."""

import math
from collections.abc import Sequence

from wavetank.engine.handlers.accesses import (
    CHUNK,
    holds_span,
    likely_region,
    prefetch_for_next_waves,
)
from wavetank.engine.state import IRREGULAR
from wavetank.engine.translator.addresses import Addresses
from wavetank.engine.translator.foresight import NARROWEST, next_distance
from wavetank.engine.translator.guards import Guards
from wavetank.engine.translator.scattered import Route, call_route, is_plain
from wavetank.engine.translator.site import SiteFrame
from wavetank.engine.translator.vectors import Vectors
from wavetank.ir.control import block, when
from wavetank.ir.host import CACHE_LINE
from wavetank.ir.memory import Variable, load, prefetch, store
from wavetank.ir.operations import any_lane, concatenate, deinterleave, interleave, shuffle
from wavetank.ir.types import Type, u8
from wavetank.ir.values import Value, constant, select
from wavetank.isa.machine import Access, Space

#: In bytes. Up to this stride it pays to load all that lies between the lanes too.
_DENSE = 16


class StripAccess:
    """A lane's bytes are moved as one or more values of the type `unit`."""

    def __init__(
        self,
        frame: SiteFrame,
        vectors: Vectors,
        addresses: Addresses,
        guards: Guards,
        access: Access,
        unit: Type,
    ) -> None:
        self._guards = guards
        self._frame, self._vectors, self._addresses = frame, vectors, addresses
        self._access, self._size, self._unit = access, access.size, unit
        self._count = access.size // unit.size
        self._address = addresses.of(access.address.broadcast(CHUNK))
        self._data = frame.worker.part("transfer").address_of("data")

    def load(self, strides: Sequence[int]) -> list[Value]:
        if (place := self._guarded(strides)) is not None:
            return self._load_evenly(place, strides[0])
        zero = constant(0, self._unit).broadcast(CHUNK)
        results = [Variable(zero) for _ in range(self._count)]

        def settle(units: Sequence[Value]) -> None:
            for result, unit in zip(results, units, strict=True):
                result.set(unit)

        ways = [
            (it, *self._locate(it, write=False))
            for it in strides
            if it != IRREGULAR and self._address.can_have(it)
        ]
        with block() as done:
            for stride, holds, place in ways:
                with when(holds, likely=True):
                    if 0 < stride <= _DENSE and self._access.space is not Space.LDS:
                        self._prefetch(place, stride)
                    settle(self._load_evenly(place, stride))
                    done.leave()
            self._call_route(write=False)
            step = CHUNK * self._unit.size
            settle([load(self._data + i * step, self._unit, CHUNK) for i in range(self._count)])
        return [result.get() for result in results]

    def store(self, units: Sequence[Value], strides: Sequence[int]) -> None:
        packed = interleave(units)
        if self._size in strides and (place := self._guarded(strides)) is not None:
            # One thread at a time runs a work-group, so what is there may be stored again.
            lanes = (lane for lane in range(CHUNK) for _ in units)
            kept = Variable(packed)
            with when(~self._vectors.strip.is_full, likely=False):
                old = load(place, self._unit, packed.lanes)
                kept.set(select(shuffle(self._vectors.strip.active, lanes), packed, old))
            store(place, kept.get())
            return
        if self._access.space is Space.LDS and len(strides) == 1 and strides[0] > self._size:
            self._store_apart(packed, strides[0])
            return
        is_expected = self._size in strides and self._address.can_have(self._size)
        way = self._locate(self._size, write=True) if is_expected else None
        with block() as done:
            if way:
                with when(way[0] & self._vectors.strip.is_full, likely=True):
                    store(way[1], packed)
                    done.leave()
            store(self._data, packed)
            self._call_route(write=True)

    def _store_apart(self, packed: Value, stride: int) -> None:
        """As kernels do that transpose a tile, or pad its rows."""
        way = self._locate(stride, write=True) if self._address.can_have(stride) else None
        store(self._data, packed)
        with block() as done:
            if way:
                with when(way[0] & self._vectors.strip.is_full, likely=True):
                    for lane in range(CHUNK):
                        own = load(self._data + lane * self._size, self._unit, self._count)
                        store(way[1] + lane * stride, own)
                    done.leave()
            self._call_route(write=True)

    def _prefetch(self, place: Value, stride: int) -> None:
        if stride < NARROWEST:
            prefetch_for_next_waves(place, stride)
            return
        ahead = place + next_distance(self._frame, self._vectors.strip.first, place)
        for offset in range(0, CHUNK * stride, CACHE_LINE):
            prefetch(ahead + offset)

    def _guarded(self, strides: Sequence[int]) -> Value | None:
        if self._access.space is not Space.LDS or len(strides) != 1 or strides[0] == IRREGULAR:
            return None
        return self._guards.locate(self._vectors, self._address, strides[0], self._span(strides[0]))

    def _locate(self, stride: int, *, write: bool) -> tuple[Value, Value]:
        """Whether the lanes have this stride within the likely region, and where lane 0 is."""
        access, span = self._access, self._span(stride)
        is_local = access.space is Space.LDS
        holds, first = self._addresses.run(self._address, stride, may_wrap=not is_local)
        region = likely_region(self._frame, access.space, first, write=write)
        if is_local:
            return holds & (first + span <= region.size), region.host + first
        if access.length is not None or access.pitch is not None:
            holds &= ~any_lane(self._vectors.strip.active & ~is_plain(access))
        offset = first - region.start
        return holds & holds_span(offset, span, region.size), region.host + offset

    def _span(self, stride: int) -> int:
        """How many bytes `_load_evenly` reaches."""
        has_gaps = stride not in (self._size, self._unit.size) and stride <= _DENSE
        return (CHUNK - (not has_gaps)) * stride + self._size

    def _load_evenly(self, place: Value, stride: int) -> list[Value]:
        unit, count = self._unit, self._count
        if stride == self._size:
            return deinterleave(load(place, unit, CHUNK * count), count)
        starts = [place + index * unit.size for index in range(count)]
        if stride == 0:
            return [load(start, unit).broadcast(CHUNK) for start in starts]
        if stride > _DENSE or stride < unit.size:
            lanes = [load(place + lane * stride, unit, count) for lane in range(CHUNK)]
            return deinterleave(concatenate(lanes), count)
        piece = u8.resized(8 * math.gcd(stride, unit.size))
        apart, pieces = stride // piece.size, unit.size // piece.size
        picks = [lane * apart + index for lane in range(CHUNK) for index in range(pieces)]
        return [shuffle(load(it, piece, CHUNK * apart), picks).view(unit, CHUNK) for it in starts]

    def _call_route(self, *, write: bool) -> None:
        access, address, here = self._access, self._address, self._vectors.in_branch
        route = Route(
            access.space,
            self._size,
            self._unit.bits,
            write,
            address.shift,
            is_wide=address.high is not None,
            is_ranged=access.length is not None or access.pitch is not None,
        )
        call_route(self._frame, self._vectors.strip, route, access, address, here)
