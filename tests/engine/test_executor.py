"""The executor's side of a launch: notices, cancelling, and memory that changes or is remote."""

import contextlib
import dataclasses
import math
import os
import select
import threading

import numpy as np
import pytest

from tests.engine import direct
from tests.support.assembly import Kernel
from wavetank.engine import executor as executor_module
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.backing import RemoteMemory
from wavetank.engine.executor import Executor, Finished, Interrupt
from wavetank.engine.faults import FaultKind

pytestmark = pytest.mark.timeout(120)

START = "s_load_dwordx2 s[4:5], s[0:1], 0\nv_lshlrev_b32 v1, 2, v0\ns_waitcnt 0\n"
WAIT_FOR_FLAG = """
    1: s_load_dword s8, s[4:5], 0 glc
    s_waitcnt 0
    s_cmp_eq_u32 s8, 0
    s_cbranch_scc1 1b
"""


@pytest.fixture(params=[1, 2], ids=["one thread", "two threads"])
def executor(request):
    with contextlib.closing(Executor(request.param)) as executor:
        yield executor


def launch_on(data, body, **fields):
    launch = direct.prepare("gfx90a", Kernel("kernel", START + body, "p"), **fields)
    direct.map_array(launch.space, direct.DATA, data)
    return launch


def next_notices(executor):
    notices = []
    while not notices:
        select.select([executor], [], [])
        notices = executor.notices()
    return notices


def finish(executor, launch):
    execution = executor.submit(launch)
    executor.wait(execution)
    return execution


def test_an_interrupt_reaches_the_host_while_the_wave_waits_for_the_answer(executor):
    flag = np.zeros(1, np.uint32)
    body = f"s_mov_b32 m0, 0x5a\ns_nop 0\ns_sendmsg sendmsg(MSG_INTERRUPT)\n{WAIT_FOR_FLAG}"
    execution = executor.submit(launch_on(flag, body))
    assert next_notices(executor) == [Interrupt(execution, 0x5A)]
    assert not execution.done
    flag[0] = 1
    assert next_notices(executor) == [Finished(execution)]
    assert (execution.done, execution.fault) == (True, None)


def test_a_launch_can_wait_for_a_later_launch(executor):
    flag = np.zeros(64, np.uint32)
    waiting = executor.submit(launch_on(flag, WAIT_FOR_FLAG, grid=(640, 1, 1)))
    finish(
        executor,
        launch_on(flag, "s_mov_b32 s8, 1\ns_atomic_add s8, s[4:5], 0", grid=(64_000, 1, 1)),
    )
    executor.wait(waiting)
    assert (waiting.fault, waiting.groups_finished, flag[0]) == (None, 10, 1000)


def test_a_launch_that_would_never_end_can_be_cancelled(executor):
    data = np.zeros(64, np.uint32)
    endless = executor.submit(launch_on(data, WAIT_FOR_FLAG, grid=(1 << 30, 1, 1)))
    executor.cancel(endless)
    executor.wait(endless)
    assert endless.groups_finished == 0
    finish(executor, launch_on(data, "global_store_dword v1, v0, s[4:5]"))
    assert data.tolist() == list(range(64))


def test_one_thread_takes_groups_in_the_same_order_whoever_runs_them(monkeypatch):
    """Each group notes how many turns of a loop all had done when it finished its own."""
    body = """
        s_mov_b32 s6, 3000
        1: s_mov_b32 s8, 1
        s_atomic_add s8, s[4:5], 0 glc
        s_sub_u32 s6, s6, 1
        s_waitcnt 0
        s_cmp_lg_u32 s6, 0
        s_cbranch_scc1 1b
        s_lshl_b32 s2, s2, 2
        s_add_u32 s2, s2, 4
        s_store_dword s8, s[4:5], s2
    """
    counts = np.zeros((2, 65), np.uint32)
    for data, patience in zip(counts, (0, math.inf), strict=True):
        monkeypatch.setattr(executor_module, "_BRISK_SECONDS", patience)
        direct.execute(launch_on(data, body, grid=(64 * 64, 1, 1)))
    assert counts[0, 0] == 64 * 3000
    assert counts[0].tolist() == counts[1].tolist()


