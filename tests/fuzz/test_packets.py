"""Damaged packets are carried out, or stop their queue with a report."""

import struct

import pytest

from tests.support import card, device, sdma
from tests.support.arena import arenas
from tests.support.assembly import Kernel, assemble
from tests.support.fuzzing import damaged, number, outcomes
from wavetank.errors import WavetankError

MODES = ["functional", "timing"]
KIQ_OPCODES = [0x10, 0x37, 0x3C, 0x3F, 0x40, 0x49, 0x58, 0x79, 0x98, *range(0xA0, 0xA6)]


@pytest.mark.parametrize("mode", MODES)
def test_aql_packets(mode):
    binary = assemble("gfx90a", Kernel("count", device.COUNT, "p"))

    def attempt(generator):
        arena = new_arena()
        queue, signal = device.Aql(arena), device.Signal(arena, 0, event=5).handle
        kernel, argument = arena.load(binary)["count"], arena.pointer_argument(arena.buffer)
        known = [*arena.addresses, signal, kernel, queue.address, queue.ring_address]
        commands = arena.place(damaged(generator, card.pm4(0x58, *[0] * 6) + card.pm4(0x10, 0)))
        packets = [
            device.dispatch(kernel, argument, grid=(128, 1, 1), group=(64, 1, 1), signal=signal),
            device.barrier(signal, either=generator.random() < 0.5, signal=signal),
            struct.pack("<HH4xQqqI20xQ", 0, 2, signal, 0, -1, 0, signal),
            struct.pack("<HHIQI36xQ", 0, 1, 0, commands, 9, signal),
        ]
        queue.submit(damaged(generator, generator.choices(packets, [3, 1, 1, 1])[0], known))
        return arena.outcome(queue.queue, lambda: queue.read_index)

    with arenas("gfx90a", mode) as new_arena:
        assert {"done", "memory", "bad_packet"} <= outcomes(150, attempt).keys()


@pytest.mark.parametrize("mode", MODES)
def test_sdma_packets(mode):
    def attempt(generator):
        arena = new_arena()
        queue, here = sdma.Sdma(arena), arena.buffer
        window = struct.pack("<QIII", here, 0, 63 << 13, 1023)
        packets = [
            sdma.copy(here, here + 4096, 1000),
            sdma.fence(here, 1),
            sdma.poll(here, 3, 0),
            sdma.atomic(here, 1),
            sdma.timestamp(here),
            struct.pack("<IQII", 11, here, 7, 999),
            struct.pack("<I", 1 | 4 << 8) + 2 * window + struct.pack("<II", 7 | 7 << 16, 1),
        ]
        queue.submit(damaged(generator, generator.choice(packets), arena.addresses))
        return arena.outcome(queue.queue, lambda: queue.drained)

    with arenas("gfx90a", mode) as new_arena:
        assert {"done", "memory", "unsupported"} <= outcomes(150, attempt).keys()


def test_the_kernel_drivers_packets():
    def attempt(generator):
        with card.machine() as machine:
            driver = card.Driver(machine)
            driver.start()
            page = driver.in_gart()
            known = [*card.halves(page), card.SCRATCH_REG0, 1 << 8, 5 << 8, 1 << 29]
            dwords = [number(generator, 32, known) for _ in range(generator.randint(1, 20))]
            listed = damaged(generator, card.GuestProcess(driver, 0x8001).packets(), known)
            run_list = *card.halves(driver.in_gart(listed)), len(listed) // 4 | 1 << 23
            try:
                match generator.randrange(3):
                    case 0:
                        driver.submit(card.pm4(generator.choice(KIQ_OPCODES), *dwords))
                    case 1:
                        driver.submit(card.pm4(0xA5, *run_list))
                    case 2:
                        driver.submit_sdma(generator.randrange(18), *dwords)
                machine.poll()
            except WavetankError:
                return "refused"
            finally:
                driver.card.close()
            return "done"

    assert outcomes(60, attempt).keys() == {"done", "refused"}
