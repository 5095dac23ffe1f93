"""Traces end in the very state that handlers do, whatever strides they were made to expect."""

import itertools
import random

import pytest

from tests.support.probe import Batch, Probe, assert_same
from tests.support.wave import LANES
from wavetank.engine.heat import Heat
from wavetank.engine.state import IRREGULAR

SIZE = 4096
#: These registers hold offsets, in the ways that decide how an access is done.
OFFSETS = {
    "v12": lambda lane: 4 * lane,
    "v13": lambda lane: 4 * (LANES - 1 - lane),
    "v14": lambda lane: 8,
    "v15": lambda lane: 16 * lane,
    "v16": lambda lane: 3 * lane,
    "v17": lambda lane: 36 * lane,
    "v18": lambda lane: 8 * lane,
    "v19": lambda lane: lane // 16 * 64 + lane % 16 * 4 * (lane < 32),
}
#: And these hold indices, from the middle of the memory, to which s[18:19] points.
INDICES = {"v20": lambda lane: lane - 24, "v21": lambda lane: -lane, "v22": lambda lane: -3}
EXPECTATIONS = [(0,), (2,), (3,), (4,), (4,), (8,), (16,), (36,), (4, 0), (IRREGULAR,)]

ARITHMETIC = """
    v_add_u32 {v}, {any}, {v}
    v_mul_lo_u32 {v}, {any}, {v}
    v_mul_hi_i32 {v}, {any}, {v}
    v_lshlrev_b64 {vv}, {count}, {vv}
    v_lshrrev_b64 {vv}, {count}, {vv}
    v_ashrrev_i64 {vv}, {count}, {vv}
    v_mad_u64_u32 {vv}, {mask}, {v}, {v}, {vv}
    v_mad_i64_i32 {vv}, {mask}, {any}, {v}, {vv}
    v_add_co_u32 {v}, {mask}, {v}, {v}
    v_addc_co_u32 {v}, {mask}, {v}, {v}, {mask}
    v_cmp_lt_u32 {mask}, {any}, {v}
    v_cmp_lt_i64 {mask}, {vv}, {vv}
    v_cmpx_ne_u16 vcc, {any}, {v}
    v_cndmask_b32 {v}, {v}, {v}, {mask}
    v_mov_b32 {v}, {any}
    v_mov_b32 {v}, vcc_lo
    v_swap_b32 {v}, {v}
    v_or_b32 {v}, 0x7f800000, {v}
    v_add_f32 {v}, {v}, -{v}
    v_mul_f32 {v}, {any}, {v}
    v_fma_f32 {v}, -{v}, {v}, {any}
    v_max_f32 {v}, {v}, {v}
    v_fma_f64 {vv}, {vv}, -{vv}, {vv}
    v_pk_mul_f16 {v}, {v}, {v}
    v_div_fmas_f32 {v}, {v}, {v}, {v}
    v_mov_b32_dpp {v}, {v} row_shr:1
    v_add_u16_sdwa {v}, {v}, {v} dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE
    v_readlane_b32 {s}, {v}, 40
    s_add_u32 {s}, {s}, {s}
    s_cselect_b32 {s}, {s}, 7
    s_and_b64 {mask}, {mask}, {mask}
    s_orn2_b64 {mask}, {mask}, exec
    s_mov_b64 {mask}, {mask}
    s_bcnt1_i32_b64 {s}, {mask}
    s_mov_b32 {s}, src_vccz
"""
CONTROL = """
    s_or_saveexec_b64 {mask}, {mask}
    s_and_saveexec_b64 {mask}, {mask}
    s_or_b64 exec, exec, {mask}
    s_andn2_b64 exec, exec, {mask}
    s_andn2_b64 exec, {mask}, exec
    s_mov_b64 exec, {mask}
    s_mov_b64 exec, -1
    s_barrier
    s_cbranch_scc1 1f
    s_cbranch_vccnz 1f
    s_cbranch_execz 1f
    1:
    1:
"""
MEMORY = """
    s_load_dword {s}, s[16:17], {offset}
    s_load_dwordx4 s[0:3], s[16:17], {offset}
    ds_read_b32 {v}, {at} offset:{offset}
    ds_read_u16 {v}, {at} offset:{offset}
    ds_read2_b32 {vv}, {at} offset0:1 offset1:16
    ds_read_b64 {vv}, {at} offset:{offset}; v_add_f64 v[0:1], v[0:1], v[2:3]
    ds_read_b128 v[0:3], {at} offset:{far}
    ds_read_b32 {v}, {index} offset:{offset}
    ds_write_b32 {at}, {v} offset:{offset}
    ds_write_b64 {at}, {vv} offset:{far}
    ds_write_b128 {at}, v[2:5]
    ds_add_rtn_u32 {v}, v12, {v}
    ds_bpermute_b32 {v}, {at}, {v}
    global_load_dword {v}, {at}, s[16:17] offset:{offset}
    global_load_sshort {v}, {at}, s[16:17]
    global_load_ubyte {v}, v[10:11], off offset:{offset}
    global_load_dwordx3 v[0:2], {at}, s[16:17]
    global_load_dwordx4 v[0:3], {at}, s[16:17]
    global_load_dwordx2 v[2:3], {at}, s[16:17]; v_mul_f64 {vv}, v[2:3], v[2:3]
    global_store_dword {at}, {v}, s[16:17] offset:{offset}
    global_store_byte {at}, {v}, s[16:17]
    global_store_dwordx2 {at}, {vv}, s[16:17]
    global_store_dwordx4 {at}, v[0:3], s[16:17]
    flat_store_dword v[10:11], {v} offset:{offset}
    flat_load_dword {v}, v[10:11] offset:{offset}
    buffer_load_dwordx2 {vv}, {at}, s[20:23], 0 offen offset:{offset}
    buffer_store_dword {v}, {at}, s[20:23], 0 offen offset:{offset}
    scratch_store_dword v14, {v}, off offset:4
    scratch_load_dwordx2 {vv}, v14, off
    {stack}; flat_load_dword {v}, v[6:7]
    {pointer}; global_load_dword {v}, v[6:7], off offset:{offset}
    {pointer}; global_store_dword v[6:7], {v}, off
"""
_PLUS_BASE = "v_mov_b32 v8, s19; v_add_co_u32 v6, vcc, s18, v6; v_addc_co_u32 v7, vcc, v8, v7, vcc"
#: As compilers make an address of an index.
POINTERS = [
    "v_add_u32 v6, {offset}, {index}; v_ashrrev_i32 v7, 31, v6; v_lshlrev_b64 v[6:7], 2, v[6:7]; "
    + _PLUS_BASE,
    "v_mov_b32 v7, {index}; v_mov_b32 v6, 0; v_ashrrev_i64 v[6:7], 30, v[6:7]; " + _PLUS_BASE,
    "v_add_u32 v6, 64, {index}; v_mov_b32 v7, 0; v_lshlrev_b64 v[6:7], 3, v[6:7]; " + _PLUS_BASE,
    "v_mad_i64_i32 v[6:7], vcc, {index}, 4, s[18:19]",
    "v_mad_i64_i32 v[6:7], vcc, {index}, 12, s[18:19]",
]
#: A flat address in scratch, with the wave's base moved on by a dword and then back.
STACK = (
    "s_mov_b64 s[24:25], src_private_base; v_mov_b32 v7, s25; v_mov_b32 v6, 8; "
    "s_add_u32 flat_scratch_lo, flat_scratch_lo, 256; flat_store_dword v[6:7], {v}; "
    "s_sub_u32 flat_scratch_lo, flat_scratch_lo, 256"
)


