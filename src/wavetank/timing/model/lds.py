"""The LDS's banks: how many cycles an access takes, and how many of them are conflicts."""

from wavetank.ir.control import block, counting, each_set_bit, when
from wavetank.ir.memory import Variable, View, load, stack, store
from wavetank.ir.operations import (
    any_lane,
    greatest_lane,
    maximum,
    sum_of_lanes,
    trailing_zeros,
)
from wavetank.ir.types import boolean, u8, u32, u64
from wavetank.ir.values import Value, constant, select, vector
from wavetank.isa.targets import WAVE_SIZE
from wavetank.timing.state import LDS_PATTERNS

#: The lanes that are served together send at most this many dwords.
_DWORDS_PER_PASS = 32
_MAX_BANKS = 64
_MIX = 0x9E3779B97F4A7C15


def bank_cycles(model: View, addresses: Value, lanes: Value, size: Value) -> tuple[Value, Value]:
    """The cycles for one access, and those among them that conflicts cause.

    Moving all lanes by the same amount changes neither, so the answers for a pattern are kept.
    """
    active = lanes.view(boolean, WAVE_SIZE)
    dwords = addresses // 4
    pattern = select(active, dwords - dwords[trailing_zeros(lanes) % WAVE_SIZE], 0)
    key = (_fingerprint(pattern) ^ lanes * _MIX) + size.to(u64) | 1 << 63
    kept = model.part("lds_patterns", (key * _MIX >> 40) % LDS_PATTERNS)
    with when(kept.key != key, likely=False):
        kept.key = key
        kept.cycles, kept.conflicts = _work_out(model, dwords, lanes, (size + 3) // 4)
    return kept.cycles, kept.conflicts


def moving_cycles(model: View, passes: Value) -> Value:
    """The time for the data of so many passes, to the nearest cycle."""
    width = model.part("settings").lds_width.to(u32)
    return maximum((passes * (_DWORDS_PER_PASS * 4) + width // 2) // width, passes)


def _fingerprint(pattern: Value) -> Value:
    factors = vector([pow(_MIX, lane + 1, 1 << 32) for lane in range(WAVE_SIZE)], u32)
    mixed = (pattern + 1) * factors
    low, high = sum_of_lanes(mixed), sum_of_lanes(mixed ^ mixed >> 13)
    return high.to(u64) << 32 | low.to(u64)


def _work_out(model: View, dwords: Value, lanes: Value, width: Value) -> tuple[Value, Value]:
    """A pass takes as long as its busiest bank. Lanes with the same address share an access."""
    banks = model.part("settings").lds_banks.to(u32)
    together = select(width > 2, constant(4, u32), width).to(u64)
    step = constant(_DWORDS_PER_PASS, u64) // together
    loads = stack(_MAX_BANKS)
    cycles, passes = Variable(constant(0, u32)), Variable(constant(0, u32))
    with counting(constant(WAVE_SIZE, u64) // step) as number:
        members = lanes & (1 << step) - 1 << number * step
        store(loads, constant(0, u8).broadcast(_MAX_BANKS))
        with each_set_bit(members) as lane, block() as counted:
            earlier = (members & (1 << lane) - 1).view(boolean, WAVE_SIZE)
            counted.leave_if(any_lane(earlier & (dwords == dwords[lane])))
            with counting(width) as index:
                bank = loads + (dwords[lane] + index) % banks
                store(bank, load(bank, u8) + 1)
        cycles.set(cycles.get() + maximum(greatest_lane(load(loads, u8, _MAX_BANKS)), 1).to(u32))
        passes.set(passes.get() + 1)
    return cycles.get(), cycles.get() - passes.get()
