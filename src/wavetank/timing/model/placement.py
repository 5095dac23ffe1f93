"""Gives a wave's requests the physical addresses that the caches and channels see."""

from ctypes import sizeof

from wavetank.ir.control import block, call, counting, loop, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import maximum, minimum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.apertures import SCRATCH_BASE
from wavetank.timing.model.common import dispatch_of, item, kernel_of
from wavetank.timing.state import FAR, SCRATCH_PHYSICAL, SEGMENT_WAYS, SEGMENTS, Simd, TimedWave

#: Segments are kept in sets, by the address's bits from here up.
_REGION_BITS = 21


class Placer:
    """`ready` is raised to the cycle at which each address's page is there."""

    def __init__(self, model: View, wave: View, ready: Variable) -> None:
        self._model, self._wave, self._ready = model, wave, ready
        #: The virtual addresses that are placed as the last was, and what that adds to them.
        self._start, self._size, self._shift = (Variable(constant(0, u64)) for _ in range(3))

    def line(self, address: Value, line_size: Value) -> Value:
        with when(address - self._start.get() >= self._size.get()):
            self._find(address)
        return (address & ~FAR) + self._shift.get() & (-line_size | FAR)

    def _find(self, address: Value) -> None:
        model, kernel = self._model, kernel_of(self._wave)
        with block() as found:
            with when(address >= SCRATCH_BASE, likely=False):
                first_wave = item(Simd, model.simds, constant(0, u64)).waves
                slot = (self._wave.address.to(u64) - first_wave.to(u64)) // sizeof(TimedWave)
                own = slot * dispatch_of(kernel).part("plan").scratch_size
                self._start.set(SCRATCH_BASE)
                self._size.set(-SCRATCH_BASE)
                self._shift.set(own + (SCRATCH_PHYSICAL - SCRATCH_BASE))
                found.leave()
            first = (address >> _REGION_BITS) * SEGMENT_WAYS % SEGMENTS
            with loop():
                with counting(SEGMENT_WAYS) as way:
                    segment = kernel.part("segments", first + way)
                    with when(address - segment.start < segment.size):
                        self._use(segment, address, is_first=way == 0)
                        found.leave()
                call(model.part("routines").map_segment, u32, kernel.number, address, first)

    def _use(self, segment: View, address: Value, is_first: Value) -> None:
        """One that is not the first of its set may be partly hidden by a newer one."""
        self._ready.set(maximum(self._ready.get(), segment.ready))
        region = address & -(1 << _REGION_BITS)
        self._start.set(start := maximum(segment.start, region))
        end = minimum(segment.start + segment.size, region + (1 << _REGION_BITS))
        self._size.set(select(is_first, end - start, 0))
        self._shift.set(segment.physical - (segment.start & ~FAR))
