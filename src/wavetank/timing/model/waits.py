"""What a wave does between two issues: wait counters, idle instructions and fetching."""

from wavetank.ir.control import block, loop, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import maximum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.instructions import Kind, Trait
from wavetank.timing.model.common import add, counters_of, has, site_of
from wavetank.timing.state import SCALAR_WAIT_DEPTH, VECTOR_WAIT_DEPTH, Unit

#: For each wait counter, how many accesses it can count, and the stall that waiting for it is.
_COUNTERS = {
    "vector": (VECTOR_WAIT_DEPTH, "stall_vector_memory_cycles"),
    "scalar": (SCALAR_WAIT_DEPTH, "stall_lds_scalar_cycles"),
}


class Progress:
    """The cycle at which a wave can next issue. Each cycle that it moves on is accounted for."""

    def __init__(self, wave: View, ready: Value) -> None:
        self._wave, self._counters, self._ready = wave, counters_of(wave), Variable(ready)

    @property
    def ready(self) -> Value:
        return self._ready.get()

    def spend(self, cycles: Value, state: str = "issue_cycles") -> None:
        add(self._counters, state, cycles)
        self._ready.set(self.ready + cycles.to(u64))

    def stall(self, cycles: Value, state: str, site: Value) -> None:
        self.spend(cycles, state)
        add(site_of(self._wave, site), state, cycles)

    def stall_until(self, time: Value, state: str, site: Value) -> None:
        self.stall(maximum(time, self.ready) - self.ready, state, site)

    def begin_access(self, counter: str, done: Value, site: Value) -> None:
        """Accesses complete in order. A full counter holds the wave up."""
        wave, depth = self._wave, _COUNTERS[counter][0]
        number = getattr(wave, f"{counter}_accesses")
        before = self._completion(counter, constant(0, u32))
        access = wave.part(f"{counter}_done", (number % depth).to(u64))
        access.done, access.site = maximum(done, before), site
        setattr(wave, f"{counter}_accesses", number + 1)
        with when(number >= depth - 1):
            self.wait(counter, constant(depth - 1, u32))

    def wait(self, counter: str, outstanding: Value) -> None:
        """Each cycle of the wait is charged to the oldest access that is incomplete then."""
        state, start = _COUNTERS[counter][1], self.ready
        later, end = Variable(outstanding), Variable(self._completion(counter, outstanding))
        self.spend(maximum(end.get(), start) - start, state)
        with loop() as accesses:
            accesses.leave_if(end.get() <= start)
            site = site_of(self._wave, self._access(counter, later.get()).site)
            later.set(later.get() + 1)
            turn = maximum(self._completion(counter, later.get()), start)
            add(site, state, end.get() - turn)
            end.set(turn)

    def _access(self, counter: str, later: Value) -> View:
        """The access after which the wave has issued this many."""
        issued, depth = getattr(self._wave, f"{counter}_accesses"), _COUNTERS[counter][0]
        return self._wave.part(f"{counter}_done", ((issued - 1 - later) % depth).to(u64))

    def _completion(self, counter: str, outstanding: Value) -> Value:
        """When no more than this many accesses are outstanding."""
        issued, depth = getattr(self._wave, f"{counter}_accesses"), _COUNTERS[counter][0]
        is_kept = (issued > outstanding) & (outstanding < depth)
        return select(is_kept, self._access(counter, outstanding).done, 0)


def find_next_issue(settings: View, wave: View, progress: Progress) -> Value:
    """Go through a wave's ring up to an instruction that needs a unit. Return that unit."""
    needed = Variable(constant(Unit.FEED, u32))
    with loop() as entries:
        entries.leave_if(wave.cursor == wave.entry_count)
        entry = wave.part("entries", wave.cursor.to(u64))
        with when(has(entry.traits, Trait.AWAITS), likely=False):
            progress.stall_until(wave.code_ready, "stall_fetch_cycles", entry.site)
            progress.stall_until(wave.pages_ready, "stall_page_fault_cycles", entry.site)
        with when(entry.kind > Kind.IDLE, likely=True):
            with when(entry.kind == Kind.END):
                for counter in _COUNTERS:
                    progress.wait(counter, constant(0, u32))
            needed.set(settings.element("units", entry.kind.to(u64)).to(u32))
            entries.leave()
        wave.cursor += 1
        operand = entry.cycles.to(u32)
        with block() as passed:
            with when(entry.kind == Kind.IDLE):
                cycles = operand.to(u64) * settings.cu_issue_cycles
                progress.stall(cycles, "stall_idle_cycles", entry.site)
                passed.leave()
            progress.spend(settings.cu_issue_cycles)
            progress.wait("vector", operand.field(0, 4) | operand.field(14, 2) << 4)
            progress.wait("scalar", operand.field(8, 4))
    return needed.get()
