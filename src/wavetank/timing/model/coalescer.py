"""Turns the addresses of an instruction's lanes into requests for lines, and into cycles."""

from collections.abc import Iterator
from contextlib import contextmanager

from wavetank.engine.state import TRACED_ACCESSES, WorkerState
from wavetank.ir.control import block, counting, each_set_bit, give, loop, when
from wavetank.ir.memory import Variable, View, load, stack, store
from wavetank.ir.operations import (
    count_ones,
    every_lane,
    mask_bits,
    maximum,
    shuffle,
    sum_of_lanes,
    trailing_zeros,
)
from wavetank.ir.types import boolean, pointer, u8, u16, u32, u64
from wavetank.ir.values import Value, constant, select, vector
from wavetank.isa.apertures import (
    APERTURE_SIZE,
    LDS_APERTURE,
    SCRATCH_APERTURE,
    SCRATCH_BASE,
    scratch_offset,
)
from wavetank.isa.machine import Space
from wavetank.isa.targets import WAVE_SIZE
from wavetank.timing.counters import Counters, Site
from wavetank.timing.instructions import SCALAR_MEMORY_KINDS, Kind, Trait
from wavetank.timing.model import lds
from wavetank.timing.model.common import Tape, add, divide, has, is_among, sample
from wavetank.timing.model.patterns import remembered
from wavetank.timing.state import SCALAR_LINE, SECTOR
from wavetank.timing.tape import Demand, Entry

#: The worker, the counters, the instruction's site, the tape and a position on it.
PARAMETERS = (pointer, pointer, pointer, pointer, u16)

ACCESSING_KINDS = tuple(kind for kind in Kind if Kind.SCALAR_LOAD <= kind <= Kind.LDS)

_QUAD = 4
_LANES = range(WAVE_SIZE)
#: The LDS takes a dword from each lane in this many cycles.
_LDS_SEND_CYCLES = 2
#: A line's bank in the L1 follows from so many bits of its number.
_BANK_BITS = 10


def coalesce(
    model: View, worker: Value, counters: Value, site: Value, tape: Value, position: Value
) -> None:
    """Complete the entry before a position from the trace. Return how many words follow."""
    views = View(WorkerState, worker), View(Counters, counters), View(Site, site)
    give(_Coalescer(model, *views, Tape(tape, position - 1)).run())


