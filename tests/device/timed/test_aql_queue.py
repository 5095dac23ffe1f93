"""The command processor's times, worked out by hand from costs that are easy to tell apart."""

import pytest

from tests.support import device
from tests.support.assembly import Kernel, assemble
from tests.support.device import BARRIER_BIT, Aql, Host, Signal, barrier, dispatch
from wavetank.device.events import KernelEnded
from wavetank.device.failures import Cause

DOORBELL, PACKET, BARRIER, SIGNAL = 3000, 200, 70, 50_000
COSTS = {
    "command.doorbell_ns": DOORBELL,
    "command.packet_ns": PACKET,
    "command.barrier_ns": BARRIER,
    "command.signal_ns": SIGNAL,
}
#: The model's clock does not stop at every nanosecond.
TICK = 5
DELAY_NS = 20_000
DELAY = f"""
    s_memrealtime s[4:5]
1:  s_sleep 4
    s_memrealtime s[6:7]
    s_waitcnt lgkmcnt(0)
    s_sub_u32 s6, s6, s4
    s_cmp_lt_u32 s6, {DELAY_NS // 10}
    s_cbranch_scc1 1b
"""
READ_CLOCK = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_memrealtime s[6:7]
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v0, s6
    v_mov_b32 v1, s7
    v_mov_b32 v2, 0
    global_store_dwordx2 v2, v[0:1], s[4:5]
"""


@pytest.fixture(scope="module")
def binary():
    return assemble(
        "gfx90a",
        Kernel("delay", DELAY),
        Kernel("read_clock", READ_CLOCK, "p"),
        Kernel("count", device.COUNT, "p"),
        Kernel("await", device.AWAIT, "p"),
        Kernel("trap", "s_trap 2"),
    )


@pytest.fixture
def host(timed_host):
    return timed_host(COSTS, gpus=2)


@pytest.fixture
def kernels(host, binary):
    return host.load(binary)


def run_delays(host, kernel, queues, flags=BARRIER_BIT):
    """The start and end of a kernel in each of these queues, all submitted at once."""
    signals = [Signal(host) for _ in queues]
    for aql, signal in zip(queues, signals, strict=True):
        aql.submit(dispatch(kernel, signal=signal.handle, flags=flags))
    host.settle()
    assert [signal.value for signal in signals] == [0] * len(queues)
    return [signal.times for signal in signals]


def test_a_barrier_starts_after_the_doorbell_and_signals_after_its_end(host):
    submitted, signal = host.machine.clock.now, Signal(host)
    Aql(host).submit(barrier(signal=signal.handle))
    host.run_until(lambda: signal.value == 0)
    assert signal.times == (submitted + DOORBELL, submitted + DOORBELL + BARRIER)
    assert host.machine.clock.now == submitted + DOORBELL + BARRIER + SIGNAL


def test_barriers_follow_one_another_without_waiting_for_their_signals(host):
    signals = [Signal(host) for _ in range(3)]
    Aql(host).submit(*(barrier(signal=each.handle, flags=BARRIER_BIT) for each in signals))
    host.settle()
    assert signals[2].times[0] - signals[0].times[0] == 2 * (BARRIER + PACKET)


def test_a_barrier_waits_for_another_queues_signal(host):
    first, second = Signal(host), Signal(host)
    Aql(host).submit(barrier(first.handle, signal=second.handle))
    Aql(host).submit(barrier(signal=first.handle))
    host.settle()
    assert second.times[0] == first.times[1] + SIGNAL


def test_time_stands_still_while_only_the_host_can_help(host):
    gate, done = Signal(host), Signal(host)
    Aql(host).submit(barrier(gate.handle, signal=done.handle))
    host.settle()
    stalled = host.machine.clock.now
    assert not host.machine.poll()
    gate.value = 0
    host.settle()
    assert done.times[0] == stalled


def test_kernels_with_the_barrier_bit_run_one_after_another(host, kernels):
    (start, end), (next_start, _) = run_delays(host, kernels["delay"], [Aql(host)] * 2)
    assert DELAY_NS < end - start < 1.5 * DELAY_NS
    assert next_start == pytest.approx(end + PACKET, abs=TICK)


def test_kernels_without_it_overlap(host, kernels):
    (start, _), (next_start, _) = run_delays(host, kernels["delay"], [Aql(host)] * 2, flags=0)
    assert next_start == pytest.approx(start + PACKET, abs=TICK)


def test_kernels_of_different_queues_overlap_as_far_as_there_are_hardware_queues(
    timed_host, binary
):
    host = timed_host(COSTS | {"command.queues": 2})
    first, second, third = run_delays(host, host.load(binary)["delay"], [Aql(host) for _ in "abc"])
    assert first[0] == second[0]
    assert third[0] > first[0] + DELAY_NS


def test_each_gpu_has_hardware_queues_of_its_own(timed_host, binary):
    host = timed_host(COSTS | {"command.queues": 1}, gpus=2)
    queues = [Aql(host, gpu=0), Aql(host, gpu=1)]
    first, second = run_delays(host, host.load(binary)["delay"], queues)
    assert first == second


def test_a_kernel_waits_for_one_on_another_gpu(host, kernels):
    _, flag = host.words(0)
    argument, waiter, setter = host.pointer_argument(flag), Signal(host), Signal(host)
    Aql(host, gpu=0).submit(dispatch(kernels["await"], argument, signal=waiter.handle))
    Aql(host, gpu=1).submit(
        dispatch(kernels["delay"]),
        dispatch(kernels["count"], argument, signal=setter.handle, flags=BARRIER_BIT),
    )
    host.settle()
    assert setter.times[0] < waiter.times[1] < setter.times[1] + DELAY_NS / 2


def test_processes_share_the_clock_and_the_hardware_queues(timed_host, binary):
    first = timed_host(COSTS | {"command.queues": 1})
    signals = []
    for host in (first, Host(first.machine, 2)):
        signals.append(Signal(host))
        Aql(host).submit(dispatch(host.load(binary)["delay"], signal=signals[-1].handle))
    first.settle()
    assert signals[1].times[0] > signals[0].times[0] + DELAY_NS


@pytest.mark.parametrize("gpu", [0, 1])
def test_a_kernel_reads_the_clock_of_the_timestamps(host, kernels, gpu):
    run_delays(host, kernels["delay"], [Aql(host)])
    (ticks, address), signal = host.words(0), Signal(host)
    argument = host.pointer_argument(address)
    Aql(host, gpu=gpu).submit(dispatch(kernels["read_clock"], argument, signal=signal.handle))
    host.settle()
    assert signal.times[0] < ticks[0] * 10 < signal.times[1]


def test_the_end_of_a_kernel_is_published_with_its_timing(host, kernels):
    ended = []
    host.machine.events.subscribe(KernelEnded, ended.append)
    (times,) = run_delays(host, kernels["delay"], [Aql(host)])
    timing = ended[0].dispatch.timing
    assert (timing.start_ns, timing.end_ns) == times
    assert timing.counters["waves"] == 1


def test_a_fault_or_a_destroyed_queue_leaves_the_gpu_usable(host, kernels):
    Aql(host).run(dispatch(kernels["trap"]))
    assert [failure.cause for failure in host.failures] == [Cause.TRAP]
    endless = Aql(host)
    endless.submit(dispatch(kernels["await"], host.pointer_argument(host.words(0)[1])))
    start = host.machine.clock.now
    host.run_until(lambda: host.machine.clock.now > start + DELAY_NS)
    host.machine.destroy_queue(endless.queue)
    run_delays(host, kernels["delay"], [Aql(host)])
