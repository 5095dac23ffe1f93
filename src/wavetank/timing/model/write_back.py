"""A kernel's end in the L2s. They forget what is the host's, and several hand over their writes."""

from collections.abc import Iterator
from contextlib import contextmanager

from wavetank.ir.control import counting, each_set_bit, give, when
from wavetank.ir.memory import View, load, store
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant
from wavetank.timing.counters import Counters
from wavetank.timing.model.cache import Set, address_in
from wavetank.timing.model.common import item
from wavetank.timing.model.memory import Trip, access_memory
from wavetank.timing.policies import Policies
from wavetank.timing.state import FAR_BASE, SCRATCH_PHYSICAL, Die, Kernel


def note_set(sets: Value, index: Value) -> None:
    """The set of this index in some die's L2 has a line that the kernel's end must see to."""
    word = sets + (index // 64).to(u64) * u64.size
    store(word, load(word, u64) | 1 << (index % 64).to(u64))


def write_back(policies: Policies, model: View, kernel_number: Value) -> None:
    """With several dies, the kernel's end moves to when the last dirty line has left."""
    with _each_noted_set(model, model.far_sets) as (die, index):
        _forget_far_lines(model, die, index)
    with when(model.part("settings").has_dies != 0):
        kernel = item(Kernel, model.kernels, kernel_number)
        trip = Trip(model, View(Counters, kernel.counters), kernel.end)
        with _each_noted_set(model, model.dirty_sets) as (die, index):
            _write_back_set(policies, trip, die, index)
        kernel.end = trip.end
    give(constant(0, u32))


@contextmanager
def _each_noted_set(model: View, sets: Value) -> Iterator[tuple[Value, Value]]:
    with counting((_sets_in_die(model) + 63) // 64) as number:
        place = sets + number * u64.size
        word = load(place, u64)
        store(place, constant(0, u64))
        with each_set_bit(word) as bit, counting(model.part("settings").dies) as die:
            yield die, number * 64 + bit


def _forget_far_lines(model: View, die: Value, index: Value) -> None:
    """The host writes the next kernel's arguments unseen by the L2."""
    array = model.part("l2")
    with counting(array.ways.to(u64)) as number:
        way = Set(array, die * _sets_in_die(model) + index).way(number)
        is_far = address_in(array, way) - FAR_BASE < SCRATCH_PHYSICAL - FAR_BASE
        with when(is_far & (way.dirty == 0)):
            way.empty()


def _sets_in_die(model: View) -> Value:
    return model.part("settings").l2_banks * model.part("l2").sets.to(u64)


def _write_back_set(policies: Policies, trip: Trip, die: Value, index: Value) -> None:
    """A line stays in the L2 that wrote it, and the others lose their copies."""
    model, array = trip.model, trip.model.part("l2")
    with counting(array.ways.to(u64)) as number:
        way = Set(array, die * _sets_in_die(model) + index).way(number)
        with when(way.dirty != 0):
            source = item(Die, model.dies, die)
            access_memory(trip, source, address_in(array, way), way.dirty, policies.l3, write=True)
            way.clean()
            with counting(trip.settings.dies) as other, when(other != die):
                ways = Set(array, other * _sets_in_die(model) + index)
                copy, present = ways.find(load(way.tag, u32))
                with when(present):
                    ways.way(copy.get()).invalidate()
