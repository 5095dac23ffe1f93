"""An element of a matrix product depends on one row of A, one column of B and its own C."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

from wavetank.checks.taint.wave import TaintWave
from wavetank.ir.operations import shuffle
from wavetank.ir.types import u32
from wavetank.ir.values import Value, constant, select
from wavetank.isa.operands import Place
from wavetank.isa.targets import WAVE_SIZE

_LANES = range(WAVE_SIZE)


def _lines(wave: TaintWave, source: Any, registers: int, lines: int) -> Value:
    """All ones in the lanes whose row of A, or column of B, has an unknown element."""
    lanes = wave.all_lanes()
    taint = reduce(or_, (lanes.read(source.operand.plus(n), u32) for n in range(registers)))
    taint = shuffle(taint, source.lanes or _LANES)
    parts = (shuffle(taint, (lane ^ other for lane in _LANES)) for other in _LANES[::lines])
    return select(reduce(or_, parts) != 0, constant(-1, u32), 0)


def spread(wave: TaintWave, shape: Any, _: Any, result: Any, sources: Any, *rest: Any) -> None:
    a, b, c = sources
    size, lines, dwords = shape.size, shape.size * shape.blocks, shape.result.size // 4
    rows = _lines(wave, a, shape.a_items * shape.a.bits // 32, lines)
    columns = _lines(wave, b, shape.b_items * shape.b.bits // 32, lines)
    # For each item and lane of the result, a lane of A that has its row, and one of B.
    places: dict[tuple[int, int], Sequence[int]] = {}
    for block in range(shape.blocks):
        for row in range(size):
            item, first = shape.result_position(block, row)
            for column in range(size):
                places[item, first + column] = block * size + row, block * size + column
    lanes, taints = wave.all_lanes(), []
    for register in range(shape.result_registers):
        of_a, of_b = zip(*(places[register // dwords, lane] for lane in _LANES), strict=True)
        addend = c.operand.plus(register) if c.operand.place is Place.VECTOR else c.operand
        own = select(lanes.read(addend, u32) != 0, constant(-1, u32), 0)
        taints.append(shuffle(rows, of_a) | shuffle(columns, of_b) | own)
    for register, taint in enumerate(taints):
        lanes.write(result.plus(register), taint)
