"""Every DS instruction that accesses LDS."""

import re

import numpy as np
import pytest

from tests.isa.memory import patterns
from tests.isa.memory.reference import data_share
from tests.isa.memory.reference.atomics import Atomic
from tests.isa.memory.reference.transfers import Transfer
from tests.support.assembly import run
from tests.support.opcode_lists import opcodes_of
from tests.support.probe import each_probe, probes
from tests.support.wave import ALL_LANES, LANES, Statement, ones, registers, signed

LDS = 2 * patterns.REGION
TRANSFERS = r"ds_(read|write)_[bui]\d+(_d16|_d16_hi)?"
PAIRS = r"ds_(read|write|wrxchg)2\w+"
ATOMICS = (
    r"ds_(pk_)?(add|r?sub|inc|dec|min|max|and|x?or|mskor|cmpst|wrap|wrxchg|condxchg32)"
    r"(_rtn)?_[a-z]+\d+"
)


def aim(wave, statement, positions):
    for lane, position in positions.items():
        wave.set(data_share.address_operand(statement), position - statement["offset"], lane)


def spell_transfer(_, name):
    data = registers("v", 4, Transfer.named(name).register_count)
    return [f"{name} {data}, v1 offset:48" if "read" in name else f"{name} v1, {data} offset:48"]


TRANSFER_VARIANTS = [
    "ds_read_b32 v4, v1",
    "ds_read_b32 v4, v1 offset:65535",
    "ds_write_b64 v1, v[4:5] offset:32768",
    "ds_read_b32 v1, v1 offset:4",
    "ds_read_b128 v[0:3], v1",
    "ds_read_u16_d16_hi v1, v1",
    "ds_write_b32 v1, v1",
    "ds_read_b128 a[4:7], v1",
    "ds_read_u8_d16_hi a3, v1",
    "ds_write_b96 v1, a[2:4]",
]
HALF_LOADS = [spell_transfer("", name)[0] for name in opcodes_of("gfx900", r"ds_read\w+d16\w*")]


@each_probe(
    patterns.family(TRANSFERS, spell_transfer, lds=LDS),
    probes("gfx90a", TRANSFER_VARIANTS, lds=LDS),
    probes("gfx900", [*HALF_LOADS, "ds_read_b64 v[3:4], v1", "ds_write_b128 v0, v[1:4]"], lds=LDS),
)
def test_reads_and_writes(probe):
    name = probe.text.split()[0]
    chosen = patterns.layouts(probe, Transfer.named(name).size, loads="read" in name)
    patterns.check_layouts(probe, data_share.execute, aim, chosen)


def spell_pair(_, name):
    count = int(name[-2:]) // 32
    destination = [registers("v", 12, 2 * count)] if data_share.has_destination(name) else []
    data = [] if "read" in name else [registers("v", 8, count), registers("v", 4, count)]
    offsets = "offset0:5 offset1:1" if "st64" in name else "offset0:2 offset1:255"
    return [f"{name} {', '.join([*destination, 'v1', *data])} {offsets}"]


PAIR_VARIANTS = [
    "ds_read2_b32 v[0:1], v0 offset1:1",
    "ds_read2_b64 v[0:3], v2 offset0:7 offset1:7",
    "ds_write2_b32 v1, v4, v8 offset0:3 offset1:3",
    "ds_wrxchg2_rtn_b32 v[4:5], v1, v5, v4 offset1:200",
    "ds_wrxchg2_rtn_b64 v[4:7], v1, v[8:9], v[10:11] offset0:9 offset1:9",
    "ds_read2st64_b64 a[4:7], v1 offset1:2",
    "ds_write2_b32 v1, a3, a9 offset0:200",
]