class _Coalescer:
    def __init__(self, model: View, worker: View, counters: View, site: View, tape: Tape) -> None:
        self._model, self._worker, self._counters, self._tape = model, worker, counters, tape
        self._settings, self._site, self._entry = model.part("settings"), site, tape.append(Entry)
        self._l1_cycles, self._lds_cycles, self._conflicts = (
            Variable(constant(0, u32)) for _ in range(3)
        )

    def run(self) -> Value:
        kind, tape = self._entry.kind, self._tape
        first = tape.position
        with block() as done:
            with when(kind == Kind.LDS):
                with self._each_access() as (access, lanes):
                    self._use_lds(access, access.address_of("addresses"), lanes)
                self._finish_lds()
                done.leave()
            demand = tape.append(Demand)
            with when(is_among(kind, SCALAR_MEMORY_KINDS)):
                with self._each_access() as (access, _):
                    self._request_scalar(access.element("addresses", 0), access.size.to(u64))
                demand.requests = tape.position - first - 1
                done.leave()
            with self._each_access() as (access, lanes):
                self._take_vector(access, lanes, kind)
            demand.requests, demand.lds_cycles = tape.position - first - 1, self._lds_cycles.get()
            self._finish_vector(demand.requests)
        return (tape.position - first).to(u32)

    @contextmanager
    def _each_access(self) -> Iterator[tuple[View, Value]]:
        traced = constant(0, u32)
        for number in range(TRACED_ACCESSES):
            traced |= (self._worker.part("trace", number).lanes != 0).to(u32) << number
        with each_set_bit(traced) as index:
            access = self._worker.part("trace", index)
            lanes, access.lanes = access.lanes, 0
            yield access, lanes

    def _use_lds(self, access: View, offsets: Value, lanes: Value) -> None:
        cycles, lost = lds.bank_cycles(self._model, offsets, lanes, access.size)
        self._lds_cycles.set(self._lds_cycles.get() + cycles)
        self._conflicts.set(self._conflicts.get() + lost)
        for counters in (self._site, self._counters):
            add(counters, "lds_bank_conflict_cycles", lost)

    def _take_vector(self, access: View, all_lanes: Value, kind: Value) -> None:
        in_lds, offsets = _split_off_lds(access, all_lanes)
        with when(in_lds != 0, likely=False):
            self._use_lds(access, offsets, in_lds)
        lanes = all_lanes & ~in_lds
        with when(lanes != 0), block() as done:
            starts, straddles, cycles = self._pattern(access, lanes, kind == Kind.VECTOR_STORE)
            self._l1_cycles.set(self._l1_cycles.get() + cycles.to(u32))
            with when(kind == Kind.VECTOR_ATOMIC, likely=False):
                self._request_atomics(access, lanes)
                done.leave()
            with each_set_bit(starts) as lane:
                self._tape.append_word(access.element("addresses", lane))
            with each_set_bit(straddles) as lane:
                self._tape.append_word(access.element("addresses", lane) + access.size.to(u64) - 1)

    def _finish_lds(self) -> None:
        entry, conflicts = self._entry, self._conflicts.get()
        sending = maximum(entry.cycles.to(u32), 1) * _LDS_SEND_CYCLES
        serving = lds.moving_cycles(self._model, self._lds_cycles.get() - conflicts) + conflicts
        entry.cycles = maximum(serving, sending)
        sample(self._counters, "lds_conflicts", conflicts)

    def _finish_vector(self, requests: Value) -> None:
        counters, entry = self._counters, self._entry
        entry.cycles = maximum(self._l1_cycles.get(), 1)
        add(self._site, "coalesced_requests", requests)
        add(counters, "coalesced_requests", requests)
        sample(counters, "requests", requests)
        add(counters, "flat_instructions", has(entry.traits, Trait.FLAT))
        reaches_lds = has(entry.traits, Trait.GENERIC) & (self._lds_cycles.get() > 0)
        add(counters, "flat_lds_instructions", reaches_lds)

    def _request_scalar(self, address: Value, size: Value) -> None:
        self._tape.append_word(address)
        with when(address % SCALAR_LINE + size > SCALAR_LINE):
            self._tape.append_word(address + size - 1)

    def _pattern(self, access: View, lanes: Value, writes: Value) -> list[Value]:
        """The lanes whose first bytes need a request, those whose last do, and the L1's cycles.

        Moving all lanes by whole lines changes none of it, if that moves their banks alike.
        """
        settings, place = self._settings, access.address_of("addresses")
        is_even = count_ones(settings.l1_banks) == 1
        period = settings.l1_line_size << select(is_even, constant(0, u64), _BANK_BITS)

        def work_out() -> list[Value]:
            line_size = select(writes, settings.sector_size, settings.l1_line_size)
            return [*_requesters(access, lanes, line_size), _l1_cycles(settings, access, lanes)]

        key = access.size * 2 + writes
        return remembered(self._model, place, u64, lanes, period, key, work_out, results=3)

    def _request_atomics(self, access: View, lanes: Value) -> None:
        """A request does one atomic on each address of a sector. The busiest decides how many."""
        size, left = self._settings.sector_size, Variable(lanes)
        addresses = load(access.address_of("addresses"), u64, WAVE_SIZE).to(u32)
        turns = stack(SECTOR // 4)
        with loop() as sectors:
            sectors.leave_if(left.get() == 0)
            address = access.element("addresses", trailing_zeros(left.get()))
            in_sector = left.get() & mask_bits(addresses ^ address.to(u32) < size.to(u32))
            left.set(left.get() & ~in_sector)
            store(turns, constant(0, u8).broadcast(SECTOR // 4))
            most = Variable(constant(0, u8))
            with each_set_bit(in_sector) as lane:
                place = turns + access.element("addresses", lane) % SECTOR // 4
                store(place, count := load(place, u8) + 1)
                most.set(maximum(most.get(), count))
            with counting(most.get().to(u64)):
                self._tape.append_word(address)


def _split_off_lds(access: View, lanes: Value) -> tuple[Value, Value]:
    """The lanes that go to the LDS, and where their 32-bit addresses in it are.

    Flat addresses of private memory become addresses in the wave's scratch.
    """
    place = access.address_of("addresses")
    in_lds, offsets = Variable(select(access.space == Space.LDS.value, lanes, 0)), Variable(place)
    with when(access.space == Space.FLAT.value, likely=False):
        addresses = load(place, u64, WAVE_SIZE)
        in_lds.set(lanes & mask_bits(addresses - LDS_APERTURE < APERTURE_SIZE))
        offsets.set(stack(WAVE_SIZE * u32.size))
        store(offsets.get(), addresses.to(u32))
        private = addresses - SCRATCH_APERTURE
        in_scratch = scratch_offset(private, vector(_LANES, u64)) + SCRATCH_BASE
        store(place, select(private < APERTURE_SIZE, in_scratch, addresses))
    return in_lds.get(), offsets.get()


def _requesters(access: View, lanes: Value, line_size: Value) -> tuple[Value, Value]:
    """Neighbouring lanes share a request if they read one line, or write one sector."""
    addresses = load(access.address_of("addresses"), u64, WAVE_SIZE)
    last_byte = access.size.to(u64) - 1
    first, last = (divide(at, line_size).to(u32) for at in (addresses, addresses + last_byte))
    before = [max(lane - 1, 0) for lane in _LANES]
    continues = mask_bits(first == shuffle(last, before)) & lanes << 1
    repeats = mask_bits(addresses.to(u32) == shuffle(addresses.to(u32), before))
    return lanes & ~continues, lanes & mask_bits(first != last) & ~(repeats & lanes << 1)


def _l1_cycles(settings: View, access: View, lanes: Value) -> Value:
    """The L1 takes four lanes in a cycle, or sixteen dwords if each four are in a row or the same.

    Conflicts in its banks make that longer, and it never moves more than its width.
    """
    addresses = load(access.address_of("addresses"), u64, WAVE_SIZE).to(u32)
    active, size = lanes.view(boolean, WAVE_SIZE), access.size
    steps = addresses - shuffle(addresses, (lane - lane % _QUAD for lane in _LANES))
    in_row = steps == vector([lane % _QUAD for lane in _LANES], u32) * size
    regular = every_lane(in_row | ~active) | every_lane((steps == 0) | ~active)
    line_bits, banks = trailing_zeros(settings.l1_line_size), settings.l1_banks.to(u32)
    lookups = Variable(constant(WAVE_SIZE // _QUAD, u32))
    with when(regular & (size <= 4)):
        leaders = _LANES[::_QUAD]
        lines = shuffle(addresses, leaders) >> line_bits
        lookups.set(_passes(_clashes(lines, _bank(lines, banks), shuffle(active, leaders))))
    with when(~regular):
        # Dwords clash in the four columns of 16 bytes, and wider elements in the banks of tags.
        narrow, lines = size <= 4, addresses >> line_bits
        rows = select(narrow, addresses >> 4, lines)
        row_clashes = _clashes(rows, select(narrow, rows & 3, _bank(lines, banks)), active)
        elements = addresses >> trailing_zeros(maximum(size, 4))
        data_clashes = _clashes(elements, elements & select(narrow, constant(3, u32), 7), active)
        lookups.set(_passes(maximum(row_clashes, data_clashes)))
    moving = (maximum(size, 4) * WAVE_SIZE - 1) // settings.l1_width.to(u32) + 1
    return maximum(lookups.get(), moving)


def _passes(clashes: Value) -> Value:
    """Each four lanes take as many cycles as their worst clash."""
    for distance in (1, 2):
        clashes = maximum(
            clashes, shuffle(clashes, (lane ^ distance for lane in range(clashes.lanes)))
        )
    return sum_of_lanes(clashes.to(u32)) // _QUAD


def _bank(lines: Value, count: Value) -> Value:
    """A line's bank. Only a line's low bits count, so the reciprocal is exact."""
    low = lines & (1 << _BANK_BITS) - 1
    return low - (low * (constant(1 << 20, u32) // count + 1) >> 20) * count


def _clashes(units: Value, banks: Value, active: Value) -> Value:
    """For each lane, how many different units its four need from its bank."""
    is_first, lanes = active, range(units.lanes)
    for distance in range(1, _QUAD):
        earlier = [lane - distance if lane % _QUAD >= distance else lane for lane in lanes]
        exists = vector([other != lane for lane, other in enumerate(earlier)], boolean)
        is_first &= ~(exists & shuffle(active, earlier) & (shuffle(units, earlier) == units))
    count = is_first.to(u8)
    for distance in range(1, _QUAD):
        other = [lane ^ distance for lane in lanes]
        count += (shuffle(is_first, other) & (shuffle(banks, other) == banks)).to(u8)
    return maximum(count, 1)
