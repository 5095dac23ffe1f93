"""The LDS's banks: how many cycles an access takes, and how many of them are conflicts."""

from wavetank.engine.state import LDS_CAPACITY
from wavetank.ir.control import counting, each_set_bit
from wavetank.ir.memory import Variable, View, load, stack, store
from wavetank.ir.operations import greatest_lane, maximum
from wavetank.ir.types import u8, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.targets import WAVE_SIZE
from wavetank.timing.model.patterns import remembered

#: The lanes that are served together send at most this many dwords.
_DWORDS_PER_PASS = 32
_MAX_BANKS = 64


def bank_cycles(model: View, place: Value, lanes: Value, size: Value) -> tuple[Value, Value]:
    """The cycles for an access whose addresses are at `place`, and those that conflicts cause.

    Moving all lanes by whole dwords changes neither.
    """

    def work_out() -> list[Value]:
        return _work_out(model, place, lanes, (size + 3) // 4)

    period = constant(4, u64)
    cycles, conflicts = remembered(model, place, u32, lanes, period, size, work_out, results=2)
    return cycles.to(u32), conflicts.to(u32)


def moving_cycles(model: View, passes: Value) -> Value:
    """The time for the data of so many passes, to the nearest cycle."""
    width = model.part("settings").lds_width.to(u32)
    return maximum((passes * (_DWORDS_PER_PASS * 4) + width // 2) // width, passes)


def _work_out(model: View, place: Value, lanes: Value, width: Value) -> list[Value]:
    """A pass takes as long as its busiest bank. Lanes with the same address share an access."""
    banks = model.part("settings").lds_banks
    together = select(width > 2, constant(4, u32), width).to(u64)
    step = constant(_DWORDS_PER_PASS, u64) // together
    # The quotient by this is exact for any dword in the LDS.
    reciprocal = constant(1 << 32, u64) // banks + 1
    loads = stack(_MAX_BANKS)
    cycles, passes = Variable(constant(0, u32)), Variable(constant(0, u32))
    with counting(constant(WAVE_SIZE, u64) // step) as number:
        model.lds_passes = visit = model.lds_passes + 1
        store(loads, constant(0, u8).broadcast(_MAX_BANKS))
        with each_set_bit(lanes & (1 << step) - 1 << number * step) as lane:
            dword = load(place + lane * u32.size, u32).to(u64) // 4 % (LDS_CAPACITY // 4)
            last_visit = model.address_of("lds_visits", dword)
            is_first = (load(last_visit, u32) != visit).to(u8)
            store(last_visit, visit)
            with counting(dword + width.to(u64), start=dword) as each:
                bank = loads + (each - (each * reciprocal >> 32) * banks)
                store(bank, load(bank, u8) + is_first)
        cycles.set(cycles.get() + maximum(greatest_lane(load(loads, u8, _MAX_BANKS)), 1).to(u32))
        passes.set(passes.get() + 1)
    return [cycles.get(), cycles.get() - passes.get()]
