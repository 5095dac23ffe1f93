"""Times a few launches of each kind of kernel, and estimates the others from them.

Launches are of one kind if they have the same kernel and sizes, follow the same kernel, and either
all or none bring something new: a kernel or a pointer that no launch has had before, which is
likely to miss in the caches. They must also agree in where they find their arguments and code.
"""

import math
import statistics
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from wavetank.config import GpuConfig
from wavetank.device.runner import Times, Treatment
from wavetank.engine.address_space import AddressSpace
from wavetank.study.machine.history import History, constants_of
from wavetank.study.machine.job import Course, Job
from wavetank.study.machine.sampling.code_caches import CodeCaches
from wavetank.study.machine.sampling.extrapolation import extend_grid, scaled
from wavetank.study.machine.stages import Stages
from wavetank.timing.gpu import KernelTiming, TimedGpu
from wavetank.timing.warmth import Footprint

#: Beyond the first of each kind, launches are timed while the instructions in the model stay below
#: this, and one for each so many in all.
_ALLOWANCE, _ALLOWANCE_SHARE = 200_000, 200
#: Launches whose instructions differ by less than the first are alike. If they differ by more than
#: the second from all samples, the next such launch is timed whatever it costs.
_ALIKE, _UNLIKE = 0.02, 0.25
#: The relative error that is assumed of an estimate from a single sample.
_LONE_ERROR = 0.03
#: A part of a grid fills the GPU so many times, is one in so many work-groups at the least, and
#: fills so many times each cache that the whole overflows.
_PART_FILLS, _PART_SHARE, _PART_CACHES = 8, 100, 3
#: The whole is timed unless it is so many times the part.
_LEAST_SAVING = 3
_MOST_REMEMBERED = 1 << 16


class _Sample(NamedTuple):
    pointers: Hashable
    instructions: int
    timing: KernelTiming
    #: Its own relative error, if only a part was timed.
    error: float


class _Estimate(NamedTuple):
    timing: KernelTiming
    error: int
    #: The relative distance in instructions to the nearest sample.
    distance: float


@dataclass
class _Kind:
    samples: list[_Sample] = field(default_factory=list)
    launches: int = 0
    next_sample: int = 0
    #: The pointers of launches that were unlike every sample.
    unlike: set[Hashable] = field(default_factory=set)
    estimates: dict[tuple[Hashable, int], _Estimate] = field(default_factory=dict)


class Classified(NamedTuple):
    kind: _Kind
    pointers: Hashable


