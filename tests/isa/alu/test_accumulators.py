"""Moves between the vector and the accumulation registers."""

import numpy as np
import pytest

from tests.support.alu.rows import on_rows

EXEC = 0x0123456789ABCDEF
ACTIVE = np.array([EXEC >> lane & 1 for lane in range(64)], bool)
PARTIAL_EXEC = f"s_mov_b32 exec_lo, {EXEC & 0xFFFFFFFF}\ns_mov_b32 exec_hi, {EXEC >> 32}"


def transform(target, body, **options):
    """Returns v4 to v7 before and after `body`, each as a row of lanes."""
    before = np.random.default_rng(3).integers(1 << 32, size=(64, 4), dtype=np.uint32)
    after = before.copy()
    on_rows(body, after, target, **options)
    return before.T, after.T


@pytest.mark.opcodes("v_accvgpr_write_b32", "v_accvgpr_read_b32")
@pytest.mark.parametrize("target", ["gfx908", "gfx90a", "gfx942"])
def test_write_and_read_follow_exec_and_leave_the_vector_registers_alone(target):
    body = f"""
    v_accvgpr_write_b32 a7, v4
    v_accvgpr_write_b32 a255, v5
    v_accvgpr_write_b32 a3, -4.0
    {PARTIAL_EXEC}
    v_accvgpr_write_b32 a7, v5
    v_accvgpr_read_b32 v6, a255
    s_mov_b64 exec, -1
    v_accvgpr_read_b32 v4, a7
    v_accvgpr_read_b32 v5, a3
    """
    (a, b, c, d), after = transform(target, body)
    expected = [np.where(ACTIVE, b, a), np.full(64, 0xC0800000), np.where(ACTIVE, b, c), d]
    np.testing.assert_array_equal(after, expected)


@pytest.mark.opcodes("v_accvgpr_mov_b32")
@pytest.mark.parametrize("target", ["gfx90a", "gfx942"])
def test_move_and_scalar_source(target):
    body = f"""
    s_mov_b32 s8, 1234
    v_accvgpr_write_b32 a4, s8
    v_accvgpr_write_b32 a200, v5
    {PARTIAL_EXEC}
    v_accvgpr_mov_b32 a4, a200
    s_mov_b64 exec, -1
    v_accvgpr_read_b32 v7, a4
    """
    (a, b, c, _), after = transform(target, body)
    np.testing.assert_array_equal(after, [a, b, c, np.where(ACTIVE, b, 1234)])


def test_accumulators_start_at_the_kernels_offset_in_the_unified_file():
    body = """
    v_mov_b32 v0, 1
    v_accvgpr_write_b32 a0, 2
    v_mov_b32 v4, v0
    v_accvgpr_read_b32 v5, a0
    v_mov_b32 v6, v8
    """
    _, after = transform("gfx90a", body, accum_offset=8, next_free_vgpr=16)
    np.testing.assert_array_equal(after[:3], np.repeat([[1], [2], [2]], 64, axis=1))
