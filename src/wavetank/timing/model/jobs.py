"""The queue through which the model has the recorder run work-groups, on either of two threads.

The model's state alone decides which jobs there are, and they run one at a time in their order.
So it changes no result whether the helper runs a job at once, or the model when it needs it.
"""

from collections.abc import Callable
from enum import IntEnum

from wavetank.ir.control import call, give, loop, when
from wavetank.ir.memory import (
    Variable,
    View,
    compare_exchange,
    fence,
    load,
    load_atomic,
    stack,
    store,
    store_atomic,
)
from wavetank.ir.operations import effect
from wavetank.ir.types import boolean, pointer, u32, u64
from wavetank.ir.values import Value, constant, vector
from wavetank.timing.model.common import call_routine
from wavetank.timing.state import Helper

#: A thread looks so many times, for some microseconds in all, before it goes to sleep.
_LOOKS = 400
#: Waking the helper is worth it for about so many waves' first turns, or so many jobs.
_WORTH_WAKING, _MANY_JOBS = 64, 8
#: A helper that has slept so long ends. The model sleeps only while a job runs.
_LONGEST_SLEEP_NS = 500_000_000
_SYS_FUTEX = 202


class _Futex(IntEnum):
    WAIT = 128
    WAKE = 129


def request(model: View, recording: View, weight: Value) -> Value:
    """Add a job, and return its number."""
    jobs = model.part("jobs")
    number = jobs.requested + 1
    store(_place(jobs, number), recording.address)
    store_atomic(jobs.address_of("requested"), number)
    with when(_helper(jobs) <= Helper.ASLEEP):
        jobs.backlog += weight.to(u64)
        with when(jobs.backlog >= _WORTH_WAKING, likely=False):
            _call_helper(model)
    return number


def _helper(jobs: View) -> Value:
    return load_atomic(jobs.address_of("helper"), u32)


def _call_helper(model: View) -> None:
    jobs = model.part("jobs")
    jobs.backlog, helper = 0, jobs.address_of("helper")
    _change(helper, Helper.ABSENT, Helper.WANTED)
    with when(_change(helper, Helper.ASLEEP, Helper.CALLED)):
        _futex(model, helper, _Futex.WAKE, constant(1, u32))


def await_job(model: View, number: Value) -> None:
    with when(model.part("jobs").seen_done < number):
        call_routine(model, "complete", u32, number)


def await_all(model: View) -> None:
    await_job(model, model.part("jobs").requested)


def complete(model: View, number: Value) -> None:
    """Run the jobs up to this one, unless the helper is at them."""
    jobs, looks = model.part("jobs"), Variable(constant(0, u32))
    with loop() as tries:
        jobs.seen_done = done = load_atomic(jobs.address_of("done"), u64)
        tries.leave_if(done >= number)
        with when(_helper(jobs) != Helper.AWAKE), when(_take_lock(jobs)):
            _run_jobs(model, lambda: number, is_helper=False)
            with when((_helper(jobs) == Helper.ASLEEP) & (jobs.requested - number >= _MANY_JOBS)):
                _call_helper(model)
            tries.repeat()
        with when(_is_impatient(looks)):
            _change(jobs.address_of("helper"), Helper.AWAKE, Helper.CALLED)
            with when(load_atomic(jobs.address_of("lock"), u32) != 0):
                _sleep_during_job(model, done)
    give(constant(0, u32))


def _sleep_during_job(model: View, done: Value) -> None:
    """The helper gives the lock back only when it has run all the jobs that it has seen."""
    jobs = model.part("jobs")
    store_atomic(jobs.address_of("model_sleeps"), constant(1, u32))
    fence()
    _futex(model, jobs.address_of("done"), _Futex.WAIT, done.to(u32))
    store_atomic(jobs.address_of("model_sleeps"), constant(0, u32))


def help_model(model: View, _: Value) -> None:
    """The second thread runs jobs as they come, until it has had none for a while."""
    jobs, looks = model.part("jobs"), Variable(constant(0, u32))
    helper = jobs.address_of("helper")

    def requested() -> Value:
        return load_atomic(jobs.address_of("requested"), u64)

    with loop() as tries:
        with when(_helper(jobs) != Helper.AWAKE):
            store_atomic(helper, constant(Helper.AWAKE, u32))
        with when(load_atomic(jobs.address_of("done"), u64) < requested()), when(_take_lock(jobs)):
            _run_jobs(model, requested, is_helper=True)
            looks.set(0)
        with when(_is_impatient(looks)):
            store_atomic(helper, constant(Helper.ASLEEP, u32))
            _futex(model, helper, _Futex.WAIT, constant(Helper.ASLEEP, u32))
            tries.leave_if(_change(helper, Helper.ASLEEP, Helper.ABSENT))
    give(constant(0, u32))


def _run_jobs(model: View, last: Callable[[], Value], *, is_helper: bool) -> None:
    """With the lock, which is given back."""
    jobs = model.part("jobs")
    with loop() as turns:
        number = jobs.done + 1
        turns.leave_if(number > last())
        call_routine(model, "record", u32, load(_place(jobs, number), pointer))
        store_atomic(jobs.address_of("done"), number)
        if is_helper:
            _wake_model(model)
    store_atomic(jobs.address_of("lock"), constant(0, u32))


def _wake_model(model: View) -> None:
    jobs = model.part("jobs")
    fence()
    with when(load_atomic(jobs.address_of("model_sleeps"), u32) != 0, likely=False):
        _futex(model, jobs.address_of("done"), _Futex.WAKE, constant(1, u32))


def _place(jobs: View, number: Value) -> Value:
    return jobs.queue + (number & jobs.mask) * pointer.size


def _take_lock(jobs: View) -> Value:
    lock, taken = jobs.address_of("lock"), Variable(constant(0, boolean))
    with when(load_atomic(lock, u32) == 0):
        taken.set(_change(lock, 0, 1))
    return taken.get()


def _change(word: Value, expected: int, desired: int) -> Value:
    return compare_exchange(word, constant(expected, u32), constant(desired, u32)) == expected


def _is_impatient(looks: Variable) -> Value:
    effect("x86.sse2.pause")
    looks.set((looks.get() + 1) % _LOOKS)
    return looks.get() == 0


def _futex(model: View, word: Value, operation: _Futex, value: Value) -> None:
    timeout = stack(2 * u64.size)
    store(timeout, vector([0, _LONGEST_SLEEP_NS], u64))
    arguments = word, constant(operation, u64), value.to(u64), timeout
    call(model.part("routines").syscall, u64, constant(_SYS_FUTEX, u64), *arguments)
