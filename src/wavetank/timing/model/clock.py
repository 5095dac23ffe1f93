"""The model's main loop, which goes from event to event, and the compiling of all its parts."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from wavetank.engine.geometry import VGPRS_OFFSET
from wavetank.engine.native import load_function
from wavetank.engine.state import WaveState
from wavetank.ir.control import block, build, counting, each_set_bit, give, loop, when
from wavetank.ir.memory import Variable, View, load, prefetch, store
from wavetank.ir.operations import minimum
from wavetank.ir.types import Type, pointer, u32, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.operands import EXEC
from wavetank.timing.model import coalescer, dispatcher, feed, l2, memory, simd, wheel, write_back
from wavetank.timing.model.common import call_routine, item
from wavetank.timing.policies import Policies
from wavetank.timing.state import (
    BUCKET_CYCLES,
    NEVER,
    ComputeUnit,
    Model,
    ModelRoutines,
    Simd,
    TimedWave,
)


def _visit(policies: Policies, model: View, number: Value) -> None:
    first_die = wheel.die_number(model, constant(0, u64))
    with block() as visit:
        with when(number >= first_die):
            call_routine(model, "dispatch", u32, number - first_die)
            visit.leave()
        visited = item(Simd, model.simds, number)
        visit.leave_if(visited.wake == NEVER)
        with when(~wheel.is_due(model, visited.wake)):
            wheel.schedule(model, number, visited.wake)
            visit.leave()
        simd.run(policies, model, visited)


def _take_bucket(model: View, bucket: Value) -> Value:
    """Move a bucket's numbers to the list of visits, and return their count."""
    count = Variable(constant(0, u64))
    with counting(model.wheel_words) as index:
        place = wheel.words_of(model, bucket) + index * u64.size
        word = load(place, u64)
        store(place, constant(0, u64))
        with each_set_bit(word) as bit:
            store(model.visits + count.get() * u64.size, index * 64 + bit)
            count.set(count.get() + 1)
            _prefetch(item(Simd, model.simds, index * 64 + bit).address, 4)
    return count.get()


def _prefetch(address: Value, lines: int) -> None:
    for line in range(lines):
        prefetch(address + 64 * line)


def _prefetch_visits(model: View, index: Value) -> None:
    """Have the host fetch the head of a later visit's wave, and what a nearer one's head names."""
    last = wheel.die_number(model, constant(0, u64)) - 1
    numbers = (load(model.visits + (index + ahead) * u64.size, u64) for ahead in (4, 2))
    far, near = (item(Simd, model.simds, minimum(number, last)).next_wave for number in numbers)
    _prefetch(far, 2)
    wave = View(TimedWave, near)
    prefetch(wave.address_of("entries", wave.cursor.to(u64)))
    prefetch(wave.address_of("requests", wave.request_cursor.to(u64)))
    prefetch(wave.counters)
    with when(wave.cursor == wave.entry_count):
        _prefetch(View(WaveState, wave.state).address_of("sgprs", EXEC.slot), 4)
        _prefetch(wave.state + VGPRS_OFFSET, 8)


def _advance(policies: Policies, model_address: Value, until: Value) -> None:
    model = View(Model, model_address)
    with when(model.has_new_kernels != 0), counting(model.part("settings").cu_count) as number:
        dispatcher.offer(model, item(ComputeUnit, model.compute_units, number), model.now)
    model.has_new_kernels = 0
    with loop() as buckets:
        buckets.leave_if((model.now >= until) | (model.budget <= 0))
        bucket = wheel.bucket_of(model.now)
        with loop() as rounds:
            rounds.leave_if(model.element("wheel_used", bucket) == 0)
            model.set_element("wheel_used", bucket, 0)
            with counting(_take_bucket(model, bucket)) as index:
                _prefetch_visits(model, index)
                _visit(policies, model, load(model.visits + index * u64.size, u64))
        model.now += BUCKET_CYCLES
    give(constant(0, u32))


class CompiledModel(NamedTuple):
    #: The routine that takes the model and a cycle, and runs until then or the budget's end.
    advance: int
    #: The one that takes the model and a kernel's number.
    write_back: int
    #: The one that takes the model and a physical address.
    fill_l3: int
    routines: ModelRoutines


@functools.lru_cache(maxsize=8)
def compile_model(policies: Policies) -> CompiledModel:
    """No parameter but a policy is compiled in, so one model serves every GPU."""
    bodies: dict[str, tuple[Callable[..., None], Type, tuple[Type, ...]]] = {
        "feed": (functools.partial(feed.feed, policies), u32, feed.PARAMETERS),
        "coalesce": (coalescer.coalesce, u32, coalescer.PARAMETERS),
        "request": (functools.partial(l2.serve, policies), u64, l2.PARAMETERS),
        "dispatch": (functools.partial(dispatcher.dispatch, policies), u32, dispatcher.PARAMETERS),
    }
    routines = {name: load_function(build(*body), "model") for name, body in bodies.items()}
    advance, release, fill_l3 = (
        load_function(build(functools.partial(body, policies), u32, [pointer, u64]), "model")
        for body in (_advance, write_back.write_back, memory.fill_l3)
    )
    return CompiledModel(advance, release, fill_l3, ModelRoutines(**routines))
