"""One GPU in timing mode: kernels go in, time is advanced, and timings come out."""

import ctypes
import os
import threading
from collections import deque

from wavetank.arithmetic import divide_up, round_up
from wavetank.config import GpuConfig
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.execution import Finished, Interrupt, Notice
from wavetank.engine.launch import Launch
from wavetank.engine.program import Programs
from wavetank.engine.routines.entry import enter
from wavetank.errors import WavetankError
from wavetank.timing.assembly import Hardware
from wavetank.timing.counters import KernelTiming
from wavetank.timing.instructions import annotator_for
from wavetank.timing.model.compiled import compile_model
from wavetank.timing.physical import PhysicalMemory
from wavetank.timing.policies import policies_of
from wavetank.timing.queues import HardwareQueue, TimedExecution
from wavetank.timing.shape import shape_of
from wavetank.timing.state import (
    BUCKET_CYCLES,
    LAST_START,
    LONG_BUDGET,
    NEVER,
    SEGMENT_WAYS,
    SHORT_BUDGET,
    Helper,
    Segment,
)

__all__ = ["KernelTiming", "TimedExecution", "TimedGpu"]

#: Such a kernel gets the second thread at once, and not after its first slice.
_MANY_WAVES = 256
_MAP_SEGMENT = ctypes.CFUNCTYPE(ctypes.c_uint32, *[ctypes.c_uint64] * 3)


