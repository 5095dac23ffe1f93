"""Every FLAT, GLOBAL and SCRATCH instruction, in every addressing mode and aperture."""

import functools

import numpy as np
import pytest

from tests.isa.memory import patterns
from tests.isa.memory.reference import flat
from tests.isa.memory.reference.atomics import Atomic
from tests.isa.memory.reference.transfers import Transfer
from tests.support.assembly import Kernel, Module
from tests.support.opcode_lists import opcodes_of
from tests.support.probe import each_probe, probes
from tests.support.wave import ALL_LANES, LANES, registers
from wavetank.engine.launch import LDS_APERTURE, SCRATCH_APERTURE

SHAPE = {"memory": patterns.REGION, "lds": patterns.REGION, "scratch": 128}
TRANSFERS = r"_(load|store)_(?!lds)\w+"


def private_offset(position):
    """Folds a position into scratch, and keeps its alignment."""
    return 48 + position % 48


def aim_global(wave, statement, positions):
    vector, scalar = flat.address_operands(statement)
    start = wave.memory.base - statement["offset"]
    if scalar != "off":
        # The vector offset is unsigned, so its top bit must not extend.
        distance = 0x8000_0000 - patterns.REGION // 4 if statement["offset"] < 0 else 0
        wave.set(scalar, start - distance)
        start = distance
    for lane, position in positions.items():
        wave.set(vector, start + position, lane)


def aim_scratch(wave, statement, positions):
    vector, scalar = flat.address_operands(statement)
    start = -statement["offset"]
    if (vector, scalar) == ("off", "off"):
        return
    if vector == "off":
        wave.set(scalar, start + private_offset(positions.get(max(positions, default=0), 0)))
        return
    if scalar != "off":
        wave.set(scalar, 8)
        start -= 8
    for lane, position in positions.items():
        wave.set(vector, start + private_offset(position), lane)


def aim_flat(apertures, wave, statement, positions):
    """The lanes take the apertures in turn."""
    for lane, position in positions.items():
        address = {
            "global": wave.memory.base + position,
            "lds": LDS_APERTURE + position,
            "scratch": SCRATCH_APERTURE + private_offset(position),
        }[apertures[lane % len(apertures)]]
        wave.set(flat.address_operands(statement)[0], address - statement["offset"], lane)


def speller(vector, tail):
    def spell(_, name):
        data = registers("v", 4, Transfer.named(name).register_count)
        return [
            f"{name} {data}, {vector}{tail}" if "load" in name else f"{name} {vector}, {data}{tail}"
        ]

    return spell


def every_transfer(segment, vector, tail):
    """Each opcode once, and the 16-bit loads again on a target without SRAM ECC."""
    spell = speller(vector, tail)
    halves = [spell("", name)[0] for name in opcodes_of("gfx900", rf"{segment}_load\w+d16\w*")]
    return patterns.family(segment + TRANSFERS, spell, **SHAPE) + probes("gfx900", halves, **SHAPE)


def check_transfer(probe, aim):
    name = probe.text.split()[0]
    chosen = patterns.layouts(probe, Transfer.named(name).size, loads="load" in name)
    patterns.check_layouts(probe, flat.execute, aim, chosen)


GLOBAL_VARIANTS = [
    "global_load_dword v4, v1, s[6:7]",
    "global_load_dword v4, v1, s[6:7] offset:-4096",
    "global_load_dword v4, v1, vcc offset:4095 glc slc",
    "global_load_ubyte v1, v1, s[6:7] offset:-1",
    "global_load_dwordx4 v[0:3], v[0:1], off offset:-4096",
    "global_load_dwordx2 v[2:3], v[2:3], off",
    "global_load_dwordx3 v[0:2], v1, s[6:7] offset:-12",
    "global_store_dword v1, v4, s[6:7] offset:-4",
    "global_store_dwordx4 v1, v[4:7], s[6:7] offset:16 glc slc",
    "global_store_dwordx2 v[2:3], v[2:3], off",
    "global_load_dwordx4 a[4:7], v[2:3], off",
    "global_load_short_d16_hi a5, v1, s[6:7]",
    "global_store_dwordx2 v1, a[2:3], s[6:7]",
]
CACHE_POLICIES = [
    "global_load_dwordx2 v[4:5], v[2:3], off sc0 sc1 nt",
    "global_store_dword v1, v4, s[6:7] sc0 sc1 nt",
]
ODD_REGISTERS = [
    "global_load_dwordx2 v[2:3], v[1:2], off",
    "global_store_dwordx3 v[1:2], v[5:7], off",
]


