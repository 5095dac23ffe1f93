"""A die's L2: banked, write-back, and filled one request at a time. It also does the atomics."""

from enum import IntEnum

from wavetank.ir.control import block, each_set_bit, give, when
from wavetank.ir.memory import View, load, store
from wavetank.ir.types import pointer, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.model.cache import Lookup
from wavetank.timing.model.common import (
    add,
    call_routine,
    count_access,
    counters_of,
    divide,
    item,
    kernel_of,
)
from wavetank.timing.model.memory import Trip, access_memory, cross_link, spread
from wavetank.timing.policies import Policies
from wavetank.timing.state import FAR, TICKS, Die, Model, TimedWave

#: The model, the wave, the die, the physical address, the `Request`, and its first possible cycle.
PARAMETERS = (pointer, pointer, u32, u64, u32, u64)


class Request(IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC = 2
    #: A read of instructions or constants, which the L2 keeps even if they are the host's.
    CONSTANT = 3


#: Added to a request whose line is to be evicted first.
STREAMING = 4


def request(
    model: View, wave: View, die: Value, address: Value, kind: Value, start: Value
) -> Value:
    """Send a request to the L2. Return the cycle at which its answer is back."""
    return call_routine(model, "request", u64, wave.address, die, address, kind, start)


def serve(policies: Policies, model_address: Value, wave_address: Value, *arguments: Value) -> None:
    die_number, tagged, flagged, start = arguments
    model, wave = View(Model, model_address), View(TimedWave, wave_address)
    trip, die = Trip(model, counters_of(wave), start), item(Die, model.dies, die_number)
    settings, kind = trip.settings, flagged % STREAMING
    address, far, writes = tagged & ~FAR, tagged & FAR != 0, kind == Request.WRITE
    own_bank = spread(address, settings.l2_interleave, settings.l2_banks)
    bank = die_number.to(u64) * settings.l2_banks + own_bank
    _occupy_bank(trip, bank, own_bank, kind)
    trip.travel(settings.l2_latency)
    add(trip.counters, "l2_accesses")
    with when(far & (kind != Request.CONSTANT), likely=False):
        _count(trip, wave, bank, hit=constant(0, u32) != 0)
        _pass_through(trip, kind)
        give(trip.end)

    line = Lookup(model.part("l2"), die_number, address, policies.l2, flagged >= STREAMING)
    with each_set_bit(line.evicted_sectors) as evicted:
        victim = line.evicted + evicted * settings.l1_line_size
        access_memory(trip, die, victim, policies.l3, write=True)
    sector = divide(address & (1 << model.part("l2").line_bits.to(u64)) - 1, settings.l1_line_size)
    _count(trip, wave, bank, hit=select(writes, line.present, line.holds(sector)))
    with when(~writes), block() as read:
        with when(line.holds(sector)):
            trip.await_line(line.ready)
            read.leave()
        with when(far):
            cross_link(trip, write=False)
        with when(~far):
            access_memory(trip, die, address, policies.l3, write=False)
        line.fill(trip.end, sector)
    with when(writes | (kind == Request.ATOMIC)):
        line.write(sector)
    give(trip.end)


def _occupy_bank(trip: Trip, bank: Value, own_bank: Value, kind: Value) -> None:
    """All dies' atomics on an address meet in one place, so they queue at the first die's bank."""
    settings, is_atomic = trip.settings, kind == Request.ATOMIC
    ticks = select(kind == Request.WRITE, settings.l2_write_ticks, settings.l2_read_ticks)
    ticks = select(is_atomic, settings.l2_atomic_cycles * TICKS, ticks)
    trip.queue(trip.model.l2_free + select(is_atomic, own_bank, bank) * u64.size, ticks)


def _pass_through(trip: Trip, kind: Value) -> None:
    with when(kind != Request.READ):
        cross_link(trip, write=True)
    with when(kind != Request.WRITE):
        cross_link(trip, write=False)


def _count(trip: Trip, wave: View, bank: Value, hit: Value) -> None:
    count_access(trip.counters, "l2", hit)
    counter = kernel_of(wave).l2_counters + (bank * 2 + (~hit).to(u64)) * u64.size
    store(counter, load(counter, u64) + 1)
