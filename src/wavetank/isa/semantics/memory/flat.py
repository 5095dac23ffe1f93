"""FLAT, GLOBAL and SCRATCH instructions: addresses in registers."""

from functools import partial

from wavetank.arithmetic import divide_up, sign_extend
from wavetank.ir.types import u32, u64
from wavetank.ir.values import constant
from wavetank.isa.apertures import SCRATCH_PITCH, scratch_offset
from wavetank.isa.encodings import NO_SCALAR_ADDRESS, Encoding
from wavetank.isa.machine import Access, Lanes, Space, Wave
from wavetank.isa.operands import FLAT_SCRATCH, Binder, Operand
from wavetank.isa.registry import Form, register
from wavetank.isa.semantics.memory import transfers
from wavetank.isa.semantics.memory.atomics import ATOMICS, Atomic, in_memory
from wavetank.isa.semantics.memory.transfers import Addressing, Data, Locate, data_register


def _from_pair(wave: Wave, space: Space, pair: Operand, offset: Operand) -> Locate:
    return lambda lanes, size: [
        Access(space, lanes.read(pair, u64) + lanes.read(offset, u64), size)
    ]


def _from_base(wave: Wave, base: Operand, index: Operand, offset: Operand) -> Locate:
    start = wave.read(base, u64) + wave.read(offset, u64)
    return lambda lanes, size: [Access(Space.GLOBAL, lanes.read(index, u32).to(u64) + start, size)]


def _in_scratch(wave: Wave, *terms: Operand) -> Locate:
    base, pitch = wave.read(FLAT_SCRATCH, u64), constant(SCRATCH_PITCH, u64)

    def locate(lanes: Lanes, size: int) -> list[Access]:
        first, *rest = (lanes.read(term, u32) for term in terms)
        address = base + scratch_offset(sum(rest, first).to(u64), lanes.index.to(u64))
        starts = (address + index * SCRATCH_PITCH for index in range(divide_up(size, 4)))
        return [Access(Space.BUFFER, start, min(size, 4), pitch=pitch) for start in starts]

    return locate


def _offset(binder: Binder) -> Operand:
    bits = binder.fields["offset"]
    is_flat = binder.instruction.encoding is Encoding.FLAT
    return binder.immediate(bits & 0xFFF if is_flat else sign_extend(bits & 0x1FFF, 13))


def _addressing(binder: Binder, offset: Operand) -> Addressing:
    fields, encoding = binder.fields, binder.instruction.encoding
    has_base = encoding is not Encoding.FLAT and fields["saddr"] != NO_SCALAR_ADDRESS
    base = [binder.scalar(fields["saddr"])] if has_base else []
    if encoding is Encoding.SCRATCH:
        has_index = fields["lds"] if binder.target.architected_scratch else not has_base
        index = [binder.vector(fields["addr"])] if has_index else []
        return Addressing(_in_scratch, (offset, *base, *index), bulky=True)
    if has_base:
        return Addressing(_from_base, (*base, binder.vector(fields["addr"]), offset))
    space = Space.FLAT if encoding is Encoding.FLAT else Space.GLOBAL
    return Addressing(_from_pair, (space, binder.vector(fields["addr"]), offset))


def _bind_load_to_lds(data: Data, binder: Binder) -> Form:
    offset = _offset(binder)
    return Form(transfers.load_to_lds, (_addressing(binder, offset), data, offset))


def _bind_load(data: Data, binder: Binder) -> Form:
    if binder.fields["lds"] and not binder.target.architected_scratch:
        return _bind_load_to_lds(data._replace(size=min(data.size, 4)), binder)
    where, destination = _addressing(binder, _offset(binder)), data_register("vdst")(binder)
    traits = binder.target.sram_ecc, transfers.is_coherent(binder)
    return Form(transfers.load, (where, data, destination, *traits))


def _bind_store(data: Data, binder: Binder) -> Form:
    where = _addressing(binder, _offset(binder))
    return Form(transfers.store, (where, data, data_register("data")(binder)))


def _bind_atomic(atomic: Atomic, binder: Binder) -> Form:
    where = _addressing(binder, _offset(binder))
    destination = data_register("vdst")(binder) if binder.fields["glc"] else None
    sources = atomic.in_sequence(data_register("data")(binder))
    return Form(transfers.update, (where, in_memory(atomic, binder.target), destination, *sources))


for _name, _data in transfers.LOADS.items():
    register(f"flat_load_{_name} global_load_{_name}", partial(_bind_load, _data))
    register(f"scratch_load_{_name}", partial(_bind_load, _data))
for _name, _data in transfers.LOADS_TO_LDS.items():
    register(f"global_load_lds_{_name} scratch_load_lds_{_name}", partial(_bind_load_to_lds, _data))
for _name, _data in transfers.STORES.items():
    register(f"flat_store_{_name} global_store_{_name}", partial(_bind_store, _data))
    register(f"scratch_store_{_name}", partial(_bind_store, _data))
for _name, _atomic in ATOMICS.items():
    register(f"flat_atomic_{_name} global_atomic_{_name}", partial(_bind_atomic, _atomic))
