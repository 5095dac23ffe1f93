import struct

import numpy as np
import pytest

from tests.support import device
from tests.support.assembly import Kernel, assemble
from tests.support.device import BARRIER_BIT, UNMAPPED, Aql, Host, Signal, barrier, dispatch
from wavetank.device.events import KernelEnded
from wavetank.device.failures import Cause
from wavetank.device.queue import Ring
from wavetank.engine.address_space import BadAddress

SMALL = {"next_free_vgpr": 8, "accum_offset": 8}
OWN_ID = """
    s_load_dwordx2 s[8:9], s[4:5], 0
    v_mov_b32 v0, s0
    v_mov_b32 v1, s2
    v_mov_b32 v2, s6
    v_mov_b32 v3, 0
    s_waitcnt lgkmcnt(0)
    global_store_dwordx3 v3, v[0:2], s[8:9]
"""
OWN_ID_OPTIONS = {f"user_sgpr_{name}": 1 for name in ("dispatch_ptr", "queue_ptr", "dispatch_id")}


@pytest.fixture(scope="module")
def binary():
    return assemble(
        "gfx90a",
        Kernel("count", device.COUNT, "p", SMALL),
        Kernel("await", device.AWAIT, "p", SMALL),
        Kernel("own_id", OWN_ID, "p", OWN_ID_OPTIONS),
        Kernel("call_host", f"s_mov_b32 m0, 77\ns_sendmsg sendmsg(MSG_INTERRUPT)\n{device.AWAIT}"),
        Kernel("call_and_end", "s_mov_b32 m0, 78\ns_sendmsg sendmsg(MSG_INTERRUPT)"),
        Kernel("trap", "s_trap 2"),
        Kernel("illegal", ".long 0xffffffff"),
        Kernel("all_registers", ""),
        Kernel("_Z5emptyPfi", "", "pi"),
        Kernel("__amd_rocclr_fillBuffer", ""),
    )


@pytest.fixture
def kernels(host, binary):
    return host.load(binary)


@pytest.fixture
def aql(host):
    return Aql(host)


def ended(machine):
    dispatches = []
    machine.events.subscribe(KernelEnded, lambda event: dispatches.append(event.dispatch))
    return dispatches


def counter(host):
    """A dword, and an argument block that points to it."""
    words, address = host.words(0, dtype=np.uint32)
    return words, host.pointer_argument(address)


def barrier_value(signal, condition, value, mask=-1):
    return struct.pack("<HBx4xQqqI20xQ", 0, 2, signal, value, mask, condition, 0)


def indirect_buffer(host, *dwords, signal=0):
    address = host.place(struct.pack(f"<{len(dwords)}I", *dwords))
    jump = (0xC0023F00, address, len(dwords) | 1 << 23)
    return struct.pack("<HHIQII32xQ", 0, 1, *jump, 10, signal)


def test_a_dispatch_raises_its_signal_and_frees_its_slot(host, aql, kernels):
    count, arguments = counter(host)
    done = Signal(host, 3, event=17)
    aql.run(dispatch(kernels["count"], arguments, signal=done.handle))
    assert (count[0], done.value, done.mailbox[0], host.interrupts) == (1, 2, 17, [17])
    assert (aql.read_index, aql.ring[0, 0]) == (1, 1)


def test_a_signal_with_no_mailbox_raises_no_interrupt(host, aql):
    done = Signal(host)
    aql.run(barrier(signal=done.handle))
    assert (done.value, host.interrupts) == (0, [])


@pytest.mark.parametrize(
    ("shape", "items"),
    [
        ({"grid": (70, 1, 1), "group": (64, 1, 1)}, 70),
        ({"grid": (5, 6, 7), "group": (4, 4, 4)}, 210),
        ({"grid": (70, 0, 0), "group": (64, 0, 0), "dimensions": 1}, 70),
        ({"grid": (0, 1, 1)}, 0),
    ],
)
def test_each_work_item_of_the_grid_runs_once(host, aql, kernels, shape, items):
    count, arguments = counter(host)
    done = Signal(host)
    aql.run(dispatch(kernels["count"], arguments, signal=done.handle, **shape))
    assert (count[0], done.value) == (items, 0)


def test_a_kernel_is_told_its_packet_queue_and_id(host, aql, kernels):
    words, address = host.words(0, 0, 0, dtype=np.uint32)
    aql.run(barrier(), barrier(), dispatch(kernels["own_id"], host.pointer_argument(address)))
    assert list(words) == [(aql.ring_address + 128) % 2**32, aql.address % 2**32, 2]


@pytest.mark.parametrize("flags", [0, BARRIER_BIT])
def test_more_packets_than_the_ring_holds(host, kernels, flags):
    aql = Aql(host, slots=4)
    count, arguments = counter(host)
    aql.run(*[dispatch(kernels["count"], arguments, flags=flags)] * 50)
    assert (count[0], aql.read_index) == (50, 50)


