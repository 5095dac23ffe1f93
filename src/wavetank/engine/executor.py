"""Runs launches on a pool of threads, several at a time."""

import os
import threading
import time
from collections import deque

from wavetank.engine.execution import Arenas, Execution, Finished, Interrupt, Notice
from wavetank.engine.instrument import Instrument
from wavetank.engine.launch import Launch
from wavetank.engine.program import Programs
from wavetank.engine.routines.scheduler import MAX_BATCH, work_routine
from wavetank.engine.sleepers import Sleepers
from wavetank.engine.worker import Worker

__all__ = ["Execution", "Executor", "Finished", "Interrupt"]

#: A launch runs in slices of instructions. After each, a thread looks at the other launches and
#: counts are brought up to date. The sizes are the same whichever thread runs them, so that on one
#: thread a kernel with races always gives the same result.
_FIRST_SLICE, _SECOND_SLICE, _LATER_SLICE = 20_000, 400_000, 2_000_000
#: Waking threads would take as long as a short kernel does, so the caller runs the first slice
#: itself, and the second if the first took no longer than this.
_BRISK_SECONDS = 0.000_5
#: A launch with no more waves gets other threads only after its first slice.
_FEW_WAVES = 256


class Executor:
    """Call its methods from one thread."""

    def __init__(self, threads: int, instrument: Instrument | None = None) -> None:
        self._thread_count, self._instrument = threads, instrument
        self._threads: list[threading.Thread] = []
        self._inline: Worker | None = None
        self._programs = Programs(instrument=instrument)
        self._event = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        # Guards what follows, and the counts of each execution.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._sleepers = Sleepers(self._lock, threads)
        self._notices: list[Notice] = []
        self._running: deque[Execution] = deque()
        self._arenas = Arenas()
        self._closed = False

    def fileno(self) -> int:
        """Readable when there are notices."""
        return self._event

    def notices(self) -> list[Notice]:
        if not self._notices:
            return []
        with self._lock:
            os.eventfd_read(self._event)
            notices, self._notices = self._notices, []
        return notices

    def submit(self, launch: Launch, *, one_thread: bool = False) -> Execution:
        """Begin a launch. A `Finished` notice follows, unless it is `done` on return."""
        inline = self._inline = self._inline or Worker(self._notify, self._instrument)
        execution = self._prepare(launch)
        if one_thread:
            execution.most_workers = execution.dispatch.plan.workers = 1
        execution.workers = 1
        try:
            if not execution.dispatch.stopped:
                self._begin(execution, inline)
        except BaseException:  # As on Ctrl-C. The caller will have nothing to cancel.
            execution.dispatch.stopped = 1
            self._hand_over(execution)
            self.wait(execution)
            raise
        self._hand_over(execution)
        return execution

    def cancel(self, execution: Execution) -> None:
        """Stop a launch soon. A `Finished` notice follows, unless it was `done` before."""
        with self._lock:
            execution.dispatch.stopped = 1
            self._finish_if_over(execution)

    def pause(self, execution: Execution, paused: bool) -> None:
        """Hold a launch, or let it go on. While it is held, no wave of it runs."""
        with self._lock:
            execution.paused = paused
            self._sleepers.wake_all()
            self._changed.wait_for(lambda: not (paused and execution.workers))

    def wait(self, execution: Execution, seconds: float | None = None) -> None:
        with self._lock:
            self._changed.wait_for(lambda: execution.done, seconds)

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
            for execution in list(self._running):
                self.cancel(execution)
            self._sleepers.wake_all()
        for thread in self._threads:
            thread.join()
        os.close(self._event)

    def _prepare(self, launch: Launch) -> Execution:
        execution = Execution(launch, self._programs.of(launch))
        plan = execution.dispatch.plan
        execution.most_workers = plan.workers = self._thread_count
        # Each thread may start a whole batch just before the GPU would be full.
        groups = plan.resident_groups + (self._thread_count + 1) * (MAX_BATCH + 2)
        with self._lock:
            execution.arena = self._arenas.take(min(groups, plan.group_count) * plan.group_stride)
        plan.arena = execution.arena.address
        if self._instrument:
            self._instrument.begin(execution)
        return execution

    def _begin(self, execution: Execution, inline: Worker) -> None:
        """The calling thread does its share of the first slices."""
        if is_large := execution.group_count * execution.launch.waves_per_group > _FEW_WAVES:
            self._share(execution)
        start = time.perf_counter()
        result = inline.run(execution, _FIRST_SLICE)
        with self._lock:
            execution.add(result)
        if not result.out_of_budget or execution.dispatch.stopped:
            return
        is_brisk = time.perf_counter() - start < _BRISK_SECONDS and not result.waiting
        if not is_large:
            self._share(execution)
        if is_brisk:
            result = inline.run(execution, _SECOND_SLICE)
            with self._lock:
                execution.add(result)

    def _share(self, execution: Execution) -> None:
        with self._lock:
            self._running.append(execution)
            self._start_threads()
            self._sleepers.wake_beside(min(execution.most_workers, execution.group_count) - 1)

    def _hand_over(self, execution: Execution) -> None:
        """The calling thread leaves a launch."""
        with self._lock:
            execution.workers -= 1
            is_shared = execution in self._running
            if execution.is_over:
                if is_shared:
                    self._running.remove(execution)
                self._retire(execution)
            elif execution.has_work or not execution.workers:
                if not is_shared:
                    self._share(execution)
                execution.has_work = True
                self._sleepers.wake_instead()

    def _start_threads(self) -> None:
        while len(self._threads) < self._thread_count:
            worker = Worker(self._notify, self._instrument)
            work_routine()  # If it cannot be compiled, the error belongs on this thread.
            thread = threading.Thread(None, self._serve, "wavetank worker", [worker], daemon=True)
            self._threads.append(thread)
            thread.start()

    def _serve(self, worker: Worker) -> None:
        while self._serve_slice(worker):
            pass

    def _serve_slice(self, worker: Worker) -> bool:
        with self._lock:
            while (execution := self._next_with_work()) is None:
                if self._closed:
                    return False
                self._sleepers.sleep()
            execution.workers += 1
        is_second = execution.most_workers == execution.slices == 1
        result = worker.run(execution, _SECOND_SLICE if is_second else _LATER_SLICE)
        with self._lock:
            execution.workers -= 1
            execution.add(result)
            execution.has_work |= not execution.workers
            self._finish_if_over(execution)
            if execution.paused:
                self._changed.notify_all()
            elif execution.has_work and execution.dispatch.parked_count > 1:
                self._sleepers.wake_beside(execution.most_workers - execution.workers - 1)
        return True

    def _next_with_work(self) -> Execution | None:
        for _ in range(len(self._running)):
            self._running.rotate(-1)
            execution = self._running[-1]
            has_room = execution.workers < execution.most_workers and not execution.paused
            if execution.has_work and has_room and not execution.dispatch.stopped:
                return execution
        return None

    def _finish_if_over(self, execution: Execution) -> None:
        if execution.is_over and not execution.done:
            self._running.remove(execution)
            self._retire(execution)
            self._changed.notify_all()
            self._notify(Finished(execution))

    def _retire(self, execution: Execution) -> None:
        if execution.arena is not None:
            self._arenas.give_back(execution.arena, execution.dispatch.arena_used)
            execution.arena = None
        execution.conclude()

    def _notify(self, notice: Notice) -> None:
        with self._lock:
            self._notices.append(notice)
            os.eventfd_write(self._event, 1)