@pytest.mark.parametrize(("groups", "turns"), [(200_000, 10), (100, 50_000)])
def test_groups_that_do_not_wait_use_the_same_memory_one_after_another(groups, turns):
    body = f"s_mov_b32 s6, {turns}\n1: s_sub_u32 s6, s6, 1\ns_cbranch_scc0 1b"
    launch = launch_on(np.zeros(1, np.uint32), body, grid=(64 * groups, 1, 1), resident_groups=999)
    dispatch = direct.execute(launch).dispatch
    # The first slice is too short for a long group, which is then parked.
    assert dispatch.arena_used <= 2 * dispatch.plan.group_stride


def test_a_thread_that_was_told_where_to_wake_may_use_all_cores_again():
    cores = os.sched_getaffinity(0)
    launch = launch_on(np.zeros(1, np.uint32), "s_nop 0", grid=(64 * 300_000, 1, 1))
    with contextlib.closing(Executor(len(cores))) as executor:
        before = set(threading.enumerate())
        for _ in range(3):
            assert finish(executor, launch).groups_finished == 300_000
        workers = set(threading.enumerate()) - before
        assert len(workers) == len(cores)
        while any(os.sched_getaffinity(worker.native_id) != cores for worker in workers):
            os.sched_yield()


def test_instructions_are_counted_exactly(executor):
    """Each wave of group g takes 3 instructions to start, 2 (g + 1) in its loop and 1 to end."""
    body = "1: s_sub_u32 s2, s2, 1\ns_cbranch_scc0 1b"
    shape = {"grid": (3000 * 128, 1, 1), "group": (128, 1, 1)}
    execution = finish(executor, launch_on(np.zeros(1), body, **shape))
    lengths = [4 + 2 * (group + 1) for group in range(3000)]
    assert (execution.wave_instructions, execution.longest_wave) == (2 * sum(lengths), max(lengths))
    assert execution.groups_finished == execution.group_count == 3000


def test_a_kernel_sees_memory_as_it_is_mapped_now(executor):
    first, second = np.zeros((2, 64), np.uint32)
    launch = launch_on(first, "global_atomic_add v1, v0, s[4:5]\nglobal_store_dword v1, v0, s[4:5]")
    finish(executor, launch)
    first[:] = 0
    direct.map_array(launch.space, direct.DATA, second)
    finish(executor, launch)
    assert (first.tolist(), second.tolist()) == ([0] * 64, list(range(64)))
    launch.space.unmap(direct.DATA + 128, 128)
    fault = finish(executor, launch).fault
    assert (fault.kind, fault.lane) == (FaultKind.MEMORY, 32)


def test_memory_that_is_unmapped_under_a_running_kernel_faults(executor):
    launch = launch_on(np.zeros(1, np.uint32), WAIT_FOR_FLAG)
    execution = executor.submit(launch)
    launch.space.unmap(direct.DATA, 4)
    executor.wait(execution)
    assert (execution.fault.kind, execution.fault.address) == (FaultKind.MEMORY, direct.DATA)


def test_new_code_at_an_old_address_runs_after_an_invalidation(executor):
    data, space = np.zeros(64, np.uint32), AddressSpace()
    for value in (5, 6):
        launch = launch_on(
            data, f"v_mov_b32 v2, {value}\nglobal_store_dword v1, v2, s[4:5]", space=space
        )
        space.invalidate_code()
        finish(executor, launch)
        assert np.all(data == value)


