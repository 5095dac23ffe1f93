"""A wave whose registers are the taints of the real one's."""

from collections.abc import Callable, Iterator
from typing import cast

from wavetank.checks.bystander import Bystander, BystanderLanes
from wavetank.checks.geometry import REGISTERS_OFFSET
from wavetank.checks.handlers import scene_of
from wavetank.checks.options import Checking
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.handlers.lanes import HandlerLanes
from wavetank.ir.memory import load, store
from wavetank.ir.types import Type, boolean, u32, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.operands import EXEC, EXECZ, LDS_DIRECT, M0, VCC, VCCZ, Operand, Place


class _TaintFrame(Frame):
    def __init__(self, frame: Frame) -> None:
        vars(self).update(vars(frame), _hoisted={})
        self._real = frame

    def register(self, operand: Operand) -> Value:
        offset = self._real.register(operand).to(u64) - self.wave.address.to(u64)
        return self.wave.instrument + (offset + REGISTERS_OFFSET)

    def scalar(self, operand: Operand, type: Type) -> Value:
        if operand == VCCZ:
            taint = self.scalar(VCC, u64)
            is_open = (taint != 0) & (self._real.scalar(VCC, u64) & ~taint == 0)
            return is_open.to(type.unsigned).view(type)
        if operand in (EXEC, EXECZ, LDS_DIRECT) or operand.place is Place.IMMEDIATE:
            return constant(0, type.unsigned).view(type)
        return load(self.register(operand), type)


class TaintLanes(BystanderLanes):
    wave: "TaintWave"

    @property
    def taints(self) -> HandlerLanes:
        return HandlerLanes(self.wave.shadow, self.first, self.width, self.active)

    @property
    def values(self) -> BystanderLanes:
        return BystanderLanes(self.wave.real, self.first, self.width, self.active)

    def read(self, operand: Operand, type: Type) -> Value:
        return (self.values if self.wave.steers(operand) else self.taints).read(operand, type)

    def flags(self, operand: Operand) -> Value:
        return (self.values if self.wave.steers(operand) else self.taints).flags(operand)

    def write(self, operand: Operand, value: Value) -> None:
        self.taints.write(operand, value)


class TaintWave(Bystander):
    """Operands that `steers` picks are read for their values: they say where the taints go."""

    lanes_type = TaintLanes

    def __init__(self, checking: Checking, frame: Frame) -> None:
        super().__init__(frame)
        self.on = scene_of(checking, frame)
        self.real = Bystander(frame)
        self.shadow = _TaintFrame(frame)
        self.steers: Callable[[Operand], bool] = steers_always

    def each_lanes(self) -> Iterator[TaintLanes]:
        return cast(Iterator[TaintLanes], self.lanes())

    def read(self, operand: Operand, type: Type) -> Value:
        return (self.frame if self.steers(operand) else self.shadow).scalar(operand, type)

    def write(self, operand: Operand, value: Value) -> None:
        store(self.shadow.register(operand), value.to(u32) if value.type == boolean else value)

    def register_address(self, operand: Operand) -> Value:
        return (self.frame if self.steers(operand) else self.shadow).register(operand)


def steers_always(operand: Operand) -> bool:
    return operand.place is Place.IMMEDIATE or operand in (EXEC, M0)
