"""The registers and the scratch that a wave starts with, as LLVM's AMDGPUUsage gives them."""

import itertools
import math

import numpy as np
import pytest

from tests.engine import direct
from tests.support.assembly import TARGET_NAMES, Kernel, run
from tests.support.wave import LANES, field, ones
from wavetank.engine.launch import SCRATCH_APERTURE
from wavetank.gpu import WorkItems

ALL_GROUP_IDS = {f"system_sgpr_workgroup_id_{axis}": 1 for axis in "xyz"}


def starting_scalars(target, options, **fields):
    """s0 to s19 of every wave, in no particular order."""
    stores = "\n".join(
        f"s_store_dwordx4 s[{i}:{i + 3}], s[40:41], s42 offset:{4 * i}" for i in range(0, 20, 4)
    )
    body = f"""
        s_mov_b32 s40, {direct.DATA & ones(32)}
        s_mov_b32 s41, {direct.DATA >> 32}
        s_mov_b32 s42, 80
        s_atomic_add s42, s[40:41], 0 glc
        s_waitcnt 0
        s_add_u32 s42, s42, 80
        {stores}
        s_dcache_wb
    """
    launch = direct.prepare(target, Kernel("kernel", body, "p", options), **fields)
    rows = np.zeros((1 + math.prod(launch.groups) * launch.waves_per_group, 20), np.uint32)
    direct.map_array(launch.space, direct.DATA, rows)
    assert direct.execute(launch).fault is None
    return rows[1:]


USER_SCALARS = {
    "dispatch_ptr": [0x1111_2240, 0x11],
    "queue_ptr": [0x2222_3300, 0x22],
    "kernarg_segment_ptr": [direct.ARGUMENTS & ones(32), direct.ARGUMENTS >> 32],
    "dispatch_id": [0x3333_4444, 0x33],
    "private_segment_size": [48],
}


@pytest.mark.parametrize(
    "enabled",
    [
        list(USER_SCALARS),
        ["queue_ptr", "private_segment_size"],
        ["dispatch_ptr", "dispatch_id"],
        [],
    ],
)
@pytest.mark.parametrize("target", ["gfx900", "gfx942"])
def test_user_registers_are_packed_in_order_before_the_group_id(target, enabled):
    options = {f"user_sgpr_{name}": int(name in enabled) for name in USER_SCALARS}
    rows = starting_scalars(
        target,
        options | {"private_segment_fixed_size": 48},
        grid=(192, 1, 1),
        packet_address=0x11_1111_2240,
        queue_address=0x22_2222_3300,
        dispatch_id=0x33_3333_4444,
    )
    user = [word for name in enabled for word in USER_SCALARS[name]]
    assert sorted(rows[:, : len(user) + 1].tolist()) == [[*user, group] for group in range(3)]


@pytest.mark.parametrize("axes", ["xyz", "yz", "xz", "z"])
def test_group_ids_follow_the_user_register_count(axes):
    options = {f"system_sgpr_workgroup_id_{axis}": int(axis in axes) for axis in "xyz"}
    rows = starting_scalars("gfx90a", options | {"user_sgpr_count": 9}, grid=(128, 3, 4))
    groups = [dict(zip("xyz", ids, strict=True)) for ids in np.ndindex(2, 3, 4)]
    expected = sorted([group[axis] for axis in axes] for group in groups)
    assert sorted(rows[:, 9 : 9 + len(axes)].tolist()) == expected


def test_group_info_has_the_wave_count_and_marks_the_first_wave():
    rows = starting_scalars(
        "gfx900", {"system_sgpr_workgroup_info": 1}, grid=(150, 1, 1), group=(150, 1, 1)
    )
    assert sorted((info >> 31, field(info, 0, 6)) for info in rows[:, 3].tolist()) == [
        (0, 3),
        (0, 3),
        (1, 3),
    ]


@pytest.mark.parametrize("target", ["gfx90a", "gfx942"])
def test_preloaded_arguments_skip_the_code_that_would_load_them(target):
    """The first 256 bytes of such a kernel are for firmware that cannot preload."""
    body = """
        s_trap 2
        .p2align 8
        s_load_dwordx2 s[8:9], s[0:1], 0
        s_waitcnt 0
        s_store_dwordx2 s[2:3], s[8:9], 0
        s_store_dword s4, s[8:9], 8
        s_dcache_wb
    """
    result = np.ones(3, np.uint32)
    preload = {"user_sgpr_kernarg_preload_length": 2, "user_sgpr_kernarg_preload_offset": 3}
    run(target, body, result, *np.array([5, 7, 9, 11], np.uint32), **preload)
    assert result.tolist() == [7, 9, 0]


