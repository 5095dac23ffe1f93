"""A handler's lanes: their registers are rows in the wave's memory."""

import copy
import itertools
from collections.abc import Callable, Sequence

from wavetank.engine.handlers.accesses import LaneAccess
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.state import REMEMBERED_POLLS, ROW_SIZE, TRACED_ACCESSES
from wavetank.engine.strides import sample_stride
from wavetank.ir.control import Block, when
from wavetank.ir.halves import halves
from wavetank.ir.memory import Variable, load, store
from wavetank.ir.operations import join, mask_bits, trailing_zeros
from wavetank.ir.types import Type, boolean, u32, u64
from wavetank.ir.values import Value, constant, select, vector
from wavetank.isa.machine import Access, Lanes
from wavetank.isa.operands import Operand, Place

#: A wave counts as spinning after this many unchanged polls, and up to as many more. The count
#: varies so that a wave that takes a lock in its loop does not always yield with the lock held.
PATIENCE = 4


class HandlerLanes(Lanes):
    """`width` lanes from `first` on. With no mask they are all active, which saves blending.

    Within an `attempt`, an access that has no simple pattern leaves for slower code.
    """

    def __init__(
        self,
        frame: Frame,
        first: Value,
        width: int,
        mask: Value | None,
        attempt: Block | None = None,
    ) -> None:
        self._frame, self._first, self._mask, self._attempt = frame, first, mask, attempt
        self.width = width
        self._accesses = itertools.count()
        self.index = vector(range(width), u32) + first.to(u32)
        self.active = constant(1, boolean).broadcast(width) if mask is None else mask

    def only(self, mask: Value) -> "HandlerLanes":
        fewer = copy.copy(self)
        fewer.active = fewer._mask = self.active & mask
        return fewer

    def read(self, operand: Operand, type: Type) -> Value:
        if operand.place is not Place.VECTOR:
            return self._frame.hoisted(
                (operand, type, self.width),
                lambda: self._frame.scalar(operand, type).broadcast(self.width),
            )
        row = self._row(operand)
        low = load(row, u32, self.width)
        if type.bits == 64:
            return join(low, load(row + ROW_SIZE, u32, self.width)).view(type)
        return low.to(type.unsigned).view(type)

    def write(self, operand: Operand, value: Value) -> None:
        value = value.broadcast(self.width)
        dwords = halves(value) if value.type.bits == 64 else [value.view(u32)]
        first_row = self._row(operand)
        for index, dword in enumerate(dwords):
            row = first_row + index * ROW_SIZE
            if self._mask is not None:
                dword = select(self._mask, dword, load(row, u32, self.width))
            store(row, dword)

    def flags(self, operand: Operand) -> Value:
        bits = self._frame.hoisted((operand, u64), lambda: self._frame.scalar(operand, u64))
        return (bits >> self._first).to(u64.resized(self.width)).view(boolean, self.width)

    def collect(self, mask: Variable, flags: Value) -> None:
        mask.set(mask.get() | mask_bits(flags & self.active).to(u64) << self._first)

    def load(self, access: Access) -> list[Value]:
        return self._access(access, write=False).load(self._attempt)

    def store(self, access: Access, dwords: Sequence[Value]) -> None:
        spread = [dword.broadcast(self.width) for dword in dwords]
        self._access(access, write=True).store(spread, self._attempt)

    def update(self, access: Access, operation: Callable[..., Value], *operands: Value) -> Value:
        spread = [operand.broadcast(self.width) for operand in operands]
        return self._access(access, write=True).update(operation, spread)

    def polled(self, address: Value, value: Value) -> None:
        wave, worker = self._frame.wave, self._frame.worker
        worker.staged_size = 0
        lane = trailing_zeros(mask_bits(self.active).to(u64)) % self.width
        seen = address[lane].to(u64) ^ value[lane].bits.to(u64) << 32
        place = (self._frame.record_number() // 2 + self._first // 16) % REMEMBERED_POLLS
        repeats = select(wave.element("polls", place) == seen, wave.repeated_polls + 1, 0)
        wave.set_element("polls", place, seen)
        wave.repeated_polls = repeats
        with when(repeats >= PATIENCE + (worker.random >> 24) % PATIENCE):
            wave.repeated_polls = wave.limit = 0
            worker.waiting = 1

    def _row(self, operand: Operand) -> Value:
        return self._frame.register(operand) + self._first * 4

    def _access(self, access: Access, *, write: bool) -> LaneAccess:
        lane_access = LaneAccess(self._frame, self._first, self.active, access, write)
        if self._frame.traced:
            lane_access.trace(next(self._accesses) % TRACED_ACCESSES)
        elif self._frame.is_gauged and self.width > 1:
            addresses = access.address.broadcast(self.width)
            sample_stride(self._frame, access.space, addresses, self.active)
        return lane_access
