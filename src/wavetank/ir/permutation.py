"""Picks 32-bit lanes of a vector by indices that are known only when the code runs."""

from functools import reduce
from operator import or_

from wavetank.ir.control import counting, when
from wavetank.ir.host import host
from wavetank.ir.memory import Variable, load, spilled, stack, store
from wavetank.ir.operations import every_lane, intrinsic, shuffle
from wavetank.ir.types import boolean, u32, u64
from wavetank.ir.values import Value, constant, select

#: The lanes among which AVX2 can pick.
_ROW = 8


def permute(table: Value, indices: Value) -> Value:
    """Each index must be within the table."""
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
