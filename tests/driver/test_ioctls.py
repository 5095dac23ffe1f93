"""The corners of KFD's ioctls. The expected answers are those of Linux 6.12's amdkfd."""

import struct
from errno import EINVAL

import pytest

from tests.support import ioctls
from wavetank.driver import kfd_abi as kfd
from wavetank.driver.kfd_abi import EventType, MemoryFlag, SvmType

CREATE_QUEUE, UPDATE_QUEUE, CREATE_EVENT, SET_EVENT, RESET_EVENT, WAIT_EVENTS = 2, 7, 8, 10, 11, 12
ALLOCATE, MAP, SVM, RUNTIME_ENABLE = 0x16, 0x18, 0x20, 0x25
ADDRESS, PAGE, RECORD = 0x20000, 4096, 0x100


@pytest.fixture
def driver():
    with ioctls.driver() as driver:
        yield driver


def register(driver, flags=MemoryFlag.WRITABLE):
    """Show the GPU the program's page at ADDRESS, and return the handle."""
    memory = kfd.AllocMemoryOfGpu(
        ADDRESS, PAGE, 0, ADDRESS, driver.gpu_id, flags | MemoryFlag.USERPTR
    )
    driver.session.host.write(RECORD, struct.pack("<I", driver.gpu_id))
    assert driver.kfd(ALLOCATE, memory) == 0
    assert driver.kfd(MAP, kfd.MapMemoryToGpu(memory.handle, RECORD, 1)) == 0
    return memory.handle


def new_event(driver, kind):
    event = kfd.CreateEvent(event_type=kind)
    assert driver.kfd(CREATE_EVENT, event) == 0
    return event.event_id


def svm(driver, operation, kind, value):
    """The error number, and the attribute's value afterwards."""
    argument = bytearray(struct.pack("<QQIIII", ADDRESS, PAGE, operation, 1, kind, value))
    return driver.kfd(SVM, argument), struct.unpack("<28xI", argument)[0]


def test_a_queues_percentage_is_its_low_byte(driver):
    register(driver)
    wanted = kfd.CreateQueue(ADDRESS, ADDRESS + 2048, ADDRESS + 2056, 0, 1024, driver.gpu_id, 1)
    assert driver.kfd(CREATE_QUEUE, wanted) == 0
    queue = driver.session.queues[wanted.queue_id]
    assert not queue.active
    for percentage, outcome in (0x164, (0, True)), (0x100, (0, False)), (101, (EINVAL, False)):
        error = driver.kfd(
            UPDATE_QUEUE, kfd.UpdateQueue(ADDRESS, wanted.queue_id, 1024, percentage)
        )
        assert (error, queue.active) == outcome


@pytest.mark.parametrize("number", [SET_EVENT, RESET_EVENT])
def test_a_program_sets_only_signal_events(driver, number):
    events = (new_event(driver, kind) for kind in (EventType.SIGNAL, EventType.MEMORY))
    assert [driver.kfd(number, kfd.NameEvent(event)) for event in events] == [0, EINVAL]


@pytest.mark.parametrize(
    ("kind", "result"),
    [(EventType.SIGNAL, kfd.WAIT_COMPLETE), (EventType.MEMORY, kfd.WAIT_TIMEOUT)],
)
def test_only_signal_events_have_an_age(driver, kind, result):
    record = kfd.EventData(last_event_age=7, event_id=new_event(driver, kind))
    driver.session.host.write(RECORD, bytes(record))
    wait = kfd.WaitEvents(RECORD, 1)
    assert (driver.kfd(WAIT_EVENTS, wait), wait.wait_result) == (0, result)


def test_a_wait_for_any_of_no_events_is_complete(driver):
    wait = kfd.WaitEvents(timeout=0xFFFF_FFFF, wait_result=9)
    assert (driver.kfd(WAIT_EVENTS, wait), wait.wait_result) == (0, kfd.WAIT_COMPLETE)


@pytest.mark.parametrize("flags", [0, MemoryFlag.WRITABLE])
def test_registered_memory_is_writable_only_if_asked(driver, flags):
    register(driver, flags)
    assert driver.session.tables.spaces[0].find(ADDRESS).writable == bool(flags)


@pytest.mark.parametrize(("devices", "successes"), [(0, 0), (1, 2)])
def test_impossible_counts_of_devices(driver, devices, successes):
    wanted = kfd.MapMemoryToGpu(register(driver), RECORD, devices, successes)
    assert driver.kfd(MAP, wanted) == EINVAL


def test_a_location_is_a_gpu_or_the_host(driver):
    places = driver.gpu_id, kfd.SVM_LOCATION_SYSMEM, kfd.SVM_LOCATION_UNDEFINED, 77
    errors = {
        kind: [svm(driver, kfd.SVM_SET_ATTR, kind, place)[0] for place in places]
        for kind in (SvmType.PREFERRED_LOC, SvmType.PREFETCH_LOC)
    }
    assert list(errors.values()) == [[0, 0, 0, EINVAL], [0, 0, EINVAL, EINVAL]]


def test_a_granularity_is_clamped(driver):
    svm(driver, kfd.SVM_SET_ATTR, SvmType.GRANULARITY, 200)
    assert svm(driver, kfd.SVM_GET_ATTR, SvmType.GRANULARITY, 0) == (0, 63)


def test_a_shorter_argument_is_taken_and_keeps_its_length(driver):
    argument = bytearray(struct.pack("<QI", 0, kfd.RUNTIME_ENABLE))
    assert driver.kfd(RUNTIME_ENABLE, argument) == 0
    assert driver.session.queues.uses_exceptions
