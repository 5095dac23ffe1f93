"""Keeps what was worked out for the ways in which an access's lanes lie, since few recur."""

from collections.abc import Callable, Sequence

from wavetank.arithmetic import GOLDEN_RATIO
from wavetank.ir.control import block, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import (
    leading_zeros,
    mask_bits,
    trailing_zeros,
    union_of_lanes,
)
from wavetank.ir.types import Type, boolean, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.targets import WAVE_SIZE
from wavetank.timing.model.common import item
from wavetank.timing.state import PATTERNS, Pattern


def remembered(
    model: View,
    place: Value,
    type: Type,
    lanes: Value,
    period: Value,
    key: Value,
    work_out: Callable[[], Sequence[Value]],
    *,
    results: int,
) -> list[Value]:
    """What `work_out` gives for the active lanes' addresses, which are at `place`.

    It must be the same for one `key` if all of them move by a multiple of `period`.
    """
    first, last = trailing_zeros(lanes), WAVE_SIZE - 1 - leading_zeros(lanes)
    second = trailing_zeros(lanes & lanes - 1 | 1 << last)
    base, *others = (load(place + lane * type.size, type) for lane in (first, second, last))
    key = (base.to(u64) & period - 1) << 32 | key.to(u64) << 8 | type.bits
    steps = [(other - base).to(u64) for other in others]
    mixed = lanes * GOLDEN_RATIO ^ key + (steps[0] << 16)
    digest = mixed * GOLDEN_RATIO + steps[1] * GOLDEN_RATIO
    kept = item(Pattern, model.patterns, (digest >> 40) % PATTERNS)
    found = [Variable(constant(0, u64)) for _ in range(results)]

    def offsets() -> Value:
        return load(place, type, WAVE_SIZE) - base

    def differences() -> Value:
        return offsets() ^ load(kept.address_of("offsets"), type, WAVE_SIZE)

    with block() as done:
        with when((kept.key == key) & (kept.lanes == lanes), likely=True):
            agree = Variable(constant(1, boolean))
            with when(union_of_lanes(differences()) != 0):
                agree.set(lanes & mask_bits(differences() != 0) == 0)
            with when(agree.get(), likely=True):
                for index, result in enumerate(found):
                    result.set(kept.element("results", index))
                done.leave()
        for result, value in zip(found, work_out(), strict=True):
            result.set(value.to(u64))
        # Scattered accesses never recur, and would only push the others out.
        with when(kept.last_missed == digest):
            kept.key, kept.lanes = key, lanes
            store(kept.address_of("offsets"), offsets())
            for index, result in enumerate(found):
                kept.set_element("results", index, result.get())
        kept.last_missed = digest
    return [result.get() for result in found]
