"""Run lists: processes' kernels through their page tables, preemption, faults and checkpoints."""

import struct

import msgspec
import pytest

from tests.support import card, device
from tests.support.assembly import Kernel, assemble
from tests.support.card import GuestProcess
from tests.support.device import dispatch
from wavetank.device.events import KernelEnded, ProcessEnded, QueueCreated
from wavetank.guest.card.card import CardState
from wavetank.guest.snapshot import fill

PASID = 0x8001


@pytest.fixture(scope="module")
def binary():
    return assemble(
        "gfx90a", Kernel("count", device.COUNT, "p"), Kernel("await", device.AWAIT, "p")
    )


def heard(driver, kind):
    events = []
    driver.machine.events.subscribe(kind, events.append)
    return events


def launch(process, kernel, target):
    process.submit(
        dispatch(kernel, process.place(struct.pack("<Q", target)), signal=process.signal)
    )


def is_done(process):
    return lambda: process.peek(process.signal + 8) == 0


def test_a_kernel_runs_in_memory_that_was_mapped_later_and_its_end_interrupts(driver, binary):
    process, ended = GuestProcess(driver, PASID), heard(driver, KernelEnded)
    driver.run_list(process)
    launch(process, process.load(binary)["count"], counter := process.place())
    driver.run_until(is_done(process))
    assert process.peek(counter) == 1
    assert ended[0].dispatch.kernel.name == "count"
    ((client, source, _, pasid, event),) = driver.interrupts()
    assert (client, source, pasid, event) == (0x14, 181, PASID, 7)


def test_an_evicted_kernel_waits_while_another_process_runs_and_is_not_begun_again(driver, binary):
    first, second = GuestProcess(driver, PASID), GuestProcess(driver, PASID + 1)
    created, ended = heard(driver, QueueCreated), heard(driver, KernelEnded)
    driver.run_list(first)
    launch(first, first.load(binary)["await"], flag := first.place())
    driver.run_until(lambda: driver.machine.dispatcher.running)
    driver.run_list(second)
    first.poke(flag, b"\1")
    launch(second, second.load(binary)["count"], second.place())
    driver.run_until(is_done(second))
    driver.card.tidy()
    assert not is_done(first)()
    driver.run_list(first, second)
    driver.run_until(is_done(first))
    assert len(created) == 2
    assert [event.dispatch.number for event in ended] == [1, 0]
    assert len({event.dispatch.origin.process.id for event in ended}) == 2


def test_a_queue_is_gone_with_its_descriptor_and_the_process_with_it(driver, binary):
    process = GuestProcess(driver, PASID)
    kernels, processes = heard(driver, KernelEnded), heard(driver, ProcessEnded)
    driver.run_list(process)
    launch(process, process.load(binary)["await"], process.place())
    driver.run_until(lambda: driver.machine.dispatcher.running)
    driver.run_list()
    driver.leave_gart(process.descriptor)
    driver.card.tidy()
    assert [event.dispatch.status for event in kernels] == ["cancelled"]
    assert len(processes) == 1


def test_a_wild_address_is_a_page_fault_of_its_process(driver, binary, capsys):
    process, ended = GuestProcess(driver, PASID), heard(driver, KernelEnded)
    driver.run_list(process)
    launch(process, process.load(binary)["count"], 0x7234_5678_9ABC)
    driver.run_until(lambda: ended and not driver.machine.poll())
    not_present, written = 1 << 3, 0x20 << 32
    assert driver.interrupts() == [(0x1B, 0, not_present, PASID, written | 0x7234_5678_9)]
    assert driver.read(0x284B) >> 18 & 1
    assert "memory fault in kernel 0, count" in capsys.readouterr().err


def test_a_restored_card_runs_what_was_left_in_a_queue(driver, binary):
    process = GuestProcess(driver, PASID)
    driver.run_list(process)
    count, counter = process.load(binary)["count"], process.place()
    launch(process, count, counter)
    driver.run_until(is_done(process))
    launch(process, count, counter)
    state = msgspec.msgpack.decode(msgspec.msgpack.encode(driver.card.save()), type=CardState)
    with card.machine() as machine:
        again = card.Driver(machine)
        for old, new in ((driver.ram, again.ram), (driver.vram, again.vram)):
            fill(new, [(used.start, old.read(used.start, len(used))) for used in old.used()])
        again.card.restore(state)
        # The same driver goes on, with the new card.
        driver.card.close()
        vars(driver).update(card=again.card, machine=machine, ram=again.ram, vram=again.vram)
        launch(process, count, later := process.place())
        driver.run_until(lambda: process.peek(later))
        assert process.peek(counter) == 2
        driver.submit(card.pm4(0x79, card.SCRATCH_REG0 - 0xC000, 5))
        driver.submit_sdma(6, 0)
        assert driver.read(card.SCRATCH_REG0) == 5
        assert [entry[1] for entry in driver.interrupts()] == [181, 181, 181, 224]
