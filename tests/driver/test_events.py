"""Events behave as the kernel's do, in the races that a program meets only now and then."""

import ctypes
import errno
from contextlib import closing

import pytest

from wavetank.driver.calls import Refusal
from wavetank.driver.events import Events, Wait
from wavetank.driver.memory import SharedFile

SIGNAL = 0
SLOTS = 4096


@pytest.fixture
def events():
    with closing(SharedFile()) as file:
        events = Events()
        events.use_page(file.allocate(8 * SLOTS))
        yield events


def new(events, count):
    return [events.create(SIGNAL, auto_reset=True) for _ in range(count)]


def begin(*events, for_all=False, age=0):
    """A list that gets the wait's error number when it ends."""
    endings = []
    Wait(events, for_all, endings.append).begin([age] * len(events))
    return endings


def write_mailbox(events, event):
    (ctypes.c_uint64 * SLOTS).from_address(events.page.pointer)[event.id] = event.id


def test_a_signal_that_comes_first_is_kept_for_one_wait(events):
    (event,) = new(events, 1)
    event.signal()
    assert (begin(event), begin(event)) == ([0], [])


def test_a_signal_wakes_every_waiter_and_is_then_spent(events):
    (event,) = new(events, 1)
    first, second = begin(event), begin(event, event)
    event.signal()
    assert (first, second, begin(event)) == ([0], [0], [])


def test_a_waiter_that_keeps_the_age_cannot_miss_a_signal_that_another_took(events):
    (event,) = new(events, 1)
    begin(event)
    event.signal()
    assert (begin(event, age=1), begin(event, age=2)) == ([0], [])


def test_a_wait_that_has_had_its_signal_leaves_the_next_one_to_others(events):
    first, second = new(events, 2)
    first.signal()
    begin(first, second, for_all=True)
    first.signal()
    assert begin(first) == [0]


def test_a_wait_for_all_ends_with_the_last(events):
    first, second = new(events, 2)
    endings = begin(first, second, for_all=True)
    first.signal()
    assert endings == []
    second.signal()
    assert endings == [0]


def test_an_interrupt_with_part_of_an_id_wakes_the_right_waiter(events):
    created = new(events, 300)
    written = created[-1]
    namesake = events[written.id & 0xFF]
    right, wrong = begin(written), begin(namesake)
    write_mailbox(events, written)
    events.interrupt(namesake.id)
    assert (right, wrong) == ([0], [])


def test_destroying_an_event_fails_its_waits(events):
    (event,) = new(events, 1)
    endings = begin(event)
    events.destroy(event.id)
    assert endings == [errno.EIO]


def test_slots_run_out_and_come_back(events):
    created = new(events, SLOTS - 1)
    with pytest.raises(Refusal) as refusal:
        new(events, 1)
    assert refusal.value.number == errno.ENOSPC
    events.destroy(created[9].id)
    assert new(events, 1)[0].id == created[9].id