def test_code_runs_on_and_branches_across_a_round_address(executor):
    """Decoded code is kept in aligned windows. An edge cuts the loop's second instruction."""
    body = """
        s_mov_b32 s6, 9
        v_mov_b32 v2, 0
        s_branch 1f
        .p2align 12
        .fill 1022, 4, 0xbf920002  // s_trap 2
        1: v_add_u32 v2, 1, v2
        v_add_u32 v2, 1000, v2
        s_sub_u32 s6, s6, 1
        s_cbranch_scc0 1b
        global_store_dword v1, v2, s[4:5]
    """
    data = np.zeros(64, np.uint32)
    launch = launch_on(data, body)
    size = launch.space.find(direct.CODE).end - direct.CODE
    image = np.frombuffer(launch.space.read(direct.CODE, size), np.uint8)
    entry = launch.kernel_object + launch.descriptor.kernel_code_entry_byte_offset
    moved_by = (1 << 32) - (entry - direct.CODE + 2 * 4096)
    direct.map_array(launch.space, direct.CODE + moved_by, image)
    finish(executor, dataclasses.replace(launch, kernel_object=launch.kernel_object + moved_by))
    assert np.all(data == 10 * 1001)


def test_the_same_code_runs_under_another_descriptor(executor):
    """Here the accumulation registers move, so a0 is v4 only the second time."""
    data = np.zeros(64, np.uint32)
    body = "v_mov_b32 v4, 1\nv_accvgpr_write_b32 a0, 2\nglobal_store_dword v1, v4, s[4:5]"
    launch = launch_on(data, body)
    finish(executor, launch)
    assert np.all(data == 1)
    moved = type(launch.descriptor).from_buffer_copy(launch.descriptor)
    moved.accum_offset = 0
    finish(executor, dataclasses.replace(launch, descriptor=moved))
    assert np.all(data == 2)


# Each lane moves 16 bytes from an odd address, and counts itself.
MOVE = """
    v_mul_u32_u24 v1, 16, v0
    global_load_dwordx4 v[4:7], v1, s[4:5] offset:3
    s_load_dwordx4 s[8:11], s[4:5], 504
    s_waitcnt 0
    global_store_dwordx4 v1, v[4:7], s[4:5] offset:1029
    s_store_dwordx4 s[8:11], s[4:5], 2064
    v_mov_b32 v1, 0
    global_atomic_add v1, v0, s[4:5] offset:2080
"""


def moved(data):
    result = data.copy()
    result[1029:2053], result[2064:2080] = data[3:1027], data[504:520]
    result[2080:2084].view(np.uint32)[0] += sum(range(64))
    return result


@pytest.fixture
def own_memory():
    descriptor = os.open("/proc/self/mem", os.O_RDWR)
    yield descriptor
    os.close(descriptor)


def map_remote(space, address, array, descriptor):
    def compare_and_swap(position, size, expected, desired):
        word = array[position - array.ctypes.data :][:size].view(f"u{size}")
        old = int(word[0])
        word[0] = desired if old == expected else old
        return old

    space.map(
        address, array.nbytes, RemoteMemory(descriptor, array.ctypes.data, compare_and_swap, array)
    )


@pytest.mark.parametrize("remote", [(), (0, 1, 2, 3, 4), (1, 3)], ids=["local", "remote", "mixed"])
def test_an_access_may_span_mappings_of_any_kind(executor, own_memory, remote):
    data = np.random.default_rng(1).integers(128, size=5 * 512, dtype=np.uint8)
    launch = direct.prepare("gfx90a", Kernel("kernel", START + MOVE, "p"))
    pieces = [piece.copy() for piece in np.split(data, 5)]
    for index, piece in enumerate(pieces):
        if index in remote:
            map_remote(launch.space, direct.DATA + 512 * index, piece, own_memory)
        else:
            direct.map_array(launch.space, direct.DATA + 512 * index, piece)
    assert finish(executor, launch).fault is None
    np.testing.assert_array_equal(np.concatenate(pieces), moved(data))


