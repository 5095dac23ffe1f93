"""A wave that goes through an instruction's semantics and changes nothing.

The checks learn from it which registers and which addresses an instruction uses, so they need no
table of opcodes.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto

from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.handlers.lanes import HandlerLanes
from wavetank.engine.handlers.wave import HandlerWave
from wavetank.ir.control import counting, when
from wavetank.ir.types import boolean, u32, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.machine import Access, Lanes, State
from wavetank.isa.operands import EXEC, Operand
from wavetank.isa.stops import FaultKind
from wavetank.isa.targets import WAVE_SIZE


class Use(Enum):
    LOAD = auto()
    STORE = auto()
    UPDATE = auto()


class BystanderLanes(HandlerLanes):
    """They read the real registers, and load zeros."""

    def __init__(self, wave: "Bystander", first: Value, width: int, mask: Value | None) -> None:
        super().__init__(wave.frame, first, width, mask)
        self.wave, self.first = wave, first
        #: Numbers the instruction's accesses.
        self.turns = itertools.count()

    def write(self, operand: Operand, value: Value) -> None:
        pass

    def load(self, access: Access) -> list[Value]:
        self.wave.notice(self, Use.LOAD, access, ())
        return [constant(0, u32).broadcast(self.width)] * access.dwords

    def store(self, access: Access, dwords: Sequence[Value]) -> None:
        self.wave.notice(self, Use.STORE, access, dwords)

    def update(self, access: Access, operation: Callable[..., Value], *operands: Value) -> Value:
        self.wave.notice(self, Use.UPDATE, access, ())
        return constant(0, u32.resized(8 * access.size)).broadcast(self.width)

    def polled(self, address: Value, value: Value) -> None:
        pass

    def taking_part(self, access: Access) -> Value:
        return self.active if access.length is None else self.active & (access.length != 0)


class Bystander(HandlerWave):
    lanes_type = BystanderLanes

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.frame = frame

    def notice(
        self, lanes: BystanderLanes, use: Use, access: Access, dwords: Sequence[Value]
    ) -> None:
        """Some lanes make an access."""

    def lanes(self, *, bulky: bool = False) -> Iterator[Lanes]:
        enabled = self.frame.scalar(EXEC, u64)
        with counting(WAVE_SIZE, CHUNK) as first:
            bits = (enabled >> first).to(u64.resized(CHUNK))
            with when(bits != 0):
                yield self.lanes_type(self, first, CHUNK, bits.view(boolean, CHUNK))

    def all_lanes(self) -> Lanes:
        return self.lanes_type(self, constant(0, u64), WAVE_SIZE, None)

    def scalar_unit(self) -> Lanes:
        return self.lanes_type(self, constant(0, u64), 1, None)

    def write(self, operand: Operand, value: Value) -> None:
        pass

    def set_state(self, state: State, value: Value) -> None:
        pass

    def stall(self, cycles: Value) -> None:
        pass

    def polled_clock(self) -> None:
        pass

    def branch(self, dwords: Operand, *, backward: bool) -> None:
        pass

    def jump(self, pc: Value) -> None:
        pass

    def barrier(self) -> None:
        pass

    def wait(self, *, retry: bool = False) -> None:
        pass

    def before_lock(self) -> None:
        pass

    def end(self) -> None:
        pass

    def stop(self, kind: FaultKind, code: Value) -> None:
        pass

    def interrupt(self, payload: Value) -> None:
        pass

    def refresh_code(self) -> None:
        pass

    def fence(self) -> None:
        pass

    def update_global_sync(self, resource: Value, operation: Callable[[Value], Value]) -> Value:
        return constant(0, u64)
