"""Scalar arithmetic, logic and comparisons.

A function returns the destination's value, SCC as a boolean, or both. A boolean source is SCC.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from wavetank.arithmetic import sign_extend
from wavetank.ir.operations import count_ones, deinterleave, interleave, mask_bits, reverse_bits
from wavetank.ir.types import Type, boolean, i8, i16, i32, u32, u64
from wavetank.ir.values import Value, select
from wavetank.isa.encodings import Encoding
from wavetank.isa.machine import Wave
from wavetank.isa.operands import EXEC, SCC, Binder, Operand
from wavetank.isa.registry import Form, define, given, register, scalar, source
from wavetank.isa.semantics import integers
from wavetank.isa.semantics.generic import T, instances
from wavetank.isa.semantics.integers import shift_count

WithScc = tuple[Value, Value]
Function = TypeVar("Function", bound=Callable[..., Value | WithScc])


def compute(
    wave: Wave,
    function: Callable[..., Value | WithScc],
    destination: Operand,
    *sources: tuple[Operand, Type],
) -> None:
    results = function(*(_read(wave, operand, type) for operand, type in sources))
    for result in results if isinstance(results, tuple) else [results]:
        wave.write(SCC if result.type == boolean else destination, result)


def _read(wave: Wave, operand: Operand, type: Type) -> Value:
    return wave.read(operand, u32) != 0 if type == boolean else wave.read(operand, type)


def _bind(function: Callable[..., Value | WithScc], types: list[Type], binder: Binder) -> Form:
    """Sources come from the encoding's fields in order. After those comes the destination."""
    fields = binder.fields
    destination = binder.scalar(fields["sdst"]) if "sdst" in fields else SCC
    names = ["simm16"] if binder.instruction.encoding is Encoding.SOPK else ["ssrc0", "ssrc1"]
    unread = [name for name in names if name in fields]

    def operand(type: Type) -> Operand:
        if type == boolean or not unread:
            return SCC if type == boolean else destination
        name = unread.pop(0)
        if name != "simm16":
            return binder.source(fields[name], type)
        return binder.constant(sign_extend(fields[name], 16) if type.is_signed else fields[name])

    return Form(compute, (function, destination, *((operand(type), type) for type in types)))


def salu(*types: Type, over: str = "", names: str = "") -> Callable[[Function], Function]:
    """Define the opcode that the function is named for, or `names`."""

    def decorate(function: Function) -> Function:
        for instance, resolved in instances(names or function.__name__, over, types):
            register(instance, partial(_bind, function, resolved))
        return function

    return decorate


def _nonzero(value: Value) -> WithScc:
    return value, value != 0


@salu(T, over="b32 b64")
@salu(i32, names="s_movk_i32")
def s_mov(a: Value) -> Value:
    return a


@salu(T, T, boolean, over="b32 b64", names="s_cmov s_cselect")
@salu(i32, i32, boolean, names="s_cmovk_i32")
def _choose(a: Value, b: Value, scc: Value) -> Value:
    return select(scc, a, b)


@salu(u32, u32)
def s_add_u32(a: Value, b: Value) -> WithScc:
    return a + b, a + b < a


@salu(u32, u32)
def s_sub_u32(a: Value, b: Value) -> WithScc:
    return a - b, a < b


@salu(i32, i32, names="s_add_i32 s_addk_i32")
def _add_signed(a: Value, b: Value) -> WithScc:
    return a + b, (a + b ^ a) & (a + b ^ b) < 0


@salu(i32, i32)
def s_sub_i32(a: Value, b: Value) -> WithScc:
    return a - b, (a ^ b) & (a - b ^ a) < 0


salu(u32, u32, boolean, names="s_addc_u32")(integers.add_with_carry)
salu(u32, u32, boolean, names="s_subb_u32")(integers.subtract_with_borrow)
salu(i32, i32, names="s_mul_i32 s_mulk_i32")(operator.mul)
salu(T, T, over="i32 u32", names="s_mul_hi")(integers.high_product)


def _shift_and_add(count: int, a: Value, b: Value) -> WithScc:
    total = (a.to(u64) << count) + b.to(u64)
    return total.to(u32), total > u32.highest


for _count in range(1, 5):
    salu(u32, u32, names=f"s_lshl{_count}_add_u32")(partial(_shift_and_add, _count))


@salu(T, T, over="i32 u32")
def s_min(a: Value, b: Value) -> WithScc:
    return select(a < b, a, b), a < b


@salu(T, T, over="i32 u32")
def s_max(a: Value, b: Value) -> WithScc:
    return select(a > b, a, b), a > b


@salu(i32)
def s_abs_i32(a: Value) -> WithScc:
    return _nonzero(abs(a))


@salu(i32, i32)
def s_absdiff_i32(a: Value, b: Value) -> WithScc:
    return _nonzero(abs(a - b))


@salu(T, over="b32 b64")
def s_not(a: Value) -> WithScc:
    return _nonzero(~a)


Logic = Callable[[Value, Value], Value]
_LOGIC: dict[str, Logic] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}
_EXEC_LOGIC = _LOGIC | {"andn1": lambda a, b: ~a & b, "orn1": lambda a, b: ~a | b}


def _logical(logic: Logic, a: Value, b: Value) -> WithScc:
    return _nonzero(logic(a, b))


