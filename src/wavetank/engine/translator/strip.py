"""One loop over a wave's chunks of lanes, which is being emitted or has been."""

from contextlib import AbstractContextManager, ExitStack

from wavetank.engine.handlers.accesses import CHUNK
from wavetank.ir.control import counting, when
from wavetank.ir.function import Section, current
from wavetank.ir.memory import Variable, load, stack, store
from wavetank.ir.operations import mask_bits
from wavetank.ir.types import boolean, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.targets import WAVE_SIZE

_INVARIANT = "invariant"


def invariant(scalar: Value) -> Value:
    """The same, marked as made outside the loops."""
    return scalar.made_by(_INVARIANT)


def is_invariant(scalar: Value) -> bool:
    return not scalar.number or scalar.origin == (_INVARIANT,)


class Strip:
    """Code goes into the loop from now until `close`. It skips chunks that `enabled` leaves out."""

    def __init__(self, enabled: Value) -> None:
        self._enabled = enabled
        self._before = current().set_aside()
        self._end_of_body: Section = []
        self._after: Section = []
        self._names = current().names
        self._loop = ExitStack()
        #: The chunk's first lane, and its part of EXEC.
        self.first = self._loop.enter_context(counting(WAVE_SIZE, CHUNK))
        self.bits = self.part_of(enabled)
        self._loop.enter_context(when(self.bits != 0, likely=True))
        self.is_full = self.bits == -1
        self._buffers: dict[str, Value] = {}

    @property
    def active(self) -> Value:
        return self.bits.view(boolean, CHUNK)

    def part_of(self, mask: Value) -> Value:
        return (mask >> self.first).to(u64.resized(CHUNK))

    def close(self) -> None:
        current().emit(self._end_of_body)
        self._loop.close()
        current().emit(self._after)

    def before(self) -> AbstractContextManager[None]:
        return current().within(self._before)

    def after(self) -> AbstractContextManager[None]:
        return current().within(self._after)

    def began_before(self, value: Value) -> bool:
        return value.number > self._names

    def gathered(self, flags: Value) -> Value:
        """The whole wave's mask of the active lanes that have a flag, for after the loop."""
        with self.before():
            total = Variable(constant(0, u64))
        with current().within(self._end_of_body):
            total.set(total.get() | mask_bits(flags).to(u64) << self.first)
        with self.after():
            return total.get() & self._enabled

    def passed_on(self, value: Value, later: "Strip") -> Value:
        """A value of this loop's, for the same chunk in a later one."""
        size = max(value.type.size * max(value.lanes, 1), CHUNK)
        if value.name not in self._buffers:
            self._buffers[value.name] = buffer = stack(size * WAVE_SIZE // CHUNK)
            with current().within(self._end_of_body):
                store(buffer + self.first * (size // CHUNK), value)
        place = self._buffers[value.name] + later.first * (size // CHUNK)
        return load(place, value.type, value.lanes)
