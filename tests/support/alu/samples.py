"""Inputs for the ALU tests: each type's edge values, and seeded random ones."""

import functools
import itertools
import math
import random

from tests.support.alu.formats import LANE_BIT, Float, Integer, Packed, Rounding, ones
from tests.support.alu.instruction import SPECIAL_DWORDS
from tests.support.alu.machine import LANES, Wave, replace_bits

#: A lane's state is v0 to v15, and the scalar state has as many dwords.
STATE_BITS = 16 * 32
FULL_EXEC = ones(LANES)
MOST_EDGE_ROWS = 12 * LANES


@functools.cache
def edges(type_):
    """Bit patterns. The first few of a float's are its classes, for operations on three."""
    if isinstance(type_, Packed):
        single = edges(type_.element)
        rows = (
            [single[(start + turn * index) % len(single)] for index in range(type_.count)]
            for turn in (0, 1)
            for start in range(len(single))
        )
        return list(dict.fromkeys(_pack(type_, row) for row in rows))
    if isinstance(type_, Float):
        return _float_edges(type_)
    top, half = 1 << type_.width - 1, 1 << type_.width // 2
    values = [0, -1, top, top - 1, 1, 2, 31, 32, -2, top + 1, half, half - 1, 15, 16, 63, 64]
    return list(dict.fromkeys(value & ones(type_.width) for value in values))


def _float_edges(format_):
    sign, infinity = 1 << format_.width - 1, format_.bits(math.inf)
    one, normal = format_.bits(1.0), format_.bits(format_.smallest_normal)
    quiet = infinity | normal >> 1
    magnitudes = [normal - 1, normal, 2 * normal - 1, one - 1, one + 1, format_.bits(2.5)]
    magnitudes.append(infinity - 1)
    return [
        *(0, sign, one, sign | one, infinity, sign | infinity, quiet, infinity | 1, 1),
        *(sign | 1, sign | quiet | 1, format_.bits(0.5), format_.bits(-1.5)),
        *(magnitude | negative for magnitude in magnitudes for negative in (0, sign)),
    ]


def _pack(type_, elements):
    return sum(bits << index * type_.element.width for index, bits in enumerate(elements))


def sample(type_, generator):
    if isinstance(type_, Packed):
        return _pack(type_, [sample(type_.element, generator) for _ in range(type_.count)])
    kind = generator.randrange(8)
    if kind == 0:
        return generator.choice(edges(type_))
    if kind <= 2:
        return generator.getrandbits(type_.width)
    if isinstance(type_, Integer):
        return _integer(type_.width, kind, generator) & ones(type_.width)
    return _float_magnitude(type_, kind, generator) | generator.getrandbits(1) << type_.width - 1


