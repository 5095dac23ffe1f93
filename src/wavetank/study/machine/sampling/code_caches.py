"""Foresees, without the model, where a launch will find its code.

Each instruction cache is taken to hold whole kernels, and to evict the one that ran longest ago.
"""

from collections import deque
from enum import Enum, auto

from wavetank.config import GpuConfig
from wavetank.device.kernels import Kernel
from wavetank.study.machine.history import code_of
from wavetank.study.machine.job import Job
from wavetank.timing.assembly import dies_of_units
from wavetank.timing.turns import take_turns


class Source(Enum):
    INSTRUCTION_CACHE = auto()
    L2 = auto()
    MEMORY = auto()


class CodeCaches:
    def __init__(self, gpu: GpuConfig) -> None:
        self._shared_by = gpu.instruction_cache.shared_by
        self._capacity = gpu.instruction_cache.size
        count = gpu.cu.count
        self._turns: list[deque[int]] = [deque() for _ in range(gpu.dies)]
        for unit, die in enumerate(dies_of_units(gpu)):
            self._turns[die].append(unit)
        #: The kernels in each cache, the oldest first.
        self._caches: list[dict[Kernel, None]] = [{} for _ in range(0, count, self._shared_by)]
        self._sizes: dict[Kernel, int] = {}
        self._in_l2: set[Kernel] = set()

    def launch(self, job: Job) -> Source:
        """The furthest place that any of its work-groups has to go to."""
        kernel, missed = job.submission.kernel, False
        for number in {it // self._shared_by for it in take_turns(self._turns, job.group_count)}:
            cache = self._caches[number]
            is_new = kernel not in cache
            missed |= is_new
            cache.pop(kernel, None)
            cache[kernel] = None
            while is_new and len(cache) > 1 and sum(map(self._size, cache)) > self._capacity:
                del cache[next(iter(cache))]
        if not missed:
            return Source.INSTRUCTION_CACHE
        source = Source.L2 if kernel in self._in_l2 else Source.MEMORY
        self._in_l2.add(kernel)
        return source

    def measure(self, job: Job) -> None:
        """After a launch, when the code that its waves reach is known."""
        if job.submission.kernel not in self._sizes:
            uses = code_of(job).uses()
            self._sizes[job.submission.kernel] = sum(use.end - use.start for use in uses)

    def empty_l2(self) -> None:
        self._in_l2.clear()

    def _size(self, kernel: Kernel) -> int:
        return self._sizes.get(kernel, 0)
