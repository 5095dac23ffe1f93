"""The reference for SOP1, SOP2, SOPC and SOPK arithmetic."""

import operator

from tests.support.alu import bits
from tests.support.alu.formats import I8, I16, I32, I64, U16, U32, U64, Packed, ones
from tests.support.alu.operation import EXEC, SCC, Table, destination

OPERATIONS = Table()
define = OPERATIONS.define

LOGIC = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}
EXEC_LOGIC = LOGIC | {"andn1": lambda a, b: ~a & b, "orn1": lambda a, b: ~a | b}
COMPARISONS = {
    "eq": operator.eq,
    "lg": operator.ne,
    "gt": operator.gt,
    "ge": operator.ge,
    "lt": operator.lt,
    "le": operator.le,
}


def define_with_scc(name, result, sources, function, scc):
    """`scc` takes the result before and after it wraps."""

    def both(*values):
        exact = function(*values)
        return exact, scc(exact, result.wrap(exact))

    define(name, [result, SCC], sources, both)


def sets_nonzero(name, result, sources, function):
    define_with_scc(name, result, sources, function, lambda exact, wrapped: wrapped != 0)


def sets_overflow(name, result, sources, function):
    define_with_scc(name, result, sources, function, operator.ne)


def define_sized(unsigned, signed):
    """The opcodes that come in 32 and in 64 bits."""
    width = unsigned.width
    b, old = f"b{width}", destination(unsigned)

    def quads(a):
        return [a >> shift & 15 != 0 for shift in range(0, width, 4)]

    def extract(is_signed):
        return lambda a, control: bits.field(a, control % width, control >> 16 & 127, is_signed)

    define(f"s_mov_{b}", unsigned, [unsigned], lambda a: a)
    define(f"s_cmov_{b}", unsigned, [unsigned, SCC, old], lambda a, scc, d: a if scc else d)
    define(f"s_cselect_{b}", unsigned, [unsigned, unsigned, SCC], lambda a, c, scc: a if scc else c)
    define(f"s_brev_{b}", unsigned, [unsigned], lambda a: bits.reverse(a, width))
    define(f"s_ff0_i32_{b}", I32, [unsigned], lambda a: bits.find_from_low(a, width, "0"))
    define(f"s_ff1_i32_{b}", I32, [unsigned], lambda a: bits.find_from_low(a, width))
    define(f"s_flbit_i32_{b}", I32, [unsigned], lambda a: bits.find_from_high(a, width))
    define(f"s_bitset0_{b}", unsigned, [U32, old], lambda a, d: d & ~(1 << a % width))
    define(f"s_bitset1_{b}", unsigned, [U32, old], lambda a, d: d | 1 << a % width)
    define(f"s_bitcmp0_{b}", SCC, [unsigned, U32], lambda a, bit: a >> bit % width & 1 == 0)
    define(f"s_bitcmp1_{b}", SCC, [unsigned, U32], lambda a, bit: a >> bit % width & 1 == 1)
    define(f"s_bfm_{b}", unsigned, [U32, U32], lambda size, at: ones(size % width) << at % width)
    sets_nonzero(f"s_not_{b}", unsigned, [unsigned], operator.invert)
    sets_nonzero(f"s_bcnt0_i32_{b}", I32, [unsigned], lambda a: width - a.bit_count())
    sets_nonzero(f"s_bcnt1_i32_{b}", I32, [unsigned], lambda a: a.bit_count())
    sets_nonzero(f"s_wqm_{b}", unsigned, [unsigned], lambda a: _join(quads(a), 4))
    sets_nonzero(f"s_quadmask_{b}", unsigned, [unsigned], lambda a: _join(quads(a), 1))
    sets_nonzero(f"s_lshl_{b}", unsigned, [unsigned, U32], lambda a, count: a << count % width)
    sets_nonzero(f"s_lshr_{b}", unsigned, [unsigned, U32], lambda a, count: a >> count % width)
    sets_nonzero(f"s_ashr_i{width}", signed, [signed, U32], lambda a, count: a >> count % width)
    sets_nonzero(f"s_bfe_u{width}", unsigned, [unsigned, U32], extract(False))
    sets_nonzero(f"s_bfe_i{width}", signed, [signed, U32], extract(True))
    for name, function in LOGIC.items():
        sets_nonzero(f"s_{name}_{b}", unsigned, [unsigned, unsigned], function)


