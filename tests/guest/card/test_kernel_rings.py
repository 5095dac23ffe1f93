"""The packets that the kernel sends for itself, and the interrupts that it gets for them."""

import os
import struct

import pytest

from tests.support.card import GART, PAGE, SCRATCH_REG0, halves, pm4
from wavetank.errors import WavetankError

PADDING = struct.pack("<I", 0xFFFF1000)


def write_data(address, value):
    return pm4(0x37, 5 << 8, *halves(address), value)


def fence(address, value):
    return pm4(0x49, 0, 1 << 29 | 2 << 24, *halves(address), value, 0, 0)


def test_the_ring_test_passes_each_time_round_the_ring(driver):
    for value in range(1, 20):
        driver.submit(pm4(0x79, SCRATCH_REG0 - 0xC000, value), PADDING * 199)
        assert driver.read(SCRATCH_REG0) == value
    assert driver.peek(driver.kiq_report) == 19 * 202 % 1024


def test_an_indirect_buffer_runs_and_its_fence_interrupts(driver):
    result = driver.in_gart()
    buffer = driver.in_gart(write_data(result, 0xDEADBEEF))
    driver.submit(pm4(0x3F, *halves(buffer), 5 | 1 << 23), fence(result + 8, 3))
    assert (driver.peek(result), driver.peek(result + 8)) == (0xDEADBEEF, 3)
    assert driver.interrupts() == [(0x14, 181, 2 << 2 | 1, 0, 0)]
    assert os.eventfd_read(driver.eventfd)


def test_an_invalidation_is_acknowledged_whatever_else_its_request_says(driver):
    result = driver.in_gart()
    driver.submit(pm4(0x3C, 3 | 1 << 6, 0x28B4, 0x28C6, 0xF80001, 1, 32), write_data(result, 1))
    assert (driver.read(0x28B4), driver.peek(result)) == (0xF80001, 1)


def test_a_wait_for_memory_holds_the_ring_up(driver):
    flag = driver.in_gart()
    driver.submit(pm4(0x3C, 3 | 1 << 4, *halves(flag), 5, 0xFF, 4), write_data(flag + 4, 1))
    assert driver.card.waiting
    assert driver.peek(flag + 4) == 0
    driver.ram.write(flag - GART, b"\5")
    driver.card.advance()
    assert (driver.card.waiting, driver.peek(flag + 4)) == (False, 1)


def test_interrupts_wait_while_their_ring_is_full(driver):
    driver.submit(*[fence(driver.in_gart(), 1)] * 10)
    assert [len(driver.interrupts()) for _ in range(3)] == [7, 3, 0]


@pytest.mark.parametrize(
    ("packet", "message"),
    [
        (pm4(0x15, 1, 1, 1, 1), r"PM4 packet \(DISPATCH_DIRECT, opcode 0x15\)"),
        (pm4(0xEE, 0), r"PM4 packet \(opcode 0xee\)"),
        (bytes(8), r"PM4 packet \(type 0\)"),
        (pm4(0x49, 0), "RELEASE_MEM.*cut short"),
        (pm4(0x3F, 0, 0, 1 | 1 << 24), "INDIRECT_BUFFER.*only ROCm's queues"),
        (write_data(0x1234000, 0), "bad address: cannot write GPU address 0x1234000"),
    ],
)
def test_a_packet_that_cannot_be_carried_out_stops_the_run_and_names_itself(
    driver, packet, message
):
    with pytest.raises(WavetankError, match=message):
        driver.submit(packet)


def test_sdma_writes_page_table_entries_from_an_indirect_buffer_and_traps(driver):
    table = driver.allocate(driver.vram)
    entries = (
        12,
        *halves(driver.frame_buffer + table),
        *halves(1 << 57 | 0x61),
        0x5000,
        1,
        PAGE,
        0,
        2,
    )
    data = 2, *halves(driver.frame_buffer + table + 24), 1, 0x11, 0x22
    buffer = driver.in_gart(struct.pack("<16I", *entries, *data))
    driver.submit_sdma(4, *halves(buffer), 16, 0, 0, 14 | 15 << 28, SCRATCH_REG0, 9, 6, 0)
    expected = [1 << 57 | 1 << 32 | page | 0x61 for page in (0x5000, 0x6000, 0x7000)]
    assert list(struct.unpack("<4Q", driver.vram.read(table, 32))) == [*expected, 0x22_0000_0011]
    assert driver.read(SCRATCH_REG0) == 9
    assert driver.interrupts() == [(0x09, 224, 0, 0, 0)]


def test_a_wiped_buffer_costs_the_host_no_memory(driver):
    offset = driver.allocate(driver.vram, 1 << 22, 1 << 22)
    driver.vram.write(offset, b"\xff" * (1 << 22))
    driver.submit_sdma(11, *halves(driver.frame_buffer + offset + PAGE), 0, (1 << 22) - PAGE - 1)
    assert list(driver.vram.used())[-1] == range(offset, offset + PAGE)


def test_an_unknown_sdma_packet_names_itself(driver):
    with pytest.raises(WavetankError, match="SDMA packet: opcode 9, sub-opcode 0"):
        driver.submit_sdma(9, 0, 0, 0, 0)
