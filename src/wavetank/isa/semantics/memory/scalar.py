"""SMEM instructions: the scalar unit's own loads, stores and atomics, and its clocks."""

from collections.abc import Callable
from typing import NamedTuple

from wavetank.ir.operations import concatenate, maximum, minimum
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.buffers import Descriptor
from wavetank.isa.machine import Access, Space, Wave
from wavetank.isa.operands import SCALAR_REGISTERS, Binder, Operand
from wavetank.isa.registry import define, given, nothing, opcode, scalar, static
from wavetank.isa.semantics.memory.atomics import INTEGER_ATOMICS, Atomic
from wavetank.isa.targets import REAL_TIME_TICK_NS, WAVE_SIZE

#: A read of a clock is a trip to the scalar cache and back.
_CLOCK_READ_CYCLES = 40


class _Address(NamedTuple):
    #: One of the functions below, for the kind of memory.
    function: Callable[[Wave, Operand, Value, Value, int], Access]
    base: Operand
    register: Operand
    offset: Operand

    def access(self, wave: Wave, size: int) -> Access:
        register, offset = wave.read(self.register, u32).to(u64), wave.read(self.offset, u64)
        return self.function(wave, self.base, register, offset, size)


def _in_memory(wave: Wave, base: Operand, register: Value, offset: Value, size: int) -> Access:
    return Access(Space.GLOBAL, wave.read(base, u64) + register + offset & ~3, size)


def _in_scratch(wave: Wave, base: Operand, register: Value, offset: Value, size: int) -> Access:
    return Access(Space.BUFFER, wave.read(base, u64) + register * WAVE_SIZE + offset & ~3, size)


def _in_buffer(wave: Wave, base: Operand, register: Value, offset: Value, size: int) -> Access:
    descriptor, place = Descriptor(wave, base), register + offset & ~3
    room = maximum(descriptor.stride, 1).to(u64) * descriptor.num_records.to(u64)
    length = minimum(room - minimum(place, room), size).to(u32) & ~3
    return Access(Space.BUFFER, (descriptor.base & ~3) + place, size, length.broadcast(1))


def _address(function: Callable[..., Access]) -> Callable[[Binder], _Address]:
    def bind(binder: Binder) -> _Address:
        fields = binder.fields
        if fields["soe"] or not fields["imm"]:
            number = fields["soffset" if fields["soe"] else "offset"]
            register = binder.scalar(number % SCALAR_REGISTERS)
        else:
            register = binder.constant(0)
        offset = binder.immediate(fields["offset"] if fields["imm"] else 0)
        return _Address(function, binder.scalar(2 * fields["sbase"]), register, offset)

    return bind


def _load(wave: Wave, address: _Address, dwords: int, destination: Operand, coherent: int) -> None:
    unit, access = wave.scalar_unit(), address.access(wave, 4 * dwords)
    values = unit.load(access)
    wave.write(destination, concatenate(values))
    if coherent:
        unit.polled(access.address.broadcast(1), values[0])


def _store(wave: Wave, address: _Address, dwords: int, source: Operand) -> None:
    values = [wave.read(source.plus(index), u32) for index in range(dwords)]
    wave.scalar_unit().store(address.access(wave, 4 * dwords), values)


def _update(wave: Wave, address: _Address, atomic: Atomic, data: Operand, returns: int) -> None:
    unit, access = wave.scalar_unit(), address.access(wave, atomic.type.size)
    if access.length is not None:
        access = access._replace(length=select(access.length == access.size, access.length, 0))
    values = [wave.read(operand, atomic.type.unsigned) for operand in atomic.in_sequence(data)]
    old = unit.update(access, atomic.apply, *values)
    if returns:
        wave.write(data, old)
        unit.polled(access.address.broadcast(1), old)


for _prefix, _function in (("s", _in_memory), ("s_buffer", _in_buffer), ("s_scratch", _in_scratch)):
    _where, _is_scratch = _address(_function), _function is _in_scratch
    for _count in (1, 2, 4) if _is_scratch else (1, 2, 4, 8, 16):
        _size = "dword" if _count == 1 else f"dwordx{_count}"
        _operands = _where, given(_count), scalar("sdata")
        define(f"{_prefix}_load_{_size}", _load, *_operands, static("glc"))
        if _count <= 4:
            define(f"{_prefix}_store_{_size}", _store, *_operands)
    for _name, _atomic in () if _is_scratch else INTEGER_ATOMICS.items():
        _arguments = _where, given(_atomic), scalar("sdata"), static("glc")
        define(f"{_prefix}_atomic_{_name}", _update, *_arguments)


def _read_clock(wave: Wave, destination: Operand, reading: Value) -> None:
    wave.write(destination, reading)
    wave.stall(constant(_CLOCK_READ_CYCLES, u32))
    wave.polled_clock()


@opcode(scalar("sdata"))
def s_memtime(wave: Wave, destination: Operand) -> None:
    _read_clock(wave, destination, wave.cycles())


@opcode(scalar("sdata"))
def s_memrealtime(wave: Wave, destination: Operand) -> None:
    _read_clock(wave, destination, wave.nanoseconds() // REAL_TIME_TICK_NS)


@opcode(also="s_dcache_wb_vol s_dcache_inv s_dcache_inv_vol")
def s_dcache_wb(wave: Wave) -> None:
    wave.fence()


define("s_dcache_discard s_dcache_discard_x2 s_atc_probe s_atc_probe_buffer", nothing)
