"""A hardware queue of the command processor: the place of one running kernel in the model."""

import ctypes
import mmap
from collections import Counter
from collections.abc import Callable

import numpy as np

from wavetank.config import GpuConfig
from wavetank.config.occupancy import occupancy
from wavetank.engine.execution import Execution, Interrupt
from wavetank.engine.launch import Launch
from wavetank.engine.native import address_of, dense_memory, sparse_memory
from wavetank.engine.pages import Visit
from wavetank.engine.program import Program
from wavetank.engine.state import Plan
from wavetank.engine.worker import Worker
from wavetank.timing.assembly import wave_slots
from wavetank.timing.counters import PAGING_COUNTERS, KernelTiming
from wavetank.timing.records import CounterTable, SiteTable, WaveList
from wavetank.timing.state import Kernel, TimedGroup
from wavetank.timing.tape import TAPE_STRIDE


class TimedExecution(Execution):
    """Once it is done, with no fault and not cancelled, it has its `timing`."""

    def __init__(self, launch: Launch, program: Program, gpu: GpuConfig, earliest_ns: int) -> None:
        super().__init__(launch, program)
        self.timing: KernelTiming | None = None
        self.start_ns = earliest_ns
        self.vgprs = launch.descriptor.allocated_vgprs(gpu.target)
        self.sgprs = launch.descriptor.allocated_sgprs()
        x, y, z = launch.group
        self.occupancy = occupancy(
            gpu, group_size=x * y * z, vgprs=self.vgprs, sgprs=self.sgprs, lds=launch.lds_size
        )


class HardwareQueue:
    """It keeps its worker and its waves' memory from one kernel to the next."""

    def __init__(
        self, gpu: GpuConfig, kernel: Kernel, number: int, notify: Callable[[Interrupt], None]
    ) -> None:
        self._gpu, self.kernel = gpu, kernel
        self.worker = Worker(notify)
        kernel.number, kernel.recorder.worker = number, ctypes.addressof(self.worker.state)
        self.execution: TimedExecution | None = None
        #: The cycle at which the dispatchers get the kernel, until they have.
        self.dispatch_cycle: int | None = None
        self._arena: mmap.mmap | None = None
        self._groups: mmap.mmap | None = None
        self._epoch_version = self._attached_version = 0
        self._counters = CounterTable(kernel, gpu)
        self._sites, self._waves = SiteTable(kernel), WaveList(kernel, gpu)

    def take(self, execution: TimedExecution) -> None:
        gpu, kernel, plan = self._gpu, self.kernel, execution.dispatch.plan
        self.execution = execution
        self._l2_counters = np.zeros((gpu.dies, gpu.l2.banks, 2), np.uint64)
        kernel.l2_counters = self._l2_counters.ctypes.data
        self._paging: Counter[str] = Counter()
        self._counters.clear()
        self._sites.clear()
        self._waves.clear(wanted=execution.launch.lists_waves)
        kernel.vgprs, kernel.sgprs = execution.vgprs, execution.sgprs
        kernel.group_waves = execution.launch.waves_per_group
        kernel.dispatch = ctypes.addressof(execution.dispatch)
        kernel.unstarted, kernel.groups_finished = plan.group_count, execution.groups_finished
        kernel.end = kernel.instructions = 0
        self._provide_memory(plan)

    def _provide_memory(self, plan: Plan) -> None:
        kernel, recorder = self.kernel, self.kernel.recorder
        groups = max(min(wave_slots(self._gpu), plan.group_count), 1)
        kernel.group_stride = ctypes.sizeof(TimedGroup) + kernel.group_waves * TAPE_STRIDE
        if self._arena is None or len(self._arena) < groups * plan.group_stride:
            self._arena = sparse_memory(groups * plan.group_stride)
        if self._groups is None or len(self._groups) < groups * kernel.group_stride:
            self._groups = dense_memory(groups * kernel.group_stride)
        plan.arena, kernel.first_unused = address_of(self._arena), address_of(self._groups)
        kernel.first_free = recorder.first_free = None
        recorder.arena_used = recorder.has_halted = 0

    @property
    def is_attached(self) -> bool:
        """Whether the worker is ready for the kernel, with the memory that is mapped now."""
        assert self.execution is not None
        return self.execution.launch.space.epoch.version == self._attached_version

    def attach(self, execution: TimedExecution) -> None:
        """The recorder must be at rest, and so it must for `detach`."""
        self.worker.attach(execution)
        self._attached_version = execution.launch.space.epoch.version
        self.forget_old_segments()

    def detach(self, execution: TimedExecution) -> None:
        if self._attached_version:
            self._attached_version = 0
            fault = self.worker.detach().fault
            execution.fault = execution.fault or fault

    def report_progress(self, execution: TimedExecution) -> None:
        execution.wave_instructions = self.kernel.instructions
        execution.groups_finished = self.kernel.groups_finished
        self._waves.make_room()

    def forget_old_segments(self) -> None:
        if self.execution and self.execution.launch.space.epoch.version != self._epoch_version:
            self._epoch_version = self.execution.launch.space.epoch.version
            ctypes.memset(self.kernel.segments, 0, ctypes.sizeof(self.kernel.segments))

    def count_fault(self, visit: Visit) -> None:
        for name in PAGING_COUNTERS:
            self._paging[name] += getattr(visit, name)

    def timing(self, execution: TimedExecution, end_ns: int) -> KernelTiming:
        cycles = (end_ns - execution.start_ns) * self._gpu.cu.clock_mhz // 1000
        by_unit, by_site = self._counters.take(self._paging), self._sites.take()
        counters = by_unit, self._l2_counters, by_site, self._waves.take()
        return KernelTiming(execution.start_ns, end_ns, cycles, execution.occupancy, *counters)