def item_ids(target):
    """Leaves the work-item's x, y and z in v0, v1 and v2."""
    if target not in ("gfx90a", "gfx942"):
        return ""
    return "v_bfe_u32 v2, v0, 20, 12\nv_bfe_u32 v1, v0, 10, 10\nv_and_b32 v0, 1023, v0"


@pytest.mark.parametrize(
    ("target", "grid", "group"),
    [
        *((target, (9, 7, 5), (4, 3, 2)) for target in TARGET_NAMES),
        ("gfx90a", (70, 1, 1), (64, 1, 1)),
        ("gfx90a", (1, 1, 1), (256, 1, 1)),
        ("gfx900", (2500, 2, 1), (1024, 1, 1)),
        ("gfx942", (2, 1100, 1), (1, 1024, 1)),
        ("gfx942", (1, 2, 1030), (1, 1, 1024)),
        ("gfx908", (50, 30, 9), (17, 7, 5)),
    ],
)
def test_each_item_of_the_grid_runs_once_and_no_other(target, grid, group):
    whole = [-(-items // size) * size for items, size in zip(grid, group, strict=True)]
    positions = "\n".join(
        f"s_mul_i32 s{2 + axis}, s{2 + axis}, {size}\nv_add_u32 v{axis}, s{2 + axis}, v{axis}"
        for axis, size in enumerate(group)
    )
    body = f"""
        s_load_dwordx2 s[6:7], s[0:1], 0
        {item_ids(target)}
        {positions}
        v_mul_u32_u24 v2, {whole[1]}, v2
        v_add_u32 v1, v1, v2
        v_mul_u32_u24 v1, {whole[0]}, v1
        v_add_lshl_u32 v0, v0, v1, 2
        v_mov_b32 v1, 1
        s_waitcnt 0
        global_atomic_add v0, v1, s[6:7]
    """
    counts = np.zeros(whole[::-1], np.uint32)
    few = {
        "next_free_vgpr": 8,
        "next_free_sgpr": 16,
        "accum_offset": 8 if item_ids(target) else None,
    }
    run(
        target,
        body,
        counts,
        groups=WorkItems(*grid),
        group_size=group,
        system_vgpr_workitem_id=2,
        **ALL_GROUP_IDS,
        **few,
    )
    expected = np.zeros_like(counts)
    expected[: grid[2], : grid[1], : grid[0]] = 1
    np.testing.assert_array_equal(counts, expected)


@pytest.mark.parametrize("last_axis", [0, 1, 2])
def test_packed_ids_count_x_first_and_leave_out_the_axes_not_asked_for(last_axis):
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_mbcnt_lo_u32_b32 v1, -1, 0
        v_mbcnt_hi_u32_b32 v1, -1, v1
        v_lshlrev_b32 v1, 2, v1
        s_waitcnt 0
        global_store_dword v1, v0, s[4:5]
    """
    ids = np.zeros(LANES, np.uint32)
    run("gfx942", body, ids, group_size=(4, 4, 4), system_vgpr_workitem_id=last_axis)
    packed = [x | y << 10 | z << 20 for z, y, x in itertools.product(range(4), repeat=3)]
    assert packed[3 + 4 * 2 + 16 * 1] == 0x0010_0803
    assert ids.tolist() == [word & ones(10 + 10 * last_axis) for word in packed]


def test_a_partial_group_has_only_the_waves_and_lanes_that_it_needs():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_readfirstlane_b32 s3, v0
        s_lshr_b32 s3, s3, 3
        s_lshl_b32 s2, s2, 5
        s_add_u32 s2, s2, s3
        s_mov_b64 s[6:7], exec
        s_waitcnt 0
        s_store_dwordx2 s[6:7], s[4:5], s2
        s_dcache_wb
    """
    masks = np.full((2, 4), 99, np.uint64)
    statistics = run("gfx90a", body, masks, groups=WorkItems(270), group_size=200)
    assert masks.tolist() == [[ones(64)] * 3 + [ones(8)], [ones(64), ones(6), 99, 99]]
    assert statistics.wave_instructions == 6 * 10


def test_mode_comes_from_the_descriptor():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_getreg_b32 s6, hwreg(HW_REG_MODE)
        s_waitcnt 0
        s_store_dword s6, s[4:5], 0
        s_dcache_wb
    """
    settings = {
        "float_round_mode_32": (0, 1),
        "float_round_mode_16_64": (2, 3),
        "float_denorm_mode_32": (4, 2),
        "float_denorm_mode_16_64": (6, 1),
        "dx10_clamp": (8, 0),
        "ieee_mode": (9, 1),
        "fp16_overflow": (23, 1),
    }
    mode = np.zeros(1, np.uint32)
    run("gfx90a", body, mode, **{name: value for name, (_, value) in settings.items()})
    assert mode[0] == sum(value << low for low, value in settings.values())


@pytest.mark.parametrize(
    ("target", "options", "v8"),
    [("gfx908", {}, 3), ("gfx90a", {"accum_offset": 8}, 2), ("gfx942", {"accum_offset": 12}, 3)],
)
def test_accumulation_registers_start_at_their_offset(target, options, v8):
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_mov_b32 v0, 1
        v_mov_b32 v8, 3
        v_accvgpr_write_b32 a0, 2
        v_accvgpr_read_b32 v1, a0
        v_mov_b32 v2, v8
        v_mov_b32 v3, 0
        s_waitcnt 0
        global_store_dwordx3 v3, v[0:2], s[4:5]
    """
    result = np.zeros(3, np.uint32)
    run(target, body, result, next_free_vgpr=16, **options)
    assert result.tolist() == [1, 2, v8]


def scratch_kernel(target, size):
    """Each item stores its number at both ends of its scratch, and waits for all other waves.

    It then reads both back in every way that the target has, and adds what it read to its dword.
    """
    architected = target == "gfx942"
    options = {"private_segment_fixed_size": size, "next_free_vgpr": 16}
    if architected:
        options |= {"enable_private_segment": 1, "accum_offset": 16}
        start = "s_load_dwordx2 s[20:21], s[0:1], 0\ns_mov_b32 s8, s2"
    else:
        options |= {
            "user_sgpr_private_segment_buffer": 1,
            "user_sgpr_flat_scratch_init": 1,
            "system_sgpr_private_segment_wavefront_offset": 1,
            "accum_offset": 16 if target == "gfx90a" else None,
        }
        start = """
            s_load_dwordx2 s[20:21], s[4:5], 0
            s_add_u32 flat_scratch_lo, s6, s9
            s_addc_u32 flat_scratch_hi, s7, 0
            s_add_u32 s0, s0, s9
            s_addc_u32 s1, s1, 0
        """
    through_buffer = (
        "scratch_load_dword v7, v4, off"
        if architected
        else "buffer_load_dword v7, v4, s[0:3], 0 offen"
    )
    body = f"""
        {start}
        v_lshl_add_u32 v1, s8, 7, v0
        v_mov_b32 v2, 0
        v_mov_b32 v3, {SCRATCH_APERTURE >> 32}
        v_mov_b32 v4, {size - 4}
        scratch_store_dword v2, v1, off
        scratch_store_dword v4, v1, off
        s_mov_b32 s22, 1
        s_waitcnt 0
        s_atomic_add s22, s[20:21], 0
        1: s_load_dword s22, s[20:21], 0 glc
        s_waitcnt 0
        s_cmp_lt_u32 s22, 12
        s_cbranch_scc1 1b
        scratch_load_dword v5, v4, off
        flat_load_dword v6, v[2:3]
        {through_buffer}
        s_waitcnt 0
        v_add3_u32 v5, v5, v6, v7
        v_lshlrev_b32 v1, 2, v1
        global_store_dword v1, v5, s[20:21] offset:4
    """
    return body, options


@pytest.mark.parametrize(
    ("target", "size", "threads"),
    [
        ("gfx900", 8, 1),
        ("gfx908", 100, 2),
        ("gfx90a", 65536, 2),
        ("gfx942", 20, 1),
        ("gfx942", 131056, 2),
    ],
)
def test_every_item_has_its_own_scratch_however_it_is_reached(target, size, threads):
    body, options = scratch_kernel(target, size)
    result = np.zeros(1 + 6 * 128, np.uint32)
    run(target, body, result, groups=6, group_size=128, threads=threads, **options)
    assert result[1:].tolist() == [3 * item for item in range(6 * 128)]
