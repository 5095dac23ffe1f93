"""Branches, calls, the program counter, and fork and join."""

import itertools

import numpy as np
import pytest

from tests.support.assembly import run
from tests.support.probe import each_probe, probes
from tests.support.wave import ALL_LANES, LANES, ones

# No debugger is attached, so the debug conditions are false.
TAKEN = {
    "s_branch": lambda wave: True,
    "s_cbranch_scc0": lambda wave: wave.get("scc") == 0,
    "s_cbranch_scc1": lambda wave: wave.get("scc") == 1,
    "s_cbranch_vccz": lambda wave: wave.get("vcc") == 0,
    "s_cbranch_vccnz": lambda wave: wave.get("vcc") != 0,
    "s_cbranch_execz": lambda wave: wave.get("exec") == 0,
    "s_cbranch_execnz": lambda wave: wave.get("exec") != 0,
    "s_cbranch_cdbgsys": lambda wave: False,
    "s_cbranch_cdbguser": lambda wave: False,
    "s_cbranch_cdbgsys_or_user": lambda wave: False,
    "s_cbranch_cdbgsys_and_user": lambda wave: False,
}


@each_probe(probes("gfx90a", [f"{name} 1f\ns_mov_b32 s9, 0x12345\n1:" for name in TAKEN]))
def test_conditions(probe):
    masks = (0, 1, 1 << 63)
    for scc, vcc, mask in itertools.product((0, 1), masks, masks):
        wave = probe.wave(mask)
        wave.set("scc", scc)
        wave.set("vcc", vcc)
        with probe.expecting(wave):
            if not TAKEN[probe.text.split()[0]](wave):
                wave.set("s9", 0x12345)


def scalar_results(body, count=1, target="gfx90a"):
    """Runs `body`, and returns s20 and the registers after it."""
    result = np.zeros(count, np.uint32)
    stores = "\n".join(f"s_store_dword s{20 + i}, s[98:99], {4 * i}" for i in range(count))
    run(
        target,
        f"s_load_dwordx2 s[98:99], s[0:1], 0\n{body}\ns_waitcnt 0\n{stores}\ns_dcache_wb",
        result,
    )
    return result.tolist()


def test_vccz_and_execz_follow_every_kind_of_write():
    writes = {
        "v_cmp_eq_u32 vcc, 63, v0": "vccz",
        "s_mov_b32 vcc_hi, 4": "vccz",
        "v_add_co_u32 v1, vcc, -1, v0": "vccz",
        "v_readlane_b32 vcc_lo, v0, 3": "vccz",
        "s_load_dwordx2 vcc, s[0:1], 0\ns_waitcnt 0": "vccz",
        "v_cmpx_eq_u32 vcc, 64, v0": "execnz",
        "s_andn2_saveexec_b64 s[6:7], 0": "execnz",
    }
    body = "".join(
        f"""
        s_mov_b32 s{20 + index}, 0
        s_mov_b64 vcc, 0
        s_mov_b64 exec, -1
        {write}
        s_cbranch_{stale} 1f
        s_mov_b32 s{20 + index}, 1
        1:"""
        for index, (write, stale) in enumerate(writes.items())
    )
    assert scalar_results(body, len(writes)) == [1] * len(writes)


def test_the_longest_branches_in_both_directions():
    body = """
        s_mov_b32 s20, 1
        s_branch 2f
        1: s_add_u32 s20, s20, 100
        s_branch 3f
        .fill 32764, 4, 0xbf920002  // s_trap 2
        2: s_branch 1b
        3:
    """
    assert scalar_results(body) == [101]


def test_a_branch_into_the_middle_of_an_instruction_decodes_from_there():
    body = """
        s_mov_b32 s20, 0
        1: s_mov_b32 s21, 0x80148714  // the literal is s_add_u32 s20, s20, 7
        s_cmp_eq_u32 s20, 0
        s_cbranch_scc1 -3
    """
    assert scalar_results(body) == [7]