def _join(flags, copies):
    return sum(ones(copies) << copies * index for index, flag in enumerate(flags) if flag)


def define_exec_update(name, function, saves_old):
    def update(a, old):
        new = U64.wrap(function(a, old))
        return old if saves_old else new, new, new != 0

    define(name, [U64, EXEC, SCC], [U64, EXEC], update)


def define_shift_add(count):
    sets_overflow(f"s_lshl{count}_add_u32", U32, [U32, U32], lambda a, b: (a << count) + b)


define_sized(U32, I32)
define_sized(U64, I64)

for name, function in EXEC_LOGIC.items():
    define_exec_update(f"s_{name}_saveexec_b64", function, saves_old=True)
for name in ("andn1", "andn2"):
    define_exec_update(f"s_{name}_wrexec_b64", EXEC_LOGIC[name], saves_old=False)
for count in (1, 2, 3, 4):
    define_shift_add(count)

for suffix, word, immediate in (("u32", U32, U16), ("i32", I32, I16)):
    sets_overflow(f"s_add_{suffix}", word, [word, word], operator.add)
    sets_overflow(f"s_sub_{suffix}", word, [word, word], operator.sub)
    define(f"s_min_{suffix}", [word, SCC], [word, word], lambda a, b: (min(a, b), a < b))
    define(f"s_max_{suffix}", [word, SCC], [word, word], lambda a, b: (max(a, b), a > b))
    define(f"s_mul_hi_{suffix}", word, [word, word], lambda a, b: a * b >> 32)
    for name, function in COMPARISONS.items():
        define(f"s_cmp_{name}_{suffix}", SCC, [word, word], function)
        define(f"s_cmpk_{name}_{suffix}", SCC, [word, immediate], function)

define("s_cmp_eq_u64", SCC, [U64, U64], operator.eq)
define("s_cmp_lg_u64", SCC, [U64, U64], operator.ne)
sets_overflow("s_addc_u32", U32, [U32, U32, SCC], lambda a, b, carry: a + b + carry)
sets_overflow("s_subb_u32", U32, [U32, U32, SCC], lambda a, b, borrow: a - b - borrow)
sets_nonzero("s_abs_i32", I32, [I32], abs)
sets_nonzero("s_absdiff_i32", I32, [I32, I32], lambda a, b: abs(I32.wrap(a - b)))
define("s_mul_i32", I32, [I32, I32], operator.mul)
define("s_sext_i32_i8", I32, [I32], lambda a: I8.wrap(a))
define("s_sext_i32_i16", I32, [I32], lambda a: I16.wrap(a))
define("s_flbit_i32", I32, [I32], lambda a: bits.find_unlike_sign(a, 32))
define("s_flbit_i32_i64", I32, [I64], lambda a: bits.find_unlike_sign(a, 64))
define("s_bitreplicate_b64_b32", U64, [U32], lambda a: _join((a >> i & 1 for i in range(32)), 2))

HALVES = Packed(U16, 2)
define("s_pack_ll_b32_b16", HALVES, [HALVES, HALVES], lambda a, b: (a[0], b[0]))
define("s_pack_lh_b32_b16", HALVES, [HALVES, HALVES], lambda a, b: (a[0], b[1]))
define("s_pack_hh_b32_b16", HALVES, [HALVES, HALVES], lambda a, b: (a[1], b[1]))

define("s_movk_i32", I32, [I16], lambda k: k)
define("s_cmovk_i32", I32, [I16, SCC, destination(I32)], lambda k, scc, d: k if scc else d)
define("s_mulk_i32", I32, [I16, destination(I32)], operator.mul)
sets_overflow("s_addk_i32", I32, [I16, destination(I32)], operator.add)
