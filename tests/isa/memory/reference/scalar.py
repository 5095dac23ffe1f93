"""The SMEM instructions that access memory."""

from tests.isa.memory.reference.atomics import Atomic
from tests.isa.memory.reference.buffer import Resource
from tests.isa.memory.reference.cells import Cell, LinearCell
from tests.isa.memory.reference.transfers import Transfer
from tests.support.wave import ones


def _aligned(value):
    return value & ~3


def _offset(wave, statement):
    last = statement.operands[2]
    scale = 64 if statement.name.startswith("s_scratch") and last.startswith(("s", "m0")) else 1
    return _aligned(scale * wave.get(last)) + _aligned(statement["offset"])


def address(wave, statement):
    base = statement.operands[1]
    is_buffer = statement.name.startswith("s_buffer")
    start = Resource.held_in(wave, base).base if is_buffer else wave.get(base)
    return _aligned(start) + _offset(wave, statement)


def locate(wave, statement):
    start = address(wave, statement)
    if not statement.name.startswith("s_buffer"):
        return LinearCell(wave.memory, start)
    resource = Resource.held_in(wave, statement.operands[1])
    room = _aligned(resource.records * (resource.stride or 1)) - _offset(wave, statement)
    return Cell(wave.memory, lambda byte: start + byte if byte < room else None)


def execute(wave, statement):
    cell, data = locate(wave, statement), statement.operands[0]
    if "_load_" in statement.name:
        Transfer.named(statement.name).load(wave, cell, data, 0)
    elif "_store_" in statement.name:
        Transfer.named(statement.name).store(wave, cell, data, 0)
    else:
        atomic, operands = Atomic.named(statement.name), wave.get(data)
        old = atomic.apply(wave, cell, atomic.split(operands))
        if statement["glc"]:
            wave.set(data, operands & ~ones(8 * atomic.size) | old)
