"""What the model counts, declared once for the compiled code and for every report."""

from ctypes import Structure, c_uint8, c_uint16, c_uint32, c_uint64
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wavetank.config.occupancy import Occupancy
from wavetank.timing.instructions import Kind

#: Every cycle of a wave's life goes to exactly one of these, so they add up to `wave_cycles`.
WAVE_STATES = {
    "issue_cycles": "cycles in which a wave issued or executed an instruction",
    "stall_unit_cycles": "cycles that a wave waited for a unit that another wave was using",
    "stall_queue_cycles": "cycles that a wave waited for room in the queue of the L1 or the LDS",
    "stall_vector_memory_cycles": "cycles that a wave waited for vector memory accesses",
    "stall_lds_scalar_cycles": "cycles that a wave waited for the LDS or scalar memory",
    "stall_barrier_cycles": "cycles that a wave waited at a barrier",
    "stall_fetch_cycles": "cycles that a wave waited for instructions, after a branch or a miss",
    "stall_page_fault_cycles": "cycles that a wave waited for the driver to bring or map a page",
    "stall_idle_cycles": "cycles that a wave spent in s_nop or s_sleep",
    "stall_start_cycles": "cycles from taking a wave's slot to its first fetch",
}

#: A cache's accesses are counted apart from its hits and misses, and equal their sum.
CACHES = {
    "l1": "reads of a line in the vector L1",
    "scalar_cache": "reads of a line in the scalar cache",
    "instruction_cache": "fetches of a line from the instruction cache",
    "l2": "reads, writes and atomics in the L2",
    "l3": "reads and writes in the memory-side cache",
    "l1_tlb": "translations in a compute unit's TLB",
    "l2_tlb": "translations in a die's TLB",
}

#: These are the whole GPU's, and stand with the first compute unit that the kernel used.
PAGING_COUNTERS = {
    "page_faults": "page faults that the driver served for the kernel",
    "migrated_bytes": "bytes that those faults moved",
    "evicted_bytes": "bytes that were moved to the host to make room for them",
}

COUNTERS = {
    "groups": "work-groups that ended",
    "waves": "waves that ended",
    "wave_cycles": "cycles from start to end, summed over the waves",
    **WAVE_STATES,
    "valu_active_lanes": "active lanes, summed over vector ALU and matrix instructions",
    "valu_busy_cycles": "cycles that a SIMD's vector ALU was occupied",
    "matrix_busy_cycles": "cycles that a SIMD's matrix core was occupied",
    "flat_instructions": "FLAT, GLOBAL and SCRATCH instructions",
    "flat_lds_instructions": "FLAT instructions that reached the LDS",
    "lds_busy_cycles": "cycles that the LDS was occupied",
    "lds_bank_conflict_cycles": "cycles that the LDS lost to bank conflicts",
    "coalesced_requests": "requests for a line that vector memory instructions made",
    "l1_busy_cycles": "cycles that the vector L1 was occupied",
    **{
        f"{cache}_{outcome}": f"{what}{which}"
        for cache, what in CACHES.items()
        for outcome, which in (("accesses", ""), ("hits", " that hit"), ("misses", " that missed"))
    },
    "fabric_bytes": "bytes read and written between the L2 and the GPU's memory",
    "dram_read_bytes": "bytes read from DRAM",
    "dram_write_bytes": "bytes written to DRAM",
    "link_bytes": "bytes read and written over the link to the host or another GPU",
    "request_cycles": "cycles in the L2 and beyond, summed over the requests of the vector L1",
    "request_l2_cycles": "of those, cycles in the queue of a bank of the L2",
    "request_fabric_cycles": "of those, cycles in a queue of the fabric or the memory-side cache",
    "request_dram_cycles": "of those, cycles in the queue of a channel of DRAM",
    "request_atomic_cycles": "of those, cycles that atomics spent in any queue",
    "request_link_cycles": "of those, all cycles of the requests that crossed the link",
    **PAGING_COUNTERS,
    "custom": "the sum of the user's own counter",
}

BUCKETS = 32

#: For each distribution, its description and the width of a bucket. The last bucket has no end.
DISTRIBUTIONS = {
    "load_latency": ("cycles from a vector load's issue to its last data", 128),
    "store_latency": ("cycles from a vector store's or atomic's issue to its completion", 128),
    "requests": ("lines that one vector memory instruction asked for", 4),
    "lds_conflicts": ("cycles that one LDS instruction lost to bank conflicts", 2),
}


class Distribution(Structure):
    _fields_ = (
        ("samples", c_uint64),
        ("total", c_uint64),
        ("squares", c_uint64),
        # The complement of the least sample, so that zeroed memory is an empty distribution.
        ("inverted_least", c_uint64),
        ("most", c_uint64),
        ("buckets", c_uint64 * BUCKETS),
    )


class Counters(Structure):
    """What one kernel did on one compute unit."""

    _fields_ = (
        *((name, c_uint64) for name in COUNTERS),
        ("instructions", c_uint64 * len(Kind)),
        *((name, Distribution) for name in DISTRIBUTIONS),
    )


#: The states that are charged to instructions. A wait is charged to the access that it is for.
CHARGED_STATES = tuple(state for state in WAVE_STATES if state != "stall_start_cycles")

#: What is counted for each instruction. But for the first, they add up to a kernel's counters.
SITE_COUNTERS = (
    *("active_lanes", "executions"),
    *CHARGED_STATES,
    *("coalesced_requests", "lds_bank_conflict_cycles", "l1_misses", "l2_misses", "link_bytes"),
)


class Site(Structure):
    """What the instruction at one address did in a kernel, over all waves.

    Misses in the L2 and bytes over the link are those of vector memory alone.
    """

    _fields_ = (*((name, c_uint64) for name in SITE_COUNTERS), ("address", c_uint64))


class WaveLife(Structure):
    """Where a wave ran, and from which cycle to which."""

    _fields_ = (
        ("start", c_uint64),
        ("end", c_uint64),
        ("group", c_uint32),
        ("compute_unit", c_uint16),
        ("simd", c_uint8),
        ("slot", c_uint8),
    )


@dataclass(frozen=True)
class KernelTiming:
    """How long a kernel took, and why."""

    #: The profiler's timestamps, with the command processor's overheads between them.
    start_ns: int
    end_ns: int
    cycles: int
    occupancy: Occupancy
    #: A structured array with the fields of `Counters`, and a row for each compute unit.
    by_compute_unit: NDArray[np.void]
    #: Hits and misses for each die and bank of the L2, with the shape (dies, banks, 2).
    by_l2_bank: NDArray[np.uint64]
    #: A row with the fields of `Site` for each instruction that ran, in no particular order.
    by_instruction: NDArray[np.void] | None = None
    #: On request, a row with the fields of `WaveLife` for each wave.
    waves: NDArray[np.void] | None = None

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns

    @property
    def counters(self) -> dict[str, int]:
        """Each of `COUNTERS`, summed over the GPU."""
        return {name: int(self.by_compute_unit[name].sum()) for name in COUNTERS}

    @property
    def instructions(self) -> dict[Kind, int]:
        totals = self.by_compute_unit["instructions"].sum(axis=0)
        return {kind: int(totals[kind]) for kind in Kind}
