"""Every MFMA and SMFMAC shape. They ignore EXEC, so each round has a random one."""

import itertools
import re
from fractions import Fraction

import numpy as np

from tests.isa.matrix.reference import ELEMENTS, Product, matrices
from tests.support.exact_floats import FLOAT_FORMATS
from tests.support.opcode_lists import once_each, opcodes_of
from tests.support.probe import assert_same, each_probe, probes
from tests.support.wave import LANES, Statement, registers

REGISTERS = 80
_INDEX_PAIRS = [low | high << 2 for low, high in itertools.combinations(range(4), 2)]


def spell(target, name, modifiers="", files="avv", addend=48, destination=16):
    """`files` are those of D and C, of A and of B. `addend` is a register or a constant."""
    product = Product.named(target, name)
    a_count, b_count, d_count = product.register_counts()
    if product.sparse:
        addend = "v13"
    elif isinstance(addend, int):
        addend = registers(files[0], addend, d_count)
    sources = registers(files[1], 4, a_count), registers(files[2], 8, b_count), addend
    operands = ", ".join([registers(files[0], destination, d_count), *sources])
    return f"{name} {operands} {modifiers}".strip()


def batch(target, texts, **shape):
    return probes(target, texts, registers=REGISTERS, **shape)


def finite_codes(name):
    """All words of a type of up to 16 bits that hold numbers, with their values."""
    element = ELEMENTS[name]
    words = np.arange(1 << 8 * element.size).astype(f"u{element.size}")
    values = element.values(words)
    return words[np.isfinite(values)], values[np.isfinite(values)]


def encode(name, values):
    """Words for the values, which must be exact if the type has 8 bits."""
    if name in ("fp8", "bf8"):
        words, known = finite_codes(name)
        order = np.argsort(known)
        return words[order][np.searchsorted(known[order], values)]
    if name == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype({"i8": "i1", "i32": "i4", "f16": "f2", "f64": "f8"}.get(name, "f4"))


