"""One instruction of a trace, whose operands are known when it is compiled."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.handlers.records import dwords_into_wave
from wavetank.ir.memory import View
from wavetank.ir.types import Type, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.operands import EXEC, EXECZ, VCC, VCCZ, Operand, Place, Slot
from wavetank.isa.registry import Form

_PAIRS = {VCCZ: VCC, EXECZ: EXEC}


class Misfit(Exception):
    """The instruction cannot join the strip that is being made."""


class Site(NamedTuple):
    #: In bytes and in instructions, from the start of the code that is translated.
    offset: int
    number: int
    size: int
    is_scalar: bool
    form: Form
    slots: list[Slot]

    def registers(self, operand: Operand, dwords: int = 1) -> range:
        """The numbers of an operand's vector or scalar registers. A constant has none."""
        if operand.displacement is not None:
            raise Misfit
        if operand in _PAIRS:
            operand, dwords = _PAIRS[operand], 2
        fixed = operand.place is Place.FIXED
        first = operand.slot if fixed else self.slots[operand.slot].register
        if first is None:
            return range(0)
        return range(first + operand.step, first + operand.step + dwords)


class SiteFrame(Frame):
    """What a handler's frame would be at `site`, in a trace that began at `first`."""

    def __init__(self, trace: Frame, first: Site, site: Site) -> None:
        record = trace.record.address + (site.offset - first.offset) * RECORD_BYTES_PER_CODE_BYTE
        count = trace.count + (site.number - first.number)
        super().__init__(trace.wave.address, record, count, trace.undecoded, site.size, False)
        self.site, self._trace = site, trace

    def hoisted(self, key: Hashable, make: Callable[[], Value]) -> Value:
        return make()

    @property
    def worker(self) -> View:
        return self._trace.worker

    def _register_in(self, slot: int) -> Value:
        return constant(dwords_into_wave(self.site.slots[slot]), u64)

    def _constant_in(self, slot: int, dword: int, type: Type) -> Value:
        return constant(self.site.slots[slot].constant % (1 << 64) >> 32 * dword, type)

    def scalar(self, operand: Operand, type: Type) -> Value:
        is_constant = operand.displacement is None and not self.site.registers(operand)
        if is_constant and operand.step <= 1:
            return self._constant_in(operand.slot, operand.step, type.unsigned).view(type)
        return super().scalar(operand, type)
