"""The untyped buffer instructions, with their addressing and range rules."""

import numpy as np

from tests.isa.memory import patterns
from tests.isa.memory.buffer_setup import SHAPE, aim, arrange
from tests.isa.memory.reference import buffer
from tests.isa.memory.reference.atomics import Atomic
from tests.isa.memory.reference.transfers import Transfer
from tests.support.opcode_lists import opcodes_of
from tests.support.probe import each_probe, probes
from tests.support.wave import ALL_LANES, LANES, Statement, registers

LANE = np.arange(LANES)


def spell_transfer(_, name):
    data = registers("v", 4, Transfer.named(name).register_count)
    return [f"{name} {data}, v1, s[8:11], s3 offen offset:16"]


TRANSFER_VARIANTS = [
    "buffer_load_dword v1, v1, s[8:11], 0 offen",
    "buffer_load_dword v4, v1, s[44:47], 64 offen offset:4095 glc slc",
    "buffer_load_dwordx4 v[0:3], v1, s[0:3], m0 offen",
    "buffer_load_dwordx2 v[2:3], v[2:3], s[8:11], s3 idxen offen",
    "buffer_store_dwordx3 v[4:6], v[2:3], s[8:11], 0 idxen offen offset:4",
    "buffer_load_dwordx4 a[4:7], v1, s[8:11], s3 offen",
    "buffer_store_dwordx2 a[2:3], v1, s[8:11], s3 offen",
]
HALF_LOADS = [
    spell_transfer("", name)[0] for name in opcodes_of("gfx900", r"buffer_load_(?!format)\w+d16\w*")
]


@each_probe(
    patterns.family(r"buffer_(load|store)_(?!format|lds)\w+", spell_transfer, **SHAPE),
    probes("gfx90a", TRANSFER_VARIANTS, **SHAPE),
    probes("gfx900", HALF_LOADS, **SHAPE),
    probes("gfx942", ["buffer_load_dword v4, v1, s[8:11], s3 offen sc0 nt sc1"], **SHAPE),
)
def test_loads_and_stores(probe):
    name = probe.text.split()[0]
    chosen = patterns.layouts(probe, Transfer.named(name).size, loads="load" in name)
    patterns.check_layouts(probe, buffer.execute, aim, chosen)


