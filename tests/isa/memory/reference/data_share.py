"""The DS instructions that access LDS."""

import re

from tests.isa.memory.reference.atomics import Atomic
from tests.isa.memory.reference.cells import lds_cell
from tests.isa.memory.reference.transfers import Transfer, lane_slot_in_lds
from tests.support.wave import field, ones, signed

_PAIR = re.compile(r"ds_(read|write|wrxchg)2(st64)?(?:_rtn)?_b(32|64)")


def has_destination(name):
    return "_rtn_" in name or name.startswith("ds_read")


def address_operand(statement):
    return statement.operands[has_destination(statement.name)]


def data_operands(statement):
    return statement.operands[has_destination(statement.name) + 1 :]


def locate(wave, statement, lane):
    if "addtid" in statement.name:
        return lane_slot_in_lds(wave, statement, lane)
    return lds_cell(wave, wave.get(address_operand(statement), lane) + statement["offset"])


def execute(wave, statement):
    name = statement.name
    if name in ("ds_append", "ds_consume"):
        _count(wave, statement)
        return
    if _PAIR.fullmatch(name):
        step = _pair
    elif "_src2_" in name:
        step = _two_sources
    else:
        step = _transfer if name.startswith(("ds_read", "ds_write")) else _atomic
    for lane in wave.active_lanes():
        step(wave, statement, lane)


def _transfer(wave, statement, lane):
    transfer, cell = Transfer.named(statement.name), locate(wave, statement, lane)
    if has_destination(statement.name):
        transfer.load(wave, cell, statement.operands[0], lane)
    else:
        transfer.store(wave, cell, statement.operands[-1], lane)


def _atomic(wave, statement, lane):
    operands = [wave.get(operand, lane) for operand in data_operands(statement)]
    old = Atomic.named(statement.name).apply(wave, locate(wave, statement, lane), operands)
    if has_destination(statement.name):
        wave.set(statement.operands[0], old, lane)


def _pair(wave, statement, lane):
    _, wide_steps, bits = _PAIR.fullmatch(statement.name).groups()
    size = int(bits) // 8
    base, step = wave.get(address_operand(statement), lane), size * (64 if wide_steps else 1)
    cells = [lds_cell(wave, base + step * statement[key]) for key in ("offset0", "offset1")]
    old = cells[0].read(size) | cells[1].read(size) << 8 * size
    writes = list(zip(cells, data_operands(statement), strict=False))
    # Equal offsets name one address, which gets the first value.
    for cell, operand in reversed(writes):
        cell.write(size, wave.get(operand, lane))
    if has_destination(statement.name):
        wave.set(statement.operands[0], old, lane)


def locate_two_sources(wave, statement, lane):
    """The top bit of the offset says that the distance, in dwords, is in the address register."""
    address, offset = wave.get(statement.operands[0], lane), statement["offset"]
    if offset >> 15:
        address, offset = field(address, 0, 17), field(address, 17, 15)
    return lds_cell(wave, address), lds_cell(wave, address + 4 * signed(offset, 15))


def _two_sources(wave, statement, lane):
    atomic = Atomic.named(statement.name)
    first, second = locate_two_sources(wave, statement, lane)
    atomic.apply(wave, first, [second.read(atomic.size)])


def _count(wave, statement):
    """The counter's address is in M0, which is where LLVM's intrinsics put their pointer."""
    cell, lanes = (
        lds_cell(wave, (wave.get("m0") & ones(16)) + statement["offset"]),
        wave.active_lanes(),
    )
    old = cell.read(4)
    cell.write(4, old + len(lanes) if statement.name == "ds_append" else old - len(lanes))
    for lane in lanes:
        wave.set(statement.operands[0], old, lane)
