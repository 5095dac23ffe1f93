"""The memory in which the model notes a running kernel's counts, instructions and waves."""

import ctypes
import mmap
import weakref
from collections import deque
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from wavetank.config import GpuConfig
from wavetank.engine.native import address_of, sparse_memory
from wavetank.timing.assembly import wave_slots
from wavetank.timing.counters import Counters, Site, WaveLife
from wavetank.timing.state import SITES, WAVES_IN_A_LIST, Kernel

_COUNTERS, _SITE, _WAVE_LIFE = np.dtype(Counters), np.dtype(Site), np.dtype(WaveLife)
_WORD = ctypes.sizeof(ctypes.c_uint64)
_EXECUTIONS, _ISSUE_CYCLES = Site.executions.offset // _WORD, Site.issue_cycles.offset // _WORD
_WAVES = Counters.waves.offset // _WORD
#: Totals over kernels are added up in batches, whose counters then fall free together.
_MOST_SPARE = 128


class CounterTable:
    """A kernel's counters for each compute unit.

    Clearing them all would take as long as a small kernel does. So their memory is used again once
    nobody holds them, and only the rows that were in use are cleared.
    """

    def __init__(self, kernel: Kernel, gpu: GpuConfig) -> None:
        self._kernel, self._shape = kernel, (gpu.cu.count, _COUNTERS.itemsize // _WORD)
        self._recorded = np.zeros(self._shape, np.uint64)
        kernel.recorder.counters = self._recorded.ctypes.data
        self._spare: deque[tuple[NDArray[np.uint64], NDArray[np.intp]]] = deque(maxlen=_MOST_SPARE)
        self._is_clear = True

    def clear(self) -> None:
        if not self._is_clear:
            self._recorded[:] = 0
        if self._spare:
            self._rows, used = self._spare.pop()
            # The write-back at a kernel's end is counted with the first unit, used or not.
            self._rows[used] = self._rows[0] = 0
        else:
            self._rows = np.zeros(self._shape, np.uint64)
        self._kernel.counters, self._is_clear = self._rows.ctypes.data, False

    def take(self, whole_gpu: Mapping[str, int]) -> NDArray[np.void]:
        """The counts that are the whole GPU's stand with the first unit that was used."""
        rows, used = self._rows, self._rows[:, _WAVES].nonzero()[0]
        rows[used] += self._recorded[used]
        self._recorded[used], self._is_clear = 0, True
        counters = np.frombuffer(rows.data, _COUNTERS)
        for name, value in whole_gpu.items():
            counters[name][used[:1]] = value
        weakref.finalize(counters, self._spare.append, (rows, used))
        return counters


class SiteTable:
    """The model and the recorder each have one. Only the pages for code that runs are touched."""

    def __init__(self, kernel: Kernel) -> None:
        self._recorder = recorder = kernel.recorder
        self._memories = [sparse_memory(SITES * _SITE.itemsize) for _ in range(2)]
        used = sparse_memory(SITES * 4)
        kernel.sites, recorder.sites = map(address_of, self._memories)
        recorder.used_sites = address_of(used)
        self._tables = [np.frombuffer(it, np.uint64).reshape(SITES, -1) for it in self._memories]
        self._used = np.frombuffer(used, np.uint32)
        self._is_clear = True

    def clear(self) -> None:
        """Nobody takes the sites of a kernel that was stopped."""
        if not self._is_clear:
            for memory in self._memories:
                memory.madvise(mmap.MADV_DONTNEED)
        self._recorder.used_site_count, self._is_clear = 0, False

    def take(self) -> NDArray[np.void]:
        used = self._used[: self._recorder.used_site_count].astype(np.intp)
        timed, recorded = self._tables
        rows: NDArray[np.uint64] = timed.take(used, axis=0) + recorded.take(used, axis=0)
        timed[used] = recorded[used] = 0
        self._is_clear = True
        rows[:, _ISSUE_CYCLES] *= rows[:, _EXECUTIONS]
        return rows.view(_SITE).ravel()


class WaveList:
    def __init__(self, kernel: Kernel, gpu: GpuConfig) -> None:
        self._kernel = kernel
        # The model ends its step first. In that, each slot's wave may end, and those of new groups.
        self._size = WAVES_IN_A_LIST + 16 * wave_slots(gpu)
        self._rows = np.empty(0, _WAVE_LIFE)
        self._parts: list[NDArray[np.void]] = []

    def clear(self, *, wanted: bool) -> None:
        if wanted and not len(self._rows):
            self._rows = np.empty(self._size, _WAVE_LIFE)
        self._kernel.wave_list = self._rows.ctypes.data if wanted else None
        self._kernel.listed_waves, self._parts = 0, []

    def make_room(self) -> None:
        if count := self._kernel.listed_waves:
            self._parts.append(self._rows[:count].copy())
            self._kernel.listed_waves = 0

    def take(self) -> NDArray[np.void] | None:
        self.make_room()
        return np.concatenate(self._parts) if self._parts else None