class Operands(dict):
    def __init__(self, generator):
        self.choose = generator.choice

    def __missing__(self, kind):
        choices = {
            "v": [f"v{number}" for number in range(6)],
            "vv": ["v[0:1]", "v[2:3]", "v[4:5]"],
            "s": [f"s{number}" for number in range(6)],
            "mask": ["vcc", "vcc", "s[0:1]", "s[2:3]"],
            "any": ["v0", "v1", "s0", "s4", "5"],
            "count": ["0", "3", "32", "41", "v0"],
            "at": list(OFFSETS),
            "index": list(INDICES),
            "offset": ["0", "4", "64"],
            "far": ["0", "3900"],
            "pointer": POINTERS,
            "stack": [STACK],
        }
        return self.choose(choices[kind]).format_map(self)


def sequence(seed):
    """Some registers are overwritten at the end, so that their earlier values are dead."""
    generator = random.Random(seed)
    kinds = generator.choices([ARITHMETIC, CONTROL, MEMORY], [5, 1 + seed % 3, 3], k=30)
    lines = [generator.choice(kind.strip().splitlines()) for kind in kinds]
    lines += ["1:", *["s_mov_b64 exec, -1"] * (seed % 2), *["v_mov_b32 {v}, 1"] * 3]
    lines += ["v_mov_b32 v6, 0", "v_mov_b32 v7, 0", "s_mov_b64 {mask}, 0"]
    return "\n".join(lines).format_map(Operands(generator)).replace(";", "\n")