class TimedGpu:
    """How its time is cut into calls changes no result, and nor does the number of threads.

    It runs on the caller's thread. With more `threads` than one, a second may run the engine.
    """

    def __init__(self, config: GpuConfig, index: int = 0, threads: int | None = 1) -> None:
        self.config = config
        self._compiled = compile_model(policies_of(config), shape_of(config))
        self.hardware = Hardware(config)
        self._model = self.hardware.model
        self._callback = _MAP_SEGMENT(self._map_segment)
        self._model.routines = self._compiled.routines
        self._model.routines.map_segment = ctypes.cast(self._callback, ctypes.c_void_p)
        self.memory = PhysicalMemory(config, index)
        self._programs = Programs(annotator_for(config))
        self._queues: list[HardwareQueue] = []
        #: Those that have a kernel, in the same order.
        self._taken: list[HardwareQueue] = []
        self._waiting: deque[TimedExecution] = deque()
        self._notices: list[Notice] = []
        self._may_have_helper = min(threads or 2, len(os.sched_getaffinity(0))) > 1
        self.l2_is_stale = False

    @property
    def now_ns(self) -> int:
        return int(self._model.now * 1000 // self.config.cu.clock_mhz)

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._notices or self._taken)

    def submit(self, launch: Launch, at_ns: int) -> TimedExecution:
        """Start a kernel at this time, or as soon after as a hardware queue is free."""
        program, start_ns = self._programs.of(launch), max(at_ns, self.now_ns)
        if self._cycle(start_ns) > LAST_START:
            hours = LAST_START / self.config.cu.clock_mhz / 3.6e9
            raise WavetankError(f"the timing model's clock ends after {hours:.0f} simulated hours")
        execution = TimedExecution(launch, program, self.config, start_ns)
        if not execution.occupancy.groups_per_cu:
            raise WavetankError(
                f"a work-group needs more {execution.occupancy.limiter} than there are"
            )
        self._waiting.append(execution)
        return execution

    def cancel(self, execution: TimedExecution) -> None:
        """No more of its instructions run. A `Finished` notice follows once its waves are gone."""
        execution.dispatch.stopped = 1
        self.rest()

    def rest(self) -> None:
        """Finish what the engine has been asked for. No wave then runs before `advance`."""
        jobs = self._model.jobs
        if jobs.seen_done < jobs.requested:
            enter(self._compiled.complete, self._model, jobs.requested)

    def note_outside_write(self, space: AddressSpace, address: int, size: int) -> None:
        """A DMA engine has written through the memory-side cache. The next kernel has no L2."""
        self.l2_is_stale = True
        if kept := min(size, self.config.l3.size):
            segment = self.memory.segment(space, address)
            end = segment.physical + address - segment.start + size
            self._model.first_written = end - kept
            enter(self._compiled.fill_l3, self._model, end)

    def close(self) -> None:
        for queue in self._queues:
            if queue.execution:
                self.cancel(queue.execution)
        self._waiting.clear()
        self._queues.clear()
        self._taken.clear()

    def advance(self, until_ns: int | None = None, instructions: int | None = None) -> list[Notice]:
        """Run until then, or a notice, or there is nothing to do, or after about so much work.

        Only in the last case may the engine go on meanwhile: nothing else is due at that instant.
        """
        model = self._model
        until = NEVER if until_ns is None else self._cycle(until_ns)
        model.budget = instructions or self._usual_budget()
        while True:
            self._settle()
            if self._notices or model.now >= until or model.budget <= 0:
                break
            stop, running = until, []
            for queue in self._taken:
                if queue.dispatch_cycle:
                    stop = min(stop, queue.dispatch_cycle)
                else:
                    running.append(queue)
            if running:
                self._run(running, stop)
            elif stop == NEVER:
                break
            else:
                model.now = stop
        if self._notices or model.now >= until:
            self.rest()
        notices, self._notices = self._notices, []
        return notices

    def _usual_budget(self) -> int:
        """Coming back is dear, but a part of a grid is timed for its progress at many instants."""
        executions = (*self._waiting, *(queue.execution for queue in self._taken))
        return SHORT_BUDGET if any(it and it.launch.part for it in executions) else LONG_BUDGET

    def _cycle(self, nanoseconds: int) -> int:
        return round_up(divide_up(nanoseconds * self.config.cu.clock_mhz, 1000), BUCKET_CYCLES)

    def _settle(self) -> None:
        """Do the command processor's work that is due."""
        for queue in self._taken:
            if queue.execution and queue.execution.dispatch.stopped:
                self._withdraw(queue)
            if queue.execution and not queue.kernel.unstarted and not queue.kernel.resident:
                self._finish(queue, queue.execution)
        while self._waiting and (free := self._free_queue()):
            execution = self._waiting.popleft()
            execution.start_ns = max(execution.start_ns, self.now_ns)
            free.take(execution)
            self._note_taken()
            start = self._cycle(execution.start_ns + self.config.command.start_ns)
            free.dispatch_cycle = max(start, BUCKET_CYCLES)
        for queue in self._taken:
            if queue.dispatch_cycle and queue.dispatch_cycle <= self._model.now:
                self._dispatch(queue)

    def _note_taken(self) -> None:
        self._taken = [queue for queue in self._queues if queue.execution]

    def _free_queue(self) -> HardwareQueue | None:
        free = next((queue for queue in self._queues if queue.execution is None), None)
        if free is None and (number := len(self._queues)) < self.config.command.queues:
            kernel = self.hardware.kernels[number]
            free = HardwareQueue(self.config, kernel, number, self._interrupt)
            self._queues.append(free)
        return free

    def _dispatch(self, queue: HardwareQueue) -> None:
        queue.dispatch_cycle = None
        if self.l2_is_stale:
            self.hardware.empty_caches("l2")
        self.l2_is_stale = False
        kernel = queue.kernel
        for number, die in enumerate(self.hardware.dies[: kernel.unstarted]):
            die.next_group[kernel.number] = number
            die.kernels |= 1 << kernel.number
        is_large = kernel.unstarted * kernel.group_waves >= _MANY_WAVES
        if is_large and self._model.jobs.helper == Helper.ABSENT:
            self._model.jobs.helper = Helper.WANTED
        self._model.has_new_kernels, self._model.last_dispatch = True, self._model.now

    def _withdraw(self, queue: HardwareQueue) -> None:
        queue.dispatch_cycle, queue.kernel.unstarted = None, 0
        for die in self.hardware.dies:
            die.kernels &= ~(1 << queue.kernel.number)

    def _run(self, queues: list[HardwareQueue], until: int) -> None:
        running = [(queue, queue.execution) for queue in queues if queue.execution]
        for queue, execution in running:
            if not queue.is_attached:
                self.rest()
                queue.attach(execution)
        if self._may_have_helper and self._model.jobs.helper == Helper.WANTED:
            self._model.jobs.helper = Helper.CALLED
            threading.Thread(target=self._help, name="wavetank recorder", daemon=True).start()
        enter(self._compiled.advance, self._model, until)
        for queue, execution in running:
            queue.report_progress(execution)

    def _help(self) -> None:
        """The thread keeps the model alive, and ends by itself soon after its last job."""
        enter(self._compiled.help, self._model)

    def _finish(self, queue: HardwareQueue, execution: TimedExecution) -> None:
        queue.detach(execution)
        if not execution.dispatch.stopped:
            enter(self._compiled.write_back, self._model, queue.kernel.number)
            last_wave = divide_up(queue.kernel.end * 1000, self.config.cu.clock_mhz)
            end_ns = max(last_wave, execution.start_ns) + self.config.command.end_ns
            execution.timing = queue.timing(execution, end_ns)
        queue.execution = queue.dispatch_cycle = None
        self._note_taken()
        execution.conclude()
        self._notices.append(Finished(execution))

    def _interrupt(self, notice: Interrupt) -> None:
        self._notices.append(notice)
        self._model.budget = 0

    def _map_segment(self, number: int, address: int, first: int) -> int:
        """Put an address's segment at the head of its set."""
        queue = self._queues[number]
        segment, segments = self._segment(queue, address), queue.kernel.segments
        for way in reversed(range(first + 1, first + SEGMENT_WAYS)):
            segments[way] = segments[way - 1]
        segments[first] = segment
        return 0

    def _segment(self, queue: HardwareQueue, address: int) -> Segment:
        assert queue.execution is not None
        space = queue.execution.launch.space
        mapping = space.find(address)
        if mapping is None or mapping.pages is None:
            return self.memory.segment(space, address)
        visit = mapping.pages.visit(range(mapping.address, mapping.end), address, self.now_ns)
        segment = self.memory.visited_segment(space, mapping, visit)
        segment.ready = self._cycle(visit.ready_ns)
        if visit.page_faults:
            queue.count_fault(visit)
            self.l2_is_stale |= bool(visit.migrated_bytes)
            for each in self._queues:
                each.forget_old_segments()
        return segment
