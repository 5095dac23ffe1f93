"""s_getreg and s_setreg."""

import numpy as np
import pytest

from tests.support.assembly import run
from tests.support.probe import each_probe, probes
from tests.support.wave import field, ones
from wavetank.engine.launch import LDS_APERTURE, SCRATCH_APERTURE

#: Rounding to nearest, denormals kept, DX10_CLAMP and IEEE.
INITIAL_MODE = 0x3F0
MODE_FIELDS = [(0, 2), (2, 2), (4, 4), (8, 1), (3, 7), (23, 1)]


@each_probe(
    probes(
        "gfx90a",
        [f"s_getreg_b32 s9, hwreg(1, {low}, {bits})" for low, bits in [(0, 32), *MODE_FIELDS]],
    )
)
def test_reading_fields_of_mode(probe):
    low, bits = map(int, probe.text.rstrip(")").split(", ")[-2:])
    with probe.expecting(probe.wave()) as wave:
        wave.set("s9", field(INITIAL_MODE, low, bits))


def write_then_read(write, source):
    return [
        f"{write} hwreg(1, {low}, {bits}), {source}\ns_nop 1\ns_getreg_b32 s9, hwreg(1)"
        for low, bits in MODE_FIELDS
    ]


@each_probe(
    probes(
        "gfx90a",
        write_then_read("s_setreg_b32", "s8") + write_then_read("s_setreg_imm32_b32", "0xffffffa5"),
    )
)
def test_writing_a_field_of_mode_keeps_the_rest(probe):
    _, low, bits, source = probe.text.splitlines()[0].replace(")", "").split(", ")
    mask = ones(int(bits)) << int(low)
    for _ in range(3):
        with probe.expecting(probe.wave()) as wave:
            wave.set("s9", INITIAL_MODE & ~mask | wave.get(source) << int(low) & mask)


@each_probe(
    probes(
        "gfx900", ["s_setreg_b32 hwreg(HW_REG_STATUS), s8\ns_getreg_b32 s9, hwreg(HW_REG_STATUS)"]
    )
)
def test_status_shows_the_conditions_and_ignores_writes(probe):
    for scc, mask, vcc in ((0, 1 << 40, 0), (1, 0, 1 << 40), (1, 1, 1)):
        wave = probe.wave(mask)
        wave.set("scc", scc)
        wave.set("vcc", vcc)
        status = probe.run(wave).get("s9")
        conditions = {bit: field(status, bit, 1) for bit in (0, 5, 9, 10, 16)}
        assert conditions == {0: scc, 5: 0, 9: mask == 0, 10: vcc == 0, 16: 1}


OTHER_REGISTERS = """
    s_getreg_b32 s9, hwreg(HW_REG_TRAPSTS, 0, 9)
    s_setreg_b32 hwreg(HW_REG_TRAPSTS, 0, 7), s8
    s_nop 1
    s_getreg_b32 s10, hwreg(HW_REG_TRAPSTS, 0, 9)
    s_getreg_b32 s11, hwreg(HW_REG_LDS_ALLOC, 12, 9)
    s_getreg_b32 s12, hwreg(HW_REG_IB_STS, 0, 4)
"""


@each_probe(probes("gfx90a", [OTHER_REGISTERS], lds=1536))
def test_exception_flags_lds_size_and_outstanding_loads(probe):
    with probe.expecting(probe.wave()) as wave:
        wave.set("s9", 0)
        wave.set("s10", wave.get("s8") & ones(7))
        wave.set("s11", 1536 // 256)
        wave.set("s12", 0)


APERTURES = """
    s_getreg_b32 s8, hwreg(HW_REG_SH_MEM_BASES, 16, 16)
    s_getreg_b32 s9, hwreg(HW_REG_SH_MEM_BASES, 0, 16)
    s_mov_b64 s[10:11], src_shared_base
    s_mov_b64 s[12:13], src_private_base
    s_mov_b64 s[14:15], src_shared_limit
    s_mov_b64 s[16:17], src_private_limit
"""


@each_probe(probes("gfx90a", [APERTURES]))
def test_apertures(probe):
    with probe.expecting(probe.wave()) as wave:
        wave.set("s8", LDS_APERTURE >> 48)
        wave.set("s9", SCRATCH_APERTURE >> 48)
        wave.set("s[10:11]", LDS_APERTURE)
        wave.set("s[12:13]", SCRATCH_APERTURE)
        wave.set("s[14:15]", LDS_APERTURE + ones(32))
        wave.set("s[16:17]", SCRATCH_APERTURE + ones(32))


@pytest.mark.parametrize(
    ("target", "compute_units"), [("gfx900", 64), ("gfx908", 120), ("gfx90a", 104), ("gfx942", 304)]
)
def test_work_groups_spread_over_all_compute_units(target, compute_units):
    """HIP's __smid() is made of these fields."""
    body = f"""
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_getreg_b32 s6, hwreg(HW_REG_HW_ID, 8, 8)
        {"s_getreg_b32 s7, hwreg(HW_REG_XCC_ID, 0, 4)" if target == "gfx942" else "s_mov_b32 s7, 0"}
        s_lshl_b32 s2, s2, 3
        s_waitcnt 0
        s_store_dwordx2 s[6:7], s[4:5], s2
        s_dcache_wb
    """
    places = np.zeros(2 * compute_units, np.uint64)
    run(target, body, places, groups=len(places))
    assert len(set(places.tolist())) == compute_units
