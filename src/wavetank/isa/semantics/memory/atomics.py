"""What each atomic operation makes of the old value, in any kind of memory."""

from collections.abc import Callable
from operator import add, and_, or_, sub, xor
from typing import NamedTuple

from wavetank.ir.operations import join, maximum, minimum, split
from wavetank.ir.types import Type, f16, f32, f64, i32, u32
from wavetank.ir.values import Value, select
from wavetank.isa.operands import Operand
from wavetank.isa.semantics.floats import flush, greater, is_nan, lesser
from wavetank.isa.targets import Target


class Atomic(NamedTuple):
    function: Callable[..., Value]
    type: Type
    #: How many operands it takes besides the old value.
    operands: int = 1
    flushes_inputs: bool = False
    flushes_result: bool = False
    flush: Callable[[Value], Value] = flush
    needs_l2: bool = False

    def apply(self, *bits: Value) -> Value:
        values = [value.view(self.type) for value in bits]
        result = self.function(*(map(self.flush, values) if self.flushes_inputs else values))
        return self.flush(result) if self.flushes_result else result

    def in_sequence(self, first: Operand) -> list[Operand]:
        """Its operands, where they follow each other in the registers."""
        return [first.plus(index * self.type.bits // 32) for index in range(self.operands)]


def swap(old: Value, new: Value) -> Value:
    return new


def swap_if_equal(old: Value, new: Value, expected: Value) -> Value:
    return select(old == expected, new, old)


def increment(old: Value, limit: Value) -> Value:
    return select(old >= limit, 0, old + 1)


def decrement(old: Value, limit: Value) -> Value:
    return select((old == 0) | (old > limit), limit, old - 1)


def float_minimum(old: Value, value: Value) -> Value:
    return lesser(old, value, ieee=True)


def float_maximum(old: Value, value: Value) -> Value:
    return greater(old, value, ieee=True)


def _widen_bf16(half: Value) -> Value:
    return (half.to(u32) << 16).view(f32)


def _add_bf16(a: Value, b: Value) -> Value:
    total = _widen_bf16(a) + _widen_bf16(b)
    rounded = total.bits + 0x7FFF + total.bits.field(16, 1)
    return (select(is_nan(total), total.bits, rounded) >> 16).to(a.type)


def _add_f16_pairs(old: Value, value: Value) -> Value:
    pairs = zip(split(old), split(value), strict=True)
    return join(*(a.view(f16) + b.view(f16) for a, b in pairs))


def _add_bf16_pairs(old: Value, value: Value) -> Value:
    return join(*map(_add_bf16, split(old), split(value)))


def _flush_f16_pair(pair: Value) -> Value:
    return join(*(flush(half.view(f16)) for half in split(pair)))


def _flush_bf16_pair(pair: Value) -> Value:
    return join(*(split(flush(_widen_bf16(half)))[1] for half in split(pair)))


PACKED_ADDS = {
    "f16": Atomic(_add_f16_pairs, u32, flush=_flush_f16_pair),
    "bf16": Atomic(_add_bf16_pairs, u32, flush=_flush_bf16_pair),
}

_DWORD_ATOMICS = {
    "swap": Atomic(swap, u32),
    "cmpswap": Atomic(swap_if_equal, u32, operands=2),
    "add": Atomic(add, u32),
    "sub": Atomic(sub, u32),
    "smin": Atomic(minimum, i32),
    "umin": Atomic(minimum, u32),
    "smax": Atomic(maximum, i32),
    "umax": Atomic(maximum, u32),
    "and": Atomic(and_, u32),
    "or": Atomic(or_, u32),
    "xor": Atomic(xor, u32),
    "inc": Atomic(increment, u32),
    "dec": Atomic(decrement, u32),
}

#: By the ends of the SMEM, FLAT and MUBUF opcodes' names.
INTEGER_ATOMICS = _DWORD_ATOMICS | {
    f"{name}_x2": atomic._replace(type=atomic.type.resized(64))
    for name, atomic in _DWORD_ATOMICS.items()
}
ATOMICS = INTEGER_ATOMICS | {
    "add_f32": Atomic(add, f32),
    "add_f64": Atomic(add, f64),
    "min_f64": Atomic(float_minimum, f64),
    "max_f64": Atomic(float_maximum, f64),
    **{f"pk_add_{suffix}": atomic for suffix, atomic in PACKED_ADDS.items()},
}


def in_memory(atomic: Atomic, target: Target) -> Atomic:
    """The atomic as a target's memory system does it, where the wave's mode has no say."""
    flushes = atomic.type == f32 and not target.atomic_denormals
    needs_l2 = target.float_atomics_need_l2 and atomic not in INTEGER_ATOMICS.values()
    return atomic._replace(flushes_inputs=flushes, flushes_result=flushes, needs_l2=needs_l2)
