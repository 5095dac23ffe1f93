"""The model's main loop, which goes from event to event."""

from wavetank.ir.control import block, counting, each_set_bit, give, loop, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.types import pointer, u32, u64
from wavetank.ir.values import Value, constant
from wavetank.timing.model import dispatcher, lookahead, simd, slots, wheel
from wavetank.timing.model.cache import empty
from wavetank.timing.model.common import call_routine, item
from wavetank.timing.policies import Policies
from wavetank.timing.state import BUCKET_CYCLES, ComputeUnit, Simd

#: The host fetches for a visit in two stages, each this many visits before the next.
_STEP = 2


def advance(policies: Policies, model: View, until: Value) -> None:
    with when(model.has_new_kernels != 0):
        _begin_kernels(model)
    model.has_new_kernels = 0
    with loop() as buckets:
        buckets.leave_if((model.now >= until) | (model.budget <= 0))
        bucket = wheel.bucket_of(model.now)
        with loop() as rounds:
            rounds.leave_if(model.element("wheel_used", bucket) == 0)
            model.set_element("wheel_used", bucket, 0)
            die_words = model.bucket_words - model.simd_words
            with counting(die_words * u64.size, u64.size) as offset:
                store(model.due_dies + offset, _take(wheel.die_words_of(model, bucket) + offset))
            _visit_simds(policies, model, _take_simds(model, bucket))
            with (
                counting(die_words) as index,
                each_set_bit(load(model.due_dies + index * u64.size, u64)) as bit,
            ):
                call_routine(model, "dispatch", u32, index * 64 + bit)
        model.now += BUCKET_CYCLES
    give(constant(0, u32))


def _begin_kernels(model: View) -> None:
    """A kernel's acquire empties the first caches, since others may have written memory."""
    with counting(model.part("settings").cu_count) as number:
        unit = item(ComputeUnit, model.compute_units, number)
        with when(unit.was_used != 0):
            empty(model.part("l1"), unit.number)
            empty(model.part("scalar_cache"), unit.scalar_cache)
            unit.was_used = 0
            with counting(model.part("settings").cu_simds) as index:
                unit.was_used |= item(Simd, unit.simds, index).occupied
        dispatcher.offer(model, unit, model.now)


def _take(place: Value) -> Value:
    word = load(place, u64)
    store(place, constant(0, u64))
    return word


def _take_simds(model: View, bucket: Value) -> Value:
    """Move a bucket's SIMDs to the list of visits, and return their count."""
    count, visits, simds = Variable(constant(0, u64)), model.visits, model.simds
    words = wheel.words_of(model, bucket)
    with counting(model.simd_words) as index, each_set_bit(_take(words + index * u64.size)) as bit:
        visited = item(Simd, simds, index * 64 + bit)
        store(visits + count.get() * pointer.size, visited.address)
        count.set(count.get() + 1)
        lookahead.fetch_simd(visited)
    return count.get()


def _visit_simds(policies: Policies, model: View, count: Value) -> None:
    def visit(model: View, visited: View) -> None:
        time = slots.time_of(visited.next)
        with block() as done:
            with when(wheel.is_due(model, time), likely=True):
                simd.run(policies, model, visited)
                done.leave()
            with when(slots.is_ready(visited.next)):
                wheel.schedule_simd(model, visited, time)

    stages = lookahead.fetch_waves, lookahead.fetch_for_unit, visit
    with counting(count + (len(stages) - 1) * _STEP) as turn:
        for number, stage in enumerate(stages):
            index = turn - number * _STEP
            with when(index < count):
                stage(model, View(Simd, load(model.visits + index * pointer.size, pointer)))
