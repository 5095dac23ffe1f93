"""A set-associative array of tags, which every cache and TLB is built on."""

from wavetank.arithmetic import round_up
from wavetank.ir.control import block, counting, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import least_lane, mask_bits, maximum, minimum, trailing_zeros
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select, vector
from wavetank.timing.model.common import known, prefetch_lines, remainder
from wavetank.timing.policies import Line, Replacement, Rule

#: Ways are compared this many at a time.
WAY_GROUP = 16
#: A tag, a rank, and a line's state.
BYTES_PER_WAY = 16

# A line's state has a bit for each valid sector, one for each dirty sector, and when it arrives.
SECTORS = 8
_DIRTY_SHIFT, _READY_SHIFT = SECTORS, 2 * SECTORS
_SCRAMBLE = 0x9E3779B1
#: Higher bits of an address are folded into its set's index, so that strides spread.
_FOLD = 12


def padded_ways(ways: int) -> int:
    """A set of few ways takes less room, so that a lookup reads fewer of the host's lines."""
    return round_up(ways, 4 if ways <= WAY_GROUP // 2 else WAY_GROUP)


def scrambled(value: Value) -> Value:
    mixed = (value * _SCRAMBLE ^ value * _SCRAMBLE >> 15) * _SCRAMBLE
    return mixed ^ mixed >> 16


class Way:
    """One place for a line. Its sectors are given as masks."""

    def __init__(self, start: Value, padded_ways: Value, number: Value) -> None:
        #: The addresses of its line's number plus 1, and of its rank.
        self.tag, self.rank = start + number * u32.size, start + (padded_ways + number) * u32.size
        self._state = start + (padded_ways + number) * u64.size

    @property
    def ready(self) -> Value:
        """The cycle from which the line's data are there."""
        return load(self._state, u64) >> _READY_SHIFT

    @property
    def dirty(self) -> Value:
        return load(self._state, u64).field(_DIRTY_SHIFT, SECTORS)

    def empty(self) -> None:
        self.replace(constant(0, u32))
        store(self.rank, constant(0, u32))

    def holds(self, sectors: Value) -> Value:
        return load(self._state, u64) & sectors == sectors

    def fill(self, ready: Value, sectors: Value | int = 1) -> None:
        flags = load(self._state, u64).field(0, _READY_SHIFT) | sectors
        store(self._state, maximum(ready, self.ready) << _READY_SHIFT | flags)

    def write(self, sectors: Value) -> None:
        store(self._state, load(self._state, u64) | sectors | sectors << _DIRTY_SHIFT)

    def clean(self) -> None:
        store(self._state, load(self._state, u64) & ~(self.dirty << _DIRTY_SHIFT))

    def invalidate(self) -> None:
        """It keeps only what it has yet to write back."""
        store(self._state, self.dirty | self.dirty << _DIRTY_SHIFT)

    def replace(self, tag: Value) -> None:
        store(self.tag, tag)
        store(self._state, constant(0, u64))


class Set:
    """One set of an array, by its index among those of all the array's caches."""

    def __init__(self, array: View, index: Value) -> None:
        # Ways that are compiled in are compared all at once.
        self._group = known(array, "padded_ways", WAY_GROUP)
        self._ways, self.padded = array.ways, array.padded_ways.to(u64)
        self._end: int | Value = known(array, "padded_ways", 0) or self.padded
        self.start = array.memory + index.to(u64) * self.padded * BYTES_PER_WAY

    def way(self, number: Value) -> Way:
        return Way(self.start, self.padded, number)

    def find(self, tag: Value) -> tuple[Variable, Value]:
        """The number of the way that has a tag, and whether there is one."""
        way, group = Variable(constant(0, u64)), self._group
        with block() as search, counting(self._end, group) as first:
            matches = mask_bits(load(self.way(first).tag, u32, group) == tag)
            way.set(first + trailing_zeros(matches).to(u64))
            search.leave_if(matches != 0)
        # Beyond a small set's tags lie its ranks, which may match by chance.
        return way, way.get() < self.padded

    def victim(self) -> Value:
        way, lowest = Variable(constant(0, u64)), Variable(constant(-1, u32))
        with counting(self._end, self._group) as first:
            exists = vector(range(self._group), u32) + first.to(u32) < self._ways
            ranks = select(exists, load(self.way(first).rank, u32, self._group), -1)
            least = least_lane(ranks)
            place = first + trailing_zeros(mask_bits(ranks == least)).to(u64)
            way.set(select(least < lowest.get(), place, way.get()))
            lowest.set(minimum(least, lowest.get()))
        return way.get()

    def prefetch(self, lines: int) -> None:
        prefetch_lines(self.start, lines)


def set_of(array: View, instance: Value, address: Value, set_number: Value | None = None) -> Set:
    if set_number is None:
        number = (address >> array.line_bits).to(u32)
        set_number = remainder(number ^ number >> _FOLD, array.sets)
    return Set(array, instance.to(u32) * array.sets + set_number)


class Lookup(Way):
    """Finds an address's line in one cache of an array, and makes room for it if it is absent.

    Afterwards `evicted_sectors` is the mask of dirty sectors that the line at `evicted` had.
    """

    def __init__(
        self,
        array: View,
        instance: Value,
        address: Value,
        policy: Replacement,
        streams: Value | None = None,
        set_number: Value | None = None,
    ) -> None:
        number = (address >> array.line_bits).to(u32)
        ways = set_of(array, instance, address, set_number)
        array.accesses = now = array.accesses + 1
        found, present = ways.find(number + 1)
        evicted, sectors = Variable(constant(0, u64)), Variable(constant(0, u64))

        def rank(rule: Rule, place: Value) -> None:
            wanted = rule(Line(now, load(place, u32), number, scrambled(now)))
            # 0 is the rank of an empty way.
            store(place, maximum(wanted if streams is None else select(streams, 0, wanted), 1))

        with block() as done:
            with when(present):
                rank(policy.on_hit, ways.way(found.get()).rank)
                done.leave()
            found.set(ways.victim())
            victim = ways.way(found.get())
            evicted.set(address_in(array, victim))
            sectors.set(victim.dirty)
            victim.replace(number + 1)
            rank(policy.on_fill, victim.rank)
        super().__init__(ways.start, ways.padded, found.get())
        self.present = present
        self.evicted, self.evicted_sectors = evicted.get(), sectors.get()


def address_in(array: View, way: Way) -> Value:
    return (load(way.tag, u32) - 1).to(u64) << array.line_bits


def empty(array: View, instance: Value) -> None:
    """Drop every line of one cache, which has none that is dirty."""
    size = (array.sets * array.padded_ways).to(u64) * BYTES_PER_WAY
    with counting(size, WAY_GROUP * u32.size) as offset:
        store(
            array.memory + (instance.to(u64) * size + offset), constant(0, u32).broadcast(WAY_GROUP)
        )