def final_states(batch, when, monkeypatch):
    monkeypatch.setenv("WAVETANK_TRANSLATE", when)
    with batch.open() as module:
        for index in range(len(batch.texts)):
            probe = Probe(module, index)
            for mask in [*probe.masks(), (1 << 40) - 1, 0xFFFF_0000_FFFE_0000]:
                wave = probe.wave(mask)
                for register, value in (OFFSETS | INDICES).items():
                    wave.set_lanes(register, map(value, range(LANES)))
                base = wave.memory.base
                wave.set("s[16:17]", base)
                wave.set("s[18:19]", base + SIZE // 2)
                wave.set("s[20:23]", base | 1000 << 64 | 0x20000 << 96)
                wave.set_lanes("v[10:11]", range(base, base + 4 * LANES, 4))
                yield probe.run(wave)


def expect_at_random(monkeypatch):
    make = Heat._job

    def job(heat, head, shortest):
        choose = random.Random(head.code).choice
        strides = tuple((offset, choose(EXPECTATIONS)) for offset in heat._accesses(head))
        return make(heat, head, shortest)._replace(strides=strides)

    monkeypatch.setattr(Heat, "_job", job)


def assert_agreement(batch, monkeypatch):
    expected = list(final_states(batch, "never", monkeypatch))
    for actual, wanted in zip(final_states(batch, "always", monkeypatch), expected, strict=True):
        assert_same(actual, wanted)


@pytest.mark.parametrize(
    "seeds",
    [range(6), *(pytest.param(range(n, n + 50), marks=pytest.mark.long) for n in (6, 56, 106))],
)
def test_random_sequences(seeds, monkeypatch):
    expect_at_random(monkeypatch)
    shape = {"registers": 24, "lds": SIZE, "memory": SIZE, "scratch": 32}
    assert_agreement(Batch("gfx906", map(sequence, seeds), **shape), monkeypatch)


def expect_stride(stride, monkeypatch):
    make = Heat._job

    def job(heat, head, shortest):
        strides = tuple((offset, (stride,)) for offset in heat._accesses(head))
        return make(heat, head, shortest)._replace(strides=strides)

    monkeypatch.setattr(Heat, "_job", job)


@pytest.mark.parametrize(("register", "stride"), [("v17", 36), ("v18", 8), ("v17", 576)])
def test_stores_to_the_lds_with_gaps_between_the_lanes(register, stride, monkeypatch):
    expect_stride(stride, monkeypatch)
    stores = [
        f"ds_write_b16 {register}, v0",
        f"ds_write_b32 {register}, v1 offset:3000",
        f"ds_write2_b32 {register}, v2, v3 offset0:1 offset1:5",
        f"ds_write_b128 {register}, v[2:5] offset:1200",
    ]
    batch = Batch("gfx906", ["\n".join(stores)], registers=24, lds=SIZE, memory=SIZE)
    assert_agreement(batch, monkeypatch)


def test_an_address_that_a_later_strip_needs_first_on_a_rare_path(monkeypatch):
    expect_stride(36, monkeypatch)
    text = """
        v_add_u32 v6, 64, v17
        ds_write_b32 v6, v0
        ds_write2_b32 v6, v1, v2 offset0:1 offset1:2
    """
    assert_agreement(Batch("gfx906", [text], registers=24, lds=SIZE, memory=SIZE), monkeypatch)


def test_a_flat_access_follows_a_change_of_the_scratch_base(monkeypatch):
    text = STACK.format(v="v0").replace(";", "\n")
    assert_agreement(Batch("gfx906", [text], registers=24, memory=SIZE, scratch=32), monkeypatch)


def test_the_same_one_of_two_nans_comes_out(monkeypatch):
    """A second use of an operand tempts LLVM to swap them."""
    poison = [f"v_or_b32 v{number}, 0x7ff00001, v{number}" for number in range(6)]
    uses = [
        f"{opcode} {result}, {sources}"
        for (a, b, c), result, opcodes in [
            (("v0", "v1", "v2"), "v{0}", ("v_add_f32", "v_mul_f32", "v_fma_f32")),
            (("v[0:1]", "v[2:3]", "v[4:5]"), "v[{0}:{1}]", ("v_add_f64", "v_fma_f64")),
        ]
        for opcode in opcodes
        for pair in (f"{a}, {b}", f"{b}, -{a}", f"-{c}, {a}")
        for sources in [pair + f", {c}" * ("fma" in opcode)]
    ]
    uses += [
        "v_rcp_f64 v[{0}:{1}], -v[0:1]",
        "v_mul_f32 v{0}, 2.0, -v1",
        "v_sub_f32 v{0}, 1.0, -v1",
    ]
    places = itertools.count(24, 2)
    lines = [use.format(place, place + 1) for use, place in zip(uses, places, strict=False)]
    batch = Batch("gfx906", ["\n".join(poison + lines)], registers=60, memory=SIZE)
    assert_agreement(batch, monkeypatch)
