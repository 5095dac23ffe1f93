"""The MUBUF and MTBUF instructions.

Addresses follow AMD's CDNA guides. The range check follows the measurements on gfx950 in pull
request 10928 of ROCm/rocm-systems, where the guides leave out the scalar offset and the size.
"""

import ctypes
import itertools
import re

from tests.isa.memory.reference import formats
from tests.isa.memory.reference.atomics import Atomic
from tests.isa.memory.reference.cells import Cell, LinearCell
from tests.isa.memory.reference.transfers import Transfer, kept_by_half_load, lane_slot_in_lds
from tests.support.wave import field, ones

_FORMATTED = re.compile(r"t?buffer_(load|store)_format_(d16_)?(hi_)?(x|xy|xyz|xyzw)")
_SWIZZLED_ELEMENT = 4
SELECT_ZERO, SELECT_ONE, SELECT_X = 0, 1, 4


def selectors(*choices):
    return sum(choice << 3 * index for index, choice in enumerate(choices))


class Resource(ctypes.LittleEndianStructure):
    """A buffer's descriptor. The defaults describe a raw buffer of dwords."""

    _fields_ = (
        ("base", ctypes.c_uint64, 48),
        ("stride", ctypes.c_uint64, 14),
        ("cache_swizzle", ctypes.c_uint64, 1),
        ("swizzle", ctypes.c_uint64, 1),
        ("records", ctypes.c_uint64, 32),
        ("selectors", ctypes.c_uint64, 12),
        ("number_format", ctypes.c_uint64, 3),
        ("data_format", ctypes.c_uint64, 4),
        ("unused", ctypes.c_uint64, 2),
        ("index_stride", ctypes.c_uint64, 2),
        ("add_lane", ctypes.c_uint64, 1),
    )

    def __init__(self, **fields):
        super().__init__(**{"data_format": 4, "selectors": selectors(4, 5, 6, 7)} | fields)

    def __int__(self):
        return int.from_bytes(self, "little")

    @classmethod
    def held_in(cls, wave, operand):
        return cls.from_buffer_copy(wave.get(operand).to_bytes(16, "little"))


class Formatted:
    """The part of a format instruction that its name, modifiers and descriptor decide."""

    def __init__(self, wave, statement):
        _, d16, high, components = _FORMATTED.fullmatch(statement.name).groups()
        resource = Resource.held_in(wave, statement.operands[-2])
        self.register_bits = 16 if d16 else 32
        self.positions = [16] if high else [self.register_bits * i for i in range(len(components))]
        if statement.name.startswith("tbuffer"):
            self.number, data_format = divmod(statement["format"], 16)
            self.widths = formats.COMPONENT_BITS[data_format]
            self.selectors = selectors(*range(SELECT_X, SELECT_X + len(self.widths)))
        else:
            self.number, self.selectors = resource.number_format, resource.selectors
            self.widths = formats.COMPONENT_BITS[resource.data_format]
        self.lows = [0, *itertools.accumulate(self.widths[:-1])]
        self.size = sum(self.widths) // 8

    def unpack(self, element, register=0):
        choices = {SELECT_ZERO: 0, SELECT_ONE: formats.one(self.number, self.register_bits)}
        for index, (low, bits) in enumerate(zip(self.lows, self.widths, strict=True)):
            word = field(element, low, bits)
            choices[SELECT_X + index] = formats.decode(word, bits, self.number, self.register_bits)
        for index, position in enumerate(self.positions):
            register &= ~(ones(self.register_bits) << position)
            register |= choices[field(self.selectors, 3 * index, 3)] << position
        return register

    def pack(self, register):
        words = (field(register, position, self.register_bits) for position in self.positions)
        return sum(
            formats.encode(word, bits, self.number, self.register_bits) << low
            for word, low, bits in zip(words, self.lows, self.widths, strict=True)
        )


def data_operands(statement):
    return statement.operands[:1]


def _index_and_offset(wave, statement, lane):
    indexed, has_offset = statement["idxen"], statement["offen"]
    register = wave.get(statement.operands[-3], lane) if indexed or has_offset else 0
    index = field(register, 0, 32) if indexed else 0
    offset = field(register, 32 * indexed, 32) if has_offset else 0
    return index, (offset + statement["offset"]) & ones(32)


def locate(wave, statement, lane, size, unit=None):
    """The cell of an access of `size` bytes, whose range is checked in pieces of `unit` bytes."""
    resource = Resource.held_in(wave, statement.operands[-2])
    scalar_offset = wave.get(statement.operands[-1])
    index, offset = _index_and_offset(wave, statement, lane)
    unit, stride = unit or size, resource.stride
    if resource.add_lane:
        index, valid = index + lane, size
        stride |= 0 if "_format_" in statement.name else resource.data_format << 14
    elif resource.data_format == 0:
        valid = 0
    elif statement["idxen"] and stride:
        valid = size if index < resource.records else 0
    else:
        valid = (resource.records - scalar_offset - offset) // unit * unit
    start = resource.base + scalar_offset
    if not resource.swizzle and valid >= size:
        return LinearCell(wave.memory, start + index * stride + offset)

    def address(byte):
        if byte >= valid:
            return None
        if not resource.swizzle:
            return start + index * stride + offset + byte
        group_size = 8 << resource.index_stride
        group, member = divmod(index, group_size)
        row, within = divmod(offset + byte, _SWIZZLED_ELEMENT)
        rows = (group * stride + row * _SWIZZLED_ELEMENT) * group_size
        return start + rows + member * _SWIZZLED_ELEMENT + within

    return Cell(wave.memory, address)


def execute(wave, statement):
    if "_format_" in statement.name:
        step = _formatted
    else:
        step = _atomic if "_atomic_" in statement.name else _transfer
    for lane in wave.active_lanes():
        step(wave, statement, lane)


def _transfer(wave, statement, lane):
    transfer = Transfer.named(statement.name)
    cell = locate(wave, statement, lane, transfer.size, min(transfer.size, 4))
    if statement.name == "buffer_store_lds_dword":
        cell.write(4, lane_slot_in_lds(wave, statement, lane).read(4))
    elif statement["lds"]:
        lane_slot_in_lds(wave, statement, lane).write(4, transfer.fetch(cell))
    elif "_load_" in statement.name:
        transfer.load(wave, cell, statement.operands[0], lane)
    else:
        transfer.store(wave, cell, statement.operands[0], lane)


def _atomic(wave, statement, lane):
    atomic, data = Atomic.named(statement.name), statement.operands[0]
    operands = wave.get(data, lane)
    old = atomic.apply(wave, locate(wave, statement, lane, atomic.size), atomic.split(operands))
    if statement["glc"] or statement["sc0"]:
        wave.set(data, operands & ~ones(8 * atomic.size) | old, lane)


def _formatted(wave, statement, lane):
    access, data = Formatted(wave, statement), statement.operands[0]
    cell = locate(wave, statement, lane, access.size)
    if statement["lds"]:
        lane_slot_in_lds(wave, statement, lane).write(4, access.unpack(cell.read(access.size)))
    elif "_load_" in statement.name:
        kept = kept_by_half_load(wave, wave.get(data, lane))
        wave.set(data, access.unpack(cell.read(access.size), kept), lane)
    else:
        cell.write(access.size, access.pack(wave.get(data, lane)))
