"""Issue, the vector and matrix units, the LDS and barriers, against cases worked out by hand."""

import pytest

from tests.support.timed import LOOP_CYCLES, Loop

#: A kernel's ends are rounded to the model's step of four cycles.
ROUNDING = 0.05


@pytest.mark.parametrize(
    ("instruction", "parameter"),
    [
        ("v_fma_f32 v1, v1, v2, v3", "alu.basic_cycles"),
        ("v_pk_fma_f32 v[2:3], v[2:3], v[4:5], v[6:7]", "alu.packed_f32_cycles"),
        ("v_fma_f64 v[2:3], v[2:3], v[4:5], v[6:7]", "alu.f64_cycles"),
        ("v_mul_lo_u32 v1, v1, v2", "alu.integer_multiply_cycles"),
        ("v_lshlrev_b64 v[2:3], 1, v[2:3]", "alu.wide_integer_cycles"),
        ("v_exp_f32 v1, v2", "alu.transcendental_cycles"),
        ("v_rcp_f64 v[2:3], v[4:5]", "alu.transcendental_f64_cycles"),
    ],
)
def test_a_vector_instruction_takes_its_rate(instruction, parameter):
    loop = Loop(f".rept 10\n{instruction}\n.endr", settings={parameter: 24})
    assert loop.cycles_for_each() == pytest.approx(10 * 24 + LOOP_CYCLES, abs=ROUNDING)


def test_waves_share_a_simds_vector_unit_and_hide_their_branches():
    loop = Loop(".rept 50\nv_add_f32 v1, v1, v2\n.endr", settings={"cu.scheduler": "round-robin"})
    alone, four_each = (loop.cycles_for_each(group_size=size) for size in (256, 1024))
    assert alone == pytest.approx(50 * 4 + LOOP_CYCLES, abs=ROUNDING)
    assert 4 * 50 * 4 <= four_each <= 4 * 50 * 4 + LOOP_CYCLES


@pytest.mark.parametrize(
    ("target", "instruction", "cycles"),
    [
        # As AMD's matrix instruction calculator gives them.
        ("gfx90a", "v_mfma_f32_32x32x8f16 a[0:15], v[2:3], v[4:5], a[0:15]", 64),
        ("gfx90a", "v_mfma_f32_16x16x4f32 a[0:3], v2, v4, a[0:3]", 32),
        ("gfx90a", "v_mfma_f32_32x32x4bf16 a[0:15], v2, v4, a[0:15]", 64),
        ("gfx90a", "v_mfma_f64_16x16x4f64 a[0:7], v[2:3], v[4:5], a[0:7]", 32),
        ("gfx942", "v_mfma_f32_32x32x8_f16 a[0:15], v[2:3], v[4:5], a[0:15]", 32),
        ("gfx942", "v_mfma_f32_16x16x4_4b_f16 a[0:15], v[2:3], v[4:5], a[0:15]", 32),
        ("gfx942", "v_mfma_i32_32x32x16_i8 a[0:15], v[2:3], v[4:5], a[0:15]", 32),
        ("gfx942", "v_mfma_f32_32x32x4_xf32 a[0:15], v[2:3], v[4:5], a[0:15]", 32),
        ("gfx942", "v_smfmac_f32_32x32x16_f16 a[0:15], v[2:3], v[4:7], v8", 32),
    ],
)
def test_a_matrix_core_is_busy_for_the_published_cycles(target, instruction, cycles):
    loop = Loop(f".rept 4\n{instruction}\n.endr", target=target)
    assert loop.run(10).counters["matrix_busy_cycles"] == 10 * 4 * cycles
    assert 4 * cycles - ROUNDING <= loop.cycles_for_each() <= 4 * cycles + LOOP_CYCLES


@pytest.mark.parametrize(("stride", "ways"), [(0, 1), (1, 1), (2, 2), (3, 1), (8, 8), (32, 32)])
def test_lanes_in_one_bank_take_turns(stride, ways):
    """Half a wave is served at a time, and lanes that read one address share an access."""
    setup = f"v_mul_u32_u24 v1, {4 * stride}, v0"
    loop = Loop("ds_read_b32 v2, v1\ns_waitcnt lgkmcnt(0)", setup)
    assert loop.run(10, lds=8192).counters["lds_bank_conflict_cycles"] == 10 * 2 * (ways - 1)
    assert loop.cycles_for_each(lds=8192) == pytest.approx(
        2 * ways + 50 + LOOP_CYCLES, abs=ROUNDING
    )


def test_wide_reads_in_a_row_have_no_conflicts():
    loop = Loop("ds_read_b128 v[4:7], v1\ns_waitcnt lgkmcnt(0)", "v_lshlrev_b32 v1, 4, v0")
    counters = loop.run(10, lds=1024).counters
    assert (counters["lds_busy_cycles"], counters["lds_bank_conflict_cycles"]) == (10 * 8, 0)


def test_a_barrier_waits_for_the_slowest_wave():
    only_the_first_idles = "s_cmp_eq_u32 s7, 0\ns_cbranch_scc0 2f\n.rept 10\ns_nop 9\n.endr\n2:"
    loop = Loop(f"{only_the_first_idles}\ns_barrier", "v_readfirstlane_b32 s7, v0")
    expected = 2 * 4 + 10 * 10 * 4 + 4 + 20 + LOOP_CYCLES
    assert loop.cycles_for_each(group_size=256) == pytest.approx(expected, abs=ROUNDING)


def test_the_clock_that_a_wave_reads_is_the_models():
    read = "s_memtime s[{0}:{1}]\ns_waitcnt lgkmcnt(0)\n".format
    store = "s_sub_u32 s8, s10, s8\nv_mov_b32 v1, s8\nv_mov_b32 v2, 0\n"
    store += "global_store_dword v2, v1, s[4:5]"

    def measured(idle):
        loop = Loop(f"{read(8, 9)}.rept {idle}\ns_nop 15\n.endr\n{read(10, 11)}{store}")
        loop.run(2)
        return int(loop.memory.numpy()[0])

    assert measured(11) - measured(1) == 10 * 16 * 4
