"""The ioctls for events."""

import contextlib
import ctypes

from wavetank.driver import kfd_abi as kfd
from wavetank.driver.calls import Call, Refusal, require
from wavetank.driver.events import Event, Wait
from wavetank.driver.ioctls.table import kfd_ioctl
from wavetank.driver.session import Session

#: In milliseconds. The kernel's own "for ever" is one more.
_ENDLESS = 0xFFFF_FFFE
#: In case a wait that was taken for a repeat is another thread's.
_LONGEST_REPEAT = 100


@kfd_ioctl(0x08, kfd.CreateEvent)
def create_event(session: Session, argument: kfd.CreateEvent, call: Call) -> None:
    """The first call brings the handle of the event page, in the field that returns its offset."""
    events = session.events
    if argument.event_page_offset:
        events.use_page(session.allocations.buffer(argument.event_page_offset).block)
    event = events.create(argument.event_type, auto_reset=bool(argument.auto_reset))
    argument.event_id = argument.event_trigger_data = event.id
    if events.page and event.id < kfd.SIGNAL_EVENT_LIMIT:
        argument.event_page_offset = events.page.offset
        argument.event_slot_index = event.id


@kfd_ioctl(0x09, kfd.NameEvent)
def destroy_event(session: Session, argument: kfd.NameEvent, call: Call) -> None:
    session.events.destroy(argument.event_id)


@kfd_ioctl(0x0A, kfd.NameEvent)
def set_event(session: Session, argument: kfd.NameEvent, call: Call) -> None:
    _signal_event(session, argument).signal()


@kfd_ioctl(0x0B, kfd.NameEvent)
def reset_event(session: Session, argument: kfd.NameEvent, call: Call) -> None:
    _signal_event(session, argument).signaled = False


def _signal_event(session: Session, argument: kfd.NameEvent) -> Event:
    """Events of the other types are the driver's to set."""
    event = session.events[argument.event_id]
    require(event.type == kfd.EventType.SIGNAL)
    return event


@kfd_ioctl(0x0C, kfd.WaitEvents)
def wait_events(session: Session, argument: kfd.WaitEvents, call: Call) -> None:
    """The answer comes when the wait ends, and the program's thread sleeps until then."""
    loop, argument.wait_result = session.system.loop, kfd.WAIT_FAIL
    records = session.host.read_list(argument.events_ptr, kfd.EventData, argument.num_events)

    def finish(error: int) -> None:
        loop.cancel(wait.end)
        if not error:
            argument.wait_result = kfd.WAIT_COMPLETE if wait.satisfied else kfd.WAIT_TIMEOUT
        if wait.satisfied:
            _report(wait, records)
            with contextlib.suppress(Refusal):  # The process may be dying.
                session.host.write(argument.events_ptr, b"".join(map(bytes, records)))
        call.answer(error)

    events = [session.events[record.event_id] for record in records]
    wait = Wait(events, bool(argument.wait_for_all), finish)
    call.deferred = True
    ages, timeout = list(map(_age, events, records)), argument.timeout
    if session.events.is_repeat(events, ages):
        ages, timeout = [event.age for event in events], min(timeout, _LONGEST_REPEAT)
    if timeout < _ENDLESS:
        loop.call_later(timeout / 1000, wait.end)
    wait.begin(ages)


def _age(event: Event, record: kfd.EventData) -> int:
    """For events of other types the field is part of an exception's report."""
    return record.last_event_age if event.type == kfd.EventType.SIGNAL else 0


def _report(wait: Wait, records: list[kfd.EventData]) -> None:
    for event, record in zip(wait.events, records, strict=True):
        if event not in wait.activated:
            continue
        if event.exception:
            ctypes.memmove(
                ctypes.byref(record), bytes(event.exception), ctypes.sizeof(event.exception)
            )
        elif _age(event, record):
            record.last_event_age = event.age
