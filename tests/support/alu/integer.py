"""The reference for vector moves, integer arithmetic and bit operations.

A function returns the exact result; the result's type wraps it, or saturates it under `clamp`.
"""

import operator

from tests.support.alu import bits
from tests.support.alu.formats import (
    I4,
    I8,
    I16,
    I24,
    I32,
    I64,
    LANE_BIT,
    U4,
    U8,
    U16,
    U24,
    U32,
    U64,
    Packed,
    ones,
)
from tests.support.alu.operation import Implicit, Rest, Table, destination

OPERATIONS = Table()
define = OPERATIONS.define

BYTES, HALVES, WORDS = Packed(U8, 4), Packed(U16, 2), Packed(U32, 2)


def multiply_add(a, b, c):
    return a * b + c


def define_with_carry(name, function, carry_in=()):
    def both(*values):
        exact = function(*values)
        return exact, exact != U32.wrap(exact)

    define(name, [U32, LANE_BIT], [U32, U32, *carry_in], both)


def wide_multiply_add(a, b, c):
    exact = a * b + c
    return exact, exact >> 64 & 1


def define_shifts(unsigned, signed, count):
    width = unsigned.width
    define(f"v_lshlrev_b{width}", unsigned, [count, unsigned], lambda n, a: a << n % width)
    define(f"v_lshrrev_b{width}", unsigned, [count, unsigned], lambda n, a: a >> n % width)
    define(f"v_ashrrev_i{width}", signed, [count, signed], lambda n, a: a >> n % width)


def differences(a, b):
    return sum(abs(x - y) for x, y in zip(a, b, strict=True))


def masked_differences(a, reference):
    return sum(abs(x - y) for x, y in zip(a, reference, strict=True) if y)


def define_sliding(name, sums, function):
    def four(a, b, c):
        return [function(a[start : start + 4], b) + c[start] for start in range(4)]

    define(name, sums, [Packed(U8, 8), BYTES, sums], four)


def permute(high, low, selectors):
    data = low + high
    signs = [255 * (data[index] >> 7) for index in (1, 3, 5, 7)]
    choices = [*data, *signs, 0, 255]
    return [choices[min(selector, 13)] for selector in selectors]


def dot(a, b, c):
    return sum(map(operator.mul, a, b)) + c


def shift_of_at_most_four(a, count, c):
    return a, count % 5, c


define("v_nop v_clrexcp", [], [], lambda: ())
define("v_mov_b32", U32, [U32], lambda a: a)
define("v_mov_b64", U64, [U64], lambda a: a)
define("v_pk_mov_b32", WORDS, [WORDS, WORDS], lambda a, b: (a[0], b[0]))
define("v_swap_b32", [U32, U32], [Implicit(0, U32), Implicit(1, U32)], lambda a, b: (b, a))
define("v_cndmask_b32", U32, [U32, U32, LANE_BIT], lambda a, b, bit: b if bit else a)

for suffix, word, rest in (
    ("u16", U16, Rest.ZEROED),
    ("i16", I16, Rest.KEPT),
    ("u32", U32, Rest.ZEROED),
    ("i32", I32, Rest.ZEROED),
):
    define(f"v_add_{suffix}", word, [word, word], operator.add, rest=rest)
    define(f"v_sub_{suffix}", word, [word, word], operator.sub, rest=rest)
    define(f"v_min_{suffix}", word, [word] * 2, lambda *values: min(values))
    define(f"v_max_{suffix}", word, [word] * 2, lambda *values: max(values))
    define(f"v_min3_{suffix}", word, [word] * 3, lambda *values: min(values), rest=Rest.KEPT)
    define(f"v_max3_{suffix}", word, [word] * 3, lambda *values: max(values), rest=Rest.KEPT)
    define(f"v_med3_{suffix}", word, [word] * 3, lambda *values: sorted(values)[1], rest=Rest.KEPT)

define("v_subrev_u16", U16, [U16, U16], lambda a, b: b - a)
define("v_subrev_u32", U32, [U32, U32], lambda a, b: b - a)
define_with_carry("v_add_co_u32", operator.add)
define_with_carry("v_sub_co_u32", operator.sub)
define_with_carry("v_subrev_co_u32", lambda a, b: b - a)
define_with_carry("v_addc_co_u32", lambda a, b, carry: a + b + carry, [LANE_BIT])
define_with_carry("v_subb_co_u32", lambda a, b, borrow: a - b - borrow, [LANE_BIT])
define_with_carry("v_subbrev_co_u32", lambda a, b, borrow: b - a - borrow, [LANE_BIT])

define("v_mul_lo_u16", U16, [U16, U16], operator.mul)
define("v_mul_lo_u32", U32, [U32, U32], operator.mul)
for s, half, short, word, wide in (("u", U16, U24, U32, U64), ("i", I16, I24, I32, I64)):
    define(f"v_mul_{s}32_{s}24", word, [short, short], operator.mul)
    define(f"v_mul_hi_{s}32_{s}24", word, [short, short], lambda a, b: a * b >> 32)
    define(f"v_mul_hi_{s}32", word, [word, word], lambda a, b: a * b >> 32)
    define(f"v_mad_{s}16", half, [half] * 3, multiply_add, rest=Rest.KEPT)
    define(f"v_mad_legacy_{s}16", half, [half] * 3, multiply_add)
    define(f"v_mad_{s}32_{s}16", word, [half, half, word], multiply_add)
    define(f"v_mad_{s}32_{s}24", word, [short, short, word], multiply_add)
    define(f"v_mad_{s}64_{s}32", [wide, LANE_BIT], [word, word, wide], wide_multiply_add)

