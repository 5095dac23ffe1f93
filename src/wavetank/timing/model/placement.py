"""Gives a wave's requests the physical addresses that the caches and channels see."""

from ctypes import sizeof

from wavetank.ir.control import block, call, counting, loop, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import maximum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.apertures import SCRATCH_BASE
from wavetank.timing.model.common import dispatch_of, item, kernel_of
from wavetank.timing.state import FAR, SCRATCH_PHYSICAL, SEGMENT_WAYS, SEGMENTS, Simd, TimedWave

#: Segments are kept in sets, by the address's bits from here up.
_REGION_BITS = 21


def append_request(model: View, wave: View, address: Value, line_size: Value) -> None:
    line = physical_line(model, wave, address, line_size)
    wave.set_element("requests", wave.request_count.to(u64), line)
    wave.request_count += 1


def physical_line(model: View, wave: View, address: Value, line_size: Value) -> Value:
    return _physical(model, wave, address) & (-line_size | FAR)


def _physical(model: View, wave: View, address: Value) -> Value:
    kernel, result = kernel_of(wave), Variable(address)
    with block() as found:
        with when(address >= SCRATCH_BASE, likely=False):
            first_wave = item(Simd, model.simds, constant(0, u64)).waves
            slot = (wave.address.to(u64) - first_wave.to(u64)) // sizeof(TimedWave)
            own = slot * dispatch_of(kernel).part("plan").scratch_size
            result.set(SCRATCH_PHYSICAL + own + (address - SCRATCH_BASE) & ~FAR)
            found.leave()
        first = (address >> _REGION_BITS) * SEGMENT_WAYS % SEGMENTS
        with loop():
            with counting(SEGMENT_WAYS) as way:
                segment = kernel.part("segments", first + way)
                offset = address - segment.start
                with when(offset < segment.size):
                    wave.pages_ready = maximum(wave.pages_ready, segment.ready)
                    result.set(segment.physical + (offset & ~FAR))
                    found.leave()
            call(model.part("routines").map_segment, u32, kernel.number, address, first)
    return result.get()
