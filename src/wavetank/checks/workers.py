"""A thread's state for the checks, and the way from their compiled code back into Python."""

import ctypes
from bisect import bisect_right
from collections.abc import Callable
from ctypes import CFUNCTYPE, addressof, c_uint32, c_uint64, c_void_p, memmove, memset, sizeof

from wavetank.checks.options import Checking
from wavetank.checks.routines.scene import routine_table
from wavetank.checks.sites import Sites
from wavetank.checks.state import KNOWN_RANGES, Range, Sighting, WorkerShadow
from wavetank.checks.work import Work
from wavetank.engine.native import address_of, sparse_memory


class CheckWorker:
    def __init__(self, checking: Checking, sites: Sites) -> None:
        self._memory = sparse_memory(sizeof(WorkerShadow))
        self.address = address_of(self._memory)
        self.state = state = WorkerShadow.from_address(self.address)
        self.work: Work
        #: An exception cannot pass through compiled code, so it waits here.
        self.error: BaseException | None = None
        self._versions: tuple[int, int] | None = None
        self._starts: list[int] = []
        self._kept: list[object] = []
        self._unknown = Range(0, 1 << 63)
        self._callbacks = {
            "resolve": CFUNCTYPE(c_uint64, c_uint64)(self._guarded(self._resolve)),
            "compile_taint": CFUNCTYPE(c_uint64, c_uint32)(self._guarded(sites.compile_taint)),
            "sched_yield": ctypes.CDLL(None).sched_yield,
        }
        for name, function in self._callbacks.items():
            setattr(state, name, ctypes.cast(function, c_void_p))
        table = routine_table(checking)
        state.routines[: len(table)] = table
        state.sites = sites.address

    def take_up(self, work: Work) -> None:
        assert work.shadow and work.space
        self.work, self.state.launch = work, addressof(work.shadow)
        versions = work.space.epoch.version, work.subject.allocations.version
        if versions != self._versions:
            self._versions = versions
            self._kept.clear()
            self._forget_ranges()

    def take_sightings(self) -> list[Sighting]:
        state = self.state
        if not state.sighting_count:
            return []
        found = [state.sightings[slot] for slot in state.sighted[: state.sighting_count]]
        copies = [Sighting.from_buffer_copy(sighting) for sighting in found]
        for sighting in found:
            memset(addressof(sighting), 0, sizeof(Sighting))
        state.sighting_count = 0
        return copies

    def _forget_ranges(self) -> None:
        self._starts.clear()
        self.state.range_count = 0
        memset(self.address + WorkerShadow.cached.offset, 0, WorkerShadow.cached.size)

    def _guarded(self, function: Callable[[int], int | None]) -> Callable[[int], int]:
        def call(argument: int) -> int:
            try:
                return function(argument) or 0
            except BaseException as error:
                self.error = error
                return addressof(self._unknown)

        return call

    def _resolve(self, address: int) -> int:
        assert self.work.space
        range, kept = self.work.subject.allocations.range_at(self.work.space, address)
        self._kept += kept
        if len(self._starts) == KNOWN_RANGES:
            self._forget_ranges()
        index = bisect_right(self._starts, range.start)
        place = self.address + WorkerShadow.ranges.offset + index * sizeof(Range)
        memmove(place + sizeof(Range), place, (len(self._starts) - index) * sizeof(Range))
        memmove(place, addressof(range), sizeof(Range))
        self._starts.insert(index, range.start)
        self.state.range_count = len(self._starts)
        return int(place)
