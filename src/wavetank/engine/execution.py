"""A launch that has been submitted, and the memory that its waves live in."""

import mmap
import time
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from wavetank.engine.address_space import BadAddress
from wavetank.engine.faults import Fault, FaultKind
from wavetank.engine.launch import Launch
from wavetank.engine.native import address_of, sparse_memory
from wavetank.engine.plan import new_dispatch, set_user_sgprs
from wavetank.engine.program import Program

#: An arena is kept for another launch unless waves were spread over more of it than this.
_REUSE_LIMIT = 64 << 20
_SMALLEST_ARENA = 64 << 20
_KEPT_ARENAS = 4


@dataclass(slots=True)
class Slice:
    """What one thread did in one visit to a launch."""

    out_of_budget: bool
    fault: Fault | None
    wave_instructions: int
    groups_finished: int
    longest_wave: int
    #: The last work-group that it ran was waiting for something outside itself.
    waiting: bool


class Arena(NamedTuple):
    memory: mmap.mmap
    address: int


class Execution:
    """Its counts grow while it runs, and are final once it is `done`."""

    def __init__(self, launch: Launch, program: Program) -> None:
        self.launch = launch
        self.done = False
        self.fault: Fault | None = None
        self.wave_instructions = 0
        self.groups_finished = launch.part.start if launch.part else 0
        #: Whether a work-group was waiting for something outside itself, when last seen.
        self.waiting = False
        #: The longest time that a wave took, in instructions.
        self.longest_wave = 0
        self.program = program
        self.dispatch = new_dispatch(launch)
        self.arena: Arena | None = None
        #: How many threads are in it, and whether one more might find work.
        self.workers, self.has_work = 0, True
        self.most_workers = 1
        #: The slices so far; and the seed that varies the length of its waves' turns.
        self.slices = self.random = 0
        #: No thread takes it up.
        self.paused = False
        self._began = self._ended = time.perf_counter()
        plan = self.dispatch.plan
        plan.program = program.id
        self.group_count: int = plan.group_count
        try:
            set_user_sgprs(plan, launch)
        except BadAddress as error:
            self.fault = Fault(FaultKind.MEMORY, (0, 0, 0), 0, None, plan.entry, "", error.address)
            self.dispatch.stopped = 1

    @property
    def host_seconds(self) -> float:
        return (self._ended if self.done else time.perf_counter()) - self._began

    @property
    def is_over(self) -> bool:
        """Whether no wave runs, and none will again."""
        return not self.workers and (
            self.groups_finished == self.group_count or bool(self.dispatch.stopped)
        )

    def add(self, slice: Slice) -> None:
        self.fault = self.fault or slice.fault
        self.wave_instructions += slice.wave_instructions
        self.groups_finished += slice.groups_finished
        self.slices += 1
        self.waiting, self.has_work = slice.waiting, slice.out_of_budget
        self.longest_wave = max(self.longest_wave, slice.longest_wave)

    def conclude(self) -> None:
        self._ended = time.perf_counter()
        self.done = True


@dataclass(frozen=True)
class Finished:
    execution: Execution


@dataclass(frozen=True)
class Interrupt:
    """A wave's s_sendmsg to the host."""

    execution: Execution
    payload: int


Notice = Finished | Interrupt


class Arenas:
    """Sparse memory for work-groups. Fresh pages would cost more than a small kernel does."""

    def __init__(self) -> None:
        self._free: deque[Arena] = deque(maxlen=_KEPT_ARENAS)

    def take(self, size: int) -> Arena:
        for arena in self._free:
            if len(arena.memory) >= size:
                self._free.remove(arena)
                return arena
        memory = sparse_memory(max(size, _SMALLEST_ARENA))
        return Arena(memory, address_of(memory))

    def give_back(self, arena: Arena, used: int) -> None:
        if used <= _REUSE_LIMIT:
            self._free.appendleft(arena)