def test_lanes_read_remote_pages_in_any_order(executor, own_memory):
    """Each lane reads its own row's first dword, going backwards, and then all read one dword."""
    body = """
        v_sub_u32 v2, 63, v0
        v_mul_u32_u24 v2, 128, v2
        v_mov_b32 v3, 4
        global_load_dword v2, v2, s[4:5]
        global_load_dword v3, v3, s[4:5]
        s_waitcnt 0
        v_add_u32 v2, v2, v3
        global_store_dword v1, v2, s[4:5]
    """
    data = np.random.default_rng(1).integers(1 << 30, size=(64, 32), dtype=np.uint32)
    launch = direct.prepare("gfx90a", Kernel("kernel", START + body, "p"))
    map_remote(launch.space, direct.DATA, data.view(np.uint8).ravel(), own_memory)
    expected = data[::-1, 0] + data[0, 1]
    finish(executor, launch)
    np.testing.assert_array_equal(data.ravel()[:64], expected)


def test_only_an_atomic_that_changes_remote_memory_needs_its_process(executor, own_memory):
    body = """
        v_mov_b32 v2, 9
        v_mov_b32 v3, v0
        v_mov_b32 v4, 0
        global_atomic_cmpswap v2, v4, v[2:3], s[4:5] offset:256 glc
        s_waitcnt 0
        global_store_dword v1, v2, s[4:5]
    """
    data, swaps = np.full(65, 40, np.uint32), []

    def swap(position, size, expected, desired):
        swaps.append((expected, desired))
        data[64] = desired
        return expected

    launch = direct.prepare("gfx90a", Kernel("kernel", START + body, "p"))
    launch.space.map(direct.DATA, data.nbytes, RemoteMemory(own_memory, data.ctypes.data, swap))
    finish(executor, launch)
    assert (swaps, data.tolist()) == ([(40, 9)], [40] * 41 + [9] * 24)


def test_lanes_with_one_remote_address_share_a_swap(executor, own_memory):
    """Even lanes count in one cell and odd lanes in the next, which its process has changed."""
    body = """
        v_and_b32 v2, 4, v1
        v_mov_b32 v3, 1
        global_atomic_add v2, v2, v3, s[4:5] offset:256 glc
        s_waitcnt 0
        global_store_dword v1, v2, s[4:5]
    """
    data, swaps = np.zeros(66, np.uint32), []

    def swap(position, size, expected, desired):
        cell = (position - data.ctypes.data) // size
        swaps.append(cell)
        data[65] += 100 * (swaps == [64, 65])
        old = int(data[cell])
        data[cell] = desired if old == expected else old
        return old

    launch = direct.prepare("gfx90a", Kernel("kernel", START + body, "p"))
    launch.space.map(direct.DATA, data.nbytes, RemoteMemory(own_memory, data.ctypes.data, swap))
    finish(executor, launch)
    assert data.reshape(33, 2).tolist() == [[count, 100 + count] for count in range(33)]
    assert len(swaps) < 16


@pytest.mark.parametrize("access", ["global_load_dword v2, v1", "global_atomic_add v1, v0"])
def test_remote_memory_that_its_process_has_given_up_faults(executor, own_memory, access):
    launch = direct.prepare("gfx90a", Kernel("kernel", f"{START}{access}, s[4:5]", "p"))
    launch.space.map(direct.DATA, 4096, RemoteMemory(own_memory, 0, None, None))
    fault = finish(executor, launch).fault
    assert (fault.kind, fault.address) == (FaultKind.MEMORY, direct.DATA)


def test_a_kernels_float_mode_does_not_stay_with_the_host_thread(executor):
    body = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), 0x0f\nv_mul_f32 v2, v0, v0"
    finish(executor, launch_on(np.zeros(1), body))
    tiny, third = np.float32([1e-40]), np.float32([1]) / np.float32([3])
    assert ((tiny * 2).view(np.uint32)[0], third.view(np.uint32)[0]) == (2 * 71362, 0x3EAA_AAAB)
