"""A compute unit's vector L1. It works in order, and writes go through it to the L2."""

from wavetank.ir.control import block, counting, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import maximum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.instructions import Kind, Trait
from wavetank.timing.model import blame, l2
from wavetank.timing.model.cache import Lookup, empty
from wavetank.timing.model.common import add, count_access, counters_of, has, sample, site_of
from wavetank.timing.model.tlb import translate
from wavetank.timing.policies import Replacement
from wavetank.timing.state import TICKS


def access(
    model: View, unit: View, wave: View, entry: View, now: Value, policy: Replacement
) -> tuple[Value, Value]:
    """Time a vector memory instruction. Return when the L1 begins on it, and when it is done."""
    settings, counters = model.part("settings"), counters_of(wave)
    start = maximum(unit.l1_free, now)
    earlier = {name: getattr(counters, name) for name in ("l1_misses", "l2_misses", "link_bytes")}
    with when(has(entry.traits, Trait.INVALIDATES), likely=False):
        empty(model.part("l1"), unit.number)
    arrived, first = Variable(start), wave.request_cursor.to(u64)
    wave.request_cursor += entry.requests
    with when(entry.requests > 0), counting(entry.requests.to(u64)) as index:
        address = wave.element("requests", first + index)
        begin = translate(model, unit, counters, address, start)
        answer = _serve(model, unit, wave, entry, address, begin, policy)
        arrived.set(maximum(arrived.get(), answer))
    site = site_of(wave, entry.site)
    for name, before in earlier.items():
        add(site, name, getattr(counters, name) - before)
    filling = (counters.l1_misses - earlier["l1_misses"]) * settings.l1_fill_ticks // TICKS
    cycles = maximum(entry.cycles.to(u64), filling)
    unit.l1_free = maximum(unit.l1_free, start + cycles)
    add(counters, "l1_busy_cycles", cycles)
    done = Variable(arrived.get() + cycles + settings.l1_latency)
    with when(entry.requests > 0):
        with when(entry.kind == Kind.VECTOR_LOAD):
            # Data return in order, so one wave's miss holds up another's hit.
            unit.l1_answered = maximum(arrived.get(), unit.l1_answered) + cycles
            bypass = select(has(entry.traits, Trait.BYPASSES_L1), settings.l1_bypass_latency, 0)
            done.set(unit.l1_answered + settings.l1_latency + bypass)
            sample(counters, "load_latency", done.get() - now)
        with when(entry.kind != Kind.VECTOR_LOAD):
            sample(counters, "store_latency", done.get() - now)
    # The L1 does not wait for the answer to a write.
    is_load, own = entry.kind == Kind.VECTOR_LOAD, arrived.get() - start + cycles
    cost, is_late = select(is_load, own, cycles), done.get() - now > 2 * (own + settings.l1_latency)
    holder = unit.part("l1_holder")
    blame.pass_on(holder, wave, entry, now=now, cost=cost, end=start + cost, is_late=is_late)
    return start, done.get()


def _serve(
    model: View,
    unit: View,
    wave: View,
    entry: View,
    address: Value,
    begin: Value,
    policy: Replacement,
) -> Value:
    """When one request's data, or the answer to its write, reach the L1."""
    counters, streams = counters_of(wave), has(entry.traits, Trait.STREAMS)
    answer = Variable(begin)
    with block() as done:
        with when(entry.kind != Kind.VECTOR_LOAD):
            is_store = entry.kind == Kind.VECTOR_STORE
            kind = select(is_store, constant(l2.Request.WRITE, u32), l2.Request.ATOMIC)
            answer.set(_ask_l2(model, unit, wave, address, kind, streams, begin))
            done.leave()
        add(counters, "l1_accesses")
        line = Lookup(model.part("l1"), unit.number, address, policy, streams)
        hit = line.present & ~has(entry.traits, Trait.BYPASSES_L1)
        count_access(counters, "l1", hit)
        with when(~hit):
            kind = constant(l2.Request.READ, u32)
            line.fill(_ask_l2(model, unit, wave, address, kind, streams, begin))
        answer.set(line.ready)
    return answer.get()


def _ask_l2(
    model: View, unit: View, wave: View, address: Value, kind: Value, streams: Value, begin: Value
) -> Value:
    """With all its places for misses taken, the whole L1 waits for the oldest."""
    place = unit.misses + unit.next_miss * u64.size
    following = unit.next_miss + 1
    unit.next_miss = select(following.to(u64) < model.part("settings").l1_misses, following, 0)
    freed = load(place, u64)
    unit.l1_free = maximum(unit.l1_free, freed)
    flagged = kind + streams.to(u32) * l2.STREAMING
    answer = l2.request(model, wave, unit.die, address, flagged, maximum(begin, freed))
    store(place, answer)
    return answer
