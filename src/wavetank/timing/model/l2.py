"""A die's L2: banked, write-back, and filled one request at a time. It also does the atomics."""

from enum import IntEnum

from wavetank.ir.control import block, give, when
from wavetank.ir.memory import View, load, store
from wavetank.ir.operations import maximum
from wavetank.ir.types import boolean, pointer, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.model.cache import Lookup, scrambled, set_of
from wavetank.timing.model.common import (
    add,
    call_routine,
    count_access,
    counters_of,
    divide,
    item,
    kernel_of,
    quotient,
    remainder,
)
from wavetank.timing.model.memory import Trip, access_memory, cross_link
from wavetank.timing.model.write_back import note_set
from wavetank.timing.policies import Policies
from wavetank.timing.state import ATOMIC_LINES, FAR, TICKS, Die, TimedWave

#: Those of a `Service`, from the wave on.
PARAMETERS = (pointer, u32, u64, u32, boolean, u64)


class Request(IntEnum):
    """A read is of a line of the L1. A write or an atomic is of one sector."""

    READ = 0
    WRITE = 1
    ATOMIC = 2
    #: A read of instructions or constants, which the L2 keeps for the kernel even from the host.
    CONSTANT = 3


def request(
    model: View, wave: View, die: Value, address: Value, kind: Request, streams: Value, start: Value
) -> Value:
    """Call a `Service` that is compiled once for all rarer requests."""
    arguments = die, address, constant(kind, u32), streams, start
    return call_routine(model, "request", u64, wave.address, *arguments)


def place(settings: View, array: View, address: Value) -> tuple[Value, Value]:
    """An address's bank on a die, and its set in that bank."""
    line_bits = array.line_bits.to(u64)
    lines_in_run = maximum(settings.l2_interleave >> line_bits, 1).to(u32)
    number, banks = (address >> line_bits).to(u32), settings.l2_banks.to(u32)
    run = divide(number, lines_in_run)
    local = quotient(run, banks) * lines_in_run + (number & lines_in_run - 1)
    folded = local ^ local >> 7 ^ local >> 14
    spread = select(settings.l2_scattered != 0, scrambled(number), folded)
    return remainder(run, banks), remainder(spread, array.sets)


def prepare(model: View, die: Value, address: Value) -> None:
    """Have the host fetch the sets that a request may look at."""
    settings, array = model.part("settings"), model.part("l2")
    bank, set_number = place(settings, array, address)
    set_of(array, die * settings.l2_banks.to(u32) + bank, address, set_number).prefetch(4)
    with when(settings.has_l3 != 0):
        set_of(model.part("l3"), constant(0, u32), address).prefetch(4)


class Service:
    """One request's time in the L2 and beyond. If it `streams`, its line is evicted first."""

    def __init__(
        self,
        policies: Policies,
        model: View,
        wave: View,
        die_number: Value,
        tagged: Value,
        kind: Value,
        streams: Value,
        start: Value,
    ) -> None:
        self._policies, self._wave = policies, wave
        self._trip = Trip(model, counters_of(wave), start)
        self._die = item(Die, model.dies, die_number)
        self._settings, self._array = model.part("settings"), model.part("l2")
        self._kind, self._streams = kind, streams
        self._far, settings = tagged & FAR != 0, self._settings
        self._is_read = (self._kind == Request.READ) | (self._kind == Request.CONSTANT)
        self._address = tagged & select(self._is_read, -settings.l1_line_size, ~FAR)
        self._sectors = select(self._is_read, settings.read_sectors, 1)
        self._own_bank, self._set = place(settings, self._array, self._address)
        self._bank = die_number * settings.l2_banks.to(u32) + self._own_bank

    def run(self) -> Value:
        """Return the cycle at which its answer is back."""
        trip, settings, kind = self._trip, self._settings, self._kind
        ticks = select(self._is_read, settings.l2_read_ticks, settings.l2_write_ticks)
        trip.queue("l2", trip.model.l2_free + self._bank.to(u64) * u64.size, ticks)
        trip.travel(settings.l2_latency + select(self._is_read, 0, settings.l2_write_latency))
        add(trip.counters, "l2_accesses")
        with when(kind == Request.ATOMIC, likely=False):
            self._hold_line()
        with block() as served:
            with when(self._far & (kind != Request.CONSTANT), likely=False):
                self._pass_to_link()
                served.leave()
            with when((kind == Request.ATOMIC) & (settings.has_dies != 0), likely=False):
                self._pass_to_memory()
                served.leave()
            self._use_cache()
        with when(kind != Request.CONSTANT):
            trip.account(is_far=self._far, is_atomic=kind == Request.ATOMIC)
        return trip.end

    def _hold_line(self) -> None:
        """Atomics on one line take turns, whichever die they come from."""
        line = (self._address >> self._array.line_bits.to(u64)).to(u32)
        free = self._trip.model.address_of("atomic_free", (scrambled(line) % ATOMIC_LINES).to(u64))
        self._trip.queue("atomic", free, self._settings.l2_atomic_cycles * TICKS)

    def _pass_to_link(self) -> None:
        self._count(hit=constant(0, boolean))
        with when(~self._is_read):
            cross_link(self._trip, self._sectors, write=True)
        with when(self._kind != Request.WRITE):
            cross_link(self._trip, self._sectors, write=False)

    def _pass_to_memory(self) -> None:
        """Several dies' atomics can only meet beyond their L2s."""
        self._count(hit=constant(0, boolean))
        self._access_memory(self._address, self._sectors, write=False)

    def _use_cache(self) -> None:
        trip, array, address = self._trip, self._array, self._address
        line = Lookup(array, self._bank, address, self._policies.l2, self._streams, self._set)
        with when(line.evicted_sectors != 0):
            self._access_memory(line.evicted, line.evicted_sectors, write=True)
        offset = address & (1 << array.line_bits.to(u64)) - 1
        sectors = self._sectors << divide(offset, self._settings.sector_size)
        only_writes = self._kind == Request.WRITE
        self._count(hit=select(only_writes, line.present, line.holds(sectors)))
        with when(~only_writes), block() as read:
            with when(line.holds(sectors)):
                trip.await_line(line.ready)
                read.leave()
            with when(self._far):
                cross_link(trip, self._sectors, write=False)
                note_set(trip.model.far_sets, self._own_bank * array.sets + self._set)
            with when(~self._far):
                self._access_memory(address, self._sectors, write=False)
            line.fill(trip.end, sectors)
        with when(~self._is_read):
            line.write(sectors)
            note_set(trip.model.dirty_sets, self._own_bank * array.sets + self._set)

    def _access_memory(self, address: Value, sectors: Value, *, write: bool) -> None:
        access_memory(self._trip, self._die, address, sectors, self._policies.l3, write=write)

    def _count(self, hit: Value) -> None:
        count_access(self._trip.counters, "l2", hit)
        counter = (
            kernel_of(self._wave).l2_counters + (self._bank * 2 + (~hit).to(u32)).to(u64) * u64.size
        )
        store(counter, load(counter, u64) + 1)


def serve(policies: Policies, model: View, wave: Value, *arguments: Value) -> None:
    give(Service(policies, model, View(TimedWave, wave), *arguments).run())
