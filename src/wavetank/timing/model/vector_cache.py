"""A compute unit's vector L1. It works in order, and writes go through it to the L2."""

from collections.abc import Callable
from functools import partial

from wavetank.ir.control import block, counting, give, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import maximum, minimum
from wavetank.ir.types import pointer, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.instructions import Kind, Trait
from wavetank.timing.model import blame, l2
from wavetank.timing.model.cache import Lookup, empty, set_of
from wavetank.timing.model.common import (
    add,
    counters_of,
    demand_of,
    has,
    prefetch_lines,
    request_of,
    sample,
    site_of,
)
from wavetank.timing.model.tlb import translate
from wavetank.timing.policies import Policies
from wavetank.timing.state import TICKS, ComputeUnit, TimedWave
from wavetank.timing.tape import Entry

#: The compute unit, the wave, the instruction's entry and the cycle.
PARAMETERS = (pointer, pointer, pointer, u64)

#: The host fetches for a request this many before the model gets to it.
_AHEAD = 6


def prepare(model: View, unit: View, entry: View) -> None:
    """Have the host fetch what an instruction's first requests will need."""
    count = minimum(demand_of(entry).requests.to(u64), _AHEAD)
    prefetch_lines(unit.misses + unit.next_miss * u64.size, 2)
    with when(count > 0), counting(count) as index:
        address = request_of(entry, index)
        l2.prepare(model, unit.die, address)
        with when((entry.kind == Kind.VECTOR_LOAD) & (index < 4)):
            set_of(model.part("l1"), unit.number, address).prefetch(8)


def access(
    policies: Policies, model: View, unit: Value, wave: Value, entry: Value, now: Value
) -> None:
    """Time a vector memory instruction. Return when it is done."""
    views = View(ComputeUnit, unit), View(TimedWave, wave), View(Entry, entry)
    give(_Access(policies, model, *views, now).run())


class _Access:
    def __init__(
        self, policies: Policies, model: View, unit: View, wave: View, entry: View, now: Value
    ) -> None:
        self._policies, self._model, self._unit, self._wave = policies, model, unit, wave
        self._entry, self._now, self._start = entry, now, maximum(unit.l1_free, now)
        self._settings, self._counters = model.part("settings"), counters_of(wave)
        self._count, self._die = demand_of(entry).requests.to(u64), unit.die
        self._streams = has(entry.traits, Trait.STREAMS)
        self._bypasses = has(entry.traits, Trait.BYPASSES_L1)
        self._arrived = Variable(self._start)

    def run(self) -> Value:
        settings, counters, unit, entry = self._settings, self._counters, self._unit, self._entry
        earlier = {
            name: getattr(counters, name) for name in ("l1_misses", "l2_misses", "link_bytes")
        }
        with when(has(entry.traits, Trait.INVALIDATES), likely=False):
            empty(self._model.part("l1"), unit.number)
        ways: dict[Kind, Callable[[Value, Value], Value]] = {
            Kind.VECTOR_LOAD: self._read,
            Kind.VECTOR_STORE: partial(self._ask_l2, l2.Request.WRITE),
            Kind.VECTOR_ATOMIC: partial(self._ask_l2, l2.Request.ATOMIC),
        }
        with when(self._count > 0), block() as served:
            for kind, serve in ways.items():
                with when(entry.kind == kind):
                    self._serve_each(serve)
                    served.leave()
        site = site_of(self._wave, entry.site)
        for name, before in earlier.items():
            add(site, name, getattr(counters, name) - before)
        filling = (counters.l1_misses - earlier["l1_misses"]) * settings.l1_fill_ticks // TICKS
        cycles = maximum(entry.cycles.to(u64), filling)
        unit.l1_free = maximum(unit.l1_free, self._start + cycles)
        add(counters, "l1_busy_cycles", cycles)
        done = self._answer(cycles)
        self._pass_on_blame(cycles, done)
        return done

    def _serve_each(self, serve: Callable[[Value, Value], Value]) -> None:
        """`serve` says when one request's data, or the answer to its write, reach the L1."""
        model, entry = self._model, self._entry
        with counting(self._count) as index:
            with when(index + _AHEAD < self._count):
                l2.prepare(model, self._die, request_of(entry, index + _AHEAD))
            address = request_of(entry, index)
            begin = translate(model, self._unit, self._counters, address, self._start)
            self._arrived.set(maximum(serve(address, begin), self._arrived.get()))

    def _read(self, address: Value, begin: Value) -> Value:
        add(self._counters, "l1_accesses")
        array, policy = self._model.part("l1"), self._policies.l1
        line = Lookup(array, self._unit.number, address, policy, self._streams)
        with block() as counted:
            with when(line.present & ~self._bypasses):
                add(self._counters, "l1_hits")
                counted.leave()
            add(self._counters, "l1_misses")
            line.fill(self._ask_l2(l2.Request.READ, address, begin))
        return line.ready

    def _ask_l2(self, kind: l2.Request, address: Value, begin: Value) -> Value:
        """With all its places for misses taken, the whole L1 waits for the oldest."""
        model, unit, wave = self._model, self._unit, self._wave
        place = unit.misses + unit.next_miss * u64.size
        following = unit.next_miss + 1
        unit.next_miss = select(following.to(u64) < self._settings.l1_misses, following, 0)
        freed = load(place, u64)
        unit.l1_free = maximum(unit.l1_free, freed)
        start = maximum(begin, freed)
        if kind is l2.Request.ATOMIC:
            answer = l2.request(model, wave, self._die, address, kind, self._streams, start)
        else:
            request = self._die, address, constant(kind, u32), self._streams, start
            answer = l2.Service(self._policies, model, wave, *request).run()
        store(place, answer)
        return answer

    def _answer(self, cycles: Value) -> Value:
        settings, unit, arrived = self._settings, self._unit, self._arrived.get()
        done = Variable(arrived + cycles + settings.l1_latency)
        with when(self._count > 0), block() as sampled:
            with when(self._entry.kind == Kind.VECTOR_LOAD):
                # Data return in order, so one wave's miss holds up another's hit.
                unit.l1_answered = maximum(arrived, unit.l1_answered) + cycles
                bypass = select(self._bypasses, settings.l1_bypass_latency, 0)
                done.set(unit.l1_answered + settings.l1_latency + bypass)
                sample(self._counters, "load_latency", done.get() - self._now)
                sampled.leave()
            sample(self._counters, "store_latency", done.get() - self._now)
        return done.get()

    def _pass_on_blame(self, cycles: Value, done: Value) -> None:
        """The L1 does not wait for the answer to a write."""
        start, own = self._start, self._arrived.get() - self._start + cycles
        cost = select(self._entry.kind == Kind.VECTOR_LOAD, own, cycles)
        blame.pass_on(
            self._unit.part("l1_holder"),
            self._wave,
            self._entry,
            now=self._now,
            cost=cost,
            end=start + cost,
            is_late=done - self._now > 2 * (own + self._settings.l1_latency),
        )
