"""A kernel's release on a GPU of several dies, whose L2s must hand over what was written."""

from wavetank.ir.control import counting, each_set_bit, give, when
from wavetank.ir.memory import View, load, store
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant
from wavetank.timing.counters import Counters
from wavetank.timing.model.cache import Set, address_in
from wavetank.timing.model.common import item
from wavetank.timing.model.memory import Trip, access_memory
from wavetank.timing.policies import Policies
from wavetank.timing.state import Die, Kernel


def note_dirty_set(model: View, index: Value) -> None:
    """Some die has written to the set of this index in its L2."""
    word = model.dirty_sets + (index // 64).to(u64) * u64.size
    store(word, load(word, u64) | 1 << (index % 64).to(u64))


def write_back(policies: Policies, model: View, kernel_number: Value) -> None:
    """Write back every dirty line, and move the kernel's end to when the last has left."""
    kernel = item(Kernel, model.kernels, kernel_number)
    trip = Trip(model, View(Counters, kernel.counters), kernel.end)
    with counting((_sets_in_die(model) + 63) // 64) as number:
        place = model.dirty_sets + number * u64.size
        word = load(place, u64)
        store(place, constant(0, u64))
        with each_set_bit(word) as bit, counting(trip.settings.dies) as die:
            _write_back_set(policies, trip, die, number * 64 + bit)
    kernel.end = trip.end
    give(constant(0, u32))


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
