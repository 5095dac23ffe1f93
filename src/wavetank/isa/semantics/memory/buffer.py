"""MUBUF instructions: addresses and range checks from a buffer descriptor."""

from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from wavetank.ir.operations import maximum, minimum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.buffers import Descriptor
from wavetank.isa.machine import Access, Lanes, Space, Wave
from wavetank.isa.operands import Binder, Operand
from wavetank.isa.registry import Form, opcode, register
from wavetank.isa.semantics.memory import transfers
from wavetank.isa.semantics.memory.atomics import ATOMICS, Atomic, in_memory
from wavetank.isa.semantics.memory.transfers import Addressing, Data, Locate, data_register
from wavetank.isa.stops import UnsupportedInstruction

_STRIDE_BITS = 14


class Check(Enum):
    """How much of an access that runs over the buffer's end is out of range."""

    EACH_DWORD = auto()
    WHOLE = auto()


class BufferOperands(NamedTuple):
    descriptor: Operand
    lane_index: Operand | None
    lane_offset: Operand | None
    scalar_offset: Operand
    offset: Operand

    @classmethod
    def of(cls, binder: Binder) -> "BufferOperands":
        fields = binder.fields
        if fields["acc"] and not binder.target.unified_registers:
            raise UnsupportedInstruction("tfe is for partially resident textures")
        address = binder.vector(fields["vaddr"])
        return cls(
            binder.scalar(4 * fields["srsrc"]),
            address if fields["idxen"] else None,
            address.plus(fields["idxen"]) if fields["offen"] else None,
            binder.source(fields["soffset"], u32),
            binder.immediate(fields["offset"]),
        )


class Buffer:
    """One instruction's buffer. `formatted` says that the format's bits are not stride bits."""

    def __init__(self, wave: Wave, operands: BufferOperands, *, formatted: bool = False) -> None:
        self.descriptor = descriptor = Descriptor(wave, operands.descriptor)
        self._operands = operands
        self._scalar_offset = wave.read(operands.scalar_offset, u32)
        self._adds_lane = descriptor.add_tid_enable != 0
        self._stride = descriptor.stride
        self._is_bound = self._adds_lane | (descriptor.data_format != 0) | formatted
        if not formatted:
            self._stride |= select(self._adds_lane, descriptor.data_format << _STRIDE_BITS, 0)

    def access(self, lanes: Lanes, size: int, check: Check) -> Access:
        operands, descriptor = self._operands, self.descriptor
        offset = lanes.read(operands.offset, u32)
        if operands.lane_offset is not None:
            offset += lanes.read(operands.lane_offset, u32)
        index = select(self._adds_lane, lanes.index, 0)
        if operands.lane_index is not None:
            index += lanes.read(operands.lane_index, u32)
        # Swizzling interleaves the dwords of a group of records. Without it, a group has one.
        group_bits = select(descriptor.swizzle_enable != 0, descriptor.index_stride + 3, 0)
        group = (index >> group_bits) * (self._stride << group_bits)
        record = group + (index & (1 << group_bits) - 1) * 4
        place = record + (((offset & ~3) << group_bits) + (offset & 3))
        address = place.to(u64) + (descriptor.base + self._scalar_offset.to(u64))
        pitch = (4 << group_bits).to(u64)
        return Access(Space.BUFFER, address, size, self._length(index, offset, size, check), pitch)

    def _length(self, index: Value, offset: Value, size: int, check: Check) -> Value:
        records, whole = self.descriptor.num_records, constant(size, u32)
        room = select(self._is_bound, records - minimum(self._scalar_offset, records), 0)
        left = maximum(offset, room) - offset
        if check is Check.EACH_DWORD and size > 4:
            length = minimum(left, size) & ~3
        else:
            length = select(left >= size, whole, 0)
        if self._operands.lane_index is not None:
            in_range = (index < records) & self._is_bound
            length = select(self._stride != 0, select(in_range, whole, 0), length)
        return select(self._adds_lane, whole, length)


def _in_buffer(wave: Wave, operands: BufferOperands, check: Check) -> Locate:
    buffer = Buffer(wave, operands)
    return lambda lanes, size: [buffer.access(lanes, size, check)]


def _addressing(operands: BufferOperands, check: Check = Check.EACH_DWORD) -> Addressing:
    return Addressing(_in_buffer, (operands, check), bulky=True)


def _bind_load(data: Data, binder: Binder) -> Form:
    operands = BufferOperands.of(binder)
    if binder.fields["lds"]:
        dword = data._replace(size=min(data.size, 4))
        return Form(transfers.load_to_lds, (_addressing(operands), dword, operands.offset))
    destination = data_register("vdata")(binder)
    traits = binder.target.sram_ecc, transfers.is_coherent(binder)
    return Form(transfers.load, (_addressing(operands), data, destination, *traits))


def _bind_store(data: Data, binder: Binder) -> Form:
    where = _addressing(BufferOperands.of(binder))
    return Form(transfers.store, (where, data, data_register("vdata")(binder)))


def _bind_atomic(atomic: Atomic, binder: Binder) -> Form:
    where = _addressing(BufferOperands.of(binder), Check.WHOLE)
    data = data_register("vdata")(binder)
    destination = data if binder.fields["glc"] else None
    atomic = in_memory(atomic, binder.target)
    return Form(transfers.update, (where, atomic, destination, *atomic.in_sequence(data)))


for _name, _data in transfers.LOADS.items():
    register(f"buffer_load_{_name}", partial(_bind_load, _data))
for _name, _data in transfers.STORES.items():
    register(f"buffer_store_{_name}", partial(_bind_store, _data))
for _name, _atomic in ATOMICS.items():
    register(f"buffer_atomic_{_name}", partial(_bind_atomic, _atomic))


@opcode(BufferOperands.of)
def buffer_store_lds_dword(wave: Wave, operands: BufferOperands) -> None:
    buffer = Buffer(wave, operands)
    for lanes in wave.lanes(bulky=True):
        dwords = lanes.load(transfers.lane_dword_in_lds(wave, lanes, operands.offset))
        lanes.store(buffer.access(lanes, 4, Check.WHOLE), dwords)


@opcode(also="buffer_wbinvl1_vol buffer_wbl2 buffer_invl2 buffer_inv")
def buffer_wbinvl1(wave: Wave) -> None:
    """There are no caches to clean, but fences are built from these."""
    wave.fence()
