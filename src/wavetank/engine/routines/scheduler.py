"""The loop in which a worker thread takes a dispatch's work-groups and runs their waves.

A group runs until it ends. If it waits for something outside itself, or runs for long, it is
parked and another begins, up to as many as the real GPU would hold. So groups that spin on each
other make progress, and the ordinary kernel touches one group's registers for each thread.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

from wavetank.engine.handlers.frame import RESULT
from wavetank.engine.native import load_routine
from wavetank.engine.routines.group_start import start_group, wave_of
from wavetank.engine.state import (
    CYCLES_PER_INSTRUCTION,
    Dispatch,
    GroupState,
    Record,
    Status,
    WorkerState,
)
from wavetank.ir.control import THREADED, block, build, call, counting, give, loop, when
from wavetank.ir.memory import (
    Variable,
    View,
    compare_exchange,
    fetch_and_add,
    load_atomic,
    store_atomic,
)
from wavetank.ir.operations import clamp, effect, maximum, minimum
from wavetank.ir.types import pointer, u32, u64
from wavetank.ir.values import Value, constant, select

#: The most work-groups that a worker claims at once.
MAX_BATCH = 64

# The rest are in instructions, or in the time that as many take.
_BATCH_TARGET = 20_000
_WAVE_SLICE = 16_384
_GROUP_TURN = 1_000_000
_SWITCH_COST = 16
_WAIT_COST = 200

_NULL = constant(0, pointer)


@contextmanager
def _locked(dispatch: View) -> Iterator[None]:
    lock, free = dispatch.address_of("lock"), constant(0, u32)
    with loop() as attempts:
        attempts.leave_if(compare_exchange(lock, free, constant(1, u32)) == 0)
        effect("x86.sse2.pause")
    yield
    store_atomic(lock, free)


class _Groups:
    """One worker's dealings with a dispatch's groups: unstarted, parked and free."""

    def __init__(self, worker: View) -> None:
        self._worker = worker
        self._dispatch = View(Dispatch, worker.dispatch)
        self._plan = self._dispatch.part("plan")
        self._next, self._end = Variable(constant(0, u64)), Variable(constant(0, u64))
        self._batch = Variable(constant(0, u64))
        self._budget_at_claim = Variable(worker.budget)
        # The memory of the group that ended last, which is still in this core's cache.
        self._spare = Variable(_NULL)

    @property
    def has_claimed(self) -> Value:
        return self._next.get() < self._end.get()

    def claim(self) -> None:
        """Take some unstarted groups, if there is room: more at once when they are short."""
        dispatch, plan = self._dispatch, self._plan
        started = load_atomic(dispatch.address_of("next_group"), u64)
        parked = load_atomic(dispatch.address_of("parked_count"), u64)
        with when((started < plan.group_count) & (parked < plan.resident_groups)):
            short = self._budget_at_claim.get() - self._worker.budget < _BATCH_TARGET
            share = (plan.group_count - started) // (2 * plan.workers)
            wanted = select(short, self._batch.get() * 2, self._batch.get() // 2)
            size = clamp(minimum(wanted, share), 1, MAX_BATCH)
            first = fetch_and_add(dispatch.address_of("next_group"), size)
            self._batch.set(size)
            self._next.set(first)
            self._end.set(minimum(first + size, plan.group_count))
            self._budget_at_claim.set(self._worker.budget)

    def take(self) -> View:
        """Start a claimed group, or else resume the one parked longest. Null if there is none."""
        taken = Variable(_NULL)
        with block() as done:
            with when(self.has_claimed):
                group = self._allocate()
                start_group(self._worker, self._plan, group, self._next.get())
                group.is_starting = (self._worker.awaited_groups != 0).to(u32)
                self._next.set(self._next.get() + 1)
                taken.set(group.address)
                done.leave()
            dispatch = self._dispatch
            with _locked(dispatch), when(dispatch.parked_count > 0):
                taken.set(dispatch.first_parked)
                dispatch.first_parked = View(GroupState, taken.get()).next
                dispatch.parked_count -= 1
        return View(GroupState, taken.get())

    def park(self, group: View) -> None:
        dispatch = self._dispatch
        with _locked(dispatch):
            with when(dispatch.parked_count == 0):
                dispatch.first_parked = group.address
            with when(dispatch.parked_count > 0):
                View(GroupState, dispatch.last_parked).next = group.address
            dispatch.last_parked = group.address
            dispatch.parked_count += 1

    def release(self, memory: Value = _NULL) -> None:
        """Keep this memory as the spare, and free the spare before it."""
        dispatch = self._dispatch
        with when(self._spare.get() != 0), _locked(dispatch):
            View(GroupState, self._spare.get()).next = dispatch.first_free
            dispatch.first_free = self._spare.get()
        self._spare.set(memory)

    def _allocate(self) -> View:
        dispatch, memory = self._dispatch, Variable(self._spare.get())
        self._spare.set(_NULL)
        with when(memory.get() == 0), _locked(dispatch), block() as found:
            with when(dispatch.first_free != 0):
                memory.set(dispatch.first_free)
                dispatch.first_free = View(GroupState, memory.get()).next
                found.leave()
            memory.set(self._plan.arena + dispatch.arena_used)
            dispatch.arena_used += self._plan.group_stride
        return View(GroupState, memory.get())


def _run_wave(worker: View, group: View, wave: View) -> None:
    """Run a wave until it ends, faults, reaches a barrier, waits or has had its slice."""
    before, undecoded = wave.instructions, worker.part("routines").undecoded
    worker.random = worker.random * 1664525 + 1013904223
    wave.limit = before + _WAVE_SLICE + (worker.random >> 24).to(u64)
    wave.worker, worker.wave = worker.address, wave.address
    handler = undecoded + View(Record, wave.record).handler
    arguments = wave.address, wave.record, before, undecoded
    wave.status = status = call(handler, RESULT, *arguments, convention=THREADED)
    executed = wave.instructions - before
    worker.instructions += executed
    worker.budget -= (executed + _SWITCH_COST).signed
    with when(status == Status.FAULTED, likely=False):
        View(Dispatch, worker.dispatch).stopped = worker.faulted = 1
        give(constant(0, u32))
    group.waves_at_barrier += (status == Status.AT_BARRIER).to(u32)
    with when(status == Status.ENDED):
        group.live_waves -= 1
        length = wave.instructions + wave.stalled_cycles // CYCLES_PER_INSTRUCTION
        worker.longest_wave = maximum(worker.longest_wave, length)


def _run_group(worker: View, group: View, least_budget: Value) -> None:
    """Run a group's waves in turn, until all have ended or the group should be parked."""
    plan = View(Dispatch, worker.dispatch).part("plan")
    end_of_turn = maximum(worker.budget - _GROUP_TURN, least_budget)
    worker.waiting = 0
    with loop() as rounds:
        rounds.leave_if((group.live_waves == 0) | (worker.budget <= end_of_turn))
        released = group.waves_at_barrier == group.live_waves
        with when(released):
            group.waves_at_barrier = 0
        with counting(group.waves) as index:
            wave = wave_of(group, plan, index)
            with when((wave.status == Status.READY) | released & (wave.status != Status.ENDED)):
                _run_wave(worker, group, wave)
        with when(worker.waiting != 0):
            worker.budget -= _WAIT_COST
            rounds.leave()


