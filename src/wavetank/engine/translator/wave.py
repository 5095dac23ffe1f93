"""The wave and the lanes that semantics see while a strip is made."""

from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.handlers.lanes import HandlerLanes
from wavetank.engine.handlers.wave import HandlerWave
from wavetank.engine.translator.accesses import StripAccess
from wavetank.engine.translator.addresses import Displaced, Uniform
from wavetank.engine.translator.site import Misfit, SiteFrame
from wavetank.engine.translator.strip import Strip
from wavetank.ir.memory import Variable
from wavetank.ir.types import Type, boolean, f32, u64
from wavetank.ir.values import Value, constant, opaque
from wavetank.isa.machine import Access, Lanes, Wave
from wavetank.isa.operands import Operand, Place


def _misfit(*arguments: object, **keywords: object) -> NoReturn:
    raise Misfit


def _dwords(type: Type, lanes: int = 0) -> int:
    return max(type.bits // 32, 1) * max(lanes, 1)


class LoneWave(HandlerWave):
    """For a scalar instruction outside any loop, which can do all that its handler does."""

    def __init__(self, frame: SiteFrame) -> None:
        super().__init__(frame)
        #: The wave never runs another instruction.
        self.has_ended = False

    lanes = all_lanes = register_address = _misfit

    def barrier(self) -> None:
        self.may_leave = True
        super().barrier()

    def end(self) -> None:
        self.has_ended = True
        super().end()


class StripWave(Wave):
    """For an instruction of an open strip."""

    def __init__(self, frame: SiteFrame, strip: Strip) -> None:
        self._frame, self._site, self._strip = frame, frame.site, strip
        self._lanes: _StripLanes | None = None

    def read(self, operand: Operand, type: Type) -> Value:
        self._strip.require_whole(self._site.registers(operand, _dwords(type)))
        with self._strip.before_loop():
            return self._frame.scalar(operand, type)

    def write(self, operand: Operand, value: Value) -> None:
        registers = self._site.registers(operand, _dwords(value.type, value.lanes))
        if self._site.is_scalar:
            self._strip.require_whole(registers, write=True)
            HandlerWave(self._frame).write(operand, value)
        elif self._lanes and self._lanes.collected is not None:
            self._strip.set_mask(registers, self._lanes.collected)
        else:
            raise Misfit

    def lanes(self, *, bulky: bool = False) -> Iterator[Lanes]:
        self._strip.require_straight_code()
        if self._lanes or self._site.is_scalar:
            raise Misfit
        self._lanes = _StripLanes(self._frame, self._strip, self)
        yield self._lanes

    def scalar_unit(self) -> Lanes:
        if not self._site.is_scalar:
            raise Misfit
        return _ScalarUnit(self._frame, self._strip)

    def next_pc(self) -> Value:
        return HandlerWave(self._frame).next_pc()

    all_lanes = register_address = state = set_state = placement = _misfit
    cycles = nanoseconds = stall = polled_clock = branch = jump = barrier = wait = _misfit
    before_lock = end = stop = interrupt = refresh_code = fence = update_global_sync = _misfit


class _ScalarUnit(HandlerLanes):
    """Its loads go before the strip's loop, and so before that loop's stores."""

    def __init__(self, frame: SiteFrame, strip: Strip) -> None:
        super().__init__(frame, constant(0, u64), 1, None)
        self._site, self._strip = frame.site, strip

    def load(self, access: Access) -> list[Value]:
        self._strip.note_access(self._site, access.space, write=False)
        return super().load(access)

    store = update = polled = _misfit


class _StripLanes(HandlerLanes):
    def __init__(self, frame: SiteFrame, strip: Strip, wave: StripWave) -> None:
        super().__init__(frame, strip.chunk.first, CHUNK, strip.chunk.active)
        self._site, self._strip, self._wave = frame.site, strip, wave
        #: The flags that the instruction makes a mask of.
        self.collected: Value | None = None

    only = _misfit

    def read(self, operand: Operand, type: Type) -> Value:
        if operand.place is not Place.VECTOR:
            return Uniform(self._wave.read(operand, type), CHUNK)
        value = self._strip.read(self._site.registers(operand, _dwords(type)))
        return value if type == value.type else value.to(type.unsigned).view(type)

    def isolated(self, bits: Value) -> Value:
        return opaque(bits.view(f32.resized(bits.type.bits))).view(bits.type)

    def write(self, operand: Operand, value: Value) -> None:
        registers = self._site.registers(operand, _dwords(value.type))
        self._strip.write(registers, value.broadcast(CHUNK))

    def flags(self, operand: Operand) -> Value:
        if (made := self._strip.mask(self._site.registers(operand, 2))) is not None:
            return made
        bits = self._wave.read(operand, u64) >> self._first
        return bits.to(u64.resized(CHUNK)).view(boolean, CHUNK)

    def collect(self, mask: Variable, flags: Value) -> None:
        self._strip.require_straight_code()
        self.collected = flags

    def load(self, access: Access) -> list[Value]:
        quick = self._quick(access, write=False)
        return quick.load() if quick else super().load(access)

    def store(self, access: Access, dwords: Sequence[Value]) -> None:
        if quick := self._quick(access, write=True):
            quick.store(dwords)
        else:
            super().store(access, dwords)

    def update(self, access: Access, operation: Callable[..., Value], *operands: Value) -> Value:
        self._strip.note_access(self._site, access.space, write=True)
        return super().update(access, operation, *operands)

    def _quick(self, access: Access, *, write: bool) -> StripAccess | None:
        self._strip.require_straight_code()
        self._strip.note_access(self._site, access.space, write=write)
        address = access.address
        if isinstance(address, Displaced) and access.length is None and access.pitch is None:
            return StripAccess(self._frame, self._strip.chunk, access, address, write=write)
        return None
