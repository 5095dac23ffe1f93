"""Moves between registers, register files and lanes."""

from collections.abc import Callable

from wavetank.ir.memory import load, store
from wavetank.ir.operations import trailing_zeros
from wavetank.ir.types import boolean, f32, u32, u64
from wavetank.ir.values import Value, select
from wavetank.isa.machine import Wave
from wavetank.isa.operands import EXEC, Binder, Operand, Place
from wavetank.isa.registry import define, nothing, opcode, scalar, source, static, vector
from wavetank.isa.semantics.generic import T
from wavetank.isa.semantics.vector.binding import valu
from wavetank.isa.semantics.vector.modifiers import Source
from wavetank.isa.targets import WAVE_SIZE

define("v_nop v_clrexcp", nothing)


@valu(T, over="b32 b64")
def v_mov(a: Value) -> Value:
    return a


@valu(u32, u32, boolean)
def v_cndmask_b32(if_clear: Value, if_set: Value, condition: Value) -> Value:
    return select(condition, if_set, if_clear)


@opcode(vector("vdst"), source("src0", f32), source("src1", f32), static("op_sel"))
def v_pk_mov_b32(wave: Wave, result: Operand, a: Operand, b: Operand, halves: int) -> None:
    for lanes in wave.lanes():
        low, high = lanes.read(a.plus(halves & 1), u32), lanes.read(b.plus(halves >> 1 & 1), u32)
        lanes.write(result, low)
        lanes.write(result.plus(1), high)


@opcode(vector("vdst"), vector("src0"))
def v_swap_b32(wave: Wave, a: Operand, b: Operand) -> None:
    for lanes in wave.lanes():
        first, second = lanes.read(a, u32), lanes.read(b, u32)
        lanes.write(a, second)
        lanes.write(b, first)


def _copy(wave: Wave, destination: Operand, value: Operand) -> None:
    for lanes in wave.lanes():
        lanes.write(destination, lanes.read(value, u32))


def _accumulator(field: str) -> Callable[[Binder], Operand]:
    return lambda binder: binder.vector(binder.fields[field], accumulator=True)


define("v_accvgpr_read_b32", _copy, vector("vdst"), _accumulator("src0"))
define("v_accvgpr_write_b32", _copy, _accumulator("vdst"), source("src0", u32))
define("v_accvgpr_mov_b32", _copy, _accumulator("vdst"), _accumulator("src0"))


def read_lane(wave: Wave, operand: Operand, lane: Value) -> Value:
    if operand.place is Place.VECTOR:
        return load(wave.register_address(operand) + lane % WAVE_SIZE * u32.size, u32)
    return Source(operand, u32).fetch(wave, wave.scalar_unit())[0]


def read_first_lane(wave: Wave, operand: Operand) -> Value:
    """The first active lane's value, or lane 0's if there is none."""
    return read_lane(wave, operand, trailing_zeros(wave.read(EXEC, u64)))


@opcode(scalar("vdst"), source("src0", u32))
def v_readfirstlane_b32(wave: Wave, destination: Operand, value: Operand) -> None:
    wave.write(destination, read_first_lane(wave, value))


@opcode(scalar("vdst"), source("src0", u32), source("src1", u32))
def v_readlane_b32(wave: Wave, destination: Operand, value: Operand, lane: Operand) -> None:
    wave.write(destination, read_lane(wave, value, wave.read(lane, u32)))


@opcode(vector("vdst"), source("src0", u32), source("src1", u32))
def v_writelane_b32(wave: Wave, destination: Operand, value: Operand, lane: Operand) -> None:
    offset = wave.read(lane, u32) % WAVE_SIZE * u32.size
    store(wave.register_address(destination) + offset, wave.read(value, u32))