@each_probe(
    every_transfer("global", "v[2:3]", ", off offset:-24"),
    probes("gfx90a", GLOBAL_VARIANTS, **SHAPE),
    probes("gfx942", CACHE_POLICIES, **SHAPE),
    probes("gfx902", ODD_REGISTERS, **SHAPE),
)
def test_global_loads_and_stores(probe):
    check_transfer(probe, aim_global)


SCRATCH_VARIANTS = [
    "scratch_load_dword v4, off, s6 offset:-8",
    "scratch_load_dwordx4 v[0:3], v1, off",
    "scratch_load_ushort v4, off, s6",
    "scratch_store_byte off, v4, s6 offset:3",
    "scratch_store_dwordx4 off, v[4:7], s6 offset:16",
    "scratch_store_dwordx2 v1, a[2:3], off offset:-16",
    "scratch_load_dwordx3 a[2:4], off, s6",
]
ARCHITECTED_SCRATCH_VARIANTS = [
    "scratch_load_dwordx2 v[4:5], off, off offset:20",
    "scratch_store_dword off, v4, off offset:124",
    "scratch_load_dwordx4 v[4:7], v1, s6 offset:4",
    "scratch_store_dwordx3 v1, v[4:6], s6 offset:-4",
]


@each_probe(
    every_transfer("scratch", "v1", ", off offset:12"),
    probes("gfx90a", SCRATCH_VARIANTS, **SHAPE),
    probes("gfx942", SCRATCH_VARIANTS + ARCHITECTED_SCRATCH_VARIANTS, **SHAPE),
)
def test_scratch_loads_and_stores(probe):
    check_transfer(probe, aim_scratch)


FLAT_VARIANTS = [
    "flat_load_dwordx4 v[0:3], v[2:3]",
    "flat_load_dwordx2 a[2:3], v[2:3] sc0 sc1",
    "flat_store_dwordx3 v[2:3], a[4:6] offset:4",
]


@each_probe(
    every_transfer("flat", "v[2:3]", " offset:16"), probes("gfx942", FLAT_VARIANTS, **SHAPE)
)
def test_flat_loads_and_stores(probe):
    check_transfer(probe, functools.partial(aim_flat, ["global"]))
    size = Transfer.named(probe.text.split()[0]).size
    for apertures in (["lds"], ["scratch"], ["global", "lds", "scratch"]):
        mask = probe.random_bits(LANES)
        chosen = [
            (ALL_LANES, patterns.contiguous(size)),
            (mask, patterns.scattered(probe, size, mask, aligned=False)),
        ]
        patterns.check_layouts(probe, flat.execute, functools.partial(aim_flat, apertures), chosen)


BEYOND_LDS = [
    "flat_load_dword v4, v[2:3]",
    "flat_store_dword v[2:3], v4",
    "flat_atomic_add v4, v[2:3], v5 glc",
]


@each_probe(probes("gfx90a", BEYOND_LDS, **SHAPE))
def test_beyond_the_allocation_the_lds_aperture_reads_zero_and_takes_no_writes(probe):
    across_the_end = {lane: patterns.REGION + 4 * (lane - 40) for lane in range(LANES)}
    aim = functools.partial(aim_flat, ["lds"])
    patterns.check_layouts(probe, flat.execute, aim, [(ALL_LANES, across_the_end)])


@each_probe(probes("gfx900", ["flat_load_dword v4, v[1:2] offset:4095"], **SHAPE))
def test_flat_offset_is_unsigned(probe):
    check_transfer(probe, functools.partial(aim_flat, ["global"]))


def spell_atomic(target, name):
    """Returns the old value. The variants below do not."""
    atomic = Atomic.named(name)
    count = atomic.size // 4
    operands = (
        f"{registers('v', 12, count)}, v[2:3], {registers('v', 4, count * atomic.operand_count)}"
    )
    tail = ", off offset:-8" if name.startswith("global") else " offset:8"
    return [f"{name} {operands}{tail} {patterns.returning(target)}"]