def test_each_lane_leaves_a_loop_on_its_own():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_mov_b32 v1, 0
        v_mov_b32 v2, v0
        1: v_add_u32 v1, v1, v2
        v_add_u32 v2, -1, v2
        v_cmpx_lt_i32 vcc, 0, v2
        s_cbranch_execnz 1b
        s_mov_b64 exec, -1
        v_lshlrev_b32 v0, 2, v0
        s_waitcnt 0
        global_store_dword v0, v1, s[4:5]
    """
    sums = np.zeros(128, np.uint32)
    run("gfx900", body, sums, group_size=128)
    assert sums.tolist() == [item * (item + 1) // 2 for item in range(128)]


@pytest.mark.opcodes("s_getpc_b64")
def test_getpc_finds_constants_next_to_the_code():
    body = """
        s_getpc_b64 s[6:7]
        s_load_dword s20, s[6:7], 12
        s_branch 1f
        .long 0xc0ffee
        1:
    """
    assert scalar_results(body) == [0xC0FFEE]


@pytest.mark.opcodes("s_call_b64", "s_swappc_b64", "s_setpc_b64")
def test_calls_return_to_the_next_instruction():
    """Each step appends a digit to s20. The second call overwrites its own target register."""
    body = """
        .macro digit value
        s_mul_i32 s20, s20, 10
        s_add_u32 s20, s20, \\value
        .endm
        s_mov_b32 s20, 0
        s_branch 4f
        1: digit 1
        s_getpc_b64 s[8:9]
        2: s_add_u32 s8, s8, 3f-2b
        s_addc_u32 s9, s9, 0
        s_swappc_b64 s[8:9], s[8:9]
        digit 3
        s_setpc_b64 s[6:7]
        3: digit 2
        s_setpc_b64 s[8:9]
        4: s_call_b64 s[6:7], 1b
        digit 4
        s_call_b64 s[6:7], 1b
    """
    assert scalar_results(body) == [1234123]


def test_an_indirect_jump_may_go_elsewhere_each_time():
    cases = "".join(f"s_add_u32 s20, s20, {1 << case}\ns_branch 3f\n" for case in range(6))
    body = f"""
        s_mov_b32 s20, 0
        s_mov_b32 s10, 40
        1: s_getpc_b64 s[6:7]
        s_add_u32 s11, s10, 16
        s_add_u32 s6, s6, s11
        s_addc_u32 s7, s7, 0
        s_setpc_b64 s[6:7]
        {cases}
        3: s_sub_u32 s10, s10, 8
        s_cbranch_scc0 1b
    """
    assert scalar_results(body) == [63]


# v4 gets the path that the lane took, and v5 when. The stack of masks starts at s0.
FORK_BODY = """
    s_mov_b32 s22, 0
    s_getreg_b32 s23, hwreg(HW_REG_MODE, 29, 3)
    s_getpc_b64 s[24:25]
    1: s_add_u32 s24, s24, 2f-1b
    s_addc_u32 s25, s25, 0
    {fork}
    v_mov_b32 v4, 0
    s_branch 3f
    2: v_mov_b32 v4, 1
    3: v_mov_b32 v5, s22
    s_add_u32 s22, s22, 1
    s_cbranch_join s23
"""


@each_probe(
    *(
        probes("gfx900", [FORK_BODY.format(fork=fork)], opcodes=(fork.split()[0], "s_cbranch_join"))
        for fork in ("s_cbranch_i_fork s[20:21], 2f", "s_cbranch_g_fork s[20:21], s[24:25]")
    )
)
def test_fork_runs_the_smaller_side_first_and_join_the_other(probe):
    for mask, passing in itertools.product(
        (ALL_LANES, ones(40) << 8), (0, ALL_LANES, 0xF00, ALL_LANES ^ 0xF00, 0x5555_5555_5555_5555)
    ):
        wave = probe.wave(mask)
        wave.set("s[20:21]", passing)
        result = probe.run(wave)
        sides = {1: mask & passing, 0: mask & ~passing}
        order = sorted(
            (side for side in sides if sides[side]), key=lambda side: sides[side].bit_count()
        )
        for time, side in enumerate(order):
            for lane in range(LANES):
                if sides[side] >> lane & 1:
                    wave.set("v[4:5]", side | time << 32, lane)
        assert result.rows("v[4:5]").tolist() == wave.rows("v[4:5]").tolist()
        assert (result.get("s22"), result.get("exec")) == (len(order), sides[order[-1]])
        if len(order) == 2:
            assert result.get("s[0:1]") == sides[order[1]]