def _change_exec(wave: Wave, logic: Logic, saves: bool, destination: Operand, a: Operand) -> None:
    old = wave.read(EXEC, u64)
    new = logic(wave.read(a, u64), old)
    wave.write(destination, old if saves else new)
    wave.write(EXEC, new)
    wave.write(SCC, new != 0)


for _name, _logic in _LOGIC.items():
    salu(T, T, over="b32 b64", names=f"s_{_name}")(partial(_logical, _logic))
for _name, _logic in _EXEC_LOGIC.items():
    _operands = scalar("sdst"), source("ssrc0", u64)
    define(f"s_{_name}_saveexec_b64", _change_exec, given(_logic), given(True), *_operands)
    if _name.startswith("andn"):
        define(f"s_{_name}_wrexec_b64", _change_exec, given(_logic), given(False), *_operands)


@salu(T, u32, over="b32 b64")
def s_lshl(a: Value, count: Value) -> WithScc:
    return _nonzero(a << shift_count(count, a))


@salu(T, u32, over="b32 b64")
@salu(T, u32, over="i32 i64", names="s_ashr")
def s_lshr(a: Value, count: Value) -> WithScc:
    return _nonzero(a >> shift_count(count, a))


def _bit_field_mask(type: Type, width: Value, offset: Value) -> Value:
    width, offset = width.to(type), offset.to(type)
    return integers.low_mask(shift_count(width, width)) << shift_count(offset, offset)


salu(u32, u32, names="s_bfm_b32")(partial(_bit_field_mask, u32))
salu(u32, u32, names="s_bfm_b64")(partial(_bit_field_mask, u64))


@salu(T, u32, over="u32 i32 u64 i64")
def s_bfe(a: Value, control: Value) -> WithScc:
    return _nonzero(integers.extract(a, control, control.field(16, 7)))


@salu(u32, T, over="b32 b64")
def s_bitset0(index: Value, old: Value) -> Value:
    return old & ~(1 << shift_count(index, old).to(old.type))


@salu(u32, T, over="b32 b64")
def s_bitset1(index: Value, old: Value) -> Value:
    return old | 1 << shift_count(index, old).to(old.type)


@salu(T, u32, over="b32 b64")
def s_bitcmp0(a: Value, index: Value) -> Value:
    return ~a.bit(shift_count(index, a))


@salu(T, u32, over="b32 b64")
def s_bitcmp1(a: Value, index: Value) -> Value:
    return a.bit(shift_count(index, a))


@salu(T, over="b32 b64")
def s_bcnt0_i32(a: Value) -> WithScc:
    return _nonzero(count_ones(~a).to(u32))


@salu(T, over="b32 b64")
def s_bcnt1_i32(a: Value) -> WithScc:
    return _nonzero(count_ones(a).to(u32))


@salu(T, over="b32 b64")
def s_ff0_i32(a: Value) -> Value:
    return integers.first_one_from_bottom(~a)


salu(T, over="b32 b64", names="s_ff1_i32")(integers.first_one_from_bottom)
salu(T, over="b32 b64", names="s_flbit_i32")(integers.first_one_from_top)
salu(T, over="i32", names="s_flbit")(integers.first_change_of_sign)
salu(T, over="i64", names="s_flbit_i32")(integers.first_change_of_sign)
salu(T, over="b32 b64", names="s_brev")(reverse_bits)


@salu(u32)
def s_sext_i32_i8(a: Value) -> Value:
    return a.to(i8).to(i32)


@salu(u32)
def s_sext_i32_i16(a: Value) -> Value:
    return a.to(i16).to(i32)


def _quads(a: Value) -> Value:
    """Whether each group of four bits has one set."""
    return (a | a >> 1 | a >> 2 | a >> 3) & int("1" * (a.type.bits // 4), 16)


@salu(T, over="b32 b64")
def s_wqm(a: Value) -> WithScc:
    return _nonzero(_quads(a) * 15)


@salu(T, over="b32 b64")
def s_quadmask(a: Value) -> WithScc:
    flags = deinterleave(_quads(a).view(boolean, a.type.bits), 4)[0]
    return _nonzero(mask_bits(flags).to(a.type))


@salu(u32)
def s_bitreplicate_b64_b32(a: Value) -> Value:
    return mask_bits(interleave([a.view(boolean, 32)] * 2))


@salu(u32, u32)
def s_pack_ll_b32_b16(a: Value, b: Value) -> Value:
    return a & 0xFFFF | b << 16


@salu(u32, u32)
def s_pack_lh_b32_b16(a: Value, b: Value) -> Value:
    return a & 0xFFFF | b & ~0xFFFF


@salu(u32, u32)
def s_pack_hh_b32_b16(a: Value, b: Value) -> Value:
    return a >> 16 | b & ~0xFFFF


def _compare_with_constant(compare: Logic, constant: Value, register: Value) -> Value:
    return compare(register, constant)


for _name in ("eq", "lg", "gt", "ge", "lt", "le"):
    _compare = getattr(operator, _name.replace("lg", "ne"))
    _types = "i32 u32 u64" if _name in ("eq", "lg") else "i32 u32"
    salu(T, T, over=_types, names=f"s_cmp_{_name}")(_compare)
    salu(T, T, over="i32 u32", names=f"s_cmpk_{_name}")(partial(_compare_with_constant, _compare))
