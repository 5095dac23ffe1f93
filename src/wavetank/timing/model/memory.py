"""What lies beyond the L2: the fabric, the memory-side cache, DRAM and the link to the host."""

from wavetank.ir.control import block, each_set_bit, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import maximum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant
from wavetank.timing.model.cache import Lookup
from wavetank.timing.model.common import add, count_access, divide, take_turn
from wavetank.timing.policies import Replacement

#: Requests of the L1's line size in one line of the memory-side cache.
L3_SECTORS = 4


class Trip:
    """One request's way through the memory system, which it may begin at the cycle `start`.

    It waits as long as the longest of its queues makes it, and then takes all the latencies.
    """

    def __init__(self, model: View, counters: View, start: Value) -> None:
        self.model, self.settings, self.counters = model, model.part("settings"), counters
        self._departure, self._latency = Variable(start), Variable(constant(0, u64))
        self._earliest_end = Variable(start)

    def queue(self, free: Value, ticks: Value) -> None:
        turn = take_turn(free, self.model.now, ticks)
        self._departure.set(maximum(self._departure.get(), turn))

    def travel(self, cycles: Value) -> None:
        self._latency.set(self._latency.get() + cycles)

    def await_line(self, ready: Value) -> None:
        """The line is on its way for an earlier request."""
        self._earliest_end.set(maximum(self._earliest_end.get(), ready))

    @property
    def end(self) -> Value:
        return maximum(self._departure.get() + self._latency.get(), self._earliest_end.get())


def spread(address: Value, interleave: Value, count: Value) -> Value:
    """An address's bank or channel. Higher bits are folded in, so that strides spread."""
    run = divide(address, interleave).to(u32)
    return ((run ^ run >> 5 ^ run >> 10 ^ run >> 15) % count.to(u32)).to(u64)


def cross_link(trip: Trip, *, write: bool) -> None:
    free = trip.model.address_of("link_write_free" if write else "link_read_free")
    trip.queue(free, trip.settings.link_ticks)
    add(trip.counters, "link_bytes", trip.settings.l1_line_size)
    if not write:
        trip.travel(trip.settings.link_latency)


def access_memory(
    trip: Trip, die: View, address: Value, policy: Replacement, *, write: bool
) -> None:
    """Read or write one request in device memory. Nobody waits for a write, but for its queues."""
    settings = trip.settings
    fabric = die.address_of("fabric_write_free" if write else "fabric_read_free")
    trip.queue(fabric, settings.fabric_ticks)
    with block() as done:
        with when(settings.l3_size == 0):
            _access_dram(trip, address, write=write)
            done.leave()
        _access_l3(trip, address, policy, write=write)


def _channel(trip: Trip, address: Value) -> Value:
    return spread(address, trip.settings.memory_interleave, trip.settings.memory_channels)


def _access_l3(trip: Trip, address: Value, policy: Replacement, *, write: bool) -> None:
    model, settings = trip.model, trip.settings
    trip.queue(model.l3_free + _channel(trip, address) * u64.size, settings.l3_ticks)
    add(trip.counters, "l3_accesses")
    line = Lookup(model.part("l3"), constant(0, u32), address, policy)
    with each_set_bit(line.evicted_sectors) as evicted:
        _access_dram(trip, line.evicted + evicted * settings.l1_line_size, write=True)
    sector = divide(address, settings.l1_line_size) % L3_SECTORS
    count_access(trip.counters, "l3", line.holds(sector))
    if write:
        line.write(sector)
        return
    trip.travel(settings.l3_latency)
    with when(~line.holds(sector)):
        _access_dram(trip, address, write=False)
        line.fill(constant(0, u64), sector)


def _access_dram(trip: Trip, address: Value, *, write: bool) -> None:
    settings = trip.settings
    ticks = settings.memory_write_ticks if write else settings.memory_read_ticks
    trip.queue(trip.model.memory_free + _channel(trip, address) * u64.size, ticks)
    add(trip.counters, "dram_write_bytes" if write else "dram_read_bytes", settings.l1_line_size)
    if not write:
        trip.travel(settings.memory_latency)
