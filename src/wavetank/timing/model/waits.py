"""What a wave does between two issues: wait counters, idle instructions and fetching."""

from wavetank.ir.control import counting, loop, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import maximum
from wavetank.ir.types import u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.instructions import Kind, Trait
from wavetank.timing.model.common import add, counters_of, has, site_of
from wavetank.timing.state import SCALAR_WAIT_DEPTH, SITE_BITS, VECTOR_WAIT_DEPTH
from wavetank.timing.tape import Entry

#: For each wait counter, how many accesses it can count, and the stall that waiting for it is.
_COUNTERS = {
    "vector": (VECTOR_WAIT_DEPTH, "stall_vector_memory_cycles"),
    "scalar": (SCALAR_WAIT_DEPTH, "stall_lds_scalar_cycles"),
}


def stamp(wave: View, time: Value, site: Value) -> Value:
    """One word for a cycle in a wave's life, and for the instruction that it concerns."""
    return time - wave.born << SITE_BITS | site.to(u64)


def read_stamp(wave: View, word: Value) -> tuple[Value, Value]:
    return wave.born + (word >> SITE_BITS), word.field(0, SITE_BITS)


class Progress:
    """The cycle at which a wave can next issue. Each cycle that it moves on is accounted for."""

    def __init__(self, wave: View, ready: Value) -> None:
        self._wave, self._counters, self._ready = wave, counters_of(wave), Variable(ready)

    @property
    def ready(self) -> Value:
        return self._ready.get()

    def begin_at(self, time: Value) -> None:
        """The cycles up to it are accounted for already."""
        self._ready.set(time)

    def spend(self, cycles: Value, state: str = "issue_cycles") -> None:
        add(self._counters, state, cycles)
        self._ready.set(self.ready + cycles.to(u64))

    def stall(self, cycles: Value, state: str, site: Value) -> None:
        self.spend(cycles, state)
        add(site_of(self._wave, site), state, cycles)

    def stall_until(self, time: Value, state: str, site: Value) -> None:
        self.stall(maximum(time, self.ready) - self.ready, state, site)

    def begin_access(self, counter: str, done: Value, site: Value) -> None:
        """A full counter holds the wave up."""
        wave, depth = self._wave, _COUNTERS[counter][0]
        first, count = self._accesses(counter)
        wave.set_element(f"{counter}_done", (first + count) % depth, stamp(wave, done, site))
        setattr(wave, f"{counter}_count", count + 1)
        with when(count == depth - 1, likely=False):
            self.wait(counter, constant(depth - 1, u64))

    def wait(self, counter: str, outstanding: Value) -> None:
        """Accesses complete in order, and each is charged the wait for it beyond those before."""
        wave, (depth, state) = self._wave, _COUNTERS[counter]
        first, count = self._accesses(counter)
        with when(count > outstanding):
            end = first + count - outstanding
            with counting(end, start=first) as number:
                done, site = read_stamp(wave, wave.element(f"{counter}_done", number % depth))
                self.stall_until(done, state, site)
            # Beginning again keeps most waves' accesses within one cache line of the host.
            setattr(wave, f"first_{counter}", select(outstanding == 0, 0, end % depth))
            setattr(wave, f"{counter}_count", outstanding)

    def _accesses(self, counter: str) -> tuple[Value, Value]:
        first, count = (getattr(self._wave, it) for it in (f"first_{counter}", f"{counter}_count"))
        return first.to(u64), count.to(u64)


def find_next_issue(settings: View, wave: View, cursor: Variable, progress: Progress) -> Value:
    """Go through a wave's ring up to an instruction that needs a unit. Return that unit."""
    with loop() as entries:
        entry = View(Entry, wave.address_of("ring", cursor.get()))
        kind = entry.kind
        with when(has(entry.traits, Trait.AWAITS), likely=False):
            progress.stall_until(wave.code_ready, "stall_fetch_cycles", entry.site)
            progress.stall_until(wave.pages_ready, "stall_page_fault_cycles", entry.site)
        entries.leave_if((kind > Kind.IDLE) & (kind != Kind.END))
        with when(kind == Kind.IDLE, likely=False):
            cycles = entry.cycles.to(u64) * settings.cu_issue_cycles
            progress.stall(cycles, "stall_idle_cycles", entry.site)
            cursor.set(cursor.get() + 1)
            entries.repeat()
        # A wave ends as if it had waited for everything, in no time of its own.
        ends = kind == Kind.END
        operand = select(ends, 0, entry.cycles.to(u64))
        progress.spend(select(ends, 0, settings.cu_issue_cycles))
        progress.wait("vector", operand.field(0, 4) | operand.field(14, 2) << 4)
        progress.wait("scalar", operand.field(8, 4))
        entries.leave_if(ends)
        cursor.set(cursor.get() + 1)
    return settings.element("units", kind.to(u64)).to(u64)
