"""A strip's loads and stores: one check and one vector for consecutive or uniform lanes."""

from collections.abc import Sequence
from functools import partial

from wavetank.engine.handlers.accesses import (
    CHUNK,
    LaneAccess,
    fits,
    likely_region,
    prefetch_for_next_waves,
)
from wavetank.engine.handlers.frame import RESULT, Frame
from wavetank.engine.state import Status
from wavetank.engine.translator.addresses import Displaced
from wavetank.ir.control import block, call_subroutine, give, when
from wavetank.ir.memory import Variable, load, masked_store, store
from wavetank.ir.operations import deinterleave, interleave, mask_bits, shuffle
from wavetank.ir.types import Type, boolean, pointer, u32, u64
from wavetank.ir.values import Value, constant, vector
from wavetank.isa.machine import Access, Space


class Chunk:
    """The 16 lanes from `first` on, of which `bits` says which are active."""

    def __init__(self, first: Value, bits: Value) -> None:
        self.first, self.bits = first, bits
        self.is_full = bits == -1
        self._strides: dict[tuple[str, str, str, int], Value] = {}

    @property
    def active(self) -> Value:
        return self.bits.view(boolean, CHUNK)

    def has_stride(self, address: Displaced, stride: int) -> Value:
        """Whether the active lanes are this far apart, counting from lane 0."""
        low, high = address.low, address.high
        key = low.name, "" if high is None else high.name, repr(address.type), stride
        if key not in self._strides:
            error = low - vector([lane * stride for lane in range(CHUNK)], u32) ^ low[0]
            if high is not None:
                error |= high ^ high[0]
            holds = mask_bits(error == 0) | ~self.bits == -1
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
        self._transfer = frame.worker.part("transfer")
        first = address.first_lane()
        region = likely_region(frame, access.space, first, write=write)
        self._offset = first if access.space is Space.LDS else first - region.start
        self._room, self._place = region.size.to(first.type), region.host + self._offset

    def load(self) -> list[Value]:
        results = [Variable(constant(0, u32).broadcast(CHUNK)) for _ in range(self._count)]
        consecutive, uniform = self._holds(self._size), self._holds(0)

        def settle(elements: Sequence[Value]) -> None:
            for result, element in zip(results, elements, strict=True):
                result.set(element.to(u32))

        with block() as done:
            with when(consecutive):
                if self._access.space is not Space.LDS:
                    prefetch_for_next_waves(self._place, self._size)
                settle(self._load_consecutive(self._place))
                done.leave()
            with when(uniform, likely=True):
                settle(self._load_uniform())
                done.leave()
            self._go_lane_by_lane()
            settle(self._load_consecutive(self._transfer.address_of("data")))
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
            store(self._transfer.address_of("data"), interleave(elements))
            self._go_lane_by_lane()

    def _holds(self, stride: int) -> Value:
        inside = fits(self._offset, (CHUNK - 1) * stride + self._size, self._room)
        return self._chunk.has_stride(self._address, stride) & inside

    def _load_consecutive(self, place: Value) -> list[Value]:
        return deinterleave(load(place, self._element, CHUNK * self._count), self._count)

    def _load_uniform(self) -> list[Value]:
        elements = (load(self._place + 4 * index, self._element) for index in range(self._count))
        return [element.broadcast(CHUNK) for element in elements]

    def _go_lane_by_lane(self) -> None:
        """Move each lane's bytes to or from the transfer's data, in code that accesses share."""
        frame, chunk, type = self._frame, self._chunk, self._address.type
        store(self._transfer.address_of("addresses"), self._address.again())
        kind = self._access.space, type, self._size, self._write
        place = frame.wave.address, frame.record.address, frame.count, chunk.first, chunk.bits
        status = call_subroutine(kind, partial(_move_each_lane, *kind), RESULT, *place)
        with when(status == Status.FAULTED, likely=False):
            give(status)


def _move_each_lane(space: Space, type: Type, size: int, write: bool, *place: Value) -> None:
    wave, record, count, first, bits = place
    frame = Frame(wave, record, count, constant(0, pointer), 0, False)
    addresses = load(frame.worker.part("transfer").address_of("addresses"), type, CHUNK)
    mask = bits.view(boolean, CHUNK)
    LaneAccess(frame, first, mask, Access(space, addresses, size), write).move_each_lane()
    give(constant(Status.READY, RESULT))
