"""The columns of `kernels.csv` that the timing model fills."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from wavetank.config import GpuConfig
from wavetank.isa.targets import TARGETS
from wavetank.results.totals import Totals
from wavetank.timing.counters import COUNTERS, KernelTiming
from wavetank.timing.instructions import (
    ALU_KINDS,
    MATRIX_KINDS,
    SCALAR_MEMORY_KINDS,
    VECTOR_MEMORY_KINDS,
    Kind,
)
from wavetank.timing.policies import counter_name


class Column(NamedTuple):
    name: str
    meaning: str
    cell: Callable[[KernelTiming, Totals], object]


def _mix(name: str, meaning: str, *kinds: Kind) -> Column:
    return Column(f"{name}_instructions", meaning, lambda _, totals: totals.instructions(kinds))


def _counter(counter: str) -> Column:
    return Column(counter, COUNTERS[counter], lambda _, totals: totals[counter])


_OCCUPANCY = (
    Column(
        "occupancy_groups",
        "work-groups that a compute unit can hold",
        lambda timing, _: timing.occupancy.groups_per_cu,
    ),
    Column(
        "occupancy_waves",
        "waves that a compute unit can hold",
        lambda timing, _: timing.occupancy.waves_per_cu,
    ),
    Column(
        "occupancy_limiter",
        "why it holds no more: `wave slots`, `VGPRs`, `SGPRs`, `LDS` or `barriers`",
        lambda timing, _: timing.occupancy.limiter,
    ),
    Column(
        "achieved_waves",
        "waves in a compute unit, averaged over all units and the kernel's `cycles`",
        lambda timing, totals: (
            f"{totals['wave_cycles'] / max(timing.cycles, 1) / len(timing.by_compute_unit):.6f}"
        ),
    ),
)

_MIX = (
    _mix("valu", "vector ALU, with matrix: SQ_INSTS_VALU", *ALU_KINDS, *MATRIX_KINDS),
    _mix("matrix", "matrix: SQ_INSTS_MFMA", *MATRIX_KINDS),
    _mix("salu", "scalar ALU, without branches and waits: SQ_INSTS_SALU", Kind.SCALAR),
    _mix("smem", "scalar memory: SQ_INSTS_SMEM", *SCALAR_MEMORY_KINDS),
    _mix("vmem", "vector memory, with FLAT: SQ_INSTS_VMEM", *VECTOR_MEMORY_KINDS),
    _mix("vmem_read", "loads among those: SQ_INSTS_VMEM_RD", Kind.VECTOR_LOAD),
    _mix("vmem_write", "stores among those: SQ_INSTS_VMEM_WR", Kind.VECTOR_STORE),
    _mix("vmem_atomic", "atomics among those, which the two above leave out", Kind.VECTOR_ATOMIC),
    Column(
        "lds_instructions",
        "LDS, with FLAT that reached it: SQ_INSTS_LDS",
        lambda _, totals: totals.instructions([Kind.LDS]) + totals["flat_lds_instructions"],
    ),
    _mix("gds", "global wave sync: SQ_INSTS_GDS", Kind.GLOBAL_SYNC),
    _mix("branch", "branches, taken or not: SQ_INSTS_BRANCH", Kind.BRANCH),
    _mix(
        "other",
        "waits, no-ops, barriers, messages and s_endpgm",
        *(Kind.WAIT, Kind.IDLE, Kind.BARRIER, Kind.MESSAGE, Kind.END),
    ),
)

#: Every column that some GPU has, but for the user's counter.
COLUMNS = (*_OCCUPANCY, *_MIX, *(_counter(name) for name in COUNTERS if name != "custom"))


def columns_of(gpu: GpuConfig, taken: Sequence[str]) -> list[Column]:
    """A part that the GPU lacks has no columns. The user's counter avoids the `taken` names."""
    parts = {"l3_": gpu.l3.size > 0, "matrix_": TARGETS[gpu.target].accumulators}
    lacking = tuple(prefix for prefix, present in parts.items() if not present)
    columns = [column for column in COLUMNS if not column.name.startswith(lacking)]
    if name := counter_name(gpu):
        is_free = name.isidentifier() and name not in (*taken, *(it.name for it in COLUMNS))
        columns.append(_counter("custom")._replace(name=name if is_free else f"custom_{name}"))
    return columns
