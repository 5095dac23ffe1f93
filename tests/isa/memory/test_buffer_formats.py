"""The buffer instructions that convert between a memory format and registers."""

import numpy as np

from tests.isa.memory import patterns
from tests.isa.memory.buffer_setup import SHAPE, aim, arrange
from tests.isa.memory.reference import buffer
from tests.isa.memory.reference.buffer import (
    SELECT_ONE,
    SELECT_X,
    SELECT_ZERO,
    Formatted,
    selectors,
)
from tests.isa.memory.reference.formats import COMPONENT_BITS, Number
from tests.support.exact_floats import F16, F32
from tests.support.opcode_lists import opcodes_of
from tests.support.probe import each_probe, probes
from tests.support.wave import ALL_LANES, LANES, Statement, ones, registers

ADDRESS = "v1, s[8:11], s3"


def component_count(name):
    return len(name.rpartition("_")[2])


def data_registers(name):
    count = component_count(name)
    return registers("v", 4, (count + 1) // 2 if "d16" in name else count)


def defined_formats(name):
    """The (data format, number format) pairs for which the guides say what the opcode does."""
    for data_format, widths in COMPONENT_BITS.items():
        numbers = {Number.UINT, Number.SINT}
        if widths[0] < 32:
            numbers |= {Number.UNORM, Number.SNORM}
        if widths[0] < 32 and "load" in name:
            numbers |= {Number.USCALED, Number.SSCALED}
        if widths[0] >= 16 or 11 in widths:
            numbers.add(Number.FLOAT)
        if "d16" in name and widths[0] == 32:
            numbers = set()
        if len(widths) == component_count(name):
            yield from ((data_format, number) for number in sorted(numbers))


def element_values(probe, access):
    """Zeros, ones, and either side of each component's sign bit; then random elements."""
    signs = sum(1 << low + bits - 1 for low, bits in zip(access.lows, access.widths, strict=True))
    lowest, everything = sum(1 << low for low in access.lows), ones(8 * access.size)
    edges = [0, lowest, signs, signs | lowest, everything ^ signs, everything]
    return edges + [probe.random_bits(8 * access.size) for _ in range(LANES - len(edges))]


def without_nans(access, element):
    """Conversions between float formats need not keep a NaN's payload."""
    if access.number == Number.FLOAT:
        for low, bits in zip(access.lows, access.widths, strict=True):
            exponent = 0b11111 << low + bits - (6 if bits == 16 else 5)
            if bits < 32 and element & exponent == exponent:
                element &= ~(ones(bits - (6 if bits == 16 else 5)) << low)
    return element


def check_format(probe, mask=ALL_LANES, **fields):
    """Loads get every kind of element. Stores get what such loads give, so that it is exact."""
    statement, wave = Statement.parse(probe.text), probe.wave(mask)
    wave.set("m0", 512)
    aim(wave, statement, {}, **fields)
    access = Formatted(wave, statement)
    aim(wave, statement, patterns.scattered(probe, access.size), **fields)
    for lane, element in enumerate(element_values(probe, access)):
        element = without_nans(access, element)
        if "load" in statement.name:
            buffer.locate(wave, statement, lane, access.size).write(access.size, element)
        else:
            data = statement.operands[0]
            wave.set(data, access.unpack(element, wave.get(data, lane)), lane)
    with probe.expecting(wave):
        buffer.execute(wave, statement)


def spell_untyped(_, name):
    return [f"{name} {data_registers(name)}, {ADDRESS} offen offset:16"]


HALF_LOADS = [
    spell_untyped("", name)[0]
    for name in opcodes_of("gfx900", r"buffer_load_format_d16_\w*(x|xyz)")
]
VARIANTS = [
    f"buffer_load_format_x {ADDRESS} offen offset:4 lds",
    f"buffer_load_format_xy v[0:1], {ADDRESS} offen",
    f"buffer_store_format_xy a[2:3], {ADDRESS} offen",
]


@each_probe(
    patterns.family(r"buffer_\w+_format_\w+", spell_untyped, **SHAPE),
    probes("gfx900", HALF_LOADS, **SHAPE),
    probes("gfx90a", VARIANTS, **SHAPE),
)
def test_format_from_the_descriptor(probe):
    for data_format, number in defined_formats(probe.text.split()[0]):
        check_format(probe, data_format=data_format, number_format=number)
    for mask in probe.masks()[1:]:
        check_format(probe, mask, data_format=data_format, number_format=number)


def typed(name, data_format, number):
    modifiers = f"format:{data_format | number << 4} offen offset:16"
    return f"{name} {data_registers(name)}, {ADDRESS} {modifiers}"


def spell_typed(_, name):
    """A few formats spread over the list; the test above has them all."""
    formats = list(defined_formats(name))
    return [typed(name, *pair) for pair in formats[len(name) % 3 :: len(formats) // 2]]


OTHER_COMPONENT_COUNTS = [
    typed("tbuffer_load_format_xyzw", 3, Number.SINT),
    typed("tbuffer_load_format_xy", 12, Number.UNORM),
]


@each_probe(
    patterns.family(r"tbuffer_\w+", spell_typed, **SHAPE),
    probes("gfx900", OTHER_COMPONENT_COUNTS, **SHAPE),
)
def test_format_from_the_instruction(probe):
    """The descriptor's own formats and selectors do not count."""
    for mask in probe.masks():
        check_format(probe, mask, data_format=5, number_format=Number.SSCALED, selectors=0)


FOUR_COMPONENTS = probes(
    "gfx90a",
    [spell_untyped("", f"buffer_load_format_{form}")[0] for form in ("xyzw", "d16_xyzw")],
    **SHAPE,
)
SELECTIONS = [selectors(7, 6, 5, SELECT_X), selectors(SELECT_ONE, 6, 6, SELECT_ZERO)]


@each_probe(FOUR_COMPONENTS)
def test_selectors_pick_components_and_constants(probe):
    for selection in SELECTIONS:
        for number in (Number.UNORM, Number.SINT):
            check_format(probe, data_format=10, number_format=number, selectors=selection)


@each_probe(
    FOUR_COMPONENTS, probes("gfx90a", spell_untyped("", "buffer_store_format_xyzw"), **SHAPE)
)
def test_an_element_is_in_range_as_a_whole_or_not_at_all(probe):
    """A selected constant 1 is also given out of range."""
    statement, wave = Statement.parse(probe.text), probe.wave()
    wave.rows("v[4:7]")[:] >>= 16
    selection = SELECTIONS[1] if "load" in statement.name else selectors(4, 5, 6, 7)
    fields = {"data_format": 12, "number_format": Number.UINT, "selectors": selection}
    arrange(wave, statement, offsets=8 * np.arange(LANES), records=260, **fields)
    with probe.expecting(wave):
        buffer.execute(wave, statement)


@each_probe(
    probes(
        "gfx90a",
        [spell_untyped("", f"buffer_store_format_{form}")[0] for form in ("x", "d16_x")],
        **SHAPE,
    )
)
def test_normalised_stores_clamp_and_round(probe):
    statement = Statement.parse(probe.text)
    source = F16 if "d16" in statement.name else F32
    randoms = probe.random.uniform(-1.25, 1.25, LANES - len(source.edges()))
    for data_format in (1, 2):
        for number in (Number.UNORM, Number.SNORM):
            wave = probe.wave()
            wave.set_lanes("v4", source.edges() + [source.nearest(value) for value in randoms])
            aim(
                wave,
                statement,
                patterns.contiguous(2),
                data_format=data_format,
                number_format=number,
            )
            with probe.expecting(wave):
                buffer.execute(wave, statement)
