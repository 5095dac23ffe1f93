"""Address translation: a TLB in each compute unit, one on each die, and the page table's walker."""

from wavetank.ir.control import block, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import maximum
from wavetank.ir.types import u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.model.cache import Lookup
from wavetank.timing.model.common import add, count_access, divide
from wavetank.timing.policies import LRU


def translate(model: View, unit: View, counters: View, address: Value, start: Value) -> Value:
    """The cycle from which a request that comes at `start` has its physical address."""
    settings, done = model.part("settings"), Variable(start)
    page = divide(address, settings.tlb_page_size) + 1
    add(counters, "l1_tlb_accesses")
    with block() as found:
        with when(page == unit.last_page, likely=True):
            add(counters, "l1_tlb_hits")
            found.leave()
        own = Lookup(model.part("l1_tlb"), unit.number, address, LRU)
        count_access(counters, "l1_tlb", own.present)
        with when(~own.present):
            add(counters, "l2_tlb_accesses")
            shared = Lookup(model.part("l2_tlb"), unit.die, address, LRU)
            count_access(counters, "l2_tlb", shared.present)
            asked = start + settings.tlb_l2_latency
            with when(~shared.present):
                shared.fill(asked + settings.tlb_walk_latency)
            own.fill(maximum(asked, shared.ready))
        done.set(maximum(start, own.ready))
        unit.last_page = select(own.ready <= start, page, constant(0, u64))
    return done.get()
