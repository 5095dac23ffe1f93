"""A run of instructions as one loop over a wave's chunks of lanes.

Its scalar instructions go before that loop, in their order. The masks that vector instructions
make are whole only after it, and so are vector registers in memory.
"""

from collections.abc import Collection
from contextlib import AbstractContextManager, ExitStack, nullcontext

from wavetank.engine.geometry import VGPRS_OFFSET
from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.state import ROW_SIZE
from wavetank.engine.translator.accesses import Chunk
from wavetank.engine.translator.addresses import Displaced
from wavetank.engine.translator.site import Misfit, Site
from wavetank.ir.control import block, counting, when
from wavetank.ir.function import Section, current
from wavetank.ir.memory import Variable, load, store
from wavetank.ir.operations import join, mask_bits, split
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.machine import Space
from wavetank.isa.operands import EXEC
from wavetank.isa.targets import WAVE_SIZE

_EXEC = range(EXEC.slot, EXEC.slot + 2)


class Strip:
    """It opens its loop at its first vector instruction."""

    def __init__(self, trace: Frame) -> None:
        self._trace = trace
        self._loop = ExitStack()
        self._before: Section | None = None
        self.chunk: Chunk
        self._enabled: Value
        self._nesting = 0
        #: By number: the vector registers' present values, and the pairs that are known whole.
        self._dwords: dict[int, Value] = {}
        self._pairs: dict[tuple[str, str], Value] = {}
        self._written: dict[int, None] = {}
        #: The vector registers whose values come from before the strip.
        self.inputs: set[int] = set()
        #: This chunk's part of each mask that has been made, by its scalar registers.
        self._masks: dict[range, Value] = {}
        #: Each access so far: its instruction, whether it is in the LDS, and whether it writes.
        self._accesses: set[tuple[int, bool, bool]] = set()

    @property
    def is_open(self) -> bool:
        return self._before is not None

    def open(self) -> None:
        if self.has_changed(_EXEC):
            raise Misfit
        if self.is_open:
            return
        self._enabled = self._trace.scalar(EXEC, u64)
        self._before = current().set_aside()
        first = self._loop.enter_context(counting(WAVE_SIZE, CHUNK))
        bits = (self._enabled >> first).to(u64.resized(CHUNK))
        self._loop.enter_context(when(bits != 0, likely=True))
        self.chunk, self._nesting = Chunk(first, bits), current().nesting

    def close(self, needed: Collection[int] | None = None) -> None:
        """`needed` has the vector registers that anything will read, if that is known."""
        if not self.is_open:
            return
        totals = {}
        for registers, flags in self._masks.items():
            with self.before_loop():
                totals[registers] = total = Variable(constant(0, u64))
            total.set(total.get() | mask_bits(flags).to(u64) << self.chunk.first)
        self._write_back([it for it in self._written if needed is None or it in needed])
        self._loop.close()
        for registers, total in totals.items():
            place = self._trace.wave.address_of("sgprs", registers.start)
            store(place, total.get() & self._enabled)

    def before_loop(self) -> AbstractContextManager[None]:
        return nullcontext() if self._before is None else current().within(self._before)

    def require_straight_code(self) -> None:
        """A value that is made under a condition could not be used after it."""
        if current().nesting != self._nesting or not current().rounds_to_nearest:
            raise Misfit

    def has_changed(self, scalars: range) -> bool:
        return any(number in registers for registers in self._masks for number in scalars)

    def require_whole(self, scalars: range, *, write: bool = False) -> None:
        changes_lanes = write and self.is_open and any(number in _EXEC for number in scalars)
        if changes_lanes or self.has_changed(scalars):
            raise Misfit

    def mask(self, scalars: range) -> Value | None:
        if scalars not in self._masks:
            self.require_whole(scalars)
        return self._masks.get(scalars)

    def set_mask(self, scalars: range, flags: Value) -> None:
        self.mask(scalars)
        self._masks[scalars] = flags

    def note_access(self, site: Site, space: Space, *, write: bool) -> None:
        """One chunk does all its instructions before the next, which a store could tell."""
        places = {Space.LDS: [True], Space.FLAT: [True, False]}.get(space, [False])
        for other, in_lds, writes in self._accesses:
            if other != site.number and in_lds in places and (write or writes):
                raise Misfit
        if not site.is_scalar:
            self._accesses |= {(site.number, in_lds, write) for in_lds in places}

    def read(self, registers: range) -> Displaced:
        self.require_straight_code()
        low, *high = map(self._dword, registers)
        if not high:
            return Displaced(low, low, None)
        key = low.name, high[0].name
        if key not in self._pairs:
            self._pairs[key] = join(low, high[0])
        return Displaced(self._pairs[key], low, high[0])

    def write(self, registers: range, value: Value) -> None:
        self.require_straight_code()
        dwords = split(value) if value.type.bits == 64 else (value.view(u32),)
        if len(dwords) == 2:
            self._pairs[dwords[0].name, dwords[1].name] = value.view(u64)
        self._dwords |= zip(registers, dwords, strict=True)
        self._written |= dict.fromkeys(registers)

    def _dword(self, number: int) -> Value:
        if number not in self._dwords:
            self._dwords[number] = load(self._row(number), u32, CHUNK)
            self.inputs.add(number)
        return self._dwords[number]

    def _row(self, number: int) -> Value:
        return self._trace.wave.address + self.chunk.first * 4 + (VGPRS_OFFSET + number * ROW_SIZE)

    def _write_back(self, numbers: list[int]) -> None:
        """Until now, inactive lanes have had whatever came out."""
        if not numbers:
            return
        with block() as done:
            with when(self.chunk.is_full, likely=True):
                for number in numbers:
                    store(self._row(number), self._dwords[number])
                done.leave()
            active = self.chunk.active
            for number in numbers:
                row = self._row(number)
                store(row, select(active, self._dwords[number], load(row, u32, CHUNK)))
