"""The counters that a trace has for each kernel. One with AMD's name has AMD's meaning."""

import functools
import itertools
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.arithmetic import divide_up
from wavetank.config import GpuConfig
from wavetank.isa.targets import WAVE_SIZE
from wavetank.results.trace.records import Work
from wavetank.timing.counters import Counters
from wavetank.timing.instructions import (
    ALU_KINDS,
    MATRIX_KINDS,
    SCALAR_MEMORY_KINDS,
    VECTOR_MEMORY_KINDS,
    Kind,
)

Values = NDArray[np.float64]
_TOTALS = np.dtype(Counters)


class _Timed:
    """The model's counters of some kernels, each as an array."""

    def __init__(self, kernels: Sequence[Work], gpu: GpuConfig) -> None:
        content = b"".join(work.totals for work in kernels)
        self._totals: Any = np.frombuffer(content, _TOTALS)
        self.cycles = np.array([work.cycles for work in kernels], float)
        self.unit_cycles = self.cycles * gpu.cu.count
        self.simd_cycles = self.unit_cycles * gpu.cu.simds
        self.valu = self.count(*ALU_KINDS, *MATRIX_KINDS)

    def __getitem__(self, name: str) -> Any:
        return self._totals[name].astype(float)

    def count(self, *kinds: Kind) -> Any:
        return self._totals["instructions"][:, kinds].sum(axis=1, dtype=float)


class Counter(NamedTuple):
    name: str
    meaning: str
    is_whole: bool
    #: None for the two that functional mode has too.
    formula: Callable[[_Timed], Any] | None


COUNTERS = (
    Counter("Wavefronts", "waves", True, None),
    Counter("SQ_INSTS", "instructions, counted once for each wave", True, None),
    Counter("VALUInsts", "vector ALU instructions for each wave", False,
            lambda it: it.valu / it["waves"]),
    Counter("SALUInsts", "scalar ALU instructions for each wave", False,
            lambda it: it.count(Kind.SCALAR) / it["waves"]),
    Counter("SFetchInsts", "scalar memory instructions for each wave", False,
            lambda it: it.count(*SCALAR_MEMORY_KINDS) / it["waves"]),
    Counter("LDSInsts", "LDS instructions for each wave, without FLAT", False,
            lambda it: it.count(Kind.LDS) / it["waves"]),
    Counter("SQ_INSTS_VMEM", "vector memory instructions", True,
            lambda it: it.count(*VECTOR_MEMORY_KINDS)),
    Counter("VALUUtilization", "percentage of lanes that are active in vector instructions", False,
            lambda it: 100 * it["valu_active_lanes"] / (WAVE_SIZE * it.valu)),
    Counter("VALUBusy", "percentage of the kernel's time that the vector ALUs work", False,
            lambda it: 100 * it["valu_busy_cycles"] / it.simd_cycles),
    Counter("LDSBankConflict", "percentage of its time that the LDS loses to bank conflicts", False,
            lambda it: 100 * it["lds_bank_conflict_cycles"] / it.unit_cycles),
    Counter("CacheHit", "percentage of reads, writes and atomics that hit in the L2", False,
            lambda it: 100 * it["l2_hits"] / it["l2_accesses"]),
    Counter("dram_read_bytes", "bytes read from DRAM", True, lambda it: it["dram_read_bytes"]),
    Counter("dram_write_bytes", "bytes written to DRAM", True, lambda it: it["dram_write_bytes"]),
)  # fmt: skip


def counters_of(kernels: Sequence[Work], gpu: GpuConfig) -> Values:
    """A row for each of `COUNTERS`, with NaN where a kernel has no such counter."""
    values = np.full((len(COUNTERS), len(kernels)), np.nan)
    values[0] = [_waves(*it.shape[:2]) for it in kernels]
    values[1] = [work.instructions for work in kernels]
    if places := [place for place, work in enumerate(kernels) if work.totals]:
        timed = _Timed([kernels[place] for place in places], gpu)
        with np.errstate(invalid="ignore", divide="ignore"):
            for row, counter in zip(values, COUNTERS, strict=True):
                if counter.formula:
                    row[places] = counter.formula(timed)
    return values


@functools.lru_cache(maxsize=4096)
def _waves(grid: tuple[int, ...], group: tuple[int, ...]) -> int:
    """The last group along each axis may be cut short."""
    axes = (
        ((whole // size, size), (1, whole % size)) for whole, size in zip(grid, group, strict=True)
    )
    return sum(
        prod(count for count, _ in kind) * divide_up(prod(size for _, size in kind), WAVE_SIZE)
        for kind in itertools.product(*axes)
    )
