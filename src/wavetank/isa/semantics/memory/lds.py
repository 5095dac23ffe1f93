"""DS instructions that access the LDS."""

from collections.abc import Callable
from functools import partial
from operator import add, and_, or_, sub, xor

from wavetank.ir.operations import count_ones, join, maximum, minimum, split
from wavetank.ir.types import Type, f16, f64, u32, u64
from wavetank.ir.values import Value, select
from wavetank.isa.machine import Access, Space, Wave
from wavetank.isa.operands import EXEC, M0, Binder, Operand
from wavetank.isa.registry import Argument, Form, define, given, nothing, refuse, register, vector
from wavetank.isa.semantics.generic import type_named
from wavetank.isa.semantics.memory import atomics, transfers
from wavetank.isa.semantics.memory.atomics import Atomic
from wavetank.isa.semantics.memory.transfers import Addressing, Data, Locate, data_register
from wavetank.isa.stops import UnsupportedInstruction

_NO_GDS = "the global data share is not modelled, and ROCm gives kernels none"
_RESULT, _DATA0, _DATA1 = (data_register(field) for field in ("vdst", "data0", "data1"))


def offsets(binder: Binder) -> Operand:
    """Both offset fields as one number."""
    return binder.immediate(binder.fields["offset0"] | binder.fields["offset1"] << 8)


def _lds_offsets(binder: Binder) -> Operand:
    if binder.fields["gds"]:
        raise UnsupportedInstruction(_NO_GDS)
    return offsets(binder)


def _at_offset(wave: Wave, base: Operand, offset: Operand) -> Locate:
    return lambda lanes, size: [
        Access(Space.LDS, lanes.read(base, u32) + lanes.read(offset, u32), size)
    ]


