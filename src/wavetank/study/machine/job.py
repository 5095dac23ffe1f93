"""A kernel that may be run in stages, which the dispatcher sees as one execution."""

import contextlib
import time
from collections.abc import Callable, Generator, Iterator
from ctypes import sizeof
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import TypeVar

from wavetank.device.aql_packets import ARGUMENT_PADDING, PACKET_SIZE, AmdQueue
from wavetank.device.runner import Submission, Times
from wavetank.engine.address_space import BadAddress, Mapping
from wavetank.engine.execution import Execution
from wavetank.engine.launch import Launch
from wavetank.engine.watch import Watch

_Result = TypeVar("_Result")
#: Work that yields whenever it has to wait, and is resumed at each of the device's turns.
Course = Generator[None, None, _Result]

_SMALLEST_GRANULE, _LARGEST_GRANULE, _GRANULES = 16 << 10, 512 << 10, 32
_LEAST_POINTER = 1 << 32


def coarse_granule(mapping: Mapping) -> int:
    """It depends on the mapping alone, so what a watch finds does not depend on threads."""
    part = 1 << max(mapping.size // _GRANULES, 1).bit_length() - 1
    return min(max(part, _SMALLEST_GRANULE), _LARGEST_GRANULE)


def arguments_size(launch: Launch) -> int:
    """Old and hand-written kernels give no size. Their arguments are then memory like any other."""
    descriptor = launch.descriptor
    preloaded = descriptor.kernarg_preload_spec_offset + descriptor.kernarg_preload_spec_length
    return int(max(descriptor.kernarg_size, 4 * preloaded))


class Job(Execution):
    """Its counts are those of its stages. It has no waves of its own."""

    def __init__(self, submission: Submission) -> None:
        self.submission = submission
        #: With the watch, once it has one.
        self.launch = submission.launch
        self.group_count = prod(self.launch.groups)
        self.done = self.waiting = self.paused = False
        self.fault = None
        self.wave_instructions = self.groups_finished = self.longest_wave = 0
        self.times = Times(self.launch.start_ns, self.launch.start_ns)
        #: It has interrupted the host; it has waited for something outside itself.
        self.has_called = self.has_stalled = False
        self._began = self._ended = time.perf_counter()

    @property
    def has_finished(self) -> bool:
        return self.groups_finished == self.group_count and not self.fault

    def watch(self, granule: Callable[[Mapping], int] = coarse_granule) -> Watch:
        """Have the stages to come watched. The granule is that of the first call."""
        if self.launch.watch:
            return self.launch.watch
        watch = Watch(self.launch.space, granule)
        for address, size in self.granted():
            watch.grant(address, size)
        self.launch = replace(self.launch, watch=watch)
        return watch

    def granted(self) -> Iterator[tuple[int, int]]:
        """What it may read unwatched, so that what the runtime puts beside that is left out."""
        launch = self.launch
        yield launch.packet_address, PACKET_SIZE
        yield launch.queue_address, sizeof(AmdQueue)
        if size := arguments_size(launch):
            yield launch.kernarg_address, size + ARGUMENT_PADDING

    def arguments(self) -> bytes:
        """Raises `BadAddress`."""
        launch = self.launch
        return launch.space.read(launch.kernarg_address, arguments_size(launch))

    @cached_property
    def pointers(self) -> tuple[int, ...]:
        """The arguments that are addresses of mapped memory."""
        find = self.launch.space.find
        with contextlib.suppress(BadAddress):
            arguments = self.arguments()
            words = memoryview(arguments)[: len(arguments) // 8 * 8].cast("Q")
            return tuple(word for word in words if word >= _LEAST_POINTER and find(word))
        return ()

    def follow(self, stage: Execution, earlier_instructions: int) -> None:
        self.wave_instructions = earlier_instructions + stage.wave_instructions
        self.groups_finished, self.waiting = stage.groups_finished, stage.waiting
        self.longest_wave = max(self.longest_wave, stage.longest_wave)
        self.fault = stage.fault
