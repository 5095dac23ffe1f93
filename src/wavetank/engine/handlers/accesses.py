"""A handler's accesses to memory, each checked, from the fastest way to the most general.

1. A chunk's bytes follow each other in the region that the instruction used last: one vector.
2. A chunk's lanes all load from one address there: one scalar.
3. The lanes are anywhere in that region: a loop.
4. A routine looks up every lane's region, and remembers it or faults.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from wavetank.engine.handlers.frame import Frame
from wavetank.engine.state import NO_LANE, Region
from wavetank.ir.control import Block, block, each_set_bit, loop, when
from wavetank.ir.host import CACHE_LINE
from wavetank.ir.memory import (
    Variable,
    View,
    compare_exchange,
    load,
    masked_store,
    prefetch,
    spilled,
    store,
)
from wavetank.ir.operations import (
    concatenate,
    deinterleave,
    every_lane,
    interleave,
    mask_bits,
    maximum,
    shuffle,
    trailing_zeros,
)
from wavetank.ir.types import Type, boolean, pointer, u32, u64
from wavetank.ir.values import Value, constant, select, value_of, vector
from wavetank.isa.apertures import LDS_APERTURE, SCRATCH_BASE
from wavetank.isa.machine import Access, Space
from wavetank.isa.targets import WAVE_SIZE

#: Lanes that are handled at a time: a row of a tile, and few enough that idle ones can be skipped.
CHUNK = 16
_PREFETCH_WAVES = 4

#: Takes a lane and what its atomic finds. Returns what it leaves.
_Change = Callable[[Value, Value], Value]


def likely_region(frame: Frame, space: Space, address: Value, *, write: bool) -> View:
    """The region to try first, for an access of which one lane has this address."""
    if space is Space.LDS:
        return frame.wave.part("lds")
    cached = frame.cached_region(write=write)
    if space is Space.GLOBAL:
        return cached
    name, start = ("lds", LDS_APERTURE) if space is Space.FLAT else ("scratch", SCRATCH_BASE)
    return View(Region, select(address >= start, frame.wave.address_of(name), cached.address))


def fits(offset: Value, size: int, room: Value) -> Value:
    return offset < maximum(room, size - 1) - (size - 1)


def holds_span(offset: Value, size: int, room: Value) -> Value:
    """As `fits`, in the way that is quicker for a scalar u64."""
    return (offset < room) & (offset + size <= room)


def prefetch_for_next_waves(chunk: Value, size: int) -> None:
    """The next wave is likely to read on from here, and the host cannot see that coming."""
    for offset in range(0, CHUNK * size, CACHE_LINE):
        prefetch(chunk + (_PREFETCH_WAVES * WAVE_SIZE * size + offset))


def _swap(place: Value, type: Type, change: Callable[[Value], Value]) -> None:
    old = Variable(load(place, type))
    with loop() as attempts:
        expected = old.get()
        old.set(compare_exchange(place, expected, change(expected)))
        attempts.leave_if(old.get() == expected)


def _in_turn(lanes: Value, change: _Change, old: Value) -> Value:
    value = Variable(old)
    with each_set_bit(lanes) as lane:
        value.set(change(lane, value.get()))
    return value.get()


class LaneAccess:
    """One access by the lanes from `first` on that `mask` has."""

    def __init__(self, frame: Frame, first: Value, mask: Value, access: Access, write: bool):
        self._frame, self._first, self._access, self._write = frame, first, access, write
        self._width, self._size = mask.lanes, access.size
        self._mask = mask if access.length is None else mask & (access.length != 0)
        self._addresses = access.address.broadcast(self._width)
        self._element = u32.resized(min(8 * access.size, 32))
        self._count = access.dwords
        self._transfer = frame.worker.part("transfer")
        self._local = access.space is Space.LDS

        region = likely_region(frame, access.space, self._addresses[0], write=write)
        self._host, self._uncached = region.host, region.uncached != 0
        self._room = region.size.to(self._addresses.type)
        self._offsets = self._addresses if self._local else self._addresses - region.start
        self._chunk = min(self._width, CHUNK)
        self._bases = [self._offsets[lane] for lane in range(0, self._width, CHUNK)]
        self._plain = self._is_plain()

    def load(self, attempt: Block | None) -> list[Value]:
        results = [Variable(constant(0, u32).broadcast(self._width)) for _ in range(self._count)]

        def settle(chunks: Sequence[Sequence[Value]]) -> None:
            for index, result in enumerate(results):
                result.set(concatenate([chunk[index] for chunk in chunks]).to(u32))

        with block() as done:
            with when(self._has_stride(self._size), likely=True):
                if not self._local and self._width > 1:
                    for base in self._bases:
                        prefetch_for_next_waves(self._host + base, self._size)
                settle([self._unpack(self._host + base) for base in self._bases])
                done.leave()
            if self._width > 1:
                with when(self._has_stride(0)):
                    settle([self._spread(self._host + base) for base in self._bases])
                    done.leave()
            if attempt is not None:
                attempt.leave()
            else:
                self.move_each_lane()
                data, step = self._transfer.address_of("data"), self._chunk * self._size
                settle([self._unpack(data + i * step) for i in range(len(self._bases))])
        if self._access.length is None:
            return [result.get() for result in results]
        return [select(self._mask, result.get(), 0) for result in results]

    def store(self, dwords: Sequence[Value], attempt: Block | None) -> None:
        elements = [dword.bits.to(self._element) for dword in dwords]
        with block() as done:
            with when(self._has_stride(self._size), likely=True):
                for index, base in enumerate(self._bases):
                    lanes = range(index * self._chunk, (index + 1) * self._chunk)
                    packed = interleave([shuffle(element, lanes) for element in elements])
                    mask = shuffle(self._mask, (lane for lane in lanes for _ in elements))
                    masked_store(self._host + base, packed, mask)
                done.leave()
            if attempt is not None:
                attempt.leave()
            else:
                store(self._transfer.address_of("data"), interleave(elements))
                self.move_each_lane()

    def update(self, operation: Callable[..., Value], operands: Sequence[Value]) -> Value:
        type = u32.resized(8 * self._size)
        olds = self._transfer.address_of("data")
        store(olds, constant(0, type).broadcast(self._width))

        offset, values = spilled(self._offsets), list(map(spilled, operands))

        def change(lane: Value, old: Value) -> Value:
            store(olds + lane * self._size, old)
            return operation(old, *(value(lane) for value in values)).bits

        if self._local:
            # One thread at a time runs a work-group.
            with each_set_bit(mask_bits(self._mask & self._inside())) as lane:
                place = self._host + offset(lane)
                store(place, change(lane, load(place, type)))
        else:
            with block() as done:
                with when(self._is_known_to_update(), likely=True):
                    self._update_within_region(offset, type, change)
                    done.leave()
                self._update_anywhere(type, change)
        return load(olds, type, self._width)

    def trace(self, index: int) -> None:
        traced = self._frame.worker.part("trace", index)
        place = traced.address_of("addresses") + self._first * self._addresses.type.size
        store(place, self._addresses)
        traced.lanes |= mask_bits(self._mask).to(u64) << self._first
        traced.size, traced.space = self._size, self._access.space.value

    def _is_plain(self) -> Value:
        """Whether every lane has all of its bytes, one after the other."""
        plain = constant(1, boolean)
        if (length := self._access.length) is not None:
            plain &= self._holds(length == self._size)
        if (pitch := self._access.pitch) is not None:
            within_dword = (self._addresses.to(u32) & 3) + self._size <= 4
            plain &= (pitch == 4) | self._holds(within_dword)
        return plain

    def _holds(self, condition: Value) -> Value:
        return every_lane(condition | ~self._mask)

    def _fits(self, offset: Value, size: int) -> Value:
        return fits(offset, size, self._room)

    def _inside(self) -> Value:
        return self._fits(self._offsets, self._size)

    def _has_stride(self, stride: int) -> Value:
        """Whether, in each chunk, the lanes are this far apart and all within the region."""
        lanes, chunk = range(self._width), self._chunk
        steps = vector([lane % chunk * stride for lane in lanes], self._offsets.type)
        firsts = shuffle(self._offsets, (lane - lane % chunk for lane in lanes))
        inside = self._fits(reduce(maximum, self._bases), (chunk - 1) * stride + self._size)
        return self._holds(self._offsets - steps == firsts) & inside & self._plain

    def _unpack(self, address: Value) -> list[Value]:
        return deinterleave(load(address, self._element, self._chunk * self._count), self._count)

    def _spread(self, address: Value) -> list[Value]:
        elements = (load(address + 4 * index, self._element) for index in range(self._count))
        return [element.broadcast(self._chunk) for element in elements]

    def move_each_lane(self) -> None:
        """Copy each lane's bytes between memory and the transfer's data."""
        if not self._write:
            nothing = constant(0, self._element).broadcast(self._width * self._count)
            store(self._transfer.address_of("data"), nothing)
        if self._local:
            self._move_within_region(self._mask & self._inside())
            return
        with block() as done:
            with when(self._holds(self._inside()) & self._plain, likely=True):
                self._move_within_region(self._mask)
                done.leave()
            self._move_anywhere()

    def _move_within_region(self, mask: Value) -> None:
        type, offsets = self._offsets.type, self._transfer.address_of("addresses")
        store(offsets, self._offsets)
        with each_set_bit(mask_bits(mask)) as lane:
            memory = self._host + load(offsets + lane * type.size, type)
            data = self._transfer.address_of("data") + lane * self._size
            source, destination = (data, memory) if self._write else (memory, data)
            store(destination, load(source, self._element, self._count))

    def _move_anywhere(self) -> None:
        transfer, access = self._transfer, self._access
        length = value_of(self._size if access.length is None else access.length, u32)
        store(transfer.address_of("addresses"), self._addresses)
        store(transfer.address_of("lengths"), length.broadcast(self._width))
        transfer.lanes, transfer.first_lane = mask_bits(self._mask), self._first
        transfer.size = self._size
        transfer.pitch = 4 if access.pitch is None else access.pitch
        transfer.write = self._write
        transfer.is_scalar_load = self._width == 1 and not self._write
        transfer.flat = access.space is Space.FLAT
        cached = self._frame.cached_region(write=self._write).address
        moved = self._frame.call("transfer", u32, self._frame.wave.address, cached)
        with when(moved == 0, likely=False):
            self._fail(self._frame.worker.part("fault").lane.to(u64))

    def _is_known_to_update(self) -> Value:
        aligned = self._addresses.to(u32) % self._size == 0
        known = self._holds(self._inside() & aligned)
        return known & ~self._uncached if self._access.needs_l2 else known

    def _update_within_region(
        self, offset: Callable[[Value], Value], type: Type, change: _Change
    ) -> None:
        """Lanes that all have one address share a swap, since threads will be fighting over it."""
        lanes = mask_bits(self._mask).to(u64)
        first = offset(trailing_zeros(lanes) % self._width)
        with block() as done:
            with when(self._holds(self._offsets == first) & (lanes != 0)):
                _swap(self._host + first, type, partial(_in_turn, lanes, change))
                done.leave()
            with each_set_bit(lanes) as lane:
                _swap(self._host + offset(lane), type, partial(change, lane))

    def _update_anywhere(self, type: Type, change: _Change) -> None:
        pending = Variable(mask_bits(self._mask).to(u64))
        with loop() as lanes:
            lanes.leave_if(pending.get() == 0)
            lane = trailing_zeros(pending.get())
            place = self._resolve(lane)
            with when(place == 0, likely=False):
                same = mask_bits(self._addresses == self._addresses[lane]).to(u64) & pending.get()
                self._update_remotely(same, type, change)
                pending.set(pending.get() ^ same)
                lanes.repeat()
            _swap(place, type, partial(change, lane))
            pending.set(pending.get() & pending.get() - 1)

    def _resolve(self, lane: Value) -> Value:
        """Where a lane's atomic goes. If that is remote: null, and its bytes are staged."""
        frame, address, size = self._frame, self._addresses[lane], constant(self._size, u64)
        place = Variable(self._host + self._offsets[lane])
        known = self._fits(self._offsets[lane], self._size) & (address % self._size == 0)
        if self._access.needs_l2:
            known &= ~self._uncached
        with when(~known, likely=False):
            cached = frame.cached_region(write=True).address
            flat = constant(self._access.space is Space.FLAT, u32)
            atomic = address, size, flat, constant(self._access.needs_l2, u32)
            self._transfer.first_lane = self._first + lane
            place.set(frame.call("resolve", pointer, frame.wave.address, cached, *atomic))
            self._fail_if_faulted(lane)
        return place.get()

    def _update_remotely(self, lanes: Value, type: Type, change: _Change) -> None:
        """A remote swap is dear: lanes with one address share it, and it must change something."""
        frame, first = self._frame, trailing_zeros(lanes)
        cell = self._addresses[first], constant(self._size, u64)
        old = Variable(load(frame.worker.address_of("staged"), type))
        with loop() as attempts:
            expected = old.get()
            desired = _in_turn(lanes, change, expected)
            attempts.leave_if(desired == expected)
            values = expected.to(u64), desired.to(u64)
            old.set(frame.call("swap_remote", u64, *cell, *values).to(type))
            self._fail_if_faulted(first)
            attempts.leave_if(old.get() == expected)

    def _fail_if_faulted(self, lane: Value) -> None:
        with when(self._frame.worker.part("fault").kind != 0, likely=False):
            self._fail(lane)

    def _fail(self, lane: Value) -> None:
        self._frame.worker.part("fault").lane = self._first + lane if self._width > 1 else NO_LANE
        self._frame.fail()
