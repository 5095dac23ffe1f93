"""Hardware registers, modes, and registers that are indexed by M0."""

from collections.abc import Callable

from wavetank.ir.control import when
from wavetank.ir.types import Type, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.apertures import LDS_APERTURE, SCRATCH_APERTURE
from wavetank.isa.machine import State, Wave
from wavetank.isa.mode import GPR_INDEXING, VECTOR_SKIP
from wavetank.isa.operands import EXECZ, M0, S0, SCC, VCCZ, Binder, Operand
from wavetank.isa.registry import define, given, immediate, opcode, scalar, source
from wavetank.isa.stops import UnsupportedInstruction

_MODE, _STATUS, _TRAP_STATUS, _HW_ID, _GPR_ALLOC, _LDS_ALLOC, _IB_STATUS = range(1, 8)
_MEMORY_BASES, _XCC_ID = 15, 20
#: Outside a trap handler, a write to STATUS is ignored.
_WRITABLE = {_MODE: State.MODE, _TRAP_STATUS: State.TRAP_STATUS, _STATUS: None}
_SIMDS = 4
#: As many as HW_ID can tell apart.
_ENGINES_PER_DIE = 4
_STATUS_VALID = 1 << 16
#: An index does not reach the special registers that follow these.
_GENERAL_SCALARS = 102


def _status(wave: Wave) -> Value:
    flags = wave.read(SCC, u32) | wave.read(EXECZ, u32) << 9 | wave.read(VCCZ, u32) << 10
    return flags | _STATUS_VALID


def _hardware_id(wave: Wave, *, dies: bool) -> Value:
    _, engine, unit = wave.placement()
    engine = engine % _ENGINES_PER_DIE if dies else engine
    number = wave.state(State.WAVE_IN_GROUP)
    return number // _SIMDS | number % _SIMDS << 4 | unit % 16 << 8 | engine << 13


Reader = Callable[[Wave], Value]
_READERS: dict[int, Reader] = {
    _MODE: lambda wave: wave.state(State.MODE),
    _STATUS: _status,
    _TRAP_STATUS: lambda wave: wave.state(State.TRAP_STATUS),
    _HW_ID: lambda wave: _hardware_id(wave, dies=False),
    _LDS_ALLOC: lambda wave: wave.state(State.LDS_SIZE) // 256 << 12,
    _IB_STATUS: lambda wave: constant(0, u32),
    _MEMORY_BASES: lambda wave: constant(LDS_APERTURE >> 32 | SCRATCH_APERTURE >> 48, u32),
}
_READERS_WITH_DIES = _READERS | {
    _HW_ID: lambda wave: _hardware_id(wave, dies=True),
    _XCC_ID: lambda wave: wave.placement().die,
}


def _register_number(binder: Binder) -> int:
    return binder.fields["simm16"] & 0x3F


def _reader(binder: Binder) -> Reader:
    readers = _READERS_WITH_DIES if binder.target.several_dies else _READERS
    if (number := _register_number(binder)) not in readers:
        raise UnsupportedInstruction(f"hardware register {number} is not modelled")
    return readers[number]


def _writable(binder: Binder) -> State | None:
    if (number := _register_number(binder)) not in _WRITABLE:
        raise UnsupportedInstruction(f"a kernel cannot set hardware register {number}")
    return _WRITABLE[number]


def _field(binder: Binder) -> tuple[int, int]:
    """The offset and the mask of the bits that an instruction names."""
    offset, width = binder.fields["simm16"] >> 6 & 31, (binder.fields["simm16"] >> 11) + 1
    return offset, (1 << width) - 1 << offset


@opcode(scalar("sdst"), _reader, _field)
def s_getreg_b32(wave: Wave, destination: Operand, read: Reader, field: tuple[int, int]) -> None:
    offset, mask = field
    wave.write(destination, (read(wave) & mask) >> offset)


def _replace_bits(wave: Wave, state: State, mask: int, value: Value) -> None:
    wave.set_state(state, wave.state(state) & ~mask | value & mask)
    wave.jump(wave.next_pc())


@opcode(scalar("sdst"), _writable, _field)
def s_setreg_b32(wave: Wave, value: Operand, state: State | None, field: tuple[int, int]) -> None:
    offset, mask = field
    if state is not None:
        _replace_bits(wave, state, mask, wave.read(value, u32) << offset)


define("s_setreg_imm32_b32", s_setreg_b32, immediate("literal"), _writable, _field)


@opcode(source("ssrc0", u32), source("ssrc1", u32))
def s_setvskip(wave: Wave, flags: Operand, index: Operand) -> None:
    skip = wave.read(flags, u32).bit(wave.read(index, u32) & 31)
    _replace_bits(wave, State.MODE, VECTOR_SKIP, skip.to(u32) * VECTOR_SKIP)


@opcode(source("ssrc0", u32))
def s_set_gpr_idx_idx(wave: Wave, index: Operand) -> None:
    wave.write(M0, wave.read(M0, u32) & ~0xFF | wave.read(index, u32) & 0xFF)


@opcode(immediate("simm16"))
def s_set_gpr_idx_mode(wave: Wave, operands: Operand) -> None:
    wave.write(M0, wave.read(M0, u32) & ~0xF000 | (wave.read(operands, u32) & 0xF) << 12)


@opcode(source("ssrc0", u32), immediate("ssrc1"))
def s_set_gpr_idx_on(wave: Wave, index: Operand, operands: Operand) -> None:
    s_set_gpr_idx_idx(wave, index)
    s_set_gpr_idx_mode(wave, operands)
    _replace_bits(wave, State.MODE, GPR_INDEXING, constant(GPR_INDEXING, u32))


@opcode()
def s_set_gpr_idx_off(wave: Wave) -> None:
    _replace_bits(wave, State.MODE, GPR_INDEXING, constant(0, u32))


def _indexed(wave: Wave, type: Type, first: Operand) -> tuple[Value, Value]:
    """A register's number with M0 added, and whether that is in range."""
    number = wave.read(first, u64) + wave.read(M0, u32).to(u64)
    return number, number <= _GENERAL_SCALARS - type.size // 4


def _move_from_indexed(wave: Wave, type: Type, destination: Operand, first: Operand) -> None:
    number, in_range = _indexed(wave, type, first)
    wave.write(destination, wave.read(S0.plus(select(in_range, number, 0)), type))


def _move_to_indexed(wave: Wave, type: Type, first: Operand, value: Operand) -> None:
    number, in_range = _indexed(wave, type, first)
    with when(in_range):
        wave.write(S0.plus(number), wave.read(value, type))


for _type in (u32, u64):
    _from, _to = (scalar("sdst"), immediate("ssrc0")), (immediate("sdst"), source("ssrc0", _type))
    define(f"s_movrels_b{_type.bits}", _move_from_indexed, given(_type), *_from)
    define(f"s_movreld_b{_type.bits}", _move_to_indexed, given(_type), *_to)
