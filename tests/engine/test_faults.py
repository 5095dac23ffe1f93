"""A bad access ends the launch with a fault that says who did what, and where."""

import numpy as np
import pytest

import wavetank
from tests.support.assembly import Kernel, Module, run
from wavetank.engine.faults import FaultKind
from wavetank.engine.launch import LDS_APERTURE, SCRATCH_APERTURE

SIZE = 4096
# v[2:3] and s[4:5] + v1 are one address, which s[4:7] reaches as a buffer without a limit.
VECTOR_ACCESSES = [
    "global_load_ubyte v4, v[2:3], off",
    "global_load_dwordx4 v[4:7], v1, s[4:5]",
    "global_store_dword v[2:3], v4, off",
    "global_atomic_add v1, v4, s[4:5]",
    "flat_load_dword v4, v[2:3]",
    "flat_store_dwordx2 v[2:3], v[4:5]",
    "flat_atomic_cmpswap v4, v[2:3], v[4:5] glc",
    "buffer_load_dword v4, v1, s[4:7], 0 offen",
    "buffer_load_format_x v4, v1, s[4:7], 0 offen",
    "buffer_store_short v4, v1, s[4:7], 0 offen",
    "buffer_atomic_umax v4, v1, s[4:7], 0 offen",
]
SCALAR_ACCESSES = [
    "s_load_dwordx2 s[12:13], s[4:5], s10",
    "s_buffer_load_dword s12, s[4:7], s10",
    "s_store_dword s12, s[4:5], s10",
    "s_atomic_add s12, s[4:5], s10",
]


def culprit_kernel(index, access):
    """Lane 37 of wave 1 of group (2, 1, 0) adds the second argument to its address."""
    body = f"""
        s_load_dwordx4 s[4:7], s[0:1], 0
        v_readfirstlane_b32 s11, v0
        s_lshl4_add_u32 s8, s3, s2
        s_lshl4_add_u32 s8, s11, s8
        s_waitcnt 0
        s_cmp_eq_u32 s8, {(64 << 4) + (1 << 4) + 2}
        s_cselect_b32 s10, s6, 0
        v_mov_b32 v1, 0
        v_writelane_b32 v1, s10, 37
        s_mov_b32 s6, -1
        s_mov_b32 s7, 0x27fac
        v_mov_b32 v3, s5
        v_add_co_u32 v2, vcc, s4, v1
        v_addc_co_u32 v3, vcc, 0, v3, vcc
        .p2align 7
        {access}
    """
    return Kernel(f"kernel{index}", body, "pq", {"system_sgpr_workgroup_id_y": 1})


def fault_of(launch, *arguments, **options):
    with pytest.raises(wavetank.GpuFault) as caught:
        launch(*arguments, **options)
    return caught.value.fault


def writes(access):
    return "_load_" not in access


@pytest.fixture(scope="module")
def culprits():
    accesses = VECTOR_ACCESSES + SCALAR_ACCESSES
    with Module(
        "gfx90a", *map(culprit_kernel, range(len(accesses)), accesses), threads=2
    ) as module:
        yield module, {access: f"kernel{index}" for index, access in enumerate(accesses)}


@pytest.mark.parametrize("access", VECTOR_ACCESSES + SCALAR_ACCESSES)
def test_the_fault_names_the_group_wave_lane_instruction_and_address(culprits, access):
    module, kernels = culprits
    data, shape = module.gpu.allocate(SIZE), {"groups": (4, 3), "group_size": 192}
    for distance in (SIZE, 0x7000_0000):
        fault = fault_of(module.launch, kernels[access], data, distance, **shape)
        lane = 37 if access in VECTOR_ACCESSES else None
        assert (fault.kind, fault.group, fault.wave, fault.lane) == (
            FaultKind.MEMORY,
            (2, 1, 0),
            1,
            lane,
        )
        assert (fault.address, fault.write) == (data.address + distance, writes(access))
        assert (fault.instruction, fault.pc % 256) == (access, 128)
    module.launch(kernels[access], data, SIZE - 16, **shape)


@pytest.mark.parametrize("access", VECTOR_ACCESSES + SCALAR_ACCESSES)
def test_read_only_memory_can_be_read_and_not_written(culprits, access):
    module, kernels = culprits
    data = np.full(SIZE, 7, np.uint8)
    data.flags.writeable = False
    if writes(access):
        fault = fault_of(module.launch, kernels[access], data, 0)
        assert (fault.kind, fault.write) == (FaultKind.READ_ONLY, True)
    else:
        module.launch(kernels[access], data, 0)
    assert np.all(data == 7)


