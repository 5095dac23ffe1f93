"""A set-associative array of tags, which every cache and TLB is built on."""

from wavetank.ir.control import block, counting, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import least_lane, mask_bits, maximum, minimum, trailing_zeros
from wavetank.ir.types import boolean, u32, u64
from wavetank.ir.values import Value, constant, select, vector
from wavetank.timing.policies import Line, Replacement, Rule

#: Ways are compared this many at a time.
WAY_GROUP = 16
#: A tag, a rank, and a line's state.
BYTES_PER_WAY = 16

# A line's state has a bit for each valid sector, one for each dirty sector, and when it arrives.
_DIRTY_SHIFT, _READY_SHIFT = 8, 16
_SCRAMBLE = 0x9E3779B1
#: Higher bits of an address are folded into its set's index, so that strides spread.
_FOLD = 12


class Lookup:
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
    ) -> None:
        self._array, self._padded = array, array.padded_ways.to(u64)
        line_bits = array.line_bits
        number = (address >> line_bits).to(u32)
        index = instance.to(u32) * array.sets + (number ^ number >> _FOLD) % array.sets
        self._set = array.memory + index.to(u64) * self._padded * BYTES_PER_WAY
        array.accesses = now = array.accesses + 1
        way, present = self._find(number + 1)
        evicted, sectors = Variable(constant(0, u64)), Variable(constant(0, u64))

        def rank(rule: Rule, place: Value) -> None:
            scrambled = (now * _SCRAMBLE ^ now * _SCRAMBLE >> 15) * _SCRAMBLE
            wanted = rule(Line(now, load(place, u32), number, scrambled))
            # 0 is the rank of an empty way.
            store(place, maximum(wanted if streams is None else select(streams, 0, wanted), 1))

        with block() as done:
            with when(present):
                rank(policy.on_hit, self._rank(way.get()))
                done.leave()
            way.set(self._victim())
            tag, state = self._set + way.get() * u32.size, self._state(way.get())
            evicted.set((load(tag, u32) - 1).to(u64) << line_bits)
            sectors.set(load(state, u64).field(_DIRTY_SHIFT, 8))
            store(tag, number + 1)
            store(state, constant(0, u64))
            rank(policy.on_fill, self._rank(way.get()))
        self.present = present
        self.evicted, self.evicted_sectors = evicted.get(), sectors.get()
        self._line = self._state(way.get())

    @property
    def ready(self) -> Value:
        """The cycle from which the line's data are there."""
        return load(self._line, u64) >> _READY_SHIFT

    def holds(self, sector: Value | int = 0) -> Value:
        return load(self._line, u64).bit(sector)

    def fill(self, ready: Value, sector: Value | int = 0) -> None:
        flags = load(self._line, u64).field(0, _READY_SHIFT) | constant(1, u64) << sector
        store(self._line, maximum(ready, self.ready) << _READY_SHIFT | flags)

    def write(self, sector: Value) -> None:
        store(self._line, load(self._line, u64) | constant(1 | 1 << _DIRTY_SHIFT, u64) << sector)

    def _rank(self, way: Value) -> Value:
        return self._set + (self._padded + way) * u32.size

    def _state(self, way: Value) -> Value:
        return self._set + (self._padded + way) * u64.size

    def _find(self, tag: Value) -> tuple[Variable, Value]:
        way, present = Variable(constant(0, u64)), Variable(constant(0, boolean))
        with block() as search, counting(self._padded, WAY_GROUP) as first:
            matches = mask_bits(load(self._set + first * u32.size, u32, WAY_GROUP) == tag)
            with when(matches != 0):
                way.set(first + trailing_zeros(matches).to(u64))
                present.set(1)
                search.leave()
        return way, present.get()

    def _victim(self) -> Value:
        way, lowest = Variable(constant(0, u64)), Variable(constant(-1, u32))
        with counting(self._padded, WAY_GROUP) as first:
            exists = vector(range(WAY_GROUP), u32) + first.to(u32) < self._array.ways
            ranks = select(exists, load(self._rank(first), u32, WAY_GROUP), -1)
            least = least_lane(ranks)
            place = first + trailing_zeros(mask_bits(ranks == least)).to(u64)
            way.set(select(least < lowest.get(), place, way.get()))
            lowest.set(minimum(least, lowest.get()))
        return way.get()


def empty(array: View, instance: Value) -> None:
    """Drop every line of one cache, which has none that is dirty."""
    size = (array.sets * array.padded_ways).to(u64) * BYTES_PER_WAY
    with counting(size, WAY_GROUP * u32.size) as offset:
        store(
            array.memory + (instance.to(u64) * size + offset), constant(0, u32).broadcast(WAY_GROUP)
        )
