"""Checks a trace's LDS accesses before it begins, where their addresses are known by then.

That is so of a register that the trace starts with, plus a constant. Such an access is then a bare
load or store. A wave that fails a check takes the handlers instead.
"""

from wavetank.arithmetic import sign_extend
from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.translator.addresses import Address, is_evenly_spaced
from wavetank.engine.translator.strip import Strip
from wavetank.engine.translator.vectors import Vectors, row_of
from wavetank.ir.control import when
from wavetank.ir.function import current
from wavetank.ir.memory import load
from wavetank.ir.origins import literal
from wavetank.ir.types import i64, u32
from wavetank.ir.values import Value


class Guards:
    """Make it just before the trace's first strip opens, in which `enabled` is EXEC."""

    def __init__(self, trace: Frame, vectors: Vectors, enabled: Value) -> None:
        self._trace, self._vectors, self._enabled = trace, vectors, enabled
        self._section = current().set_aside()
        #: By register and stride, the bytes that are reached from its lane 0.
        self._reaches: dict[tuple[int, int], range] = {}
        self._places: dict[tuple[int, Strip], Value] = {}

    def locate(self, vectors: Vectors, address: Address, stride: int, span: int) -> Value | None:
        """Where lane 0 is, if that can be guarded."""
        number, step = vectors.input_with(address.low), literal(address.step)
        if vectors is not self._vectors or number is None or step is None:
            return None
        step = sign_extend(step, 32)
        reach = self._reaches.get((number, stride), range(step, step))
        self._reaches[number, stride] = range(min(reach.start, step), max(reach.stop, step + span))
        if (key := (number, vectors.strip)) not in self._places:
            self._places[key] = self._lds + vectors.here(address.low)[0].signed
        return self._places[key] + step

    @property
    def _lds(self) -> Value:
        return self._trace.hoisted("lds", lambda: self._trace.wave.part("lds").host)

    def close(self) -> None:
        if not self._reaches:
            return
        trace = self._trace
        with current().within(self._section):
            size, strip = trace.wave.part("lds").size.signed, Strip(self._enabled)
            for (number, stride), reach in self._reaches.items():
                lanes = load(row_of(trace, strip, number), u32, CHUNK)
                first = lanes[0].signed.to(i64)
                holds = is_evenly_spaced(strip, stride, lanes) & (first >= -reach.start)
                with when(~(holds & (first + reach.stop <= size)), likely=False):
                    trace.run(trace.record.address, executed=0, field="step")
            strip.close()
