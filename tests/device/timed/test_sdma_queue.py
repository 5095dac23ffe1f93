"""The DMA engines' times, worked out by hand. A GB/s is a byte a nanosecond."""

import numpy as np
import pytest

from tests.support.sdma import Sdma, copy, fence, poll, timestamp

START, PACKET = 5000, 30
LINK, ENGINE, MEMORY = 10, 40, 64
COSTS = {
    "dma.start_ns": START,
    "dma.packet_ns": PACKET,
    "dma.engines": 2,
    "dma.bandwidth": ENGINE,
    "link.bandwidth": LINK,
    "memory.clock_mhz": 1000,
    "memory.transfers_per_clock": 2,
    "memory.bus_bits": 512,
    "memory.read_efficiency": 50,
    "memory.write_efficiency": 50,
}
SIZE = 4 << 20
HOST = None
EQUAL = 3


def copy_times(host, *routes):
    """For copies from and to these homes, each in its own queue: when each ends."""
    submitted = host.machine.clock.now
    stamps, address = host.words(*[0] * len(routes))
    source = np.full(SIZE, 7, np.uint8)
    destinations = [np.zeros_like(source) for _ in routes]
    for index, (origin, home) in enumerate(routes):
        ends = host.place(destinations[index], home=home), host.place(source, home=origin)
        Sdma(host).submit(copy(*ends, SIZE), timestamp(address + 8 * index))
    host.settle()
    assert all((each == 7).all() for each in destinations)
    return [int(stamp) - submitted - START - 2 * PACKET for stamp in stamps]


def at(bandwidth):
    """Each MiB ends on a whole nanosecond."""
    return pytest.approx(SIZE / bandwidth, abs=4)


@pytest.mark.parametrize("route", [(HOST, 0), (0, HOST), (0, 1), (1, 0)])
def test_a_copy_to_or_from_the_host_or_a_peer_goes_at_the_links_rate(timed_host, route):
    assert copy_times(timed_host(COSTS, gpus=2), route) == [at(LINK)]


def test_an_apu_has_no_link_to_the_host(timed_host):
    host = timed_host(COSTS | {"memory.integrated": True})
    assert copy_times(host, (HOST, 0)) == [at(MEMORY / 2)]


def test_a_copy_within_the_gpu_both_reads_and_writes_its_memory(timed_host):
    assert copy_times(timed_host(COSTS), (0, 0)) == [at(MEMORY / 2)]


def test_an_engine_limits_a_fast_link(timed_host):
    assert copy_times(timed_host(COSTS | {"link.bandwidth": 1000}), (HOST, 0)) == [at(ENGINE)]


def test_the_link_carries_both_directions_at_once(timed_host):
    assert copy_times(timed_host(COSTS), (HOST, 0), (0, HOST)) == [at(LINK)] * 2


def test_copies_in_one_direction_share_it(timed_host):
    first, second = copy_times(timed_host(COSTS), (HOST, 0), (HOST, 0))
    assert second == at(LINK / 2)
    assert first == pytest.approx(second - SIZE / 4 / LINK, abs=4)


@pytest.mark.parametrize("engines", [1, 2])
def test_queues_share_the_engines(timed_host, engines):
    host = timed_host(COSTS | {"dma.engines": engines, "dma.bandwidth": 4})
    assert max(copy_times(host, (HOST, 0), (0, HOST))) == at(4 * engines / 2)


def test_a_poll_ends_as_soon_as_another_queue_writes(timed_host):
    host = timed_host(COSTS)
    submitted = host.machine.clock.now
    words, address = host.words(0, 0)
    Sdma(host).submit(poll(address, EQUAL, 3), timestamp(address + 8))
    Sdma(host).submit(*(fence(address, value) for value in (1, 2, 3)))
    host.settle()
    assert words[1] == submitted + START + 4 * PACKET
