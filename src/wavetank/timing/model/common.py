"""What all blocks use: the way to each other's state, queues, and counting."""

from ctypes import Structure, sizeof

from wavetank.engine.state import Dispatch
from wavetank.ir.control import call, when
from wavetank.ir.host import CACHE_LINE
from wavetank.ir.memory import Variable, View, load, prefetch, store
from wavetank.ir.operations import maximum, minimum, trailing_zeros
from wavetank.ir.types import Type, u16, u64
from wavetank.ir.values import Value
from wavetank.timing.counters import BUCKETS, DISTRIBUTIONS, Counters, Site
from wavetank.timing.instructions import Kind, Trait
from wavetank.timing.state import TICKS, Kernel
from wavetank.timing.tape import TAPE_WORDS, WORD, Demand


class Tape:
    """A place on a wave's tape. Positions count on when the tape comes round."""

    def __init__(self, start: Value, position: Value) -> None:
        self.start, self._position = start, Variable(position.to(u64))

    @property
    def position(self) -> Value:
        return self._position.get().to(u16)

    @property
    def word(self) -> Value:
        """The address of the word there."""
        return self.start + self._position.get() % TAPE_WORDS * WORD

    def words_before(self, position: Value) -> Value:
        """How many follow each other in memory, up to a position or the tape's end."""
        left = TAPE_WORDS - self._position.get() % TAPE_WORDS
        return minimum((position - self.position).to(u64), left)

    def skip(self, count: Value) -> None:
        self._position.set(self._position.get() + count)

    def next_word(self) -> Value:
        """Move on by a word, and return the address of the one that is passed."""
        word = self.word
        self._position.set(self._position.get() + 1)
        return word

    def append(self, layout: type[Structure]) -> View:
        return View(layout, self.next_word())

    def append_word(self, value: Value) -> None:
        store(self.next_word(), value)


def known(view: View, name: str, otherwise: int) -> int:
    """A field's value, if it is compiled in."""
    return int(vars(view).get("known", {}).get(name, otherwise))


def prefetch_lines(address: Value, count: int) -> None:
    for line in range(count):
        prefetch(address + CACHE_LINE * line)


def demand_of(entry: View) -> View:
    """Of an access to memory, in a ring."""
    return View(Demand, entry.address + WORD)


def request_of(entry: View, index: Value) -> Value:
    return load(demand_of(entry).address + (index + 1) * WORD, u64)


def item(layout: type[Structure], array: Value, index: Value) -> View:
    return View(layout, array + index.to(u64) * sizeof(layout))


def call_routine(model: View, name: str, result: Type, *arguments: Value) -> Value:
    return call(getattr(model.part("routines"), name), result, model.address, *arguments)


def dispatch_of(kernel: View) -> View:
    return View(Dispatch, kernel.dispatch)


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


def remainder(value: Value, count: Value) -> Value:
    """Most counts are powers of two, which need no division."""
    result = Variable(value & count - 1)
    with when(count & count - 1 != 0):
        result.set(value % count)
    return result.get()


def quotient(value: Value, count: Value) -> Value:
    result = Variable(divide(value, count))
    with when(count & count - 1 != 0):
        result.set(value // count)
    return result.get()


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
