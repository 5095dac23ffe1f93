"""The scalar cache and the instruction cache, which neighbouring compute units share."""

from wavetank.ir.control import counting, give, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import maximum
from wavetank.ir.types import boolean, pointer, u32, u64
from wavetank.ir.values import Value, constant
from wavetank.timing.instructions import Trait
from wavetank.timing.model import l2
from wavetank.timing.model.cache import Lookup, empty
from wavetank.timing.model.common import add, count_access, counters_of, has
from wavetank.timing.policies import LRU
from wavetank.timing.state import ComputeUnit, Model, TimedWave

#: The model, the compute unit, the wave and the cycle.
FETCH_PARAMETERS = (pointer, pointer, pointer, u64)


def _read_next(model: View, unit: View, wave: View, cache: str, now: Value, bypass: Value) -> Value:
    """When the line of the wave's next request is in a cache."""
    address, counters = wave.element("requests", wave.request_cursor.to(u64)), counters_of(wave)
    wave.request_cursor += 1
    add(counters, f"{cache}_accesses")
    line = Lookup(model.part(cache), getattr(unit, cache), address, LRU)
    hit = line.present & ~bypass
    count_access(counters, cache, hit)
    with when(~hit):
        line.fill(
            l2.request(model, wave, unit.die, address, constant(l2.Request.CONSTANT, u32), now)
        )
    return maximum(line.ready, now)


def access(model: View, unit: View, wave: View, entry: View, now: Value) -> Value:
    """Time a scalar memory instruction. Return when it is done."""
    with when(has(entry.traits, Trait.INVALIDATES), likely=False):
        empty(model.part("scalar_cache"), unit.scalar_cache)
    arrived, bypass = Variable(now), has(entry.traits, Trait.BYPASSES_L1)
    with when(entry.requests > 0), counting(entry.requests.to(u64)):
        answer = _read_next(model, unit, wave, "scalar_cache", now, bypass)
        arrived.set(maximum(arrived.get(), answer))
    return arrived.get() + model.part("settings").scalar_cache_latency


def fetch(model: Value, unit: Value, wave: Value, now: Value) -> None:
    """Return when a wave has its next line of code. A hit is fetched ahead, and costs nothing."""
    views = View(Model, model), View(ComputeUnit, unit), View(TimedWave, wave)
    give(_read_next(*views, "instruction_cache", now, constant(0, boolean)))
