"""The FLAT, GLOBAL and SCRATCH instructions."""

from tests.isa.memory.reference.atomics import Atomic
from tests.isa.memory.reference.cells import LinearCell, lds_cell, scratch_cell
from tests.isa.memory.reference.transfers import Transfer, lane_slot_in_lds
from tests.support.wave import ones
from wavetank.engine.launch import LDS_APERTURE, SCRATCH_APERTURE


def loads_to_lds(statement):
    return "_lds_" in statement.name or bool(statement["lds"])


def has_destination(statement):
    if "_atomic_" in statement.name:
        return bool(statement["glc"] or statement["sc0"])
    return "_load_" in statement.name and not loads_to_lds(statement)


def address_operands(statement):
    """The vector and the scalar part of the address, either of which may be "off"."""
    scalar = "off" if statement.name.startswith("flat") else statement.operands[-1]
    return statement.operands[has_destination(statement)], scalar


def data_operands(statement):
    return [statement.operands[has_destination(statement) + 1]]


def locate(wave, statement, lane):
    parts = [wave.get(part, lane) for part in address_operands(statement) if part != "off"]
    address = (sum(parts) + statement["offset"]) & ones(64)
    aperture, offset = address & ~ones(32), address & ones(32)
    segment = statement.name.partition("_")[0]
    if segment == "scratch" or (segment, aperture) == ("flat", SCRATCH_APERTURE):
        return scratch_cell(wave, lane, offset)
    if (segment, aperture) == ("flat", LDS_APERTURE):
        return lds_cell(wave, offset)
    return LinearCell(wave.memory, address)


def execute(wave, statement):
    step = _atomic if "_atomic_" in statement.name else _transfer
    for lane in wave.active_lanes():
        step(wave, statement, lane, locate(wave, statement, lane))


def _transfer(wave, statement, lane, cell):
    transfer = Transfer.named(statement.name)
    if loads_to_lds(statement):
        lane_slot_in_lds(wave, statement, lane).write(4, transfer.fetch(cell))
    elif has_destination(statement):
        transfer.load(wave, cell, statement.operands[0], lane)
    else:
        transfer.store(wave, cell, statement.operands[1], lane)


def _atomic(wave, statement, lane, cell):
    atomic = Atomic.named(statement.name)
    old = atomic.apply(wave, cell, atomic.split(wave.get(data_operands(statement)[0], lane)))
    if has_destination(statement):
        wave.set(statement.operands[0], old, lane)
