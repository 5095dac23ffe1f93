"""Learns what a form reads, writes and needs, by watching its semantics emit code."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.handlers.frame import Frame, build_handler
from wavetank.engine.handlers.lanes import HandlerLanes
from wavetank.engine.handlers.wave import HandlerWave
from wavetank.ir.function import current
from wavetank.ir.memory import Variable
from wavetank.ir.types import Type, u32, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.machine import Access, Lanes, Space
from wavetank.isa.operands import EXEC, Operand, Place
from wavetank.isa.registry import Form
from wavetank.isa.targets import WAVE_SIZE

#: The most registers that semantics reach from one address: a matrix instruction's result.
_REACH = 32


@dataclass
class Effects:
    """Operands come with their sizes in dwords."""

    #: Scalars, and the active lanes of vector registers.
    reads: dict[Operand, int] = field(default_factory=dict)
    #: Scalar pairs of which each active lane reads its own bit.
    flags: dict[Operand, int] = field(default_factory=dict)
    #: Vector registers of which any lane may be read.
    whole_reads: dict[Operand, int] = field(default_factory=dict)
    #: What is sure to be replaced: scalars, and the active lanes of vector registers.
    writes: dict[Operand, int] = field(default_factory=dict)
    #: It finds registers by numbers that are known only when it runs.
    is_indexed: bool = False
    loads: set[Space] = field(default_factory=set)
    stores: set[Space] = field(default_factory=set)
    is_vector: bool = False
    #: Whether a trace can hold it.
    fits: bool = True
    #: The wave may leave the trace here, and may go on: at the next instruction, at this distance,
    #: or anywhere.
    leaves: bool = False
    continues: bool = True
    branch: Operand | None = None
    jumps: bool = False

    def note(self, kind: dict[Operand, int], operand: Operand, dwords: int) -> None:
        if operand.displacement is None:
            kind[operand] = max(kind.get(operand, 0), dwords)
        else:
            self.is_indexed, self.fits = True, False


def dwords_of(type: Type, lanes: int = 0) -> int:
    return max(type.bits // 32, 1) * max(lanes, 1)


@functools.cache
def effects_of(form: Form) -> Effects:
    effects = Effects()
    build_handler(lambda frame: form.emit(_WatchedWave(frame, effects)))
    if effects.leaves and (effects.writes or effects.is_vector):
        effects.fits = False
    return effects


def _is_unconditional() -> bool:
    return not current().nesting


def _for_handlers(method: Callable[..., Any]) -> Any:
    """The same method, of an instruction that traces leave to its handler."""

    def noted(self: "_WatchedWave | _WatchedLanes", *arguments: Any, **keywords: Any) -> Any:
        self.effects.fits = False
        return method(self, *arguments, **keywords)

    return noted


class _WatchedWave(HandlerWave):
    def __init__(self, frame: Frame, effects: Effects) -> None:
        super().__init__(frame)
        self.effects = effects
        self._collects = False

    def read(self, operand: Operand, type: Type) -> Value:
        self.effects.note(self.effects.reads, operand, dwords_of(type))
        return super().read(operand, type)

    def write(self, operand: Operand, value: Value) -> None:
        effects = self.effects
        effects.fits &= _is_unconditional() and (self._collects or not effects.is_vector)
        kind = effects.writes if _is_unconditional() else effects.reads
        effects.note(kind, operand, dwords_of(value.type, value.lanes))

    def lanes(self, *, bulky: bool = False) -> Iterator[Lanes]:
        effects = self.effects
        effects.fits &= _is_unconditional() and not effects.is_vector
        effects.is_vector = True
        effects.note(effects.flags, EXEC, 2)
        yield (lanes := _WatchedLanes(self._frame, CHUNK, effects))
        self._collects = lanes.collects

    def all_lanes(self) -> Lanes:
        self.effects.fits = False
        return _WatchedLanes(self._frame, WAVE_SIZE, self.effects)

    def scalar_unit(self) -> Lanes:
        self.effects.fits &= not self.effects.is_vector
        return _WatchedLanes(self._frame, 1, self.effects)

    def register_address(self, operand: Operand) -> Value:
        self.effects.fits = False
        self.effects.note(self.effects.whole_reads, operand, _REACH)
        return super().register_address(operand)

    def branch(self, dwords: Operand, *, backward: bool) -> None:
        self._leave()
        self.effects.branch = dwords

    def jump(self, pc: Value) -> None:
        self._leave()
        self.effects.jumps, self.effects.fits = True, False

    def end(self) -> None:
        self._leave()

    def barrier(self) -> None:
        self.effects.leaves = True

    def _leave(self) -> None:
        self.effects.leaves = True
        self.effects.continues &= not _is_unconditional()

    state, set_state = _for_handlers(HandlerWave.state), _for_handlers(HandlerWave.set_state)
    cycles, stall = _for_handlers(HandlerWave.cycles), _for_handlers(HandlerWave.stall)
    wait, stop = _for_handlers(HandlerWave.wait), _for_handlers(HandlerWave.stop)
    fence, interrupt = _for_handlers(HandlerWave.fence), _for_handlers(HandlerWave.interrupt)
    placement = _for_handlers(HandlerWave.placement)
    nanoseconds = _for_handlers(HandlerWave.nanoseconds)
    polled_clock = _for_handlers(HandlerWave.polled_clock)
    before_lock = _for_handlers(HandlerWave.before_lock)
    refresh_code = _for_handlers(HandlerWave.refresh_code)
    update_global_sync = _for_handlers(HandlerWave.update_global_sync)


class _WatchedLanes(HandlerLanes):
    def __init__(self, frame: Frame, width: int, effects: Effects) -> None:
        super().__init__(frame, constant(0, u64), width, None)
        self.effects = effects
        self.collects = False

    def read(self, operand: Operand, type: Type) -> Value:
        effects = self._in_straight_code()
        effects.fits &= self.width == CHUNK
        is_whole = operand.place is Place.VECTOR and self.width != CHUNK
        effects.note(effects.whole_reads if is_whole else effects.reads, operand, dwords_of(type))
        return super().read(operand, type)

    def write(self, operand: Operand, value: Value) -> None:
        effects = self._in_straight_code()
        if self.width == CHUNK and self._mask is None and _is_unconditional():
            effects.note(effects.writes, operand, dwords_of(value.type))

    def flags(self, operand: Operand) -> Value:
        self._in_straight_code().note(self.effects.flags, operand, 2)
        return super().flags(operand)

    def collect(self, mask: Variable, flags: Value) -> None:
        self._in_straight_code()
        self.collects = True

    def load(self, access: Access) -> list[Value]:
        effects = self._in_straight_code()
        effects.loads.add(access.space)
        if self.width == 1:
            effects.fits &= access.space is Space.GLOBAL
        return [constant(0, u32).broadcast(self.width)] * access.dwords

    def store(self, access: Access, dwords: Sequence[Value]) -> None:
        effects = self._in_straight_code()
        effects.stores.add(access.space)
        effects.fits &= self.width == CHUNK and not effects.loads

    only, update = _for_handlers(HandlerLanes.only), _for_handlers(HandlerLanes.update)
    polled = _for_handlers(HandlerLanes.polled)

    def _in_straight_code(self) -> Effects:
        """What is made under a condition, or in another rounding mode, cannot outlast that."""
        self.effects.fits &= _is_unconditional() and current().rounds_to_nearest
        return self.effects
