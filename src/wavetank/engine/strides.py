"""Finds out how far apart the lanes of an access usually are, so that its trace can expect that.

While a record's gauge says so, its handler leaves samples in a table that all threads share. A
sample that is lost or mistaken only makes a trace slower.
"""

import ctypes
import functools
import itertools
from collections import Counter

from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.native import sparse_memory
from wavetank.engine.state import IRREGULAR, STRIDE_SAMPLES, Gauge, Record, Strides
from wavetank.ir.control import when
from wavetank.ir.memory import View
from wavetank.ir.operations import every_lane, mask_bits, shuffle
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, select, vector
from wavetank.isa.machine import Space

#: In bytes. Wider strides mostly follow from a problem's size, and would each need their own trace.
_WIDEST = 256
#: Those in the LDS follow from the kernel's own tiles.
_WIDEST_IN_LDS = 2048
#: A stride is usual if one sample in this many has it.
_RARITY = 8
_MOST_STRIDES = 2
_ENTRIES = 1 << 16

_numbers = itertools.count()


@functools.cache
def _table() -> ctypes.Array[Strides]:
    return (Strides * _ENTRIES).from_buffer(sparse_memory(_ENTRIES * ctypes.sizeof(Strides)))


def table_address() -> int:
    return ctypes.addressof(_table())


def gauge_of(record: int) -> Gauge:
    return Gauge.from_address(record + Record.note.offset)


def sample_stride(frame: Frame, space: Space, addresses: Value, active: Value) -> None:
    """Emit a handler's part."""
    number = frame.gauge.strides
    with when(number != 0, likely=False), when(mask_bits(active) & 3 == 3):
        low, lanes = addresses.to(u32), range(addresses.lanes)
        stride = low[1] - low[0]
        expected = shuffle(low, (lane - lane % CHUNK for lane in lanes))
        expected += vector([lane % CHUNK for lane in lanes], u32) * stride
        widest = _WIDEST_IN_LDS if space is Space.LDS else _WIDEST
        is_regular = (stride <= widest) & every_lane((low == expected) | ~active)
        entry = View(Strides, frame.worker.strides + number.to(u64) * ctypes.sizeof(Strides))
        count = entry.count
        entry.set_element("samples", count % STRIDE_SAMPLES, select(is_regular, stride, IRREGULAR))
        entry.count = count + 1


class Sampling:
    """Samples of one instruction, from now until `finish`."""

    def __init__(self, record: int) -> None:
        self._gauge = gauge_of(record)
        if not self._gauge.strides:
            self._gauge.strides = number = next(_numbers) % (_ENTRIES - 1) + 1
            _table()[number].count = 0
        self._entry = _table()[self._gauge.strides]

    def finish(self) -> tuple[int, ...] | None:
        """The usual strides, and then `IRREGULAR` if there was any other. None with no samples."""
        self._gauge.strides = 0
        samples = self._entry.samples[: self._entry.count]
        counts = Counter(samples)
        regular = (pair for pair in counts.most_common() if pair[0] != IRREGULAR)
        usual = [it for it, count in regular if count * _RARITY >= len(samples)][:_MOST_STRIDES]
        others = [IRREGULAR] * (len(counts) > len(usual))
        return (*sorted(usual, reverse=True), *others) if samples else None
