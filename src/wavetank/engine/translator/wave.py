"""The wave and the lanes that semantics see while a trace is made."""

from collections.abc import Iterator, Sequence

from wavetank.engine.handlers.accesses import CHUNK, holds_span
from wavetank.engine.handlers.lanes import HandlerLanes
from wavetank.engine.handlers.wave import HandlerWave
from wavetank.engine.translator.accesses import StripAccess
from wavetank.engine.translator.addresses import Addresses
from wavetank.engine.translator.effects import dwords_of
from wavetank.engine.translator.guards import Guards
from wavetank.engine.translator.scalars import Scalars
from wavetank.engine.translator.scattered import load_for_scalar_unit
from wavetank.engine.translator.site import TESTED_PAIRS, Site, SiteFrame
from wavetank.engine.translator.vectors import LOADED, Vectors
from wavetank.ir.control import when
from wavetank.ir.memory import Variable, load
from wavetank.ir.operations import deinterleave
from wavetank.ir.types import Type, boolean, f32, u32, u64
from wavetank.ir.values import Value, constant, opaque
from wavetank.isa.machine import Access, Lanes
from wavetank.isa.operands import Operand, Place


class ScalarWave(HandlerWave):
    """For a scalar instruction. If it is `late`, so are its results."""

    def __init__(
        self, frame: SiteFrame, site: Site, scalars: Scalars, *, late: bool = False
    ) -> None:
        super().__init__(frame)
        self.frame, self.site, self.scalars, self._late = frame, site, scalars, late

    def read(self, operand: Operand, type: Type) -> Value:
        registers = self.site.registers(operand, dwords_of(type))
        if not registers:
            bits = self.site.slots[operand.slot].constant % (1 << 64) >> 32 * operand.step
            return constant(bits, type.unsigned).view(type)
        value = self.scalars.read(registers)
        return (value == 0 if operand in TESTED_PAIRS else value).to(type.unsigned).view(type)

    def write(self, operand: Operand, value: Value) -> None:
        registers = self.site.registers(operand, dwords_of(value.type, value.lanes))
        self.scalars.write(registers, value, late=self._late)

    def scalar_unit(self) -> Lanes:
        return _ScalarUnit(self._frame, constant(0, u64), 1, None)


class _ScalarUnit(HandlerLanes):
    _frame: SiteFrame

    def load(self, access: Access) -> list[Value]:
        region = self._frame.cached_region(write=False)
        offset = access.address - region.start
        place = Variable(region.host + offset)
        with when(~holds_span(offset, access.size, region.size), likely=False):
            place.set(load_for_scalar_unit(self._frame, access))
        return deinterleave(load(place.get(), u32, access.size // 4), access.size // 4)


class StripWave(ScalarWave):
    """For a vector instruction, within the open strip.

    Its accesses expect `strides`. What it loads is best kept as 64-bit values if it `loads_pairs`.
    """

    def __init__(
        self,
        frame: SiteFrame,
        site: Site,
        scalars: Scalars,
        vectors: Vectors,
        addresses: Addresses,
        guards: Guards,
        strides: Sequence[int] | None,
        *,
        loads_pairs: bool,
    ) -> None:
        super().__init__(frame, site, scalars)
        self.vectors, self.addresses = vectors, addresses
        self.guards, self.strides, self.loads_pairs = guards, strides, loads_pairs
        #: The flags that the instruction makes a mask of.
        self.collected: Value

    def write(self, operand: Operand, value: Value) -> None:
        registers = self.site.registers(operand, 2)
        self.scalars.write_mask(registers, self.vectors.strip, self.collected)

    def lanes(self, *, bulky: bool = False) -> Iterator[Lanes]:
        yield _StripLanes(self)


class _StripLanes(HandlerLanes):
    def __init__(self, wave: StripWave) -> None:
        super().__init__(wave.frame, wave.vectors.strip.first, CHUNK, None)
        self._wave, self._site, self._vectors = wave, wave.site, wave.vectors

    def read(self, operand: Operand, type: Type) -> Value:
        if operand.place is not Place.VECTOR:
            return self._wave.read(operand, type).broadcast(CHUNK)
        value = self._vectors.read(self._site.registers(operand, dwords_of(type)))
        return value.to(type.unsigned).view(type)

    def isolated(self, bits: Value) -> Value:
        if bits.origin == (LOADED,):
            return bits
        return opaque(bits.view(f32.resized(bits.type.bits))).view(bits.type)

    def write(self, operand: Operand, value: Value) -> None:
        registers = self._site.registers(operand, dwords_of(value.type))
        self._vectors.write(registers, value.broadcast(CHUNK))

    def flags(self, operand: Operand) -> Value:
        strip, registers = self._vectors.strip, self._site.registers(operand, 2)
        if not registers or operand in TESTED_PAIRS:
            return strip.part_of(self._wave.read(operand, u64)).view(boolean, CHUNK)
        flags = self._wave.scalars.flags(registers)
        assert flags
        return flags(strip)

    def collect(self, mask: Variable, flags: Value) -> None:
        self._wave.collected = flags

    def load(self, access: Access) -> list[Value]:
        in_pairs = self._wave.loads_pairs and access.size % 8 == 0
        units = self._access_in(access, in_pairs).load(self._strides(access.size, 0))
        if in_pairs:
            return [half for unit in units for half in self._vectors.cut(unit)]
        return [unit.to(u32).made_by(LOADED) for unit in units]

    def store(self, access: Access, dwords: Sequence[Value]) -> None:
        pairs = list(zip(dwords[::2], dwords[1::2], strict=False))
        in_pairs = access.size % 8 == 0 and all(self._vectors.is_cut(*pair) for pair in pairs)
        if in_pairs:
            units = [self._vectors.pair(*pair) for pair in pairs]
        else:
            units = [dword.bits.to(_unit(access)).broadcast(CHUNK) for dword in dwords]
        self._access_in(access, in_pairs).store(units, self._strides(access.size))

    def _strides(self, *guesses: int) -> Sequence[int]:
        return guesses if self._wave.strides is None else self._wave.strides

    def _access_in(self, access: Access, pairs: bool) -> StripAccess:
        wave = self._wave
        unit = u64 if pairs else _unit(access)
        return StripAccess(wave.frame, wave.vectors, wave.addresses, wave.guards, access, unit)


def _unit(access: Access) -> Type:
    return u32.resized(min(8 * access.size, 32))