def seed(wave, statement, lane, old, operands):
    size = Atomic.named(statement.name).size
    flat.locate(wave, statement, lane).write(size, old)
    patterns.put_operands(wave, flat.data_operands(statement), operands, size, lane)


GLOBAL_ATOMIC_VARIANTS = [
    "global_atomic_add v[2:3], v4, off",
    "global_atomic_cmpswap_x2 v1, v[4:7], s[6:7] offset:-8",
    "global_atomic_sub v1, v1, v4, s[6:7] glc",
    "global_atomic_cmpswap v4, v[2:3], v[4:5], off glc",
    "global_atomic_swap_x2 v[2:3], v[2:3], v[4:5], off glc",
    "global_atomic_xor a1, v[2:3], a4, off glc",
]
FLOAT_ADDS = ["global_atomic_add_f32 v[2:3], v4, off", "global_atomic_pk_add_f16 v1, v4, s[6:7]"]


@each_probe(
    patterns.family(r"global_atomic_\w+", spell_atomic, **SHAPE),
    probes("gfx90a", GLOBAL_ATOMIC_VARIANTS, **SHAPE),
    probes("gfx908", FLOAT_ADDS, **SHAPE),
    probes(
        "gfx942",
        [*FLOAT_ADDS, "global_atomic_or v[2:3], v4, off sc1"],
        **SHAPE,
        denormal_mode=0,
        round_mode=1,
    ),
)
def test_global_atomics(probe):
    patterns.check_atomic(probe, flat.execute, aim_global, seed)


@each_probe(
    patterns.family(r"flat_atomic_\w+", spell_atomic, **SHAPE),
    probes("gfx900", ["flat_atomic_dec_x2 v[1:2], v[3:4]"], **SHAPE),
)
def test_flat_atomics(probe):
    for apertures in (["global", "lds", "lds"], ["lds", "global", "global"]):
        patterns.check_atomic(probe, flat.execute, functools.partial(aim_flat, apertures), seed)


def spell_load_to_lds(_, name):
    vector = "v[2:3]" if name.startswith("global") else "v1"
    return [f"{name} {vector}, off offset:16"]


@each_probe(
    patterns.family(r"\w+_load_lds_\w+", spell_load_to_lds, **SHAPE),
    probes(
        "gfx942", ["global_load_lds_dword v1, s[6:7]", "scratch_load_lds_dword off, s6"], **SHAPE
    ),
    probes(
        "gfx90a",
        [
            "global_load_dword v[2:3], off offset:8 lds",
            "global_load_ushort v1, s[6:7] lds",
            "scratch_load_dword v1, off offset:4 lds",
        ],
        **SHAPE,
    ),
)
def test_loads_to_lds(probe):
    """At the second base, half of the lanes lie beyond the allocation and write nothing."""
    for base in (256, patterns.REGION - 128):

        def aim(wave, statement, positions, base=base):
            wave.set("m0", base)
            (aim_global if "global" in statement.name else aim_scratch)(wave, statement, positions)

        check_transfer(probe, aim)


@pytest.mark.parametrize(("segment", "tail"), [("global", ", off"), ("flat", "")])
def test_each_lane_in_an_allocation_of_its_own(segment, tail):
    body = f"""
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_lshlrev_b32 v1, 3, v0
        s_waitcnt 0
        global_load_dwordx2 v[2:3], v1, s[4:5]
        s_waitcnt 0
        {segment}_load_dwordx2 v[4:5], v[2:3]{tail}
        s_waitcnt 0
        {segment}_store_dwordx2 v[2:3], v[4:5]{tail} offset:8
        {segment}_atomic_add v[2:3], v0{tail} offset:16
    """
    random = np.random.default_rng(1)
    contents = random.integers(1 << 31, size=(LANES, 5), dtype=np.uint32)
    with Module("gfx90a", Kernel("kernel", body, "p")) as module:
        buffers = {lane: module.gpu.to_device(contents[lane]) for lane in random.permutation(LANES)}
        module.launch(
            "kernel", np.array([buffers[lane].address for lane in range(LANES)], np.uint64)
        )
        result = [buffers[lane].numpy().tolist() for lane in range(LANES)]
    assert result == [
        [a, b, a, b, e + lane] for lane, (a, b, _, _, e) in enumerate(contents.tolist())
    ]