def _note_start(worker: View, group: View, spent: Value) -> None:
    """After a turn that cost `spent`, the group is under way unless the turn was cut short."""
    under_way = (group.live_waves == 0) | (worker.waiting != 0) | (spent >= _WAVE_SLICE)
    with when((group.is_starting != 0) & under_way):
        group.is_starting = 0
        count = View(Dispatch, worker.dispatch).address_of("groups_under_way")
        fetch_and_add(count, constant(1, u64))


def _work(worker_address: Value, _: Value) -> None:
    worker = View(WorkerState, worker_address)
    dispatch = View(Dispatch, worker.dispatch)
    plan, stopped = dispatch.part("plan"), dispatch.address_of("stopped")
    worker.awaited_groups = select(plan.group_count <= plan.resident_groups, plan.group_count, 0)
    # A parked group keeps its memory until the grid runs out, so groups may overdraw the budget.
    least_budget = 0 - minimum(worker.budget, _GROUP_TURN)
    groups = _Groups(worker)
    with loop() as turns:
        turns.leave_if(load_atomic(stopped, u32) != 0)
        # Claimed groups are started even with no budget, or other threads could wait on them.
        with when(~groups.has_claimed):
            turns.leave_if(worker.budget <= 0)
            groups.claim()
        group = groups.take()
        turns.leave_if(group.address == 0)
        budget = worker.budget
        _run_group(worker, group, least_budget)
        _note_start(worker, group, budget - worker.budget)
        with when(group.live_waves == 0, likely=True):
            worker.groups_finished += 1
            groups.release(group.address)
            turns.repeat()
        groups.park(group)
    groups.release()
    give(constant(0, u32))


@functools.cache
def work_routine() -> int:
    """Takes a worker whose dispatch and budget are set. Runs until either is used up."""
    return load_routine("work", lambda: build(_work, u32, [pointer, u64]))
