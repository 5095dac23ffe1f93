"""Instructions that pick a register or a lane at run time."""

from tests.support.probe import each_probe, probes
from tests.support.wave import LANES, Statement, field, ones, registers

SCALAR_MOVES = [
    "s_movrels_b32 s9, s10",
    "s_movrels_b64 s[8:9], s[10:11]",
    "s_movreld_b32 s10, s9",
    "s_movreld_b32 s10, 0x12345678",
    "s_movreld_b64 s[10:11], s[8:9]",
]


@each_probe(probes("gfx90a", SCALAR_MOVES))
def test_scalar_moves_add_m0(probe):
    """Out of range, a source is s0 and a destination is not written."""
    statement = Statement.parse(probe.text)
    destination, source = statement.operands
    count = int(statement.name[-2:]) // 32
    for index in (0, 2, 36, 116, 500, 0x4000_0000):
        wave = probe.wave()
        wave.set("m0", index)
        with probe.expecting(wave):
            if "movrels" in statement.name:
                wave.set(
                    destination, wave.get(registers("s", 10 + index if index < 100 else 0, count))
                )
            elif index < 100:
                wave.set(registers("s", 10 + index, count), wave.get(source))


SOURCE_0, SOURCE_1, SOURCE_2, DESTINATION = 1, 2, 4, 8


def indexed(mode, text):
    return f"s_set_gpr_idx_on s9, {mode}\n{text}\ns_set_gpr_idx_off\nv_mov_b32 v14, v1"


def start(probe, index, mask):
    wave = probe.wave(mask)
    wave.set("s9", probe.random_bits(24) << 8 | index)
    return wave


def finish(wave, index, mode):
    """M0 keeps the index and the mode, and the move after s_set_gpr_idx_off is a plain one."""
    wave.set("m0", wave.get("m0") & ~0xF0FF | mode << 12 | index)
    for lane in wave.active_lanes():
        wave.set("v14", wave.get("v1", lane), lane)


SWITCHES = ("s_set_gpr_idx_on", "s_set_gpr_idx_off")


@each_probe(
    probes(
        "gfx900",
        [indexed(mode, "v_mad_u32_u24 v4, v1, v2, v3") for mode in (0, 1, 2, 4, 8, 15)],
        SWITCHES,
    )
)
def test_the_mode_says_which_vector_operands_are_indexed(probe):
    mode = int(probe.text.split()[2])
    for index, mask in zip((5, 1, 0), probe.masks(), strict=True):
        with probe.expecting(start(probe, index, mask)) as wave:
            a, b, c, result = (f"v{1 + bit + index * field(mode, bit, 1)}" for bit in range(4))
            for lane in wave.active_lanes():
                product = (wave.get(a, lane) & ones(24)) * (wave.get(b, lane) & ones(24))
                wave.set(result, product + wave.get(c, lane), lane)
            finish(wave, index, mode)


@each_probe(
    *(
        probes(
            target,
            [
                indexed(
                    SOURCE_0 | DESTINATION, "v_mov_b32 v4, v2\nv_mov_b32 v5, s2\nds_read_b32 v6, v3"
                )
            ],
            SWITCHES,
        )
        for target in ("gfx906", "gfx942")
    )
)
def test_scalar_operands_and_memory_instructions_are_not_indexed(probe):
    with probe.expecting(start(probe, 6, probe.masks()[1])) as wave:
        for lane in wave.active_lanes():
            wave.set("v10", wave.get("v8", lane), lane)
            wave.set("v11", wave.get("s2"), lane)
            wave.set("v6", 0, lane)
        finish(wave, 6, SOURCE_0 | DESTINATION)


CHANGING = indexed(
    SOURCE_0,
    """
    v_mov_b32 v4, v2
    s_set_gpr_idx_idx s10
    v_mov_b32 v5, v2
    s_set_gpr_idx_mode gpr_idx(DST)
    v_mov_b32 v5, v2
    """,
)


@each_probe(probes("gfx90a", [CHANGING], ("s_set_gpr_idx_idx", "s_set_gpr_idx_mode")))
def test_changing_the_index_and_the_mode(probe):
    wave = start(probe, 1, probe.masks()[0])
    wave.set("s10", 0xABCD07)
    with probe.expecting(wave):
        for destination, source in (("v4", "v3"), ("v5", "v9"), ("v12", "v2")):
            wave.rows(destination)[:] = wave.rows(source)
        finish(wave, 7, DESTINATION)


@each_probe(probes("gfx900", [indexed(DESTINATION, "v_mov_b32 v200, v4")], ()))
def test_an_index_past_the_last_vector_register_does_not_wrap(probe):
    for index in (60, 255):
        with probe.expecting(start(probe, index, probe.masks()[0])) as wave:
            finish(wave, index, DESTINATION)


LANE_ACCESSES = [
    "v_readlane_b32 s9, v4, s9",
    "v_readlane_b32 s8, v4, m0",
    "v_readlane_b32 m0, v4, 63",
    "v_writelane_b32 v4, s8, m0",
    "v_writelane_b32 v4, -7, s9",
    "v_writelane_b32 v4, s8, 33",
]


@each_probe(probes("gfx90a", LANE_ACCESSES))
def test_one_lane_is_read_or_written_whatever_exec_holds(probe):
    statement = Statement.parse(probe.text)
    destination, source, selector = statement.operands
    for mask in probe.masks():
        with probe.expecting(probe.wave(mask)) as wave:
            lane = wave.get(selector) % LANES
            wave.set(destination, wave.get(source, lane), lane)


@each_probe(probes("gfx90a", ["v_readfirstlane_b32 s9, v4", "v_readfirstlane_b32 m0, v15"]))
def test_the_first_active_lane_or_else_lane_0(probe):
    destination, source = Statement.parse(probe.text).operands
    for mask in (*probe.masks(), 1 << 63, 0x50 << 32, 1 << 16):
        with probe.expecting(probe.wave(mask)) as wave:
            wave.set(destination, wave.get(source, min(wave.active_lanes(), default=0)))
