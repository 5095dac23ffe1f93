"""Every SMEM instruction that accesses memory."""

from tests.isa.memory import patterns
from tests.isa.memory.reference import scalar
from tests.isa.memory.reference.atomics import Atomic
from tests.isa.memory.reference.buffer import Resource
from tests.isa.memory.reference.transfers import Transfer
from tests.support.probe import each_probe, probes
from tests.support.wave import ALL_LANES, Statement, ones, registers

SHAPE = {"memory": 1024}


def base_registers(name):
    return "s[4:7]" if name.startswith("s_buffer") else "s[4:5]"


def aim(wave, statement, position, register_offset=8, **fields):
    """Sets the base so that the access starts at `position`, less any low bits of the offsets."""
    _, base, last = statement.operands
    if last.startswith(("s", "m0")):
        wave.set(last, register_offset)
    is_buffer = statement.name.startswith("s_buffer")
    wave.set(base, int(Resource(records=ones(32))) if is_buffer else 0)
    start = wave.memory.base + position - scalar.address(wave, statement)
    wave.set(
        base, int(Resource(base=start, **{"records": ones(32)} | fields)) if is_buffer else start
    )


def spell_transfer(_, name):
    data = registers("s", 16, Transfer.named(name).register_count)
    return [f"{name} {data}, {base_registers(name)}, 0x40"]


VARIANTS = [
    "s_load_dword s16, s[4:5], 0xffffc",
    "s_load_dwordx2 s[16:17], s[4:5], -0x100000",
    "s_load_dwordx2 s[16:17], s[4:5], s9",
    "s_load_dwordx4 s[16:19], s[4:5], m0 glc",
    "s_load_dword s16, s[4:5], s9 offset:0x24",
    "s_load_dword s16, s[4:5], s9 offset:-0x4",
    "s_load_dwordx8 s[0:7], s[4:5], 0x0",
    "s_load_dword s9, s[4:5], s9",
    "s_load_dwordx2 vcc, s[4:5], 0x8",
    "s_load_dword s16, vcc, 0x8",
    "s_store_dword s16, s[4:5], m0 glc",
    "s_store_dwordx2 s[16:17], s[4:5], s9 offset:0x10",
    "s_buffer_load_dwordx4 s[4:7], s[4:7], s9",
    "s_buffer_load_dword s16, s[4:7], s9 offset:0x10",
    "s_buffer_store_dword s16, s[4:7], m0",
    "s_scratch_load_dwordx2 s[16:17], s[4:5], s9",
    "s_scratch_load_dword s16, s[4:5], s9 offset:0x8",
    "s_scratch_store_dword s16, s[4:5], m0",
]


@each_probe(
    patterns.family(r"s_(buffer_|scratch_)?(load|store)_\w+", spell_transfer, **SHAPE),
    probes("gfx900", VARIANTS, **SHAPE),
)
def test_loads_and_stores(probe):
    """EXEC does not count, nor do the two low bits of an address. A register offset is unsigned."""
    statement = Statement.parse(probe.text)
    large = 0x1000 if "scratch" in statement.name else 0x8000_0000
    for mask, position, register_offset in (
        (ALL_LANES, 0, 8),
        (0, 960, large),
        (1, 102, 8),
        (1, 60, 11),
    ):
        if "scratch" in statement.name:
            register_offset &= ~3
        wave = probe.wave(mask)
        aim(wave, statement, position, register_offset)
        with probe.expecting(wave):
            scalar.execute(wave, statement)


RANGE_CHECKED = [
    "s_buffer_load_dword s16, s[4:7], 0x40",
    "s_buffer_load_dwordx8 s[16:23], s[4:7], s9 offset:0x30",
    "s_buffer_store_dwordx4 s[16:19], s[4:7], 0x40",
    "s_buffer_atomic_add s16, s[4:7], 0x40 glc",
]


@each_probe(probes("gfx90a", RANGE_CHECKED, **SHAPE))
def test_each_dword_of_a_buffer_is_range_checked(probe):
    statement = Statement.parse(probe.text)
    for stride, records in ((0, 0), (0, 64), (0, 68), (0, 76), (8, 8), (8, 9), (16, 6)):
        wave = probe.wave()
        aim(wave, statement, 128, register_offset=16, stride=stride, records=records)
        with probe.expecting(wave):
            scalar.execute(wave, statement)


def spell_atomic(_, name):
    atomic = Atomic.named(name)
    data = registers("s", 16, atomic.size // 4 * atomic.operand_count)
    return [f"{name} {data}, {base_registers(name)}, 0x40 glc"]


SILENT_ATOMICS = [
    "s_atomic_add s16, s[4:5], s9",
    "s_buffer_atomic_cmpswap_x2 s[16:19], s[4:7], 0x0",
]


@each_probe(
    patterns.family(r"s_(buffer_)?atomic_\w+", spell_atomic, **SHAPE),
    probes("gfx942", SILENT_ATOMICS, **SHAPE),
)
def test_atomics(probe):
    statement = Statement.parse(probe.text)
    atomic = Atomic.named(statement.name)
    bits = 8 * atomic.size
    top, randoms = 1 << (bits - 1), (probe.random_bits(bits), probe.random_bits(bits))
    for old, data in ((0, 5), (5, 5), (ones(bits), 1), (top - 1, top), (4, top | 4), randoms):
        wave = probe.wave(mask=0)
        aim(wave, statement, 128)
        wave.memory.write(wave.memory.base + 128, atomic.size, old)
        operands = patterns.atomic_operands(probe, atomic, data)
        patterns.put_operands(wave, statement.operands[:1], operands, atomic.size)
        with probe.expecting(wave):
            scalar.execute(wave, statement)
