"""What a wave does between two issues: wait counters, idle instructions and fetching."""

from wavetank.ir.control import block, loop, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import maximum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.instructions import Kind, Trait
from wavetank.timing.model.common import add, counters_of, has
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

    def stall_until(self, time: Value, state: str) -> None:
        self.spend(maximum(time, self.ready) - self.ready, state)

    def begin_access(self, counter: str, done: Value) -> None:
        """Accesses complete in order. A full counter holds the wave up."""
        wave, depth = self._wave, _COUNTERS[counter][0]
        number = getattr(wave, f"{counter}_accesses")
        before = self._completion(counter, constant(0, u32))
        wave.set_element(f"{counter}_done", (number % depth).to(u64), maximum(done, before))
        setattr(wave, f"{counter}_accesses", number + 1)
        with when(number >= depth - 1):
            self.wait(counter, constant(depth - 1, u32))

    def wait(self, counter: str, outstanding: Value) -> None:
        self.stall_until(self._completion(counter, outstanding), _COUNTERS[counter][1])

    def _completion(self, counter: str, outstanding: Value) -> Value:
        """When no more than this many accesses are outstanding."""
        issued, depth = getattr(self._wave, f"{counter}_accesses"), _COUNTERS[counter][0]
        done = self._wave.element(f"{counter}_done", ((issued - 1 - outstanding) % depth).to(u64))
        return select(issued > outstanding, done, 0)


def find_next_issue(settings: View, wave: View, progress: Progress) -> Value:
    """Go through a wave's ring up to an instruction that needs a unit. Return that unit."""
    needed = Variable(constant(Unit.FEED, u32))
    with loop() as entries:
        entries.leave_if(wave.cursor == wave.entry_count)
        entry = wave.part("entries", wave.cursor.to(u64))
        with when(has(entry.traits, Trait.AWAITS_CODE), likely=False):
            progress.stall_until(wave.code_ready, "stall_fetch_cycles")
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
                progress.spend(operand.to(u64) * settings.cu_issue_cycles, "stall_idle_cycles")
                passed.leave()
            progress.spend(settings.cu_issue_cycles)
            progress.wait("vector", operand.field(0, 4) | operand.field(14, 2) << 4)
            progress.wait("scalar", operand.field(8, 4))
    return needed.get()