@pytest.mark.parametrize("access", [VECTOR_ACCESSES[1], VECTOR_ACCESSES[5], SCALAR_ACCESSES[0]])
def test_an_access_that_only_ends_outside_is_a_fault(culprits, access):
    module, kernels = culprits
    whole = np.full(SIZE + 16, 7, np.uint8)
    fault = fault_of(
        module.launch, kernels[access], whole[:SIZE], SIZE - 4, groups=(4, 3), group_size=192
    )
    assert fault.kind == FaultKind.MEMORY
    assert np.all(whole[SIZE:] == 7)


@pytest.mark.parametrize("access", [text for text in VECTOR_ACCESSES if "_atomic_" in text])
def test_a_misaligned_atomic_is_a_fault(culprits, access):
    module, kernels = culprits
    data = module.gpu.allocate(SIZE)
    fault = fault_of(module.launch, kernels[access], data, 62, groups=(4, 3), group_size=192)
    assert (fault.kind, fault.lane, fault.address) == (FaultKind.MEMORY, 37, data.address + 62)


def test_consecutive_lanes_fault_at_the_first_one_past_the_end():
    body = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_lshlrev_b32 v1, 2, v0
        s_waitcnt 0
        global_store_dword v1, v0, s[4:5]
    """
    whole = np.full(128, 999, np.uint32)
    fault = fault_of(run, "gfx900", body, whole[:100], group_size=128)
    assert (fault.wave, fault.lane) == (1, 36)
    assert np.all(whole[100:] == 999)


def at_address(address):
    return f"v_mov_b32 v2, {address & 0xFFFF_FFFF}\nv_mov_b32 v3, {address >> 32}\n"


@pytest.mark.parametrize(
    "address", [0, (1 << 64) - 2, 1 << 63, LDS_APERTURE, SCRATCH_APERTURE], ids=hex
)
def test_global_instructions_reach_no_aperture_and_nothing_wraps(address):
    body = at_address(address) + "global_load_dword v4, v[2:3], off"
    fault = fault_of(
        run, "gfx942", body, lds=512, private_segment_fixed_size=16, enable_private_segment=1
    )
    assert (fault.kind, fault.address) == (FaultKind.MEMORY, address)


@pytest.mark.parametrize(
    "access", ["scratch_store_dword v2, v0, off", "flat_store_dword v[2:3], v0"]
)
@pytest.mark.parametrize("size", [0, 64])
def test_a_wild_scratch_offset_is_a_fault(access, size):
    body = at_address(SCRATCH_APERTURE + 0x80_0000) + access
    fault = fault_of(
        run, "gfx942", body, private_segment_fixed_size=size, enable_private_segment=int(size > 0)
    )
    assert (fault.kind, fault.write) == (FaultKind.MEMORY, True)


@pytest.mark.parametrize("address", [0, 0x1234_5678_9000], ids=hex)
def test_a_jump_to_nowhere(address):
    body = "s_load_dwordx2 s[4:5], s[0:1], 0\ns_waitcnt 0\ns_swappc_b64 s[6:7], s[4:5]"
    fault = fault_of(run, "gfx90a", body, np.uint64(address))
    assert (fault.kind, fault.address, fault.instruction) == (FaultKind.MEMORY, address, "")


@pytest.mark.parametrize(
    "text",
    [
        "v_mov_b32 v255, v254",
        "global_load_dwordx4 v[252:255], v1, s[4:5]",
        "v_mfma_f32_32x32x1f32 a[224:255], v0, v0, 0",
        "v_accvgpr_write_b32 a255, 1",
    ],
)
def test_registers_beyond_the_allocation_are_not_another_waves(text):
    """The other waves keep their own numbers in v0 and a0 across the barriers."""
    body = f"""
        s_load_dwordx2 s[4:5], s[0:1], 0
        v_accvgpr_write_b32 a0, v0
        v_mov_b32 v1, 0
        s_barrier
        {text}
        s_waitcnt 0
        s_barrier
        v_accvgpr_read_b32 v1, a0
        v_lshlrev_b32 v0, 2, v0
        global_store_dword v0, v1, s[4:5]
    """
    result = np.zeros(1024, np.uint32)
    run("gfx90a", body, result, group_size=1024, next_free_vgpr=8, accum_offset=4, next_free_sgpr=8)
    assert result.tolist() == list(range(1024))


@pytest.mark.timeout(120)
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("wait", ["1: s_branch 1b", "s_barrier\n1: s_sleep 1\ns_branch 1b"])
def test_a_fault_also_ends_the_waves_that_would_run_forever(threads, wait):
    body = f"""
        v_readfirstlane_b32 s3, v0
        s_add_u32 s3, s3, s2
        s_cmp_eq_u32 s3, 64 + 5
        s_cbranch_scc0 2f
        s_trap 2
        2: {wait}
    """
    fault = fault_of(run, "gfx90a", body, groups=8, group_size=128, threads=threads)
    assert (fault.kind, fault.group, fault.wave) == (FaultKind.TRAP, (5, 0, 0), 1)