def _at_two_offsets(wave: Wave, base: Operand, both: Operand, stride: int) -> Locate:
    steps = [wave.read(both, u32).field(low, 8) * stride for low in (0, 8)]
    return lambda lanes, size: [
        Access(Space.LDS, lanes.read(base, u32) + step, size // 2) for step in steps
    ]


def _at_lane(wave: Wave, offset: Operand) -> Locate:
    return lambda lanes, size: [transfers.lane_dword_in_lds(wave, lanes, offset)]


def _single(binder: Binder) -> Addressing:
    return Addressing(_at_offset, (binder.vector(binder.fields["addr"]), _lds_offsets(binder)))


def _double(stride: int) -> Argument:
    return lambda binder: Addressing(
        _at_two_offsets, (binder.vector(binder.fields["addr"]), _lds_offsets(binder), stride)
    )


def _by_lane(binder: Binder) -> Addressing:
    return Addressing(_at_lane, (_lds_offsets(binder),))


def _define_read(name: str, where: Argument, data: Data) -> None:
    define(name, transfers.load, where, given(data), _RESULT, transfers.has_sram_ecc, given(False))


def _write_pair(wave: Wave, where: Addressing, size: int, *sources: Operand) -> None:
    """The first is stored last, since it wins where the offsets are equal."""
    locate = where.begin(wave)
    for lanes in wave.lanes():
        for access, source in reversed(list(zip(locate(lanes, 2 * size), sources, strict=True))):
            lanes.store(access, [lanes.read(source.plus(i), u32) for i in range(size // 4)])


def _exchange_pair(
    wave: Wave, where: Addressing, type: Type, result: Operand, *data: Operand
) -> None:
    """Equal offsets make one exchange, with the first value."""
    locate = where.begin(wave)
    for lanes in wave.lanes(bulky=True):
        first, second = locate(lanes, 2 * type.size)
        values, apart = [lanes.read(value, type) for value in data], first.address != second.address
        old = lanes.update(first, atomics.swap, values[0])
        other = lanes.only(apart).update(second, atomics.swap, values[1])
        lanes.write(result, old)
        lanes.write(result.plus(type.size // 4), select(apart, other, old))


for _bits in (8, 16, 32, 64, 96, 128):
    define(f"ds_write_b{_bits}", transfers.store, _single, given(Data(_bits // 8)), _DATA0)
    if _bits >= 32:
        _define_read(f"ds_read_b{_bits}", _single, Data(_bits // 8))
    else:
        _high = given(Data(_bits // 8, half=1))
        define(f"ds_write_b{_bits}_d16_hi", transfers.store, _single, _high, _DATA0)
for _name in ("u8", "i8", "u16", "i16"):
    _data = Data(type_named(_name).size, type_named(_name).is_signed)
    _define_read(f"ds_read_{_name}", _single, _data)
    if _name != "i16":
        _define_read(f"ds_read_{_name}_d16", _single, _data._replace(half=0))
        _define_read(f"ds_read_{_name}_d16_hi", _single, _data._replace(half=1))
for _type in (u32, u64):
    for _name, _stride in (("2", _type.size), ("2st64", 64 * _type.size)):
        _where, _suffix = _double(_stride), f"b{_type.bits}"
        _define_read(f"ds_read{_name}_{_suffix}", _where, Data(2 * _type.size))
        define(f"ds_write{_name}_{_suffix}", _write_pair, _where, given(_type.size), _DATA0, _DATA1)
        _operands = _where, given(_type), _RESULT, _DATA0, _DATA1
        define(f"ds_wrxchg{_name}_rtn_{_suffix}", _exchange_pair, *_operands)
_define_read("ds_read_addtid_b32", _by_lane, Data(4))
define("ds_write_addtid_b32", transfers.store, _by_lane, given(Data(4)), _DATA0)


def _store_if_equal(old: Value, expected: Value, new: Value) -> Value:
    return atomics.swap_if_equal(old, new, expected)


def _store_flagged_halves(old: Value, new: Value) -> Value:
    pairs = zip(split(old), split(new), strict=True)
    return join(*(select(half.bit(31), half & ~(1 << 31), kept) for kept, half in pairs))


#: Each operation's function, its number of operands, and its types.
_ATOMICS: dict[str, tuple[Callable[..., Value], int, str]] = {
    "add": (add, 1, "u32 u64 f32 f64"),
    "sub": (sub, 1, "u32 u64"),
    "rsub": (lambda old, value: value - old, 1, "u32 u64"),
    "inc": (atomics.increment, 1, "u32 u64"),
    "dec": (atomics.decrement, 1, "u32 u64"),
    "min": (minimum, 1, "i32 u32 i64 u64 f32 f64"),
    "max": (maximum, 1, "i32 u32 i64 u64 f32 f64"),
    "and": (and_, 1, "b32 b64"),
    "or": (or_, 1, "b32 b64"),
    "xor": (xor, 1, "b32 b64"),
    "mskor": (lambda old, mask, value: old & ~mask | value, 2, "b32 b64"),
    "cmpst": (_store_if_equal, 2, "b32 b64 f32 f64"),
    "wrxchg": (atomics.swap, 1, "b32 b64"),
    "wrap": (lambda old, step, size: select(old >= step, old - step, old + size), 2, "b32"),
    "condxchg32": (_store_flagged_halves, 1, "b64"),
}
_FOR_FLOATS = {"min": atomics.float_minimum, "max": atomics.float_maximum}


def _in_mode(atomic: Atomic, binder: Binder) -> Atomic:
    """The LDS follows the wave's mode for denormals, except when it adds f64.

    A minimum or maximum is one of its inputs unchanged, so flushing makes no difference to it.
    """
    mode = binder.float_mode
    type = f16 if atomic in atomics.PACKED_ADDS.values() else atomic.type
    if not type.is_float or atomic.function in _FOR_FLOATS.values():
        return atomic
    flushing = atomic._replace(flushes_inputs=mode.flushes_inputs(type))
    if atomic.function is _store_if_equal:
        return flushing
    return atomic if type == f64 else flushing._replace(flushes_result=mode.flushes_results(type))


def _bind_atomic(atomic: Atomic, returns: bool, binder: Binder) -> Form:
    sources = [bind(binder) for bind in (_DATA0, _DATA1)[: atomic.operands]]
    result = _RESULT(binder) if returns else None
    return Form(transfers.update, (_single(binder), _in_mode(atomic, binder), result, *sources))


def _update_from_lds(wave: Wave, atomic: Atomic, address: Operand, offset: Operand) -> None:
    """The operand is in the LDS too, at a distance from the offset or the address's top bits."""
    size, control = atomic.type.size, wave.read(offset, u32)
    for lanes in wave.lanes(bulky=True):
        packed, in_address = lanes.read(address, u32), control.bit(15)
        first = select(in_address, packed & 0x1FFFF, packed) & -size
        distance = select(in_address, packed.signed >> 17, control.signed.field(0, 15))
        dwords = lanes.load(Access(Space.LDS, first + distance.bits * 4 & -size, size))
        operand = join(*dwords) if size == 8 else dwords[0]
        lanes.update(Access(Space.LDS, first, size), atomic.apply, operand)


def _define_atomic(name: str, suffix: str, atomic: Atomic) -> None:
    """Not every target has every form, and the decoder knows which."""
    register(f"ds_{name}_{suffix}", partial(_bind_atomic, atomic, False))
    register(f"ds_{name}_rtn_{suffix}", partial(_bind_atomic, atomic, True))
    operands = partial(_in_mode, atomic), vector("addr"), _lds_offsets
    define(f"ds_{name.replace('wrxchg', 'write')}_src2_{suffix}", _update_from_lds, *operands)


for _name, (_function, _count, _suffixes) in _ATOMICS.items():
    for _suffix in _suffixes.split():
        _type = type_named(_suffix)
        _chosen = _FOR_FLOATS.get(_name, _function) if _type.is_float else _function
        _define_atomic(_name, _suffix, Atomic(_chosen, _type, _count))
for _suffix, _atomic in atomics.PACKED_ADDS.items():
    _define_atomic("pk_add", _suffix, _atomic)


def _count_lanes(wave: Wave, step: Callable[..., Value], result: Operand, offset: Operand) -> None:
    counter = Access(Space.LDS, (wave.read(M0, u32) & 0xFFFF) + wave.read(offset, u32), 4)
    old = wave.scalar_unit().update(counter, step, count_ones(wave.read(EXEC, u64)).to(u32))[0]
    for lanes in wave.lanes():
        lanes.write(result, old)


define("ds_append", _count_lanes, given(add), _RESULT, _lds_offsets)
define("ds_consume", _count_lanes, given(sub), _RESULT, _lds_offsets)
define("ds_nop", nothing)
refuse("ds_ordered_count", _NO_GDS)
