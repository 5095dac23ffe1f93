"""A strip's loads and stores: one check and one vector for consecutive or uniform lanes."""

from collections.abc import Callable, Sequence

from wavetank.engine.handlers.accesses import (
    CHUNK,
    LaneAccess,
    fits,
    likely_region,
    prefetch_for_next_waves,
)
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.translator.addresses import Displaced
from wavetank.ir.control import block, when
from wavetank.ir.memory import Variable, load, masked_store, store
from wavetank.ir.operations import deinterleave, interleave, mask_bits, shuffle
from wavetank.ir.types import boolean, u32, u64
from wavetank.ir.values import Value, constant, vector
from wavetank.isa.machine import Access, Space


class Chunk:
    """The 16 lanes from `first` on, of which `bits` says which are active."""

    def __init__(self, first: Value, bits: Value) -> None:
        self.first, self._bits = first, bits
        self.is_full = bits == -1
        self._strides: dict[tuple[str, str, str, int], Value] = {}

    @property
    def active(self) -> Value:
        return self._bits.view(boolean, CHUNK)

    def has_stride(self, address: Displaced, stride: int) -> Value:
        """Whether the active lanes are this far apart, counting from lane 0."""
        low, high = address.low, address.high
        key = low.name, "" if high is None else high.name, repr(address.type), stride
        if key not in self._strides:
            error = low - vector([lane * stride for lane in range(CHUNK)], u32) ^ low[0]
            if high is not None:
                error |= high ^ high[0]
            holds = mask_bits(error == 0) | ~self._bits == -1
            if stride and address.type == u64:
                holds &= low[0] <= u32.highest - (CHUNK - 1) * stride
            self._strides[key] = holds
        return self._strides[key]


class StripAccess:
    def __init__(
        self, frame: Frame, chunk: Chunk, access: Access, address: Displaced, *, write: bool
    ) -> None:
        self._frame, self._chunk, self._access, self._write = frame, chunk, access, write
        self._address, self._size = address, access.size
        self._element, self._count = u32.resized(min(8 * access.size, 32)), -(-access.size // 4)
        first = address.first_lane()
        region = likely_region(frame, access.space, first, write=write)
        self._offset = first if access.space is Space.LDS else first - region.start
        self._room, self._place = region.size.to(first.type), region.host + self._offset

    def load(self) -> list[Value]:
        results = [Variable(constant(0, u32).broadcast(CHUNK)) for _ in range(self._count)]
        ways: list[tuple[Value, Callable[[], Sequence[Value]]]] = [
            (self._holds(self._size), self._load_consecutive),
            (self._holds(0), self._load_uniform),
        ]

        def settle(elements: Sequence[Value]) -> None:
            for result, element in zip(results, elements, strict=True):
                result.set(element.to(u32))

        with block() as done:
            for (holds, way), likely in zip(ways, (None, True), strict=True):
                with when(holds, likely=likely):
                    settle(way())
                    done.leave()
            settle(self._lane_by_lane().load_each_lane()[0])
        return [result.get() for result in results]

    def store(self, dwords: Sequence[Value]) -> None:
        elements = [dword.bits.to(self._element).broadcast(CHUNK) for dword in dwords]
        holds = self._holds(self._size)
        with block() as done:
            with when(holds & self._chunk.is_full, likely=True):
                store(self._place, interleave(elements))
                done.leave()
            with when(holds):
                lanes = (lane for lane in range(CHUNK) for _ in elements)
                masked_store(self._place, interleave(elements), shuffle(self._chunk.active, lanes))
                done.leave()
            self._lane_by_lane().store_each_lane(elements)

    def _holds(self, stride: int) -> Value:
        inside = fits(self._offset, (CHUNK - 1) * stride + self._size, self._room)
        return self._chunk.has_stride(self._address, stride) & inside

    def _load_consecutive(self) -> list[Value]:
        if self._access.space is not Space.LDS:
            prefetch_for_next_waves(self._place, self._size)
        return deinterleave(load(self._place, self._element, CHUNK * self._count), self._count)

    def _load_uniform(self) -> list[Value]:
        elements = (load(self._place + 4 * index, self._element) for index in range(self._count))
        return [element.broadcast(CHUNK) for element in elements]

    def _lane_by_lane(self) -> LaneAccess:
        chunk, access = self._chunk, self._access._replace(address=self._address.again())
        return LaneAccess(self._frame, chunk.first, chunk.active, access, self._write)
