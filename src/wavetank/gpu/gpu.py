"""`Gpu`, which loads code, holds memory and launches kernels."""

from __future__ import annotations

import operator
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from wavetank.binary.fat_binary import Source, code_objects_for
from wavetank.checks.hangs.watchdog import Watchdog
from wavetank.config import load_gpu
from wavetank.device.aql_packets import ARGUMENT_PADDING
from wavetank.device.dispatcher import Dispatch
from wavetank.device.events import CodeLoaded
from wavetank.device.failures import Failure
from wavetank.device.machine import Machine
from wavetank.device.modes import MODES, create_machine
from wavetank.errors import UsageError
from wavetank.gpu.arguments import RUNTIME_SERVICES, ArgumentBlock
from wavetank.gpu.fault import GpuFault
from wavetank.gpu.geometry import Sizes, WorkItems, geometry
from wavetank.gpu.launcher import Launcher
from wavetank.gpu.memory import Buffer, Memory
from wavetank.gpu.module import Kernel, Module, element_type
from wavetank.gpu.packets import packet_for
from wavetank.gpu.watching import Watching

if TYPE_CHECKING:
    from wavetank.checks.findings import Finding
    from wavetank.gpu.checking import GpuChecks


@dataclass(frozen=True)
class Statistics:
    """What a launch took, as in the columns of `kernels.csv`."""

    wave_instructions: int
    host_seconds: float
    #: These two are None in functional mode, and `counters` is empty.
    cycles: int | None = None
    duration_ns: int | None = None
    counters: Mapping[str, int] = field(default_factory=dict, repr=False)


class Gpu:
    """A simulated GPU. `name` is `--gpu` and `settings` is `--set`.

    The other arguments are the options of `wavetank run` that have their names.
    """

    def __init__(
        self,
        name: str | os.PathLike[str] = "mi210",
        mode: str = "functional",
        threads: int | None = None,
        settings: Mapping[str, object] | None = None,
        *,
        check: str | Iterable[str] = (),
        suppressions: Iterable[str | os.PathLike[str]] = (),
        schedule_seed: int | None = None,
        timeout: float | None = None,
    ) -> None:
        check_simulation(mode, threads)
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise UsageError(f"timeout is a number of seconds above 0, not {timeout!r}")
        self._config = load_gpu(name, settings)
        self._memory = Memory(self._config.memory.capacity)
        self._checks: GpuChecks | None = None
        if check or schedule_seed is not None:
            from wavetank.gpu import checking

            if mode != "functional":
                raise UsageError("check and schedule_seed need functional mode")
            seed = None if schedule_seed is None else _count(schedule_seed, "schedule_seed")
            self._checks = checking.GpuChecks(check, suppressions, seed, self._memory)
            machine: Machine = self._checks.machine(self._config, threads)
        else:
            machine = create_machine([self._config], mode, threads)
        self._watching = Watching()
        Watchdog(machine, self._watching, timeout)
        self._machine = machine
        self._close = weakref.finalize(self, machine.close)
        self._launcher = Launcher(machine, self._memory)
        self._lock = threading.Lock()
        self._process_id = os.getpid()

    @property
    def target(self) -> str:
        """What to compile for, such as `gfx90a`."""
        return self._config.target

    @property
    def findings(self) -> list[Finding]:
        """What the checks have found so far, each once."""
        return self._checks.ledger.findings if self._checks else []

    def __repr__(self) -> str:
        return f"<Gpu {self._config.name} ({self.target})>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the worker threads. Arrays from `Buffer.numpy` stay valid."""
        with self._lock:
            self._close()

    def load(self, source: Source) -> Module:
        """Load a code object, a bundle, or a program or library that holds a fat binary."""
        if not isinstance(source, bytes | bytearray | memoryview | str | os.PathLike):
            raise UsageError(f"load takes a path or bytes, not {type(source).__name__}")
        with self._in_use():
            code_objects = code_objects_for(source, self.target)
            self._watching.loaded.extend(code_objects)
            for code in code_objects if self._checks else ():
                self._machine.events.publish(CodeLoaded(self._process_id, bytes(code.content)))
            module = Module(self._memory, code_objects)
        for kernel in module._initializers:
            self.launch(kernel, 1, 1)
        return module

    def allocate(self, shape: int | Sequence[int], dtype: DTypeLike = np.uint8) -> Buffer:
        """A buffer of zeros."""
        element = element_type(dtype)
        extents = shape if isinstance(shape, Sequence) else [shape]
        counts = [_count(extent, "a size") for extent in extents]
        size = prod(counts) * element.itemsize
        with self._in_use():
            block = self._memory.allocate(size, "device memory")
        return self._memory.buffer(block, 0, size, element, counts)

    def to_device(self, array: ArrayLike) -> Buffer:
        """A buffer that holds a copy of `array`, in C order."""
        array = np.asarray(array)
        buffer = self.allocate(array.shape, array.dtype)
        buffer.numpy()[...] = array
        return buffer

    def launch(
        self,
        kernel: Kernel,
        groups: Sizes | WorkItems,
        group_size: Sizes,
        *arguments: object,
        lds: int = 0,
    ) -> Statistics:
        """Run `kernel` to its end, with `lds` bytes of dynamic LDS for each work-group."""
        if not isinstance(kernel, Kernel) or kernel._memory is not self._memory:
            raise UsageError(f"{kernel!r} is not a kernel from a module that this Gpu loaded")
        shape = geometry(groups, group_size)
        with self._in_use(), self._memory.borrowing() as borrow:
            block = ArgumentBlock(kernel, _count(lds, "lds"))
            block.add_values(arguments, borrow)
            block.add_hidden(shape, self._launcher.queue_address)
            packet = packet_for(kernel, shape, block.lds_size, self._config.lds.size)
            padded = np.frombuffer(block.content + bytes(ARGUMENT_PADDING), np.uint8)
            packet.kernarg_address = borrow(padded, "kernel arguments")
            try:
                dispatch = self._launcher.run(packet)
            except Failure as failure:
                raise _exception_for(failure) from None
        return _statistics(dispatch)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        if os.getpid() != self._process_id:
            raise UsageError("a Gpu does not survive fork; make a new one in the child process")
        with self._lock:
            if not self._close.alive:
                raise UsageError("the Gpu is closed")
            yield


def check_simulation(mode: str, threads: int | None) -> None:
    if mode not in MODES:
        raise UsageError(f"there is no mode {mode!r}; the modes are {' and '.join(MODES)}")
    if threads is not None and _count(threads, "threads") == 0:
        raise UsageError("threads must be at least 1")


def _count(given: Any, what: str) -> int:
    if not isinstance(given, int | np.integer) or given < 0:
        raise UsageError(f"{what} is a whole number that is not negative, not {given!r}")
    return operator.index(given)


def _statistics(dispatch: Dispatch) -> Statistics:
    execution, timing = dispatch.execution, dispatch.timing
    timed = (timing.cycles, timing.duration_ns, timing.counters) if timing else ()
    return Statistics(execution.wave_instructions, execution.host_seconds, *timed)


def _exception_for(failure: Failure) -> Exception:
    if failure.fault is None:
        return UsageError(failure.report)
    report = failure.report
    if failure.address is not None and failure.address in RUNTIME_SERVICES:
        report += "\nprintf, assert, malloc and grid synchronisation need ROCm: use `wavetank run`"
    return GpuFault(report, failure.fault)
