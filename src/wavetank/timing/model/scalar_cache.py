"""The scalar cache and the instruction cache, which neighbouring compute units share."""

from wavetank.ir.control import counting, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import maximum
from wavetank.ir.types import boolean, u64
from wavetank.ir.values import Value, constant
from wavetank.timing.instructions import Trait
from wavetank.timing.model import l2
from wavetank.timing.model.cache import Lookup, empty
from wavetank.timing.model.common import add, count_access, counters_of, demand_of, has, request_of
from wavetank.timing.policies import LRU


def _read(
    model: View, unit: View, wave: View, cache: str, address: Value, now: Value, bypass: Value
) -> Value:
    """When an address's line is in a cache."""
    counters = counters_of(wave)
    add(counters, f"{cache}_accesses")
    line = Lookup(model.part(cache), getattr(unit, cache), address, LRU)
    hit = line.present & ~bypass
    count_access(counters, cache, hit)
    with when(~hit):
        kind, streams = l2.Request.CONSTANT, constant(0, boolean)
        line.fill(l2.request(model, wave, unit.die, address, kind, streams, now))
    return maximum(line.ready, now)


def access(model: View, unit: View, wave: View, entry: View, now: Value) -> Value:
    """Time a scalar memory instruction. Return when it is done."""
    with when(has(entry.traits, Trait.INVALIDATES), likely=False):
        empty(model.part("scalar_cache"), unit.scalar_cache)
    arrived, bypass = Variable(now), has(entry.traits, Trait.BYPASSES_L1)
    count = demand_of(entry).requests.to(u64)
    with when(count > 0), counting(count) as index:
        address = request_of(entry, index)
        answer = _read(model, unit, wave, "scalar_cache", address, now, bypass)
        arrived.set(maximum(arrived.get(), answer))
    return arrived.get() + model.part("settings").scalar_cache_latency


def fetch(model: View, unit: View, wave: View, address: Value, now: Value) -> Value:
    """When a wave has a line of code. A hit is fetched ahead, and costs nothing."""
    return _read(model, unit, wave, "instruction_cache", address, now, constant(0, boolean))