def _integer(width, kind, generator):
    if kind == 3:  # Small bytes make selectors and bit-field controls.
        return generator.getrandbits(64) & generator.choice((0x0F, 0x3F)) * (ones(64) // 255)
    if kind == 4:
        return (1 << generator.randrange(width)) + generator.randint(-1, 1)
    magnitude = generator.getrandbits(generator.randint(1, width if kind == 5 else 11))
    return generator.choice((magnitude, -magnitude))


def _float_magnitude(format_, kind, generator):
    """Few fraction bits make ties and exact results; the exponents are where rules change."""
    kept = generator.choice((format_.fraction_bits, generator.randint(0, format_.fraction_bits)))
    fraction = generator.getrandbits(kept) << format_.fraction_bits - kept
    bias = format_.bias
    if kind == 3:  # Around the limits of integers and of narrower floats.
        power = generator.choice((-149, -126, -24, -17, -14, -10, 7, 8, 15, 16, 23, 31, 32, 127))
        exponent = bias + power + generator.randint(-1, 0)
        fraction = generator.choice((fraction, ones(format_.fraction_bits) - fraction % 4))
    elif kind == 4:
        exponent = generator.choice((0, bias // 2, 3 * bias // 2, 2 * bias))
        exponent += generator.randint(-2, 2)
    elif kind == 5:
        halves = generator.getrandbits(generator.randint(1, 10))
        return format_.bits(format_.round(halves / 2, Rounding.NEAREST_EVEN))
    else:
        exponent = bias + generator.randint(-6, 4)
    return min(max(exponent, 0), 2 * bias) << format_.fraction_bits | fraction


def _random_row(types, generator):
    """Some operands are equal or close to the one before, with either sign."""
    row = [sample(type_, generator) for type_ in types]
    for index in range(1, len(types)):
        if types[index] == types[index - 1] and generator.randrange(6) == 0:
            sign = generator.choice((0, 0, 1 << types[index].width - 1))
            row[index] = row[index - 1] + generator.randint(-1, 1) & ones(types[index].width) ^ sign
    return row


def _edge_rows(types):
    """Every combination of as many of each type's first edges as fit."""
    count = max((len(edges(type_)) for type_ in types), default=0)
    while math.prod(len(edges(type_)[:count]) for type_ in types) > MOST_EDGE_ROWS:
        count -= 1
    return list(itertools.product(*(edges(type_)[:count] for type_ in types)))


def _exec_masks(generator):
    """Full, scattered, and with whole rows off; later also empty, one lane and all but one."""
    while True:
        scattered, lane = generator.getrandbits(LANES), 1 << generator.randrange(LANES)
        rows = 0x0000FFFF0000FFFF << 16 * generator.getrandbits(1)
        yield from (FULL_EXEC, scattered, rows | lane, 0, FULL_EXEC, lane, FULL_EXEC ^ lane)


def _store(state, operand, bits, generator):
    """Fills a register; the parts that `op_sel` or SDWA may choose get samples of their own."""
    width = operand.type.width
    if width in (8, 16):
        for offset in range(width, 32, width):
            bits |= sample(operand.type, generator) << offset
        width = 32
    return replace_bits(state, operand.position, width, bits)


def _wave(sources, rows, exec_mask, generator):
    """Scalar sources take the first row. All other registers hold random bits."""
    scalars, lanes = generator.getrandbits(STATE_BITS), []
    scalars = replace_bits(scalars, 32 * SPECIAL_DWORDS["exec"], LANES, exec_mask)
    if exec_mask == 0:
        scalars = replace_bits(scalars, 32 * SPECIAL_DWORDS["vcc"], LANES, 0)
    for operand, bits in zip(sources, rows[0], strict=True):
        if operand.position is not None and not operand.is_vector:
            scalars = _store(scalars, operand, bits, generator)
    scalars &= ~((ones(32) - 1) << 32 * SPECIAL_DWORDS["src_scc"])
    for row in rows if len(rows) == LANES else ():
        state = generator.getrandbits(STATE_BITS)
        for operand, bits in zip(sources, row, strict=True):
            state = _store(state, operand, bits, generator) if operand.is_vector else state
        lanes.append(state)
    return Wave(scalars, tuple(lanes))


def waves(instruction, random_waves, with_edges):
    """A scalar instruction needs a wave for each row, so it gets 16 times the random ones."""
    sources = tuple(
        operand._replace(negated=False, absolute=False, sign_extended=False)
        for operand in instruction.sources
        if operand.type is not LANE_BIT
    )
    rows_in_wave = 1 if instruction.is_scalar else LANES
    random_waves *= 16 if instruction.is_scalar else 1
    return _waves(sources, instruction.operation.shape, rows_in_wave, random_waves, with_edges)


@functools.lru_cache(maxsize=64)
def _waves(sources, shape, rows_in_wave, random_waves, with_edges):
    generator = random.Random(" ".join(f"{source.type} {source.place}" for source in sources))
    types = [source.type for source in sources]
    rows = _edge_rows(types) if with_edges else []
    edge_waves = math.ceil(len(rows) / rows_in_wave)
    while len(rows) < (edge_waves + random_waves) * rows_in_wave:
        rows.append(_random_row(types, generator))
    rows = [shape(*row) for row in rows] if shape else rows
    masks = itertools.chain([FULL_EXEC] * edge_waves, _exec_masks(generator))
    return [
        _wave(sources, rows[start : start + rows_in_wave], next(masks), generator)
        for start in range(0, len(rows), rows_in_wave)
    ]
