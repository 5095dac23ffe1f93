"""The DS instructions that move data between lanes without touching LDS."""

from tests.support.probe import each_probe, probes
from tests.support.wave import LANES, Statement, field


def swizzle_source(pattern, lane):
    half, within, mask = lane & 32, lane & 31, field(pattern, 0, 5)
    if pattern >= 0xE000:
        reversed_lane = int(f"{within:05b}"[::-1], 2)
        return half | reversed_lane >> mask.bit_count() | within & mask
    if pattern >= 0xC000:
        rotation = field(pattern, 5, 5) * (-1 if field(pattern, 10, 1) else 1)
        return half | within & mask | (within + rotation) % 32 & ~mask
    if pattern >= 0x8000:
        return lane & ~3 | field(pattern, 2 * (lane & 3), 2)
    return half | (within & mask | field(pattern, 5, 5)) ^ field(pattern, 10, 5)


def test_the_reference_gives_the_examples_in_amds_guide():
    def first_lanes(pattern):
        return [swizzle_source(pattern, lane) + 1 for lane in range(4)]

    assert first_lanes(0xE000) == [0x01, 0x11, 0x09, 0x19]
    assert first_lanes(0xE010) == [0x01, 0x09, 0x05, 0x0D]
    assert first_lanes(0xC020) == [0x02, 0x03, 0x04, 0x05]
    assert first_lanes(0xC420) == [0x20, 0x01, 0x02, 0x03]


BIT_PATTERNS = [0x001F, 0x041F, 0x401F, 0x7C1F, 0x00B8, 0x2A55]
QUAD_PATTERNS = [0x8000, 0x801B, 0x80B1, 0x80E7]
ROTATIONS = [0xC020, 0xC420, 0xC041, 0xC2F8, 0xC6A3]
FFT_PATTERNS = [0xE000, 0xE010, 0xE018, 0xE01F]
SWIZZLES = [
    f"ds_swizzle_b32 v4, v1 offset:{pattern:#x}"
    for pattern in BIT_PATTERNS + QUAD_PATTERNS + ROTATIONS + FFT_PATTERNS
]


@each_probe(probes("gfx90a", [*SWIZZLES, "ds_swizzle_b32 v1, v1 offset:0x7c1f"], lds=512))
def test_swizzle(probe):
    statement = Statement.parse(probe.text)
    destination, source = statement.operands
    for mask in probe.masks():
        with probe.expecting(probe.wave(mask)) as wave:
            offered = {lane: wave.get(source, lane) for lane in wave.active_lanes()}
            for lane in offered:
                wave.set(
                    destination, offered.get(swizzle_source(statement["offset"], lane), 0), lane
                )


PERMUTES = [
    f"{name} {operands}"
    for name in ("ds_permute_b32", "ds_bpermute_b32")
    for operands in ("v4, v1, v2", "v1, v1, v2 offset:20", "v2, v1, v2 offset:65535", "a4, v1, a2")
]


@each_probe(probes("gfx90a", PERMUTES))
def test_permute(probe):
    """Inactive lanes offer nothing. Of the lanes that push to one place, the highest wins."""
    statement = Statement.parse(probe.text)
    destination, address, source = statement.operands
    for mask in probe.masks():
        with probe.expecting(probe.wave(mask)) as wave:
            lanes = wave.active_lanes()
            values = {lane: wave.get(source, lane) for lane in lanes}
            other = {
                lane: (wave.get(address, lane) + statement["offset"]) // 4 % LANES for lane in lanes
            }
            if statement.name == "ds_permute_b32":
                received = {other[lane]: values[lane] for lane in lanes}
            else:
                received = {lane: values.get(other[lane], 0) for lane in lanes}
            for lane in lanes:
                wave.set(destination, received.get(lane, 0), lane)
