"""Emits D = A * B + C.

A and B are first decoded into the stack, which leaves D free to overwrite them. D is then computed
in tiles of a few rows, each row a vector that gains an element of A times a row of B at each step.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from wavetank.ir.control import counting
from wavetank.ir.host import host
from wavetank.ir.memory import load, stack, store
from wavetank.ir.operations import join, shuffle, split
from wavetank.ir.types import Type, f32, f64, u32
from wavetank.ir.values import Value
from wavetank.isa.machine import Wave
from wavetank.isa.operands import Operand, Place
from wavetank.isa.semantics.matrix.arithmetic import Arithmetic, Term
from wavetank.isa.semantics.matrix.elements import Element
from wavetank.isa.semantics.matrix.shapes import Index, Shape
from wavetank.isa.targets import WAVE_SIZE

_REGISTER_SIZE = 4 * WAVE_SIZE
#: The fewest lanes that are handled at a time.
_CHUNK = 16
#: The sums of one tile, in bytes: half of AVX2's registers, or less if groups need partial sums.
_TILE_SIZE, _GROUPED_TILE_SIZE = 256, 128
#: In bytes, the other half of those registers.
_ROOM_FOR_B = 256
_INDEX_BITS = 2


class Source(NamedTuple):
    """The registers of A, B or C, and what is done to them on the way in."""

    operand: Operand
    #: If the registers are copied first, the lane that each lane reads.
    lanes: Sequence[int] | None = None
    negated: bool = False


class Indices(NamedTuple):
    """The register that says which elements a sparse A holds, and which of its sets counts."""

    operand: Operand
    chosen_set: int


class _Factors(NamedTuple):
    """Decoded items, one after the other."""

    a: Value
    b: Value
    #: For each element of a sparse A, how many bytes further on its row of B is.
    choices: Value | None


def multiply(
    wave: Wave,
    shape: Shape,
    arithmetic: Arithmetic,
    destination: Operand,
    sources: tuple[Source, Source, Source],
    indices: Indices | None,
) -> None:
    a, b, c = sources
    factors = _Factors(
        _decode(wave, a, shape.a, shape.a_items, flush=arithmetic.flushes_factors),
        _decode(wave, b, shape.b, shape.b_items, flush=arithmetic.flushes_factors),
        None if indices is None else _decode_indices(wave, indices, shape.a_items),
    )
    width = max(shape.size, _CHUNK)
    tile_size = _TILE_SIZE * _register_files() if arithmetic.group == 1 else _GROUPED_TILE_SIZE
    height = shape.size if shape.size < width else tile_size // (width * shape.result.size)
    height = min(height, shape.size)
    offsets = [_result_offset(shape, 0, row) for row in range(height)]
    read_c = _addend(wave, c, shape, width)
    d = wave.register_address(destination)
    with counting(shape.blocks, width // shape.size) as block:
        strip = _Strip(shape, factors, block * shape.size, width)
        with counting(shape.size, height) as top:
            tile = _result_offset(shape, block, top)
            rows = strip.accumulate(arithmetic, top, [read_c(tile, offset) for offset in offsets])
            for offset, row in zip(offsets, rows, strict=True):
                _store_lanes(d + tile + offset, row)


def _register_files() -> int:
    """How many times AVX2's registers the host has."""
    return 4 if host().has_avx512 else 1


