"""The memory in which the model notes a running kernel's instructions and waves."""

import ctypes
import mmap

import numpy as np
from numpy.typing import NDArray

from wavetank.config import GpuConfig
from wavetank.engine.native import address_of, sparse_memory
from wavetank.timing.assembly import wave_slots
from wavetank.timing.counters import Site, WaveLife
from wavetank.timing.state import SITES, WAVES_IN_A_LIST, Kernel

_SITE, _WAVE_LIFE = np.dtype(Site), np.dtype(WaveLife)
_WORD = ctypes.sizeof(ctypes.c_uint64)
_EXECUTIONS, _ISSUE_CYCLES = Site.executions.offset // _WORD, Site.issue_cycles.offset // _WORD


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
