"""Turns the addresses of an instruction's lanes into requests for lines, and into cycles."""

from wavetank.engine.state import TRACED_ACCESSES
from wavetank.ir.control import block, counting, each_set_bit, give, loop, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import (
    count_ones,
    every_lane,
    mask_bits,
    maximum,
    shuffle,
    sum_of_lanes,
    trailing_zeros,
)
from wavetank.ir.types import boolean, pointer, u8, u32, u64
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
from wavetank.timing.instructions import SCALAR_MEMORY_KINDS, Kind
from wavetank.timing.model import lds
from wavetank.timing.model.common import (
    add,
    counters_of,
    divide,
    is_among,
    kernel_of,
    sample,
    worker_of,
)
from wavetank.timing.model.placement import append_request
from wavetank.timing.state import SCALAR_LINE, Entry, Model, TimedWave

#: The model, the wave and the instruction's entry.
PARAMETERS = (pointer, pointer, pointer)

_QUAD = 4
_LANES = range(WAVE_SIZE)
#: The LDS takes a dword from each lane in this many cycles.
_LDS_SEND_CYCLES = 2


def coalesce(model_address: Value, wave_address: Value, entry_address: Value) -> None:
    """Fill in a memory instruction's entry from the trace. Return its cycles of LDS conflicts."""
    model, wave = View(Model, model_address), View(TimedWave, wave_address)
    entry, counters = View(Entry, entry_address), counters_of(wave)
    worker, first_request = worker_of(kernel_of(wave)), wave.request_count
    l1_cycles, lds_cycles, conflicts = (Variable(constant(0, u32)) for _ in range(3))
    with counting(TRACED_ACCESSES) as index, block() as done:
        access = worker.part("trace", index)
        lanes, addresses = Variable(access.lanes), access.address_of("addresses")
        done.leave_if(lanes.get() == 0)
        access.lanes = 0
        with when(is_among(entry.kind, SCALAR_MEMORY_KINDS)):
            _request_scalar(model, wave, load(addresses, u64), access.size.to(u64))
            done.leave()
        in_lds, offsets = _split_off_lds(access, lanes)
        with when(in_lds != 0):
            cycles, lost = lds.bank_cycles(model, offsets, in_lds, access.size)
            lds_cycles.set(lds_cycles.get() + cycles)
            conflicts.set(conflicts.get() + lost)
        done.leave_if(lanes.get() == 0)
        with when(entry.kind == Kind.VECTOR_ATOMIC, likely=False):
            _request_atomics(model, wave, access, lanes.get())
        with when(entry.kind != Kind.VECTOR_ATOMIC):
            _request_lines(model, wave, access, lanes.get(), entry.kind == Kind.VECTOR_STORE)
        l1_cycles.set(l1_cycles.get() + _l1_cycles(model.part("settings"), access, lanes.get()))
    entry.requests = wave.request_count - first_request
    with block() as finished:
        finished.leave_if(is_among(entry.kind, SCALAR_MEMORY_KINDS))
        with when(entry.kind == Kind.LDS):
            sending = maximum(entry.cycles.to(u32), 1) * _LDS_SEND_CYCLES
            serving = lds.moving_cycles(model, lds_cycles.get() - conflicts.get()) + conflicts.get()
            entry.lds_cycles = maximum(serving, sending)
            sample(counters, "lds_conflicts", conflicts.get())
            finished.leave()
        entry.cycles, entry.lds_cycles = maximum(l1_cycles.get(), 1), lds_cycles.get()
        add(counters, "coalesced_requests", entry.requests)
        sample(counters, "requests", entry.requests)
    add(counters, "lds_bank_conflict_cycles", conflicts.get())
    give(conflicts.get())


def _request_scalar(model: View, wave: View, address: Value, size: Value) -> None:
    append_request(model, wave, address, constant(SCALAR_LINE, u64))
    with when(address % SCALAR_LINE + size > SCALAR_LINE):
        append_request(model, wave, address + size - 1, constant(SCALAR_LINE, u64))


def _split_off_lds(access: View, lanes: Variable) -> tuple[Value, Value]:
    """Remove and return the lanes that go to the LDS, with their addresses in it.

    Flat addresses of private memory become addresses in the wave's scratch.
    """
    place = access.address_of("addresses")
    in_lds = Variable(select(access.space == Space.LDS.value, lanes.get(), 0))
    offsets = Variable(load(place, u32, WAVE_SIZE))
    with when(access.space == Space.FLAT.value, likely=False):
        addresses = load(place, u64, WAVE_SIZE)
        in_lds.set(lanes.get() & mask_bits(addresses - LDS_APERTURE < APERTURE_SIZE))
        offsets.set(addresses.to(u32))
        private = addresses - SCRATCH_APERTURE
        in_scratch = scratch_offset(private, vector(_LANES, u64)) + SCRATCH_BASE
        store(place, select(private < APERTURE_SIZE, in_scratch, addresses))
    lanes.set(lanes.get() & ~in_lds.get())
    return in_lds.get(), offsets.get()


def _request_lines(model: View, wave: View, access: View, lanes: Value, writes: Value) -> None:
    """Neighbouring lanes share a request if they read one line, or write one sector."""
    settings = model.part("settings")
    line_size = select(writes, settings.sector_size, settings.l1_line_size)
    addresses = load(access.address_of("addresses"), u64, WAVE_SIZE)
    last_byte = access.size.to(u64) - 1
    first, last = (divide(at, line_size).to(u32) for at in (addresses, addresses + last_byte))
    before = [max(lane - 1, 0) for lane in _LANES]
    continues = mask_bits(first == shuffle(last, before)) & lanes << 1
    repeats = mask_bits(addresses.to(u32) == shuffle(addresses.to(u32), before))
    starts = lanes & ~continues
    straddles = lanes & mask_bits(first != last) & ~(repeats & lanes << 1)
    with each_set_bit(starts) as lane:
        append_request(model, wave, access.element("addresses", lane), line_size)
    with each_set_bit(straddles) as lane:
        append_request(model, wave, access.element("addresses", lane) + last_byte, line_size)


def _request_atomics(model: View, wave: View, access: View, lanes: Value) -> None:
    """A request does one atomic on each address of a sector, so the busiest decides how many."""
    size, left = model.part("settings").sector_size, Variable(lanes)
    addresses = load(access.address_of("addresses"), u64, WAVE_SIZE).to(u32)
    with loop() as sectors:
        sectors.leave_if(left.get() == 0)
        address, most = (
            access.element("addresses", trailing_zeros(left.get())),
            Variable(constant(0, u64)),
        )
        in_sector = mask_bits(addresses ^ address.to(u32) < size.to(u32))
        with loop() as words:
            words.leave_if(left.get() & in_sector == 0)
            word = access.element("addresses", trailing_zeros(left.get() & in_sector))
            same = left.get() & mask_bits(addresses == word.to(u32))
            most.set(maximum(most.get(), count_ones(same)))
            left.set(left.get() & ~same)
        with counting(most.get()):
            append_request(model, wave, address, size)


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
    low = lines & 0x3FF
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