@pytest.mark.parametrize("unpublished", [1, 0], ids=["invalid", "cleared"])
def test_a_reserved_slot_holds_back_later_packets(host, aql, unpublished):
    done = Signal(host)
    slot = aql.reserve()
    slot[0] = unpublished
    aql.submit(barrier(signal=done.handle))
    host.settle()
    assert (done.value, host.machine.waiting, host.failures) == (1, True, [])
    slot[:] = np.frombuffer(barrier(), np.uint8)
    host.settle()
    assert (done.value, host.machine.waiting) == (0, False)


def test_barrier_and_needs_each_signal_at_zero_once(host, aql):
    first, second, done = Signal(host), Signal(host), Signal(host)
    aql.submit(barrier(first.handle, 0, second.handle, signal=done.handle))
    first.value = 0
    host.settle()
    assert done.value == 1
    first.value, second.value = 1, 0
    host.settle()
    assert done.value == 0
    aql.submit(barrier(first.handle))
    host.settle()
    assert aql.read_index == 1


def test_barrier_or_needs_one_signal_at_zero(host, aql):
    first, second = Signal(host), Signal(host)
    aql.submit(barrier(first.handle, 0, second.handle, either=True))
    host.settle()
    assert aql.read_index == 0
    second.value = 0
    host.settle()
    assert aql.read_index == 1


@pytest.mark.parametrize(
    ("condition", "mask", "waits_at", "passes_at"),
    [(0, -1, 0x105, 5), (0, 0xFF, 4, 0x105), (1, -1, 5, 6), (2, -1, 5, -1), (3, -1, -1, 5)],
)
def test_barrier_value(host, aql, condition, mask, waits_at, passes_at):
    signal = Signal(host, waits_at)
    aql.submit(barrier_value(signal.handle, condition, 5, mask))
    host.settle()
    assert aql.read_index == 0
    signal.value = passes_at
    host.settle()
    assert aql.read_index == 1


def test_barrier_value_with_no_signal_is_satisfied(host, aql):
    aql.run(barrier_value(0, 0, 5))
    assert (aql.read_index, host.failures) == (1, [])


def test_packets_with_no_barrier_bit_overlap(host, aql, kernels):
    count, arguments = counter(host)
    aql.run(dispatch(kernels["await"], arguments), dispatch(kernels["count"], arguments))
    assert (count[0], aql.read_index) == (1, 2)


def test_the_barrier_bit_waits_for_earlier_kernels(host, aql, kernels):
    (flag, awaited), (count, counted) = counter(host), counter(host)
    aql.submit(dispatch(kernels["await"], awaited))
    aql.submit(dispatch(kernels["count"], counted, flags=BARRIER_BIT))
    host.settle()
    assert (count[0], aql.read_index, aql.ring[0, 0]) == (0, 0, 2)
    flag[0] = 1
    aql.run()
    assert count[0] == 1


def test_kernels_of_two_queues_overlap(host, aql, kernels):
    _, arguments = counter(host)
    aql.submit(dispatch(kernels["await"], arguments, flags=BARRIER_BIT))
    host.settle()
    Aql(host).submit(dispatch(kernels["count"], arguments, flags=BARRIER_BIT))
    aql.run()
    assert (aql.read_index, host.failures) == (1, [])


def test_a_running_wave_interrupts_the_host(host, aql, kernels):
    flag, arguments = counter(host)
    aql.submit(dispatch(kernels["call_host"], arguments))
    host.run_until(lambda: host.interrupts)
    assert (host.interrupts, aql.read_index) == ([77], 0)
    flag[0] = 1
    aql.run()


def test_an_interrupt_outlives_its_kernel(host, aql, kernels):
    aql.run(dispatch(kernels["call_and_end"]))
    host.settle()
    assert host.interrupts == [78]


def test_destroying_a_queue_cancels_its_kernel(host, aql, kernels):
    dispatches, done = ended(host.machine), Signal(host)
    aql.submit(dispatch(kernels["await"], counter(host)[1], signal=done.handle))
    host.settle()
    host.machine.destroy_queue(aql.queue)
    host.settle()
    assert [each.status for each in dispatches] == ["cancelled"]
    assert (dispatches[0].execution.done, done.value) == (True, 1)


