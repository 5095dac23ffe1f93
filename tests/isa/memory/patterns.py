"""The addresses, masks and operands on which every vector memory instruction is checked.

A test supplies `aim(wave, statement, positions)`, which sets the address registers so that each
lane in `positions` accesses that byte of a region. Other lanes keep their wild addresses.
"""

import itertools

import numpy as np

from tests.isa.memory.reference.atomics import Atomic
from tests.support.opcode_lists import once_each
from tests.support.probe import assert_same, probes
from tests.support.wave import ALL_LANES, LANES, Statement, ones

#: Every position of an access of up to 16 bytes lies below this.
REGION = 4096
#: Every position is at least this.
MARGIN = 64
_SLOTS = 100


def family(pattern, spell, **shape):
    """Probes for every matching opcode, on one target each. `spell(target, name)` lists texts."""
    return [
        probe
        for target, names in once_each(pattern)
        for probe in probes(
            target, [text for name in names for text in spell(target, name)], **shape
        )
    ]


def returning(target):
    return "sc0" if target == "gfx942" else "glc"


def contiguous(size):
    return {lane: MARGIN + lane * size for lane in range(LANES)}


def scattered(probe, size, mask=ALL_LANES, aligned=True):
    """Positions that do not overlap, and lie within 200 * `size` bytes."""
    slots = probe.random.permutation(_SLOTS)
    shifts = np.zeros(LANES, int) if aligned else probe.random.integers(size, size=LANES)
    lanes = [lane for lane in range(LANES) if mask >> lane & 1]
    return {lane: int(MARGIN + 2 * size * slots[lane] + shifts[lane]) for lane in lanes}


def layouts(probe, size, loads, unaligned=True):
    """Yields (EXEC, positions)."""
    partial = probe.random_bits(LANES)
    yield ALL_LANES, contiguous(size)
    yield partial, contiguous(size)
    yield ALL_LANES, scattered(probe, size)
    yield partial, scattered(probe, size, partial, aligned=not unaligned)
    yield 0, {}
    if loads:
        yield ALL_LANES, dict.fromkeys(range(LANES), MARGIN + size)


def check_layouts(probe, execute, aim, chosen_layouts):
    statement = Statement.parse(probe.text)
    for mask, positions in chosen_layouts:
        wave = probe.wave(mask)
        aim(wave, statement, positions)
        with probe.expecting(wave):
            execute(wave, statement)


def integer_edges(bits):
    top = 1 << (bits - 1)
    return [0, 1, ones(bits // 2), 1 << bits // 2, top - 1, top, ones(bits) - 1, ones(bits)]


def _edge_pairs(atomic):
    number = atomic.number_format
    edges = number.edges() if number else integer_edges(8 * atomic.size)
    pairs = list(itertools.product(edges, repeat=2))
    if number and number.bits == 16:
        return [
            (a | c << 16, b | d << 16) for (a, b), (c, d) in zip(pairs, pairs[::-1], strict=True)
        ]
    return pairs


def _random_pairs(probe, atomic):
    """Half of the pairs share their upper bits, so that floats have to round or cancel."""
    bits = 8 * atomic.size
    olds = [probe.random_bits(bits) for _ in range(LANES)]
    return [(old, old ^ probe.random_bits(bits - lane % 2 * 6)) for lane, old in enumerate(olds)]


def atomic_operands(probe, atomic, data):
    """`data` becomes the operand that memory is compared or combined with."""
    operands = [data, probe.random_bits(8 * atomic.size)][: atomic.operand_count]
    return operands[::-1] if atomic.operation == "cmpswap" else operands


def put_operands(wave, names, operands, size, lane=0):
    if len(names) < len(operands):
        operands = [operands[0] | operands[1] << 8 * size]
    for name, value in zip(names, operands, strict=True):
        wave.set(name, value, lane)


def check_atomic(probe, execute, aim, seed):
    """Runs all pairs of edge values, and random pairs under a partial and an empty EXEC.

    `seed(wave, statement, lane, old, operands)` puts a lane's values in place.
    """
    statement = Statement.parse(probe.text)
    atomic = Atomic.named(statement.name)
    edges, partial = _edge_pairs(atomic), probe.random_bits(LANES)
    rounds = [
        (ALL_LANES, contiguous(atomic.size), edges[first : first + LANES])
        for first in range(0, len(edges), LANES)
    ]
    rounds += [(partial, scattered(probe, atomic.size, partial), _random_pairs(probe, atomic))]
    for mask, positions, pairs in [*rounds, (0, {}, [])]:
        wave = probe.wave(mask)
        aim(wave, statement, positions)
        for lane in positions:
            old, data = pairs[lane]
            seed(wave, statement, lane, old, atomic_operands(probe, atomic, data))
        actual = probe.run(wave)
        execute(wave, statement)
        if atomic.number_format and atomic.operation != "cmpst":
            for part in (actual.lds, actual.memory, wave.lds, wave.memory):
                make_quiet_nans_alike(
                    part.view(f"u{atomic.number_format.bits // 8}"), atomic.number_format
                )
        assert_same(actual, wave)


def make_quiet_nans_alike(words, number):
    """The sign and payload of a NaN result are unspecified."""
    words[words & number.quiet_nan == number.quiet_nan] = number.quiet_nan