@each_probe(patterns.family(PAIRS, spell_pair, lds=LDS), probes("gfx90a", PAIR_VARIANTS, lds=LDS))
def test_two_addresses(probe):
    name = probe.text.split()[0]
    chosen = patterns.layouts(probe, int(name[-2:]) // 8, loads="read" in name, unaligned=False)
    patterns.check_layouts(probe, data_share.execute, aim, chosen)


def spell_atomic(_, name):
    atomic = Atomic.named(name)
    count = atomic.size // 4
    destination = [registers("v", 12, count)] if data_share.has_destination(name) else []
    data = [registers("v", first, count) for first in (8, 4)[: atomic.operand_count]]
    return [f"{name} {', '.join([*destination, 'v1', *data])} offset:264"]


def seed(wave, statement, lane, old, operands):
    size = Atomic.named(statement.name).size
    data_share.locate(wave, statement, lane).write(size, old)
    patterns.put_operands(wave, data_share.data_operands(statement), operands, size, lane)


ATOMIC_VARIANTS = [
    "ds_add_rtn_u32 v1, v1, v2",
    "ds_cmpst_rtn_b64 v[2:3], v1, v[2:3], v[4:5]",
    "ds_sub_rtn_u64 a[6:7], v1, a[2:3]",
]
FLUSHING = [
    "ds_add_rtn_f32 v4, v1, v2",
    "ds_add_f64 v1, v[2:3]",
    "ds_min_f32 v1, v2",
    "ds_max_f64 v1, v[2:3]",
    "ds_cmpst_f32 v1, v2, v3",
    "ds_cmpst_rtn_f64 v[6:7], v1, v[2:3], v[4:5]",
    "ds_pk_add_f16 v1, v2",
    "ds_pk_add_bf16 v1, v2",
]


@each_probe(
    patterns.family(ATOMICS, spell_atomic, lds=LDS),
    probes("gfx90a", ATOMIC_VARIANTS, lds=LDS),
    probes("gfx942", FLUSHING, lds=LDS, denormal_mode=0, round_mode=3),
    *(probes("gfx900", FLUSHING[:1], lds=LDS, denormal_mode=mode) for mode in (1, 2)),
)
def test_atomics(probe):
    """Floats follow the wave's mode for denormals, and always round to nearest even."""
    patterns.check_atomic(probe, data_share.execute, aim, seed)


def aim_two_sources(wave, statement, positions):
    """The second source is in the other half of LDS."""
    offset = statement["offset"]
    for lane, position in positions.items():
        if offset >> 15:
            backwards = position // 8 % 2
            distance = (-1 if backwards else 1) * patterns.REGION // 4
            position += backwards * patterns.REGION + ((distance & ones(15)) << 17)
        elif signed(offset, 15) < 0:
            position += patterns.REGION
        wave.set("v1", position, lane)


def seed_two_sources(wave, statement, lane, old, operands):
    cells = data_share.locate_two_sources(wave, statement, lane)
    for cell, value in zip(cells, [old, *operands], strict=True):
        cell.write(Atomic.named(statement.name).size, value)


@each_probe(
    patterns.family(r"ds_\w+_src2_\w+", lambda _, name: [f"{name} v1 offset:1024"], lds=LDS),
    probes(
        "gfx908", [f"ds_sub_src2_u32 v1 offset:{offset}" for offset in (0x7C00, 0x8000)], lds=LDS
    ),
)
def test_both_sources_in_lds(probe):
    patterns.check_atomic(probe, data_share.execute, aim_two_sources, seed_two_sources)


ADDRESSED_BY_M0 = [
    "ds_read_addtid_b32 v4 offset:516",
    "ds_write_addtid_b32 v4 offset:516",
    "ds_append v4 offset:8",
    "ds_consume v4 offset:8",
]


@each_probe(probes("gfx90a", ADDRESSED_BY_M0, lds=LDS))
def test_address_in_m0(probe):
    for mask in probe.masks():
        for base in (0, 1024, LDS - 640, LDS):
            wave = probe.wave(mask)
            wave.set("m0", base)
            with probe.expecting(wave):
                data_share.execute(wave, Statement.parse(probe.text))


OUT_OF_RANGE = [
    "ds_read_u8 v4, v1",
    "ds_read_b32 v4, v1 offset:4096",
    "ds_read_b128 v[4:7], v1",
    "ds_read2_b32 v[4:5], v1 offset1:3",
    "ds_write_b16 v1, v4",
    "ds_write_b32 v1, v4",
    "ds_write_b128 v1, v[4:7]",
    "ds_write2st64_b32 v1, v4, v5 offset1:16",
    "ds_add_rtn_u32 v4, v1, v5",
    "ds_max_u64 v1, v[4:5]",
]


@each_probe(probes("gfx90a", OUT_OF_RANGE, lds=LDS))
def test_out_of_range_reads_zero_and_writes_nothing(probe):
    """Libraries park idle lanes at addresses such as 0xF00000, which must not wrap into LDS."""
    bases = [0, LDS, 1 << 16, 0xF00000, 1 << 31, (1 << 32) - LDS]
    mixed = {lane: bases[lane % len(bases)] + 16 * lane for lane in range(LANES)}
    size = 16 if re.search("128|2_|64 ", probe.text) else 4
    across_the_end = {lane: LDS + size * (lane - 40) for lane in range(LANES)}
    all_outside = dict.fromkeys(range(LANES), LDS)
    chosen = [(ALL_LANES, positions) for positions in (mixed, across_the_end, all_outside)]
    patterns.check_layouts(probe, data_share.execute, aim, chosen)


@each_probe(probes("gfx900", ["ds_read_b32 v4, v1", "ds_write_b32 v1, v4"]))
def test_kernel_without_lds(probe):
    patterns.check_layouts(probe, data_share.execute, aim, [(ALL_LANES, patterns.contiguous(4))])


@pytest.mark.parametrize(
    ("fixed", "dynamic", "size"), [(4, 0, 512), (512, 513, 1536), (0, 65536, 65536)]
)
def test_allocation_is_fixed_plus_dynamic_in_blocks_of_512_bytes(fixed, dynamic, size):
    body = f"""
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_lshlrev_b32 v0, 2, v0
        v_add_u32 v1, {size - 128}, v0
        v_mov_b32 v2, 7
        ds_write_b32 v1, v2
        ds_read_b32 v2, v1
        s_waitcnt 0
        global_store_dword v0, v2, s[4:5]
    """
    result = np.ones(LANES, np.uint32)
    run("gfx90a", body, result, lds=dynamic, group_segment_fixed_size=fixed)
    assert result.tolist() == [7] * 32 + [0] * 32


LDS_DIRECT_TYPES = {
    0: "ds_read_u8",
    1: "ds_read_u16",
    2: "ds_read_b32",
    4: "ds_read_i8",
    5: "ds_read_i16",
}


@each_probe(probes("gfx900", ["v_xor_b32 v4, src_lds_direct, v5"], opcodes=(), lds=LDS))
def test_lds_direct_gives_all_lanes_one_value(probe):
    for kind, like in LDS_DIRECT_TYPES.items():
        for address in (260, LDS):
            wave = probe.wave(probe.random_bits(LANES))
            wave.set("m0", kind << 16 | address)
            wave.lds.write(260, 4, 0x1234_8586)
            value = Transfer.named(like).fetch(data_share.lds_cell(wave, address))
            with probe.expecting(wave):
                for lane in wave.active_lanes():
                    wave.set("v4", value ^ wave.get("v5", lane), lane)
