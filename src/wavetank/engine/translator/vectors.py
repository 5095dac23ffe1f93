"""A trace's vector registers, over a stretch in which EXEC stays the same.

They are values of the host. A register goes back to the wave's memory when it has its last value of
the stretch, and only if something may read that. Inactive lanes compute whatever comes out.
"""

from wavetank.engine.geometry import VGPRS_OFFSET
from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.state import ROW_SIZE
from wavetank.engine.translator.liveness import Live
from wavetank.engine.translator.site import FIRST_VECTOR
from wavetank.engine.translator.strip import Strip, is_invariant
from wavetank.ir.control import block, when
from wavetank.ir.halves import halves
from wavetank.ir.memory import load, store
from wavetank.ir.operations import join, split
from wavetank.ir.origins import original
from wavetank.ir.types import u32
from wavetank.ir.values import Value, select

#: The origin of a value that comes straight from memory.
LOADED = "loaded"


def row_of(trace: Frame, strip: Strip, number: int) -> Value:
    """Where the wave has a chunk of a register."""
    chunk = trace.wave.address + strip.first * 4
    return chunk + (VGPRS_OFFSET + number * ROW_SIZE)


class Vectors:
    def __init__(self, trace: Frame) -> None:
        self._trace = trace
        self._strips: list[Strip] = []
        #: The registers whose next values are to go back to the wave, and how.
        self.wanted = Live()
        self._values: dict[int, Value] = {}
        #: By the names of their halves: 64-bit values, and whether those were cut out of them.
        self._wholes: dict[tuple[str, str], tuple[Value, bool]] = {}
        #: By register, the name of the value that the wave's memory has.
        self._stored: dict[int, str] = {}
        self._inputs: dict[str, int] = {}
        self._to_blend: dict[int, Value] = {}
        #: What the present strip has of earlier ones' values, and of pairs.
        self._here: dict[str | tuple[str, str], Value] = {}

    @property
    def strip(self) -> Strip:
        return self._strips[-1]

    def open(self, enabled: Value) -> Strip:
        self._strips.append(Strip(enabled))
        return self.strip

    def close(self) -> None:
        if self._to_blend:
            self._blend()
        self.strip.close()
        self._to_blend, self._here = {}, {}

    def read(self, registers: range) -> Value:
        dwords = [self._value(number) for number in registers]
        if len(dwords) == 1:
            return self.here(dwords[0])
        return self.pair(*dwords)

    def pair(self, low: Value, high: Value) -> Value:
        key = _names(low, high)
        whole, was_cut = self._wholes.get(key, (None, False))
        if whole is not None and was_cut:
            return self.here(whole)
        if key not in self._here:
            joined = join(self.here(low), self.here(high))
            self._here[key] = joined if whole is None else joined.made_by(*joined.origin, whole)
        return self._here[key]

    def input_with(self, value: Value) -> int | None:
        """The register that had this value when the stretch began."""
        return self._inputs.get(original(value).name)

    def whole_of(self, low: Value, high: Value) -> Value | None:
        """The 64-bit value that has these halves, if some strip of the stretch has made it."""
        return self._wholes.get(_names(low, high), (None, False))[0]

    def is_cut(self, low: Value, high: Value) -> bool:
        """Whether these were cut out of a 64-bit value, so that `pair` costs nothing."""
        return self._wholes.get(_names(low, high), (None, False))[1]

    def cut(self, whole: Value) -> tuple[Value, Value]:
        low, high = split(whole)
        self._wholes[low.name, high.name] = whole.bits, True
        return low, high

    def write(self, registers: range, value: Value) -> None:
        if len(registers) == 1:
            dwords: tuple[Value, ...] = (value.view(u32),)
        elif value.type.is_float:
            dwords = self.cut(value)
        else:
            dwords = halves(value)
            self._wholes.setdefault(_names(*dwords), (value.bits, False))
        for number, dword in zip(registers, dwords, strict=True):
            self._values[number] = dword
            if not self.wanted.active >> FIRST_VECTOR + number & 1:
                continue
            if self.wanted.inactive >> FIRST_VECTOR + number & 1:
                self._to_blend[number] = dword
            else:
                self._store(number, dword)

    def here(self, value: Value) -> Value:
        """A value that any strip of the stretch has made, for use in the present one."""
        if not value.number or self.strip.began_before(value):
            return value
        first = original(value)
        if first.name not in self._here:
            self._here[first.name] = self._fetch(first).made_by("same", first)
        return self._here[first.name].view(value.type)

    def in_branch(self, value: Value) -> Value:
        """As `here`, for code that not every chunk runs, and whose values later code cannot use."""
        known = self._here.copy()
        value, self._here = self.here(value), known
        return value

    def _fetch(self, value: Value) -> Value:
        if value.origin[:1] == ("splat",) and is_invariant(value.origin[1]):
            scalar: Value = value.origin[1]
            return scalar.view(value.type).broadcast(CHUNK)
        for number, name in self._stored.items():
            if name == value.name:
                return load(self._row(number), value.type, CHUNK)
        maker = next(strip for strip in reversed(self._strips) if strip.began_before(value))
        return maker.passed_on(value, self.strip)

    def _value(self, number: int) -> Value:
        if number not in self._values:
            self._values[number] = value = load(self._row(number), u32, CHUNK).made_by(LOADED)
            self._stored[number], self._inputs[value.name] = value.name, number
        return self._values[number]

    def _row(self, number: int) -> Value:
        return row_of(self._trace, self.strip, number)

    def _store(self, number: int, value: Value) -> None:
        store(self._row(number), value)
        self._stored[number] = original(value).name

    def _blend(self) -> None:
        with block() as done:
            with when(self.strip.is_full, likely=True):
                for number, value in self._to_blend.items():
                    self._store(number, value)
                done.leave()
            active = self.strip.active
            for number, value in self._to_blend.items():
                row = self._row(number)
                store(row, select(active, value, load(row, u32, CHUNK)))


def _names(low: Value, high: Value) -> tuple[str, str]:
    return original(low).name, original(high).name