def spell_atomic(target, name):
    atomic = Atomic.named(name)
    data = registers("v", 4, atomic.size // 4 * atomic.operand_count)
    return [f"{name} {data}, v1, s[8:11], s3 offen offset:8 {patterns.returning(target)}"]


def seed(wave, statement, lane, old, operands):
    size = Atomic.named(statement.name).size
    buffer.locate(wave, statement, lane, size).write(size, old)
    patterns.put_operands(wave, buffer.data_operands(statement), operands, size, lane)


ATOMIC_VARIANTS = [
    "buffer_atomic_add v4, v1, s[8:11], 0 offen",
    "buffer_atomic_cmpswap_x2 v[4:7], v[2:3], s[8:11], s3 idxen offen",
    "buffer_atomic_smin a4, v1, s[8:11], s3 offen glc",
]
FLOAT_ADD = ["buffer_atomic_add_f32 v4, v1, s[8:11], 0 offen"]


@each_probe(
    patterns.family(r"buffer_atomic_\w+", spell_atomic, **SHAPE),
    probes("gfx90a", ATOMIC_VARIANTS, **SHAPE),
    probes("gfx908", FLOAT_ADD, **SHAPE),
    probes("gfx942", FLOAT_ADD, **SHAPE),
)
def test_atomics(probe):
    patterns.check_atomic(probe, buffer.execute, aim, seed)


def check(probe, mask=ALL_LANES, **arrangement):
    statement, wave = Statement.parse(probe.text), probe.wave(mask)
    wave.set("m0", 512)
    arrange(wave, statement, **arrangement)
    with probe.expecting(wave):
        buffer.execute(wave, statement)


def accesses(vector, modifiers, extra=()):
    kinds = [
        "buffer_load_sbyte v4",
        "buffer_load_ushort v4",
        "buffer_load_dword v4",
        "buffer_load_dwordx4 v[4:7]",
        "buffer_store_short v4",
        "buffer_store_dword v4",
        "buffer_store_dwordx3 v[4:6]",
    ]
    texts = [f"{kind}, {vector}, s[8:11], s3 {modifiers}" for kind in kinds]
    texts += [f"{kind}, {vector}, s[8:11], s3 {modifiers} glc" for kind in extra]
    return probes("gfx90a", texts, **SHAPE)


WHOLE_ELEMENTS = ["buffer_atomic_add v4", "buffer_atomic_swap_x2 v[4:5]"]
RAW = accesses("v1", "offen offset:8", WHOLE_ELEMENTS) + probes(
    "gfx90a", ["buffer_load_dword v1, s[8:11], s3 offen offset:8 lds"], **SHAPE
)


@each_probe(RAW)
def test_raw_buffer_ends_at_its_byte_count(probe):
    """Each dword of a load or store is checked alone, and the scalar offset counts."""
    for scalar_offset in (0, 64):
        for records in (0, 8, 9, 490, 492, 496, 500):
            check(probe, scalar_offset=scalar_offset, offsets=16 * LANE, records=records)
    check(probe, probe.random_bits(LANES), offsets=16 * LANE, records=500, stride=16)


@each_probe(RAW)
def test_far_offsets_are_out_of_range_and_not_faults(probe):
    """Libraries switch a lane off by giving it a huge offset."""
    far = np.array([0, 0x8000_0000, 0xFFFF_FFE0, 0x7FFF_FFF8])[LANE % 4]
    check(probe, offsets=np.where(far, far, 16 * LANE), records=0x8000_0000)
    check(probe, offsets=16 * LANE, scalar_offset=0xFFFF_FF00, records=4096)
    check(probe, offsets=16 * LANE, records=0xFFFF_FFFF)


@each_probe(RAW)
def test_vector_and_instruction_offsets_wrap_together(probe):
    check(probe, offsets=16 * LANE - 8, records=4096)


@each_probe(RAW)
def test_unbound_buffer(probe):
    check(probe, offsets=16 * LANE, base=0, records=0, data_format=0, selectors=0)
    check(probe, offsets=16 * LANE, records=4096, data_format=0)


@each_probe(
    accesses("v1", "idxen offset:8", WHOLE_ELEMENTS),
    accesses("v[2:3]", "idxen offen", WHOLE_ELEMENTS),
)
def test_structured_buffer_ends_at_its_record_count(probe):
    indices = np.where(LANE % 8 == 3, 0xFFFF_FFFF - LANE, probe.random.permutation(LANES))
    for records in (0, 40, 64):
        check(
            probe,
            scalar_offset=128,
            indices=indices,
            offsets=LANE % 2 * 8,
            records=records,
            stride=40,
        )


@each_probe(accesses("off", "offset:8"))
def test_lane_number_as_index(probe):
    """Such a buffer has no range check, and its data format holds the top of the stride."""
    check(probe, scalar_offset=16, stride=24, add_lane=1, data_format=0, records=0)
    check(probe, mask=0b1, stride=24, add_lane=1, data_format=1)


@each_probe(probes("gfx90a", ["buffer_load_dword v4, off, s[8:11], s3"], memory=1 << 16))
def test_long_stride_and_no_address_register(probe):
    check(probe, mask=0b1011, stride=24, add_lane=1, data_format=1)
    check(probe, scalar_offset=40, records=44)
    check(probe, scalar_offset=44, records=44)


@each_probe(accesses("v1", "offen offset:4"), accesses("off", "offset:12"))
def test_swizzled_like_scratch(probe):
    """A lane's dwords are 256 bytes apart, and an unaligned access straddles two of them."""
    scratch = {
        "swizzle": 1,
        "add_lane": 1,
        "index_stride": 3,
        "data_format": 0,
        "records": 0xFFFF_FFFF,
    }
    for mask in probe.masks():
        check(probe, mask, scalar_offset=512, offsets=[8] * LANES, **scratch)
    check(probe, offsets=4 * probe.random.integers(-1, 16, LANES), **scratch)
    check(probe, offsets=probe.random.integers(64, size=LANES), **scratch)


@each_probe(accesses("v[2:3]", "idxen offen", ["buffer_atomic_add v4"]))
def test_swizzled_records(probe):
    for index_stride in range(4):
        check(
            probe,
            indices=probe.random.permutation(128)[:LANES],
            offsets=4 * probe.random.integers(4, size=LANES),
            records=100,
            stride=32,
            swizzle=1,
            index_stride=index_stride,
        )


LOADS_TO_LDS = [
    f"buffer_load_{kind} v1, s[8:11], s3 offen offset:16 lds"
    for kind in ("ubyte", "sbyte", "ushort", "sshort", "dword")
]


@each_probe(probes("gfx942", LOADS_TO_LDS, **SHAPE), probes("gfx900", LOADS_TO_LDS[-1:], **SHAPE))
def test_loads_to_lds(probe):
    size = Transfer.named(probe.text.split()[0]).size
    for base in (256, patterns.REGION - 128):

        def aim_with_base(wave, statement, positions, base=base):
            wave.set("m0", base)
            aim(wave, statement, positions)

        patterns.check_layouts(
            probe, buffer.execute, aim_with_base, patterns.layouts(probe, size, True)
        )


@each_probe(probes("gfx900", ["buffer_store_lds_dword s[8:11], s3 offset:8 lds"], **SHAPE))
def test_store_from_lds(probe):
    statement = Statement.parse(probe.text)
    for mask in probe.masks():
        wave = probe.wave(mask)
        wave.set("m0", 512)
        wave.set("s3", 64)
        wave.set(
            "s[8:11]",
            int(buffer.Resource(base=wave.memory.base, stride=12, add_lane=1, data_format=0)),
        )
        with probe.expecting(wave):
            buffer.execute(wave, statement)
