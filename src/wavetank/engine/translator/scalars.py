"""A trace's scalar registers, as values of the host that go back to the wave when it leaves.

Scalar instructions run before the strip that they stand in. A mask that the strip makes is whole
only after it, so whatever reads one is *late*, and runs there.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from operator import and_, or_, xor
from typing import NamedTuple

from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.translator.site import as_set
from wavetank.engine.translator.strip import Strip, invariant, is_invariant
from wavetank.ir.memory import load, store
from wavetank.ir.operations import join, split
from wavetank.ir.types import boolean, u32, u64
from wavetank.ir.values import Value

_LOGIC = {"and": and_, "or": or_, "xor": xor}

#: Emits a chunk's part of a mask, as booleans that are right for its active lanes.
Flags = Callable[[Strip], Value]


class _Dword(NamedTuple):
    """A register's part of a u32 or a u64, which is emitted when it is first asked for."""

    whole: Callable[[], Value]
    half: int
    #: If it is of a mask that the open strip makes: the chunk's flags.
    flags: Value | None = None


class Scalars:
    def __init__(self, trace: Frame) -> None:
        self._trace = trace
        self._strip: Strip | None = None
        self._dwords: dict[int, _Dword] = {}
        #: Sets of registers: those that differ from the wave's memory, and those that are late.
        self._changed = self.late = 0
        #: By name, the masks that the open strip makes, as a chunk's flags.
        self._flags: dict[str, Value] = {}

    def enter(self, strip: Strip | None) -> None:
        """From now on this strip is open, or none."""
        self._strip, self.late, self._flags = strip, 0, {}

    def outside_strip(self, *, late: bool = False) -> AbstractContextManager[None]:
        if self._strip is None:
            return nullcontext()
        return self._strip.after() if late else self._strip.before()

    def read(self, registers: range) -> Value:
        missing = [number for number in registers if number not in self._dwords]
        if missing:
            with self.outside_strip():
                loaded = load(self._place(missing[0]), u32.resized(32 * len(missing)))
            self._keep(missing, lambda: loaded, None)
        late = bool(self.late & as_set(registers))
        with self.outside_strip(late=late):
            value = self._assemble(registers)
        return value if late else invariant(value)

    def write(self, registers: range, value: Value, *, late: bool) -> None:
        if value.lanes:
            type = u64 if value.lanes > 1 else u32
            parts, dwords = value.view(type, value.lanes * 4 // type.size), type.size // 4
            for index in range(parts.lanes):
                self.write(registers[index * dwords :][:dwords], parts[index], late=late)
        else:
            bits = value.to(u32) if value.type == boolean else value.bits
            self._change(registers, lambda: bits, None, late=late)

    def write_mask(self, registers: range, strip: Strip, flags: Value) -> None:
        self._change(registers, cache(partial(self._gather, strip, flags)), flags, late=True)

    def flags(self, registers: range) -> Flags | None:
        """None if the pair is late, unless it comes of masks by logic alone."""
        dword = self._of_one_pair(registers)
        if dword and (flags := dword.flags) is not None and self.late & as_set(registers):
            return lambda strip: flags
        return self._follow(self.read(registers))

    def flush(self, live: int) -> None:
        """Store those of a set of registers that have changed. A pair is stored as it is loaded."""
        wanted = self._changed & live
        for even in sorted({number & ~1 for number in self._dwords if wanted >> number & 1}):
            numbers = [number for number in (even, even + 1) if wanted >> number & 1]
            store(self._place(numbers[0]), self.read(range(numbers[0], numbers[-1] + 1)))

    def _follow(self, mask: Value) -> Flags | None:
        if is_invariant(mask):
            return lambda strip: strip.part_of(mask).view(boolean, CHUNK)
        if (flags := self._flags.get(mask.name)) is not None:
            return lambda strip: flags
        if mask.origin[:1] and mask.origin[0] in _LOGIC:
            logic, (left, right) = _LOGIC[mask.origin[0]], map(self._follow, mask.origin[1:])
            if left and right:
                return lambda strip: logic(left(strip), right(strip))
        return None

    def _gather(self, strip: Strip, flags: Value) -> Value:
        mask = strip.gathered(flags)
        if strip is self._strip:
            self._flags[mask.name] = flags
        return mask

    def _keep(
        self, numbers: Iterable[int], whole: Callable[[], Value], flags: Value | None
    ) -> None:
        self._dwords |= {number: _Dword(whole, i, flags) for i, number in enumerate(numbers)}

    def _change(
        self, registers: range, whole: Callable[[], Value], flags: Value | None, *, late: bool
    ) -> None:
        self._keep(registers, whole, flags)
        self._changed |= as_set(registers)
        self.late = self.late & ~as_set(registers) | as_set(registers) * late

    def _assemble(self, registers: range) -> Value:
        if (dword := self._of_one_pair(registers)) is not None:
            return dword.whole()
        low, *high = map(self._read_dword, registers)
        return join(low, high[0]) if high else low

    def _of_one_pair(self, registers: range) -> _Dword | None:
        low, high = (self._dwords.get(registers.start + index) for index in (0, 1))
        is_pair = len(registers) == 2 and low and high and low.whole is high.whole
        return low if is_pair else None

    def _read_dword(self, number: int) -> Value:
        dword = self._dwords[number]
        whole = dword.whole()
        return split(whole)[dword.half] if whole.type == u64 else whole

    def _place(self, number: int) -> Value:
        return self._trace.wave.address_of("sgprs", number)