def test_a_preempted_kernel_stands_still_while_others_run_and_then_goes_on(host, aql, kernels):
    (flag, arguments), done, other = counter(host), Signal(host), Signal(host)
    aql.submit(dispatch(kernels["await"], arguments, signal=done.handle))
    host.run_until(lambda: aql.queue.executions)
    host.machine.preempt(aql.queue)
    (execution,) = aql.queue.executions
    instructions = execution.wave_instructions
    many = {"grid": (1 << 17, 1, 1), "group": (64, 1, 1)}
    Aql(host).run(dispatch(kernels["count"], arguments, signal=other.handle, **many))
    assert (flag[0], other.value, done.value) == (1 << 17, 0, 1)
    assert execution.wave_instructions == instructions
    assert host.machine.holds_kernels
    host.machine.resume(aql.queue)
    host.run_until(lambda: done.value == 0)


def test_destroying_a_preempted_queue_cancels_its_kernel(host, aql, kernels):
    dispatches = ended(host.machine)
    aql.submit(dispatch(kernels["await"], counter(host)[1]))
    host.run_until(lambda: aql.queue.executions)
    host.machine.preempt(aql.queue)
    host.machine.destroy_queue(aql.queue)
    assert [each.status for each in dispatches] == ["cancelled"]
    assert not host.machine.holds_kernels


def test_times_are_in_order_grow_with_the_work_and_repeat(binary):
    def times(threads):
        with device.machine(threads=threads) as machine:
            host = Host(machine)
            aql, count, arguments = Aql(host), host.load(binary)["count"], counter(host)[1]
            small, mark, large = Signal(host), Signal(host), Signal(host)
            shape = {"grid": (1 << 17, 1, 1), "group": (64, 1, 1), "flags": BARRIER_BIT}
            power_on = machine.clock.now
            aql.run(
                dispatch(count, arguments, signal=small.handle),
                barrier(signal=mark.handle, flags=BARRIER_BIT),
                dispatch(count, arguments, signal=large.handle, **shape),
            )
            return [power_on, *small.times, *mark.times, *large.times, machine.clock.now]

    first = times(threads=1)
    assert first[0] > 0
    assert first == sorted(first) == times(threads=2)
    small, mark, large = (first[index + 1] - first[index] for index in (1, 3, 5))
    assert 0 < mark < small < large


def test_no_timestamps_unless_the_queue_is_profiled(host):
    done = Signal(host)
    Aql(host, profiling=False).run(barrier(signal=done.handle))
    assert (done.value, done.times) == (0, (0, 0))


def test_kernels_are_numbered_over_all_processes_and_gpus(binary):
    with device.machine("mi210", "mi250x") as machine:
        dispatches = ended(machine)
        for gpu, host in enumerate([Host(machine, 10), Host(machine, 20)]):
            kernels = host.load(binary)
            for name in ("__amd_rocclr_fillBuffer", "_Z5emptyPfi"):
                Aql(host, gpu=gpu).run(dispatch(kernels[name]))
    assert [(it.number, it.origin.process.id, it.kernel.name) for it in dispatches] == [
        (None, 10, "__amd_rocclr_fillBuffer"),
        (0, 10, "empty(float*, int)"),
        (None, 20, "__amd_rocclr_fillBuffer"),
        (1, 20, "empty(float*, int)"),
    ]


@pytest.mark.parametrize(
    ("stamps", "numbers"),
    [
        pytest.param([(20, 40), (10, 30)], [1, 3, 0, 2], id="interleaved"),
        pytest.param([(20, 40), (0, 10)], [2, 3, 0, 1], id="one doorbell for two"),
        pytest.param([(0, 0), (10, 20)], [2, 3, 0, 1], id="no stamps"),
        pytest.param([(1 << 63, 1 << 62), (20, 10)], [2, 3, 0, 1], id="nonsense"),
    ],
)
def test_kernels_are_numbered_by_the_stamps_of_their_packets(host, kernels, stamps, numbers):
    dispatches, queues = ended(host.machine), [Aql(host), Aql(host)]
    for aql, pair in zip(queues, stamps, strict=True):
        aql.submit(*(dispatch(kernels["_Z5emptyPfi"], stamp=stamp) for stamp in pair))
    host.run_until(lambda: len(dispatches) == 4)
    dispatches.sort(key=lambda each: each.origin.packet_address)
    assert [each.number for each in dispatches] == numbers


def test_a_kernel_that_has_to_wait_keeps_its_place_in_the_numbering(host, aql, kernels):
    dispatches, gate = ended(host.machine), Signal(host)
    aql.submit(barrier(gate.handle), dispatch(kernels["_Z5emptyPfi"]))
    host.settle()
    Aql(host).run(dispatch(kernels["_Z5emptyPfi"], signal=gate.handle))
    aql.run()
    assert [each.number for each in dispatches] == [1, 0]


@pytest.mark.parametrize(("entry", "number"), [(256, None), (512, 0)], ids=["ROCr's", "a user's"])
def test_a_kernel_outside_any_code_object(host, aql, entry, number):
    dispatches = ended(host.machine)
    s_endpgm = struct.pack("<I", 0xBF810000)
    address = host.place(struct.pack("<16xq", entry).ljust(entry, b"\0") + s_endpgm + bytes(60))
    aql.run(dispatch(address))
    assert [(it.number, it.kernel.name) for it in dispatches] == [(number, f"kernel_{address:#x}")]


