"""What all blocks use: the way to each other's state, queues, and counting."""

from ctypes import Structure, sizeof

from wavetank.engine.state import Dispatch, WorkerState
from wavetank.ir.control import call
from wavetank.ir.memory import View, load, store
from wavetank.ir.operations import maximum, minimum, trailing_zeros
from wavetank.ir.types import Type, u64
from wavetank.ir.values import Value
from wavetank.timing.counters import BUCKETS, DISTRIBUTIONS, Counters, Site
from wavetank.timing.instructions import Kind, Trait
from wavetank.timing.state import TICKS, Kernel


def item(layout: type[Structure], array: Value, index: Value) -> View:
    return View(layout, array + index.to(u64) * sizeof(layout))


def call_routine(model: View, name: str, result: Type, *arguments: Value) -> Value:
    return call(getattr(model.part("routines"), name), result, model.address, *arguments)


def worker_of(kernel: View) -> View:
    return View(WorkerState, kernel.worker)


def dispatch_of(kernel: View) -> View:
    return View(Dispatch, worker_of(kernel).dispatch)


def kernel_of(wave: View) -> View:
    return View(Kernel, wave.kernel)


def counters_of(wave: View) -> View:
    return View(Counters, wave.counters)


def site_of(wave: View, number: Value) -> View:
    return item(Site, wave.sites, number)


def has(traits: Value, trait: Trait) -> Value:
    return traits & trait.value != 0


def is_among(kind: Value, kinds: tuple[Kind, ...]) -> Value:
    """For kinds that follow each other."""
    return kind - kinds[0] < len(kinds)


def divide(value: Value, power_of_two: Value) -> Value:
    return value >> trailing_zeros(power_of_two)


def take_turn(free: Value, now: Value, ticks: Value) -> Value:
    """Join the queue whose end is at the address `free`. Return the cycle at which service begins.

    A request joins all the queues on its way at the cycle in which it is issued. So every queue
    sees requests in order of time, and none is left idle by a booking for the future.
    """
    start = maximum(load(free, u64), now * TICKS)
    store(free, start + ticks)
    return start // TICKS


def add(counters: View, name: str, amount: Value | int = 1) -> None:
    total = getattr(counters, name) + (amount.to(u64) if isinstance(amount, Value) else amount)
    setattr(counters, name, total)


def count_access(counters: View, cache: str, hit: Value) -> None:
    add(counters, f"{cache}_hits", hit)
    add(counters, f"{cache}_misses", ~hit)


def sample(counters: View, name: str, value: Value) -> None:
    distribution, value = counters.part(name), value.to(u64)
    distribution.samples += 1
    distribution.total += value
    distribution.squares += value * value
    distribution.inverted_least = maximum(distribution.inverted_least, ~value)
    distribution.most = maximum(distribution.most, value)
    bucket = minimum(value // DISTRIBUTIONS[name][1], BUCKETS - 1)
    distribution.set_element("buckets", bucket, distribution.element("buckets", bucket) + 1)
