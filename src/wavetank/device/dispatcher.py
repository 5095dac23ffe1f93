"""Turns dispatch packets into running kernels, and numbers and times them."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from wavetank.binary.kernel import LARGEST_GROUP
from wavetank.config import GpuConfig
from wavetank.config.occupancy import occupancy
from wavetank.device.aql_packets import PACKET_SIZE, DispatchPacket
from wavetank.device.clock import Clock
from wavetank.device.events import EventStream, KernelEnded, KernelsRunning, KernelStarted, WavesRan
from wavetank.device.failures import Cause, Failure
from wavetank.device.kernels import Kernel
from wavetank.device.numbering import Numbering, Ticket
from wavetank.device.operators import operator_of
from wavetank.device.process import Process
from wavetank.device.runner import Runner, Submission, Treatment
from wavetank.engine.address_space import BadAddress
from wavetank.engine.execution import Execution, Interrupt
from wavetank.engine.launch import Extent, Launch
from wavetank.isa.targets import TARGETS, WAVE_SIZE

if TYPE_CHECKING:
    from wavetank.timing.gpu import KernelTiming

_SECONDS_BETWEEN_REPORTS = 0.2
# The hardware holds a wave's scratch size as 13 bits of KiB.
_MOST_SCRATCH = 8191 * 1024 // WAVE_SIZE
# The engine counts in 64 bits.
_MOST_WORK_ITEMS = 1 << 63
#: All of a packet's sizes come before its addresses.
_SHAPE_SIZE = DispatchPacket.kernel_object.offset


class _Shape(NamedTuple):
    """The sizes of a launch that is possible."""

    grid: Extent
    group: Extent
    lds: int
    scratch: int
    resident_groups: int


class Status(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    FAULTED = "faulted"
    #: Its queue was destroyed, or failed, first.
    CANCELLED = "cancelled"


@dataclass(slots=True)
class Origin:
    """Where a dispatch packet came from."""

    process: Process
    gpu: int
    queue_address: int
    packet_address: int
    dispatch_id: int


@dataclass(slots=True, eq=False)
class Dispatch:
    """One run of a kernel."""

    #: From 0, over all queues and processes. The runtime's own kernels have none.
    number: int | None
    kernel: Kernel
    origin: Origin
    execution: Execution
    start_ns: int
    end_ns: int = 0
    status: Status = Status.RUNNING
    #: In timing mode, once it has finished.
    timing: KernelTiming | None = None
    #: The framework's operator that launched it, if any.
    operator: str = ""
    treatment: Treatment = Treatment.FUNCTIONAL
    #: For a sampled kernel, by how much its cycles may be off.
    cycles_error: int | None = None


class Dispatcher:
    """Shares one runner among all queues of all GPUs."""

    def __init__(
        self, gpus: Sequence[GpuConfig], runner: Runner, clock: Clock, events: EventStream
    ) -> None:
        self._gpus = gpus
        self._shader_engines = [gpu.shader_engines for gpu in gpus]
        self._dies = [gpu.dies for gpu in gpus]
        self._runner = runner
        self._clock = clock
        self._events = events
        self.numbering = Numbering()
        #: Whether the kernel with a number, or one of the runtime's, may start yet.
        self.admits: Callable[[int | None], bool] = lambda number: True
        #: Nobody hears of kernels' starts and ends, as before the checkpoint of a restored run.
        self.muted = False
        #: Called once all have heard that a kernel has ended. It may raise `RunEnded`.
        self.after_end: Callable[[Dispatch], None] = lambda dispatch: None
        self._running: dict[Execution, Dispatch] = {}
        # These ended within `start`, and the interrupts that they sent are yet to be collected.
        self._brief: dict[Execution, Dispatch] = {}
        self._next_report = 0.0
        self._shape = lru_cache(maxsize=1024)(self._check_shape)

    @property
    def running(self) -> Collection[Dispatch]:
        return self._running.values()

    def ticket(self, process: Process, packet: DispatchPacket, submitted_ns: int) -> Ticket | None:
        """A place in the numbering. The runtime's kernels get none, nor does a wild address."""
        try:
            kernel = process.kernels.at(packet.kernel_object)
        except BadAddress:
            return None
        return None if kernel.belongs_to_runtime else self.numbering.ticket(submitted_ns)

    def start(self, packet: DispatchPacket, origin: Origin, number: int | None) -> Dispatch:
        """Start the packet's kernel, which may be over on return."""
        if not packet.kernel_object:
            raise Failure(Cause.BAD_CODE, "impossible launch: the kernel object is null")
        kernel = origin.process.kernels.at(packet.kernel_object)
        launch = self._launch(kernel, packet, origin)
        execution = self._runner.submit(Submission(launch, origin.gpu, kernel, number))
        dispatch = Dispatch(number, kernel, origin, execution, launch.start_ns)
        dispatch.operator = operator_of(packet, origin.process.space)
        if not self.muted:
            self._events.publish(KernelStarted(dispatch))
        if execution.done:
            self._brief[execution] = dispatch
            self._end(dispatch)
        else:
            self._running[execution] = dispatch
        return dispatch

    def collect(self) -> bool:
        """Take in what running kernels have to say, and return whether there was anything."""
        notices = self._runner.notices()
        for notice in notices:
            execution = notice.execution
            if isinstance(notice, Interrupt):
                if sender := self._running.get(execution) or self._brief.get(execution):
                    sender.origin.process.listener.interrupt(notice.payload)
            elif dispatch := self._running.pop(execution, None):
                self._end(dispatch)
        self._brief.clear()
        if self._running and (now := time.monotonic()) >= self._next_report:
            self._next_report = now + _SECONDS_BETWEEN_REPORTS
            self._events.publish(KernelsRunning(list(self._running.values())))
        return bool(notices)

    @contextmanager
    def holding(self, dispatches: Sequence[Dispatch]) -> Iterator[None]:
        """Meanwhile no wave of these kernels runs."""
        free = [it.execution for it in dispatches if not it.execution.paused]
        try:
            for execution in free:
                self._runner.pause(execution, True)
            yield
        finally:
            for execution in free:
                self._runner.pause(execution, False)

    def cancel(self, dispatch: Dispatch) -> None:
        """On return no wave of the kernel runs."""
        if self._running.pop(dispatch.execution, None):
            self._runner.cancel(dispatch.execution, dispatch.origin.gpu)
            self._end(dispatch, cancelled=True)

    def _launch(self, kernel: Kernel, packet: DispatchPacket, origin: Origin) -> Launch:
        gpu = self._gpus[origin.gpu]
        grid, group, lds, scratch, resident_groups = self._shape(
            origin.gpu, kernel, bytes(packet)[:_SHAPE_SIZE]
        )
        return Launch(
            target=TARGETS[gpu.target],
            space=origin.process.space,
            descriptor=kernel.descriptor,
            kernel_object=kernel.address,
            grid=grid,
            group=group,
            kernarg_address=packet.kernarg_address,
            packet_address=origin.packet_address,
            queue_address=origin.queue_address,
            dispatch_id=origin.dispatch_id,
            lds_size=lds,
            scratch_size=scratch,
            resident_groups=resident_groups,
            compute_units=gpu.cu.count,
            shader_engines=self._shader_engines[origin.gpu],
            dies=self._dies[origin.gpu],
            clock_mhz=gpu.cu.clock_mhz,
            start_ns=self._clock.now,
            lists_waves=self._events.wants(WavesRan),
        )

    def _check_shape(self, gpu: int, kernel: Kernel, start_of_packet: bytes) -> _Shape:
        packet = DispatchPacket.from_buffer_copy(start_of_packet.ljust(PACKET_SIZE, b"\0"))
        grid, group = _extents(kernel, packet)
        lds, scratch = packet.group_segment_size, packet.private_segment_size
        if scratch > _MOST_SCRATCH:
            reason = f"it needs {scratch} bytes of scratch, and a work-item gets {_MOST_SCRATCH}"
            raise _impossible(Cause.BAD_GROUP_MEMORY, kernel, reason)
        resident_groups = self._count_resident_groups(gpu, kernel, prod(group), lds)
        return _Shape(grid, group, lds, scratch, resident_groups)

    def _count_resident_groups(self, index: int, kernel: Kernel, size: int, lds: int) -> int:
        gpu = self._gpus[index]
        if not 1 <= size <= LARGEST_GROUP:
            reason = f"a work-group has 1 to {LARGEST_GROUP} work-items, not {size}"
            raise _impossible(Cause.BAD_GROUP_SIZE, kernel, reason)
        if lds > gpu.lds.size:
            reason = f"it needs {lds} bytes of LDS, and a compute unit has {gpu.lds.size}"
            raise _impossible(Cause.BAD_GROUP_MEMORY, kernel, reason)
        vgprs = kernel.descriptor.allocated_vgprs(gpu.target)
        sgprs = kernel.descriptor.allocated_sgprs()
        held = occupancy(gpu, group_size=size, vgprs=vgprs, sgprs=sgprs, lds=lds)
        if not held.groups_per_cu:
            reason = (
                f"a compute unit has too few {held.limiter} for {size} work-items "
                f"with {vgprs} VGPRs and {sgprs} SGPRs"
            )
            raise _impossible(Cause.BAD_REGISTERS, kernel, reason)
        return held.groups_per_cu * gpu.cu.count

    def _end(self, dispatch: Dispatch, *, cancelled: bool = False) -> None:
        execution = dispatch.execution
        times = self._runner.conclude(execution, dispatch.origin.gpu)
        dispatch.start_ns, dispatch.end_ns, dispatch.timing = times[:3]
        dispatch.treatment, dispatch.cycles_error = times.treatment, times.cycles_error
        if cancelled:
            dispatch.status = Status.CANCELLED
        else:
            dispatch.status = Status.FAULTED if execution.fault else Status.FINISHED
        if not self.muted:
            if dispatch.timing and dispatch.timing.waves is not None:
                self._events.publish(WavesRan(dispatch))
            self._events.publish(KernelEnded(dispatch))
        self.after_end(dispatch)


def _extents(kernel: Kernel, packet: DispatchPacket) -> tuple[Extent, Extent]:
    """The grid and the work-group. Programs often leave the unused dimensions at 0."""
    if not packet.dimensions:
        raise _impossible(Cause.BAD_DIMENSIONS, kernel, "a grid has 1 to 3 dimensions, not 0")
    least_y, least_z = int(packet.dimensions < 2), int(packet.dimensions < 3)
    grid = packet.grid_size_x, packet.grid_size_y or least_y, packet.grid_size_z or least_z
    group = (
        packet.workgroup_size_x,
        packet.workgroup_size_y or least_y,
        packet.workgroup_size_z or least_z,
    )
    if prod(grid) > _MOST_WORK_ITEMS:
        raise _impossible(Cause.UNSUPPORTED, kernel, f"a grid of {grid} would never end")
    return grid, group


def _impossible(cause: Cause, kernel: Kernel, reason: str) -> Failure:
    return Failure(cause, f"impossible launch of {kernel.name}: {reason}")
