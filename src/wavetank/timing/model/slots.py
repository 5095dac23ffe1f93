"""A SIMD's slots. Each has a key, and the wave with the least key issues next.

From its high bits down, a key has the first cycle at which both the wave and the unit that it needs
are ready, the place of its rank among all the slots' ranks, the slot's number, and that unit.
"""

from wavetank.ir.control import when
from wavetank.ir.memory import View, load, store
from wavetank.ir.operations import count_ones, least_lane, mask_bits, maximum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select, vector
from wavetank.timing.model.common import known
from wavetank.timing.state import KEY_FIELD, MAX_WAVE_SLOTS, NO_KEY, RUN_AHEAD, Unit

_NUMBER_SHIFT, _PLACE_SHIFT, _TIME_SHIFT = KEY_FIELD, 2 * KEY_FIELD, 3 * KEY_FIELD
_UNIT, _TAG = (1 << KEY_FIELD) - 1, (1 << _TIME_SHIFT) - 1
_NOT_READY = NO_KEY - _TAG

#: What else is busy while a unit is. A matrix instruction is issued through the vector ALU.
_PARTNERS = {
    Unit.VECTOR: Unit.MATRIX,
    Unit.SCALAR: Unit.SCALAR_MEMORY,
    Unit.SCALAR_MEMORY: Unit.SCALAR,
}


def empty_keys() -> list[int]:
    """Those of a SIMD whose ranks are all equal."""
    return [_NOT_READY | n << _PLACE_SHIFT | n << _NUMBER_SHIFT for n in range(MAX_WAVE_SLOTS)]


def is_ready(key: Value) -> Value:
    return key < _NOT_READY


def time_of(key: Value) -> Value:
    return key >> _TIME_SHIFT


def number_of(key: Value) -> Value:
    return key.field(_NUMBER_SHIFT, KEY_FIELD)


def unit_of(key: Value) -> Value:
    return key & _UNIT


def partner_of(unit: Value) -> Value:
    table = sum(_PARTNERS.get(each, each) << each * KEY_FIELD for each in Unit)
    return constant(table, u64).field(unit * KEY_FIELD, KEY_FIELD)


class Slots:
    """All of a SIMD's keys are worked on at once, as a vector."""

    def __init__(self, model: View, simd: View) -> None:
        self._simd = simd
        self._count = known(model.part("settings"), "slot_count", MAX_WAVE_SLOTS)

    def choose(self) -> Value:
        return least_lane(self._keys().signed).bits

    def start(self, number: Value, time: Value) -> Value:
        """Have a slot's wave go on with a feed. Return its key."""
        key = self._key(self._simd.element("keys", number), time, constant(Unit.FEED, u64))
        self._simd.set_element("keys", number, key)
        return key

    def stop(self, number: Value) -> None:
        self._simd.set_element("keys", number, self._simd.element("keys", number) | _NOT_READY)

    def occupy(self, unit: Value, partner: Value, until: Value) -> None:
        self._store(self._occupied(unit, partner, until))

    def end_turn(
        self, number: Value, unit: Value, until: Value, ready: Value, needs: Value
    ) -> None:
        """A slot's wave keeps a unit busy `until` then, and `needs` another when it is `ready`."""
        before = self._simd.element("keys", number)
        keys = self._occupied(unit, partner_of(unit), until)
        key = self._key(before, maximum(ready, self._simd.element("unit_free", needs)), needs)
        self._store(select(vector(range(self._count), u64) == number, key, keys))

    def soon_ready(self, now: Value) -> Value:
        """A guess at the slots whose waves will issue to the SIMD's own units in a visit now."""
        keys = self._keys().to(u32)
        distance = keys - (now << _TIME_SHIFT).to(u32)
        is_soon = distance < RUN_AHEAD << _TIME_SHIFT
        return mask_bits(is_soon & (unit_of(keys) < Unit.LDS)).to(u64)

    def set_rank(self, number: Value, rank: Value) -> None:
        """Of equal ranks, the lower slot's comes first."""
        simd = self._simd
        with when(rank != simd.element("ranks", number)):
            ranks, keys = load(simd.address_of("ranks"), u32, self._count), self._keys()
            numbers, own = vector(range(self._count), u32), number.to(u32)
            ahead = ((ranks < rank) | (ranks == rank) & (numbers < own)) & (numbers != own)
            places, left = (
                it.to(u32).field(_PLACE_SHIFT, KEY_FIELD)
                for it in (keys, simd.element("keys", number))
            )
            place = count_ones(mask_bits(ahead)).to(u32)
            places = select(numbers == own, place, places - (places > left) + ~ahead)
            self._store(keys & ~(_UNIT << _PLACE_SHIFT) | (places << _PLACE_SHIFT).to(u64))
            simd.set_element("ranks", number, rank)

    def _occupied(self, unit: Value, partner: Value, until: Value) -> Value:
        """The keys, once two units are busy until then."""
        for each in (unit, partner):
            free = maximum(self._simd.element("unit_free", each), until)
            self._simd.set_element("unit_free", each, free)
        keys, delayed = self._keys(), until << _TIME_SHIFT
        units = (constant(1 << 63, u64) >> unit) | (constant(1 << 63, u64) >> partner)
        waits = (units.broadcast(self._count) << unit_of(keys)).signed < 0
        return select(waits & (keys.signed < delayed.signed), keys & _TAG | delayed, keys)

    def _key(self, before: Value, time: Value, unit: Value) -> Value:
        return time << _TIME_SHIFT | before & _TAG - _UNIT | unit

    def _keys(self) -> Value:
        return load(self._simd.address_of("keys"), u64, self._count)

    def _store(self, keys: Value) -> None:
        store(self._simd.address_of("keys"), keys)