def test_a_cache_invalidation_brings_in_new_code_and_its_name(host, aql):
    dispatches, place = ended(host.machine), host.place(bytes(1 << 16))
    count, arguments = counter(host)
    acquire_mem = (0xC0055800, 0x28840000, 0xFFFFFFFF, 0xFF, 0, 0, 0)
    for name, step in [("one", 1), ("ten", 10)]:
        kernel = Kernel(name, device.COUNT.replace("v2, 1", f"v2, {step}"), "p")
        address = host.load(assemble("gfx90a", kernel), place)[name]
        done = Signal(host)
        flush = indirect_buffer(host, 0xC0001000, 0, 0xFFFF1000, *acquire_mem, signal=done.handle)
        aql.run(flush, dispatch(address, arguments))
        assert done.value == 0
    assert (count[0], [each.kernel.name for each in dispatches]) == (11, ["one", "ten"])


def test_an_unknown_pm4_command_names_itself(host, aql):
    aql.run(indirect_buffer(host, 0xC0003700, 0))
    (failure,) = host.failures
    assert failure.cause is Cause.UNSUPPORTED
    assert "opcode 0x37" in failure.report


@pytest.mark.parametrize(
    ("packet", "code", "words"),
    [
        (lambda k: dispatch(k["count"], dimensions=0), 2, "count: a grid has 1 to 3 dimensions"),
        (lambda k: dispatch(k["count"], lds=65537), 4, "65537 bytes of LDS"),
        (lambda k: dispatch(0), 8, "null"),
        (lambda k: struct.pack("<H62x", 4), 32, "type 4"),
        (lambda k: struct.pack("<H62x", 255), 32, "type 255"),
        (lambda k: dispatch(k["count"], group=(33, 32, 1)), 64, "not 1056"),
        (lambda k: dispatch(k["count"], group=(0, 1, 1)), 64, "not 0"),
        (lambda k: dispatch(k["all_registers"], group=(512, 1, 1)), 128, "too few VGPRs"),
        (lambda k: struct.pack("<HH60x", 0, 9), 256, "vendor format 9"),
        (lambda k: barrier_value(0, 4, 0), 256, "condition 4"),
        (lambda k: dispatch(k["illegal"]), 1 << 30, "illegal instruction in kernel 0, illegal"),
        (lambda k: dispatch(k["trap"]), 1 << 31, "trap in kernel 0, trap"),
    ],
)
def test_queue_errors_have_the_codes_that_the_runtime_knows(
    host, aql, kernels, packet, code, words
):
    later = Signal(host)
    aql.run(packet(kernels), barrier(signal=later.handle, flags=BARRIER_BIT))
    host.settle()
    (failure,) = host.failures
    assert words in failure.report
    aql.queue.post_error(failure.cause)
    assert (aql.inactive.value, host.interrupts, later.value) == (code, [99], 1)


@pytest.mark.parametrize(
    "packet", [dispatch(UNMAPPED), barrier(UNMAPPED), barrier(signal=UNMAPPED)]
)
def test_a_wild_address_in_a_packet_is_a_memory_fault(host, aql, packet):
    aql.run(packet)
    (failure,) = host.failures
    assert failure.cause is Cause.MEMORY
    assert 0 <= failure.address - UNMAPPED < 64


def test_a_fault_ends_its_queue_and_no_other(host, aql, kernels):
    dispatches = ended(host.machine)
    count, arguments = counter(host)
    wild = host.pointer_argument(UNMAPPED)
    aql.run(dispatch(kernels["await"], arguments), dispatch(kernels["count"], wild))
    assert [(each.cause, each.address) for each in host.failures] == [(Cause.MEMORY, UNMAPPED)]
    assert [(each.number, each.status) for each in dispatches] == [(1, "faulted"), (0, "cancelled")]
    host.failures.clear()
    Aql(host).run(dispatch(kernels["count"], arguments))
    assert count[0] == 1


def test_a_ring_that_is_unmapped_under_its_queue(host, aql):
    aql.submit(barrier())
    host.space.unmap(aql.ring_address, aql.ring.nbytes)
    host.settle()
    assert [failure.cause for failure in host.failures] == [Cause.MEMORY]


@pytest.mark.parametrize(("size", "error"), [(0, ValueError), (192, ValueError), (512, BadAddress)])
def test_an_impossible_ring_is_refused(host, size, error):
    memory = host.place(bytes(256))
    with pytest.raises(error):
        host.machine.create_aql_queue(host.process, 0, Ring(memory, size, memory, memory))
