import struct

import numpy as np
import pytest

from tests.support.device import UNMAPPED
from tests.support.sdma import Sdma, atomic, copy, fence, poll, timestamp
from wavetank.device.failures import Cause


@pytest.fixture
def sdma(host):
    return Sdma(host)


def window(address, array, x, y, z):
    _, height, width = array.shape
    return struct.pack("<QIII", address, x | y << 16, z | width - 1 << 13, width * height - 1)


def random_bytes(size):
    return np.frombuffer(np.random.default_rng(size).bytes(size), np.uint8).copy()


@pytest.mark.parametrize("size", [1, 4099, (5 << 20) + 3])
def test_linear_copy(host, sdma, size):
    source, destination = random_bytes(size + 3), np.zeros(size + 2, np.uint8)
    sdma.run(copy(host.place(destination) + 1, host.place(source) + 3, size))
    assert destination.tobytes() == b"\0" + source[3:].tobytes() + b"\0"
    assert sdma.drained


def test_a_long_copy_gives_way_to_the_front_end(host, sdma):
    source, destination = np.ones(8 << 20, np.uint8), np.zeros(8 << 20, np.uint8)
    sdma.submit(copy(host.place(destination), host.place(source), source.size))
    sdma.queue.fetch()
    assert sdma.queue.advance(deadline=0)
    assert 0 < destination.sum() < source.size
    assert not sdma.drained


@pytest.mark.parametrize("log2_size", range(5))
@pytest.mark.parametrize("whole_rows", [False, True])
def test_rectangular_copy(host, sdma, log2_size, whole_rows):
    element = np.dtype(f"V{1 << log2_size}")
    source = random_bytes(4 * 6 * 9 << log2_size).view(element).reshape(4, 6, 9)
    destination = np.zeros((5, 7, 9 if whole_rows else 12), element)
    width, from_x, to_x = (9, 0, 0) if whole_rows else (5, 2, 3)
    sdma.run(
        struct.pack("<I", 1 | 4 << 8 | log2_size << 29),
        window(host.place(source), source, from_x, 1, 2),
        window(host.place(destination), destination, to_x, 4, 1),
        struct.pack("<II", width - 1 | 3 - 1 << 16, 2 - 1),
    )
    expected = np.zeros_like(destination)
    expected[1:3, 4:7, to_x : to_x + width] = source[2:4, 1:4, from_x : from_x + width]
    assert destination.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("log2_size", "count", "filled"),
    [
        pytest.param(0, 4, b"\x44" * 5, id="bytes"),
        pytest.param(2, 0, b"\x44\x33\x22\x11", id="one dword"),
        pytest.param(2, 2 << 20, b"\x44\x33\x22\x11" * (1 + (1 << 19)), id="many dwords"),
    ],
)
def test_fill(host, sdma, log2_size, count, filled):
    memory = np.zeros(len(filled) + 8, np.uint8)
    sdma.run(struct.pack("<IQII", 11 | log2_size << 30, host.place(memory) + 4, 0x11223344, count))
    assert memory.tobytes() == bytes(4) + filled + bytes(4)


@pytest.mark.parametrize(
    ("function", "waits_at", "passes_at"),
    [(1, 5, 4), (2, 6, 5), (3, 4, 5), (4, 5, 6), (5, 4, 5), (6, 5, 6)],
)
def test_a_poll_holds_back_what_follows(host, sdma, function, waits_at, passes_at):
    words, address = host.words(0xF00 | waits_at, 0, dtype=np.uint32)
    sdma.run(poll(address, function, 5, mask=0xFF), fence(address + 4, 7))
    assert words[1] == 0
    assert host.machine.waiting
    words[0] = 0xF00 | passes_at
    host.settle()
    assert words[1] == 7
    assert not host.machine.waiting


