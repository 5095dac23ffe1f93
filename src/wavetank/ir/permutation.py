"""Picks 32-bit lanes of a vector by indices that are known only when the code runs."""

from functools import reduce
from operator import or_

from wavetank.ir.control import counting, when
from wavetank.ir.host import host
from wavetank.ir.memory import Variable, load, spilled, stack, store
from wavetank.ir.operations import concatenate, every_lane, intrinsic, shuffle
from wavetank.ir.types import boolean, u32, u64
from wavetank.ir.values import Value, constant, select

#: The lanes in a register of AVX2, and of AVX-512.
_ROW, _WIDE_ROW = 8, 16


def permute(table: Value, indices: Value) -> Value:
    """Each index must be within the table."""
    if host().has_avx512 and table.lanes == 4 * _WIDE_ROW:
        return _permute_wide_rows(table, indices)
    source, result = (stack(it.lanes * u32.size) for it in (table, indices))
    store(source, table)
    is_done = Variable(constant(0, boolean))
    if host().has_avx2:
        is_done.set(_permute_rows(source, indices, result))
    with when(~is_done.get(), likely=False):
        index = spilled(indices)
        with counting(indices.lanes) as lane:
            store(result + lane * u32.size, load(source + index(lane).to(u64) * u32.size, u32))
    return load(result, u32, indices.lanes)


def _permute_wide_rows(table: Value, indices: Value) -> Value:
    """One instruction picks from two rows."""
    rows, results = _wide_rows(table), []
    for picks in _wide_rows(indices):
        low, high = (
            intrinsic("x86.avx512.vpermi2var.d.512", u32, _WIDE_ROW, first, picks, second)
            for first, second in (rows[:2], rows[2:])
        )
        results.append(select(picks < 2 * _WIDE_ROW, low, high))
    return concatenate(results)


def _wide_rows(value: Value) -> list[Value]:
    return [shuffle(value, range(at, at + _WIDE_ROW)) for at in range(0, value.lanes, _WIDE_ROW)]


def _permute_rows(source: Value, indices: Value, result: Value) -> Value:
    """It works if each row picks from the rows of its first and its last lane, as in a shuffle."""
    strays = []
    for first in range(0, indices.lanes, _ROW):
        picks = shuffle(indices, range(first, first + _ROW))
        rows = picks & -_ROW
        ends = rows[0], rows[_ROW - 1]
        low, high = (
            intrinsic("x86.avx2.permd", u32, _ROW, load(source + it * u32.size, u32, _ROW), picks)
            for it in ends
        )
        store(result + first * u32.size, select(rows == ends[0], low, high))
        strays.append(select(rows == ends[0], ends[0], ends[1]) ^ rows)
    return every_lane(reduce(or_, strays) == 0)