class _Strip:
    """The block that begins at a lane of A and B, or four small blocks side by side."""

    def __init__(self, shape: Shape, factors: _Factors, first_lane: Value, width: int) -> None:
        self._shape, self._choices, self._width = shape, factors.choices, width
        self._type = _decoded_type(shape.a)
        self._a = factors.a + first_lane * self._type.size
        self._b = factors.b + first_lane * self._type.size
        # Loaded once for all tiles, these stay in registers if the host has enough.
        room = _ROOM_FOR_B * _register_files()
        keeps_b = not shape.sparse and shape.depth * width * self._type.size <= room
        self._b_rows = [self._b_row(self._b, k) for k in range(shape.depth * keeps_b)]

    def accumulate(self, arithmetic: Arithmetic, top: Value, c: Sequence[Value]) -> list[Value]:
        """The rows of D from `top` down, given those of C."""
        totals = [arithmetic.start(row) for row in c]
        for first in range(0, self._shape.terms, arithmetic.group):
            group = range(first, first + arithmetic.group)
            b = {} if self._shape.sparse else {term: self._dense_b_row(term) for term in group}
            totals = [
                arithmetic.add(total, [self._term(top, row, term, b) for term in group])
                for row, total in enumerate(totals)
            ]
        return [arithmetic.finish(total, row) for total, row in zip(totals, c, strict=True)]

    def _term(self, top: Value, row: int, term: int, b: Mapping[int, Value]) -> Term:
        shape, type = self._shape, self._type
        column = shape.input_position(term, shape.a_items)
        if shape.size < self._width:
            blocks = load(self._a + column * type.size, type, self._width)
            lanes = (lane - lane % shape.size + row for lane in range(self._width))
            return shuffle(blocks, lanes), b[term]
        a = load(self._a + top * type.size + (column + row) * type.size, type)
        if self._choices is None:
            return a, b[term]
        choice = load(self._choices + top * u32.size + (column + row) * u32.size, u32)
        return a, self._b_row(self._b + choice, term // 2 * 4)

    def _dense_b_row(self, k: int) -> Value:
        return self._b_rows[k] if self._b_rows else self._b_row(self._b, k)

    def _b_row(self, b: Value, k: int) -> Value:
        position = self._shape.input_position(k, self._shape.b_items)
        return load(b + position * self._type.size, self._type, self._width)


def _decoded_type(element: Element) -> Type:
    return f64 if element.bits == 64 else f32


def _decode(wave: Wave, source: Source, element: Element, items: int, *, flush: bool) -> Value:
    type = _decoded_type(element)
    words = items * element.bits // type.bits
    packed = _registers(wave, source, items * element.bits // 32)
    decoded = stack(items * WAVE_SIZE * type.size)
    with counting(words * WAVE_SIZE, _CHUNK) as position:
        bits = _load_lanes(packed + position * 4, type.unsigned, _CHUNK)
        word, lane = position // WAVE_SIZE, position % WAVE_SIZE
        first = decoded + (word * (items // words) * WAVE_SIZE + lane) * type.size
        for part in range(items // words):
            value = (element.flushed if flush else element.decode)(bits >> part * element.bits)
            store(first + part * WAVE_SIZE * type.size, -value if source.negated else value)
    return decoded


def _decode_indices(wave: Wave, indices: Indices, items: int) -> Value:
    register, decoded = wave.register_address(indices.operand), stack(items * _REGISTER_SIZE)
    with counting(_REGISTER_SIZE, 4 * _CHUNK) as offset:
        bits = load(register + offset, u32, _CHUNK)
        for item in range(items):
            index = bits.field((indices.chosen_set * items + item) * _INDEX_BITS, _INDEX_BITS)
            store(decoded + offset + item * _REGISTER_SIZE, index * _REGISTER_SIZE)
    return decoded


def _addend(wave: Wave, c: Source, shape: Shape, width: int) -> Callable[[Value, int], Value]:
    """A function from the offsets of a tile, and of a row within it, to that row of C."""

    def signed(row: Value) -> Value:
        return -row if c.negated else row

    if c.operand.place is not Place.VECTOR:
        uniform = signed(wave.read(c.operand, shape.result)).broadcast(width)
        return lambda tile, row: uniform
    registers = _registers(wave, c, shape.result_registers)
    return lambda tile, row: signed(_load_lanes(registers + tile + row, shape.result, width))


def _registers(wave: Wave, source: Source, count: int) -> Value:
    registers = wave.register_address(source.operand)
    if source.lanes is None:
        return registers
    copy = stack(count * _REGISTER_SIZE)
    with counting(count * _REGISTER_SIZE, _REGISTER_SIZE) as offset:
        store(copy + offset, shuffle(load(registers + offset, u32, WAVE_SIZE), source.lanes))
    return copy


def _result_offset(shape: Shape, block: Index, row: Index) -> Index:
    item, lane = shape.result_position(block, row)
    return item * (WAVE_SIZE * shape.result.size) + lane * 4


def _load_lanes(address: Value, type: Type, width: int) -> Value:
    bits = load(address, u32, width)
    if type.bits == 64:
        bits = join(bits, load(address + _REGISTER_SIZE, u32, width))
    return bits.view(type)


def _store_lanes(address: Value, value: Value) -> None:
    for index, dwords in enumerate(split(value) if value.type.bits == 64 else [value]):
        store(address + index * _REGISTER_SIZE, dwords)
