"""What lies beyond the L2: the fabric, the memory-side cache, DRAM and the link to the host."""

from wavetank.ir.control import block, counting, each_set_bit, give, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import count_ones, maximum, minimum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.model.cache import SECTORS, Lookup
from wavetank.timing.model.common import add, count_access, divide, item, remainder, take_turn
from wavetank.timing.policies import Policies, Replacement
from wavetank.timing.state import TICKS, Channel


class Trip:
    """One request's way through the memory system, which it may begin at the cycle `start`.

    It waits as long as the longest of its queues makes it, and then takes all the latencies.
    """

    def __init__(self, model: View, counters: View, start: Value) -> None:
        self.model, self.settings, self.counters = model, model.part("settings"), counters
        self._departure, self._latency = Variable(start), Variable(constant(0, u64))
        self._start, self._earliest_end = start, Variable(start)
        #: The address of the counter of the queue that has been the longest.
        self._longest = Variable(self._counter("l2"))

    def queue(self, level: str, free: Value, ticks: Value, *, buffered: bool = False) -> None:
        """A buffered write holds the request up only if the queue is longer than the buffer."""
        turn = take_turn(free, self.model.now, ticks)
        if buffered:
            turn -= minimum(turn, self.settings.l2_write_buffer_cycles)
        is_longer = turn > self._departure.get()
        self._longest.set(select(is_longer, self._counter(level), self._longest.get()))
        self._departure.set(maximum(self._departure.get(), turn))

    def travel(self, cycles: Value) -> None:
        self._latency.set(self._latency.get() + cycles)

    def await_line(self, ready: Value) -> None:
        """The line is on its way for an earlier request."""
        self._earliest_end.set(maximum(self._earliest_end.get(), ready))

    @property
    def end(self) -> Value:
        return maximum(self._departure.get() + self._latency.get(), self._earliest_end.get())

    def account(self, *, is_far: Value, is_atomic: Value) -> None:
        """Count its time, but for a wait for another's line, and say what held it up."""
        queued = self._departure.get() - self._start
        cycles = queued + self._latency.get()
        add(self.counters, "request_cycles", cycles)
        near = select(is_atomic, self._counter("atomic"), self._longest.get())
        counter = select(is_far, self._counter("link"), near)
        store(counter, load(counter, u64) + select(is_far, cycles, queued))

    def _counter(self, level: str) -> Value:
        return self.counters.address_of(f"request_{level}_cycles")


def cross_link(trip: Trip, sectors: Value, *, write: bool) -> None:
    free, count = "link_write_free" if write else "link_read_free", count_ones(sectors)
    trip.queue("link", trip.model.address_of(free), trip.settings.link_ticks * count)
    add(trip.counters, "link_bytes", trip.settings.sector_size * count)
    if not write:
        asking = trip.settings.link_request_ticks * count
        trip.queue("link", trip.model.address_of("link_write_free"), asking)
        trip.travel(trip.settings.link_latency)


def access_memory(
    trip: Trip, die: View, address: Value, sectors: Value, policy: Replacement, *, write: bool
) -> None:
    """Read or write a mask of sectors in device memory, of which the lowest bit is at `address`."""
    settings, count = trip.settings, count_ones(sectors)
    trip.queue(
        "fabric", die.address_of("fabric_free"), settings.fabric_ticks * count, buffered=write
    )
    add(trip.counters, "fabric_bytes", settings.sector_size * count)
    with block() as done:
        with when(settings.has_l3 == 0):
            _access_dram(trip, address, count, write=write)
            done.leave()
        _access_l3(trip, address, sectors, policy, write=write)


def _channel(settings: View, address: Value) -> Value:
    """Higher bits are folded in, so that strides spread."""
    run = divide(address, settings.memory_interleave).to(u32)
    folded = run ^ run >> 5 ^ run >> 10 ^ run >> 15
    return remainder(folded, settings.memory_channels.to(u32)).to(u64)


def _access_l3(
    trip: Trip, address: Value, sectors: Value, policy: Replacement, *, write: bool
) -> None:
    model, settings, count = trip.model, trip.settings, count_ones(sectors)
    free = model.l3_free + _channel(settings, address) * u64.size
    trip.queue("fabric", free, settings.l3_ticks * count, buffered=write)
    add(trip.counters, "l3_accesses")
    line = Lookup(model.part("l3"), constant(0, u32), address, policy)
    with each_set_bit(line.evicted_sectors) as evicted:
        victim = line.evicted + evicted * settings.sector_size
        _access_dram(trip, victim, constant(1, u64), write=True)
    in_line = sectors << divide(address, settings.sector_size) % SECTORS
    count_access(trip.counters, "l3", line.holds(in_line))
    if write:
        line.write(in_line)
        return
    trip.travel(settings.l3_latency)
    with when(~line.holds(in_line)):
        _access_dram(trip, address, count, write=False)
        line.fill(constant(0, u64), in_line)


def fill_l3(policies: Policies, model: View, end: Value) -> None:
    """Keep what a DMA engine has written, from `first_written` to `end`. It takes no time."""
    array, start = model.part("l3"), model.first_written
    line_bits = array.line_bits.to(u64)
    with counting((end - 1 >> line_bits) + 1, start=start >> line_bits) as number:
        line = Lookup(array, constant(0, u32), number << line_bits, policies.l3)
        line.fill(constant(0, u64), (1 << SECTORS) - 1)
    give(constant(0, u32))


def _access_dram(trip: Trip, address: Value, count: Value, *, write: bool) -> None:
    settings = trip.settings
    number = _channel(settings, address)
    channel = item(Channel, trip.model.channels, number)
    _await_refresh(trip, number, channel)
    ticks = _batch(settings, channel, count) if write else settings.memory_read_ticks * count
    trip.queue("dram", channel.address_of("free"), ticks, buffered=write)
    name = "dram_write_bytes" if write else "dram_read_bytes"
    add(trip.counters, name, settings.sector_size * count)
    if not write:
        trip.travel(settings.memory_latency)


def _await_refresh(trip: Trip, number: Value, channel: View) -> None:
    """The channels refresh one after another, and serve nothing meanwhile.

    Their round begins with the last kernel, so that its time does not depend on when it starts.
    """
    settings = trip.settings
    turn = maximum(channel.free // TICKS, trip.model.now)
    since_start = turn - trip.model.last_dispatch
    phase = (since_start + number * settings.refresh_stagger) % settings.refresh_period
    with when(phase < settings.refresh_cycles, likely=False):
        channel.free = (turn + settings.refresh_cycles - phase) * TICKS


def _batch(settings: View, channel: View, count: Value) -> Value:
    """A channel saves up its writes. Return the ticks that it now spends on them."""
    saved = channel.saved_sectors + count
    is_full = saved * settings.sector_size >= settings.memory_write_batch
    channel.saved_sectors = select(is_full, 0, saved)
    return select(is_full, saved * settings.memory_write_ticks, 0)