def fill(wave, operand, name, make_words):
    """`make_words(name, shape)` gives the operand's items, by lane."""
    if operand[0] in "va":
        rows = wave.rows(operand)
        shape = (LANES, rows.shape[1] * 4 // ELEMENTS[name].size)
        rows[:] = make_words(name, shape).view(np.uint32)


def filled_wave(probe, make_a, make_b, make_c):
    statement, wave = Statement.parse(probe.text), probe.wave(probe.random_bits(LANES))
    product = Product.named(probe.target, statement.name)
    destination, a, b, c = statement.operands
    fill(wave, destination if product.sparse else c, product.result_type, make_c)
    fill(wave, a, product.a_type, make_a)
    fill(wave, b, product.b_type, make_b)
    if product.sparse:
        nibbles = probe.random.choice(_INDEX_PAIRS, (LANES, 8))
        wave.set_lanes(c, (nibbles << 4 * np.arange(8)).sum(axis=1))
    return wave


def result_of(probe, wave):
    """Returns D[block, i, j], having checked that nothing else changed."""
    statement, actual = Statement.parse(probe.text), probe.run(wave)
    product, destination = Product.named(probe.target, statement.name), statement.operands[0]
    expected = wave.copy()
    expected.rows(destination)[:] = actual.rows(destination)
    assert_same(actual, expected)
    return ELEMENTS[product.result_type].values(actual.rows(destination))[product.output_places()]


def sum_of_products(a, b, c):
    with np.errstate(invalid="ignore"):
        return c + (a[:, :, None, :] * b[:, None, :, :]).sum(axis=3)


def check_exact(probe, *makers):
    wave = filled_wave(probe, *makers)
    expected = sum_of_products(*matrices(wave, Statement.parse(probe.text)))
    if "_i32_" in probe.text:
        expected = expected.astype(np.int64).astype(np.int32)
    np.testing.assert_array_equal(result_of(probe, wave), expected)


def small_integers(probe):
    """Their products add up exactly in any order, and every type can hold them."""
    return lambda name, shape: encode(name, probe.random.integers(-8, 9, shape))


def zeros(name, shape):
    return encode(name, np.zeros(shape))


EVERY_SHAPE = [
    param
    for target, names in once_each(r"v_s?mfmac?_\w+")
    for param in batch(target, [spell(target, name) for name in names])
]
GFX908 = batch(
    "gfx908",
    [
        spell("gfx908", name)
        for name in opcodes_of("gfx908", r"v_mfma_\w+_(16x16x(4|8|16)[a-z]\w+)")
    ],
)


def broadcasts(target, name):
    blocks = Product.named(target, name).blocks
    sizes = range(1, blocks.bit_length())
    return [
        spell(target, name, f"cbsz:{size} abid:{block}")
        for size in sizes
        for block in {0, (1 << size) - 1, (1 << size) // 3}
    ]


def variants(target, *rows):
    return batch(
        target, [text for row in rows for text in ([row] if isinstance(row, str) else row)]
    )


MODIFIED = [
    *variants(
        "gfx90a",
        broadcasts("gfx90a", "v_mfma_f32_32x32x1f32"),
        broadcasts("gfx90a", "v_mfma_i32_16x16x4i8"),
        broadcasts("gfx90a", "v_mfma_f32_4x4x4f16"),
        [spell("gfx90a", "v_mfma_i32_16x16x16i8", f"blgp:{blgp}") for blgp in range(1, 8)],
        spell("gfx90a", "v_mfma_f32_32x32x8f16", "blgp:3"),
        spell("gfx90a", "v_mfma_f32_4x4x2bf16", "cbsz:2 abid:1 blgp:2"),
        spell("gfx90a", "v_mfma_f32_16x16x4bf16_1k", "cbsz:1 abid:1 blgp:6"),
    ),
    *variants(
        "gfx942",
        [
            spell("gfx942", "v_mfma_f64_16x16x4_f64", f"neg:[{neg}]")
            for neg in ("1,0,0", "0,1,0", "0,0,1", "1,1,1")
        ],
        spell("gfx942", "v_mfma_f64_4x4x4_4b_f64", "neg:[1,0,1]"),
        spell("gfx942", "v_mfma_f32_16x16x4_f32", "blgp:5"),
        spell("gfx942", "v_mfma_i32_32x32x4_2b_i8", "cbsz:1 abid:1 blgp:3"),
        [spell("gfx942", "v_smfmac_f32_16x16x32_f16", f"abid:{abid}") for abid in (1, 2, 3)],
        [spell("gfx942", "v_smfmac_i32_32x32x32_i8", f"abid:{abid}") for abid in (1, 2)],
        spell("gfx942", "v_smfmac_f32_32x32x16_bf16", "cbsz:1 abid:1"),
    ),
]
OPERAND_KINDS = [
    *variants(
        "gfx90a",
        [spell("gfx90a", "v_mfma_f32_16x16x16f16", files=files) for files in ("vvv", "vav", "ava")],
        [spell("gfx90a", "v_mfma_f32_32x32x2f32", addend=addend) for addend in (16, "0", "-4.0")],
        spell("gfx90a", "v_mfma_i32_4x4x4i8", addend="-3"),
        spell("gfx90a", "v_mfma_f64_16x16x4f64", addend="0.5", files="vaa"),
        spell("gfx90a", "v_mfma_f32_16x16x16f16", files="vvv", destination=4),
        spell("gfx90a", "v_mfma_f32_16x16x4f32", files="vvv", destination=8),
        spell("gfx90a", "v_mfma_f32_16x16x4f32", addend=14),
    ),
    *variants("gfx908", spell("gfx908", "v_mfma_f32_32x32x4f16", "blgp:1", "aaa", addend=16)),
    *variants(
        "gfx942",
        [spell("gfx942", "v_smfmac_i32_16x16x64_i8", files=files) for files in ("vvv", "aaa")],
    ),
]


@each_probe(EVERY_SHAPE, GFX908, MODIFIED, OPERAND_KINDS)
def test_layouts_and_modifiers(probe):
    check_exact(probe, *[small_integers(probe)] * 3)


def only(pattern, params):
    return [param for param in params if re.search(pattern, param.id)]


def any_byte(probe):
    choices = [-128, 127, *probe.random.integers(-128, 128, 6)]
    return lambda name, shape: encode(name, probe.random.choice(choices, shape))


def near_the_limits(probe):
    return lambda name, shape: encode(name, (1 << 31) + probe.random.integers(-9999, 9999, shape))


@each_probe(only("_i32_", EVERY_SHAPE))
def test_bytes_are_signed_and_sums_wrap(probe):
    check_exact(probe, any_byte(probe), any_byte(probe), near_the_limits(probe))


NARROW_FLOATS = only(r"(f16|8_[bf][fp]8|xf32|_1k) ", EVERY_SHAPE + GFX908)


@each_probe(NARROW_FLOATS)
def test_any_input_times_one(probe):
    """Each lane has one nonzero item, and a 1 meets it at one k, so that nothing is rounded."""
    product = Product.named(probe.target, probe.text.split()[0])

    def any_number(name, shape):
        if name == "xf32":
            return probe.random.integers(0x7F80_0000, size=shape, dtype=np.uint32)
        words, _ = finite_codes(name)
        smallest = probe.random.choice(words[:16], shape)
        return np.where(
            probe.random.random(shape) < 0.2, smallest, probe.random.choice(words, shape)
        )

    def a_single_one(name, shape):
        values = np.zeros(shape)
        lanes = np.arange(product.size * product.blocks)
        values[lanes, probe.random.integers(shape[1], size=len(lanes))] = 1
        return encode(name, values)

    check_exact(probe, any_number, a_single_one, zeros)
    check_exact(probe, a_single_one, any_number, zeros)


@each_probe(only(r"v_mfma_f\d+_16x16", EVERY_SHAPE))
def test_infinities_and_nans_spread(probe):
    def with_specials(name, shape):
        words = small_integers(probe)(name, shape)
        if name in ("fp8", "bf8"):
            words[5, 0] = 0x80
        else:
            words[[5, 9, 40], 0] = encode(name, np.array([np.nan, np.inf, -np.inf]))
        return words

    check_exact(probe, with_specials, small_integers(probe), with_specials)
    check_exact(probe, small_integers(probe), with_specials, zeros)


def normal_numbers(probe):
    def make(name, shape):
        if name in ("fp8", "bf8"):
            return probe.random.choice(finite_codes(name)[0], shape)
        return encode(name, probe.random.normal(size=shape))

    return make


@each_probe(NARROW_FLOATS)
def test_sums_of_narrow_products_have_f32_accuracy(probe):
    """The order of the additions is not specified, so the bound is that of any order in f32."""
    wave = filled_wave(probe, *[normal_numbers(probe)] * 3)
    a, b, c = matrices(wave, Statement.parse(probe.text))
    bound = a.shape[2] * 2.0**-24 * sum_of_products(abs(a), abs(b), abs(c))
    assert np.all(abs(result_of(probe, wave) - sum_of_products(a, b, c)) <= bound)


@each_probe(only(r"gfx90[8a] .*(f16|_1k) ", EVERY_SHAPE + GFX908))
def test_gfx908_and_gfx90a_add_16_bit_products_in_pairs(probe):
    """This is the model that Xie, Wang, Yang and Yang fitted to hardware (arXiv 2511.10909)."""
    wave = filled_wave(probe, *[normal_numbers(probe)] * 3)
    a, b, total = (part.astype(np.float32) for part in matrices(wave, Statement.parse(probe.text)))
    sums = a[:, :, None, :] * b[:, None, :, :]
    for _ in range(1 if re.search("bf16 ", probe.text) else 2):
        sums = sums[..., 0::2] + sums[..., 1::2]
    for group in np.moveaxis(sums, 3, 0):
        total += group
    np.testing.assert_array_equal(result_of(probe, wave), total)


TOWARD_ZERO = [spell("gfx90a", f"v_mfma_{name}_16x16x4{name}") for name in ("f32", "f64")]


@each_probe(only(r"[\d_]f(32|64) ", EVERY_SHAPE), batch("gfx90a", TOWARD_ZERO, round_mode=3))
def test_f32_and_f64_are_chains_of_fused_multiply_adds(probe):
    """They round to nearest even in every mode."""
    wave = filled_wave(probe, *[normal_numbers(probe)] * 3)
    a, b, c = matrices(wave, Statement.parse(probe.text))
    number = FLOAT_FORMATS[Product.named(probe.target, probe.text.split()[0]).result_type]
    result = result_of(probe, wave)
    for block, i, j in probe.random.integers(c.shape, size=(48, 3)):
        total = Fraction(c[block, i, j])
        for left, right in zip(a[block, i], b[block, j], strict=True):
            total = number.value(number.nearest(Fraction(left) * Fraction(right) + total))
        assert result[block, i, j] == total


def scaled(probe, factor):
    return lambda name, shape: encode(name, probe.random.integers(-8, 9, shape) * factor)


F32_INPUTS = [spell("gfx942", "v_mfma_f32_16x16x4_f32")]


@each_probe(*(batch("gfx942", F32_INPUTS, denormal_mode=mode) for mode in (0, 3)))
def test_f32_inputs_follow_the_denormal_mode(probe):
    tiny, huge = scaled(probe, 2.0**-140), scaled(probe, 2.0**100)
    check_exact(probe, tiny, huge, zeros)
    check_exact(probe, huge, tiny, zeros)
    check_exact(probe, zeros, zeros, tiny)


@each_probe(only(r"v_mfma_f32_16x16x(8bf16|16_bf16) ", EVERY_SHAPE + GFX908))
def test_only_gfx90a_flushes_the_sums_of_16_bit_products(probe):
    wave = filled_wave(probe, *[scaled(probe, 2.0**-70)] * 2, scaled(probe, 2.0**-140))
    denormals = sum_of_products(*matrices(wave, Statement.parse(probe.text)))
    np.testing.assert_array_equal(result_of(probe, wave), denormals * (probe.target != "gfx90a"))


SATURATING = [
    spell("gfx942", "v_mfma_i32_16x16x32_i8"),
    spell("gfx942", "v_mfma_f32_4x4x1_16b_f32"),
]


@each_probe(batch("gfx942", SATURATING, fp16_overflow=1))
def test_with_fp16_ovfl_a_result_that_overflows_is_the_largest_number(probe):
    """An infinite input is no overflow."""
    if "_i32_" in probe.text:
        wave = filled_wave(probe, any_byte(probe), any_byte(probe), near_the_limits(probe))
        limits = np.iinfo(np.int32)
    else:
        wave = filled_wave(probe, *[scaled(probe, 2.0**62)] * 2, zeros)
        wave.set(Statement.parse(probe.text).operands[1], FLOAT_FORMATS["f32"].infinity)
        limits = np.finfo(np.float32)
    exact = sum_of_products(*matrices(wave, Statement.parse(probe.text)))
    finite = np.isfinite(exact)
    assert exact[finite].min() < limits.min < limits.max < exact[finite].max()
    expected = np.where(finite, exact.clip(limits.min, limits.max), exact)
    np.testing.assert_array_equal(result_of(probe, wave), expected)