def test_completion_as_the_runtime_asks_for_it(host, sdma):
    words, address = host.words(1 << 32, (1 << 64) - 1)
    sdma.run(atomic(address, -1), fence(address + 8, 42), struct.pack("<II", 6, 42))
    assert list(words) == [(1 << 32) - 1, 0xFFFFFFFF_0000002A]
    assert host.interrupts == [42]


def test_padding_and_cache_packets_are_passed_over(host, sdma):
    words, address = host.words(0)
    host_path_flush = struct.pack("<6I", 8, 0, 0x80000000, 0, 0, 0)
    cache_control = struct.pack("<5I", 17 | 1 << 8, 0, 0xC3C00000, 0, 0)
    long_nop = struct.pack("<3I", 2 << 16, 0xFF, 0xFF)
    sdma.run(host_path_flush, cache_control, bytes(12), long_nop, fence(address, 1))
    assert (words[0], host.failures, sdma.drained) == (1, [], True)


def test_times_grow_with_the_bytes_and_repeat(host, sdma):
    memory = host.place(bytes(2 << 20))
    times, address = host.words(0, 0, 0, 0)
    sdma.run(timestamp(address))
    for index, size in enumerate([1, 1 << 20, 1], start=1):
        sdma.run(copy(memory, memory + (1 << 20), size), timestamp(address + 8 * index))
    small, large, small_again = np.diff(times)
    assert times[0] > 0
    assert 0 < small == small_again < large


def test_more_packets_than_the_ring_holds(host):
    sdma = Sdma(host, size=64)
    words, address = host.words(0, 0)
    for turn in range(50):
        sdma.run(atomic(address, 1), timestamp(address + 8))
        assert sdma.indices[0] == 44 * (turn + 1)
    assert words[0] == 50


def test_half_a_packet_waits_for_the_rest(host, sdma):
    words, address = host.words(0)
    packet = fence(address, 9)
    sdma.run(packet[:8])
    assert sdma.indices[0] == 0
    sdma.run(packet[8:])
    assert words[0] == 9


def test_an_inactive_queue_does_nothing(host, sdma):
    words, address = host.words(0)
    sdma.queue.active = False
    sdma.run(fence(address, 1))
    assert words[0] == 0
    sdma.queue.active = True
    host.settle()
    assert words[0] == 1


def test_a_copy_past_the_end_stops_the_queue(host, sdma):
    words, address = host.words(0)
    destination = host.place(bytes(100), label="device memory")
    sdma.run(copy(destination, host.place(bytes(200)), 200), fence(address, 1))
    (failure,) = host.failures
    assert (failure.cause, failure.address, failure.write) == (Cause.MEMORY, destination + 100, 1)
    assert "DMA engine" in failure.report
    assert f"device memory at {destination:#x}, 100 bytes" in failure.report
    assert words[0] == 0


def test_a_write_to_read_only_memory(host, sdma):
    sdma.run(fence(host.place(bytes(8), writable=False), 1))
    assert [failure.cause for failure in host.failures] == [Cause.READ_ONLY]


@pytest.mark.parametrize(
    ("packet", "named"),
    [
        (struct.pack("<I", 99), "opcode 99"),
        (struct.pack("<I", 1 | 1 << 8), "sub-opcode 1"),
        (atomic(UNMAPPED, 1, operation=40), "atomic operation 40"),
        (poll(UNMAPPED, 7, 0), "poll function 7"),
    ],
)
def test_an_unknown_packet_names_itself(host, sdma, packet, named):
    sdma.run(packet)
    (failure,) = host.failures
    assert failure.cause is Cause.UNSUPPORTED
    assert named in failure.report


@pytest.mark.parametrize("swap", [1 << 16, 2 << 24])
def test_a_copy_that_would_swap_bytes_stops_the_queue(host, swap):
    words, address = host.words(0x1122, 0)
    Sdma(host).run(struct.pack("<IIIQQ", 1, 7, swap, address, address + 8))
    assert "swaps bytes" in host.failures[0].report and words[1] == 0