class Sampler:
    def __init__(self, configs: Sequence[GpuConfig], stages: Stages) -> None:
        self._configs, self._stages = configs, stages
        self._kinds: dict[Hashable, _Kind] = {}
        self._previous: dict[Hashable, Hashable] = {}
        self._histories: WeakKeyDictionary[AddressSpace, History] = WeakKeyDictionary()
        self._code_caches = list(map(CodeCaches, configs))
        self._seen: set[Hashable] = set()
        self._instructions = self._timed_instructions = 0

    def classify(self, job: Job) -> tuple[Classified, bool]:
        """The launch's kind, and whether it is to be timed."""
        launch, kernel, pointers = job.launch, job.submission.kernel, job.pointers
        shape = kernel, launch.grid, launch.group, launch.lds_size
        queue = job.submission.gpu, launch.queue_address
        is_new = kernel not in self._seen or not self._seen.issuperset(pointers)
        if len(self._seen) < _MOST_REMEMBERED:
            self._seen.update((kernel, *pointers))
        code = self._code_caches[job.submission.gpu].launch(job)
        key = shape, self._previous.get(queue), is_new, self._cached_constants(job), code
        self._previous[queue] = shape
        kind = self._kinds.get(key) or self._kinds.setdefault(key, _Kind())
        kind.launches += 1
        return Classified(kind, pointers), self._wants(kind, pointers)

    def part_to_time(self, job: Job) -> range | None:
        resident, count = job.launch.resident_groups, job.group_count
        config, find = self._configs[job.submission.gpu], job.launch.space.find
        data = sum(it.size for it in {find(pointer) for pointer in job.pointers} if it)
        caches = [it for it in (config.l2.size * config.dies, config.l3.size) if it < data]
        to_fill_caches = count * _PART_CACHES * max(caches, default=0) // max(data, 1)
        part = max(_PART_FILLS * resident, count // _PART_SHARE, to_fill_caches)
        return range(part) if part <= count // _LEAST_SAVING else None

    def note_launch(self, job: Job, footprint: Footprint | None) -> None:
        self._history(job.launch.space).add_launch(job, footprint)
        self._code_caches[job.submission.gpu].measure(job)

    def note_transfer(self, gpu: int, space: AddressSpace, address: int, size: int) -> None:
        self._history(space).add_transfer(address, size)
        self._code_caches[gpu].empty_l2()

    def time_part(self, job: Job, model: TimedGpu, part: range) -> Course[None]:
        """Time the first work-groups, run the rest functionally, and extrapolate."""
        progress: list[tuple[int, int]] = []
        timing = yield from self._stages.in_model(job, model, part, progress)
        if timing is None:
            return
        timed = job.wave_instructions
        self._timed_instructions += timed
        yield from self._stages.functionally(job, range(part.stop, job.group_count))
        if not job.fault:
            config = self._configs[job.submission.gpu]
            whole, error = extend_grid(config, timing, progress, timed, job.wave_instructions)
            job.times = Times(whole.start_ns, whole.end_ns, whole, Treatment.SAMPLED, error)

    def learn(self, job: Job, classified: Classified) -> None:
        kind, pointers = classified
        self._instructions += job.wave_instructions
        if timing := job.times.timing:
            if job.times.treatment is Treatment.TIMING:
                self._timed_instructions += job.wave_instructions
            error = (job.times.cycles_error or 0) / max(timing.cycles, 1)
            # What only a trace of this launch needs is dropped.
            plain = scaled(timing, timing.start_ns, timing.cycles, 1.0)
            kind.samples.append(_Sample(pointers, job.wave_instructions, plain, error))
            kind.unlike.discard(pointers)
            kind.estimates.clear()
            kind.next_sample = 2 * kind.launches

    def estimate(self, job: Job, classified: Classified) -> None:
        """Give a launch that has run functionally its times."""
        (kind, pointers), instructions = classified, job.wave_instructions
        self._instructions += instructions
        if job.fault or job.has_stalled or job.has_called:
            # Its instructions tell how long it waited here, and not how long it would take.
            instructions = kind.samples[-1].instructions
        if (pointers, instructions) not in kind.estimates:
            if len(kind.estimates) == len(kind.samples) * 64:
                kind.estimates.clear()
            config = self._configs[job.submission.gpu]
            made = _estimate(config, kind.samples, pointers, instructions)
            kind.estimates[pointers, instructions] = made
        timing, error, distance = kind.estimates[pointers, instructions]
        if distance > _UNLIKE:
            kind.unlike.add(pointers)
        if not job.fault:
            timing = scaled(timing, job.launch.start_ns, timing.cycles, 1.0)
            job.times = Times(timing.start_ns, timing.end_ns, timing, Treatment.SAMPLED, error)

    def _history(self, space: AddressSpace) -> History:
        """Of all the launches and transfers."""
        return self._histories.get(space) or self._histories.setdefault(space, History(space))

    def _cached_constants(self, job: Job) -> tuple[bool, ...]:
        """A short kernel feels a miss on these. Those beyond the link always miss."""
        history, gpu = self._history(job.launch.space), job.submission.gpu
        config = self._configs[gpu]
        homes = (gpu, None) if config.memory.integrated else (gpu,)
        near = (it for it in constants_of(job.launch) if it.place.home in homes)
        return tuple(history.is_cached(it, config.l2.size) for it in near)

    def _wants(self, kind: _Kind, pointers: Hashable) -> bool:
        if not kind.samples or pointers in kind.unlike:
            return True
        allowed = _ALLOWANCE + self._instructions // _ALLOWANCE_SHARE
        if self._timed_instructions + kind.samples[-1].instructions > allowed:
            return False
        return kind.launches >= kind.next_sample


def _estimate(
    config: GpuConfig, samples: Sequence[_Sample], pointers: Hashable, instructions: int
) -> _Estimate:
    def distance(sample: _Sample) -> float:
        return abs(instructions - sample.instructions) / max(instructions, sample.instructions, 1)

    nearest = min(map(distance, samples))
    alike = [sample for sample in samples if distance(sample) <= nearest + _ALIKE]
    basis = [sample for sample in alike if sample.pointers == pointers] or alike
    fixed = (config.command.start_ns + config.command.end_ns) * config.cu.clock_mhz // 1000

    def cycles_by(sample: _Sample) -> float:
        ratio = instructions / max(sample.instructions, 1)
        return fixed + max(sample.timing.cycles - fixed, 0) * ratio

    cycles = statistics.fmean(map(cycles_by, basis))
    spread = statistics.stdev(map(cycles_by, alike)) / cycles if len(alike) > 1 else _LONE_ERROR
    error = math.hypot(spread, nearest / 2, max(sample.error for sample in basis))
    typical = min(basis, key=lambda sample: abs(cycles_by(sample) - cycles))
    ratio = instructions / max(typical.instructions, 1)
    timing = scaled(typical.timing, 0, round(cycles), ratio)
    return _Estimate(timing, math.ceil(error * cycles), nearest)