define_shifts(U16, I16, U16)
define_shifts(U32, I32, U32)
define_shifts(U64, I64, U32)
define("v_not_b32", U32, [U32], operator.invert)
define("v_and_b32", U32, [U32, U32], operator.and_)
define("v_or_b32", U32, [U32, U32], operator.or_)
define("v_xor_b32", U32, [U32, U32], operator.xor)
define("v_xnor_b32", U32, [U32, U32], lambda a, b: ~(a ^ b))
define("v_or3_b32", U32, [U32] * 3, lambda a, b, c: a | b | c)
define("v_and_or_b32", U32, [U32] * 3, lambda a, b, c: a & b | c)
define("v_add3_u32", U32, [U32] * 3, lambda a, b, c: a + b + c)
define("v_xad_u32", U32, [U32] * 3, lambda a, b, c: (a ^ b) + c)
define("v_add_lshl_u32", U32, [U32] * 3, lambda a, b, n: (a + b) << n % 32)
define("v_lshl_add_u32", U32, [U32] * 3, lambda a, n, c: (a << n % 32) + c)
define("v_lshl_or_b32", U32, [U32] * 3, lambda a, n, c: a << n % 32 | c)
define(
    "v_lshl_add_u64",
    U64,
    [U64, U32, U64],
    lambda a, n, c: (a << n) + c,
    shape=shift_of_at_most_four,
)

define("v_bfrev_b32", U32, [U32], lambda a: bits.reverse(a, 32))
define("v_ffbl_b32", I32, [U32], lambda a: bits.find_from_low(a, 32))
define("v_ffbh_u32", I32, [U32], lambda a: bits.find_from_high(a, 32))
define("v_ffbh_i32", I32, [I32], lambda a: bits.find_unlike_sign(a, 32))
define("v_bfe_u32", U32, [U32] * 3, lambda a, at, n: bits.field(a, at % 32, n % 32, False))
define("v_bfe_i32", I32, [I32, U32, U32], lambda a, at, n: bits.field(a, at % 32, n % 32, True))
define("v_bfi_b32", U32, [U32] * 3, lambda mask, a, b: a & mask | b & ~mask)
define("v_bfm_b32", U32, [U32, U32], lambda n, at: ones(n % 32) << at % 32)
define("v_alignbit_b32", U32, [U32] * 3, lambda a, b, n: (a << 32 | b) >> n % 32)
define("v_alignbyte_b32", U32, [U32] * 3, lambda a, b, n: (a << 32 | b) >> n % 4 * 8)
define("v_perm_b32", BYTES, [BYTES] * 3, permute)
define("v_bcnt_u32_b32", U32, [U32, U32], lambda a, b: a.bit_count() + b)
define(
    "v_mbcnt_lo_u32_b32", U32, [U32, U32], lambda a, b, *, lane: (a & ones(lane)).bit_count() + b
)
define(
    "v_mbcnt_hi_u32_b32",
    U32,
    [U32, U32],
    lambda a, b, *, lane: (a << 32 & ones(lane)).bit_count() + b,
)

define(
    "v_lerp_u8",
    BYTES,
    [BYTES] * 3,
    lambda *rows: [(a + b + c % 2) // 2 for a, b, c in zip(*rows, strict=True)],
)
define("v_sad_u8", U32, [BYTES, BYTES, U32], lambda a, b, c: differences(a, b) + c)
define("v_sad_hi_u8", U32, [BYTES, BYTES, U32], lambda a, b, c: (differences(a, b) << 16) + c)
define("v_sad_u16", U32, [HALVES, HALVES, U32], lambda a, b, c: differences(a, b) + c)
define("v_sad_u32", U32, [U32] * 3, lambda a, b, c: abs(a - b) + c)
define("v_msad_u8", U32, [BYTES, BYTES, U32], lambda a, b, c: masked_differences(a, b) + c)
define_sliding("v_qsad_pk_u16_u8", Packed(U16, 4), differences)
define_sliding("v_mqsad_pk_u16_u8", Packed(U16, 4), masked_differences)
define_sliding("v_mqsad_u32_u8", Packed(U32, 4), masked_differences)

for element in (I16, I8, I4, U16, U8, U4):
    s, word = ("i", I32) if element.signed else ("u", U32)
    vector = Packed(element, 32 // element.width)
    types = f"{s}32_{s}{element.width}"
    define(f"v_dot{vector.count}_{types}", word, [vector, vector, word], dot)
    if element.signed:
        define(f"v_dot{vector.count}c_{types}", word, [vector, vector, destination(word)], dot)

for name in (
    *(f"{verb}_{s}16" for verb in ("add", "sub", "min", "max", "mad") for s in "iu"),
    *("mul_lo_u16", "lshlrev_b16", "lshrrev_b16", "ashrrev_i16"),
):
    OPERATIONS.define_packed(f"v_pk_{name}", OPERATIONS[f"v_{name}"])
