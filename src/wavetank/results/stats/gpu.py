"""One GPU's counters under gem5's names, and with gem5's meanings."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from wavetank.config import GpuConfig
from wavetank.isa.targets import WAVE_SIZE
from wavetank.results.stats.format import child, distribution, ratio, scalar
from wavetank.results.totals import Totals, UnitTotals
from wavetank.timing.counters import DISTRIBUTIONS, KernelTiming
from wavetank.timing.instructions import ALU_KINDS, MATRIX_KINDS, Kind

TICKS_PER_NS = 1000

_WIDTHS = {name: width for name, (_, width) in DISTRIBUTIONS.items()}
_OUTCOMES = ("hits", "misses", "accesses")


class GpuStatistics:
    """What a GPU has done since the last dump. gem5 numbers the GPU after the `cpus`."""

    def __init__(self, gpu: GpuConfig, system: str, cpus: int) -> None:
        self._gpu, self._system = gpu, system
        self._shader = f"{system}.{child('cpu', cpus, cpus + 1)}"
        self._units = UnitTotals(gpu.cu.count)
        self._l2_banks = np.zeros((gpu.dies, gpu.l2.banks, 2), np.uint64)
        #: For each kernel, from its first work-group to the end of its last wave.
        self._spans: list[tuple[int, int]] = []

    def add(self, timing: KernelTiming) -> None:
        command = self._gpu.command
        self._units.add(timing)
        self._l2_banks += timing.by_l2_bank
        self._spans.append((timing.start_ns + command.start_ns, timing.end_ns - command.end_ns))

    def rows(self) -> Iterator[str]:
        whole, units = self._units.whole(), self._units.in_groups_of(1)
        active_ns = _covered(self._spans)
        yield from self._shader_rows(whole, active_ns)
        cycles = active_ns * self._gpu.cu.clock_mhz // 1000
        for index, unit in enumerate(units):
            name = f"{self._shader}.{child('CUs', index, len(units))}"
            yield _compute_unit_text(name, unit, cycles if unit["waves"] else 0)
        yield from self._translation_rows(whole, units)
        yield from self._memory_rows(whole, units)

    def _shader_rows(self, whole: Totals, active_ns: int) -> Iterator[str]:
        shader, period = self._shader, TICKS_PER_NS * 1000 / self._gpu.cu.clock_mhz
        loads, stores = whole.distribution("load_latency"), whole.distribution("store_latency")
        for name, what, data in (
            ("all", "vector memory instruction", loads.joined(stores)),
            ("load", "vector load", loads),
            ("store", "vector store or atomic", stores),
        ):
            yield from distribution(
                f"{shader}.{name}LatencyDist",
                f"Ticks that a {what} takes",
                data,
                _WIDTHS["load_latency"],
                scale=period,
                one_line=True,
            )
        yield from distribution(
            f"{shader}.coalsrLineAddresses",
            "Lines that a vector memory instruction asks for",
            whole.distribution("requests"),
            _WIDTHS["requests"],
            one_line=True,
        )
        ticks = active_ns * TICKS_PER_NS
        yield scalar(f"{shader}.shaderActiveTicks", ticks, "Ticks with work in a compute unit")
        yield scalar(f"{shader}.dispatcher.numKernelLaunched", len(self._spans), "Kernels")

    def _translation_rows(self, whole: Totals, units: Sequence[Totals]) -> Iterator[str]:
        for index, unit in enumerate(units):
            name = f"{self._system}.{child('l1_coalescer', index, len(units))}.coalescedAccesses"
            yield scalar(name, unit["l1_tlb_accesses"], "TLB accesses, after coalescing")
        for index, unit in enumerate(units):
            yield from self._tlb(child("l1_tlb", index, len(units)), unit, "l1_tlb")
        yield from self._tlb("l2_tlb", whole, "l2_tlb")

    def _tlb(self, name: str, totals: Totals, level: str) -> Iterator[str]:
        for outcome in _OUTCOMES:
            row = f"{self._system}.{name}.localNumTLB{outcome.title()}"
            yield scalar(row, totals[f"{level}_{outcome}"], f"TLB {outcome}")

    def _memory_rows(self, whole: Totals, units: Sequence[Totals]) -> Iterator[str]:
        gpu, shared = self._gpu, self._units.in_groups_of
        for controller, level, instances in (
            ("tcp", "l1", units),
            ("sqc", "instruction_cache", shared(gpu.instruction_cache.shared_by)),
            ("scalar", "scalar_cache", shared(gpu.scalar_cache.shared_by)),
        ):
            for index, totals in enumerate(instances):
                hits, misses = totals[f"{level}_hits"], totals[f"{level}_misses"]
                yield from self._cache(f"{controller}_cntrl{index}.L1cache", hits, misses)
        for index, (hits, misses) in enumerate(self._l2_banks.reshape(-1, 2).tolist()):
            yield from self._cache(f"tcc_cntrl{index}.L2cache", hits, misses)
        if gpu.l3.size:
            yield from self._cache("dir_cntrl0.L3CacheMemory", whole["l3_hits"], whole["l3_misses"])
        dram = f"{self._system}.mem_ctrls.dram"
        for name, counter in (("Read", "dram_read_bytes"), ("Written", "dram_write_bytes")):
            meaning = f"Bytes {name.lower()}"
            yield scalar(f"{dram}.bytes{name}::total", whole[counter], meaning, "Byte")
        meaning = "Bytes that kernels read and wrote over the link"
        yield scalar(f"{self._system}.link.bytes", whole["link_bytes"], meaning, "Byte")

    def _cache(self, name: str, hits: int, misses: int) -> Iterator[str]:
        for outcome, count in zip(_OUTCOMES, (hits, misses, hits + misses), strict=True):
            row = f"{self._system}.ruby.{name}.m_demand_{outcome}"
            yield scalar(row, count, f"Cache {outcome}")


@lru_cache(maxsize=1024)
def _compute_unit_text(name: str, unit: Totals, cycles: int) -> str:
    """With a dump for each small kernel, most units read as they did before."""
    return "".join(_compute_unit(name, unit, cycles))


def _compute_unit(name: str, unit: Totals, cycles: int) -> Iterator[str]:
    count, waves = unit.instructions, unit["waves"]
    valu, salu = count(ALU_KINDS + MATRIX_KINDS), count([Kind.SCALAR])
    flat_lds, lanes = unit["flat_lds_instructions"], unit["valu_active_lanes"]
    for stat, value, what in (
        ("vALUInsts", valu, "Vector ALU instructions"),
        ("sALUInsts", salu, "Scalar ALU instructions"),
        ("ldsNoFlatInsts", count([Kind.LDS, Kind.GLOBAL_SYNC]), "DS instructions"),
        ("flatVMemInsts", unit["flat_instructions"] - flat_lds, "FLAT instructions to memory"),
        ("flatLDSInsts", flat_lds, "FLAT instructions to the LDS"),
        ("scalarMemReads", count([Kind.SCALAR_LOAD]), "Scalar loads"),
        ("scalarMemWrites", count([Kind.SCALAR_STORE]), "Scalar stores"),
    ):
        yield scalar(f"{name}.{stat}", value, what)
        yield scalar(f"{name}.{stat}PerWF", ratio(value, waves), f"{what} for each wave")
    for stat, figure, what in (
        ("instCyclesSALU", salu, "One for each scalar ALU instruction"),
        ("instCyclesVALU", valu, "One for each vector ALU instruction"),
        ("threadCyclesVALU", lanes, "Active lanes of the vector ALU instructions"),
        ("vALUUtilization", ratio(100 * lanes, WAVE_SIZE * valu), "Percentage of active lanes"),
        ("numInstrExecuted", count(), "Instructions"),
        ("totalCycles", cycles, "Cycles with work in some compute unit, if this one had any"),
        ("ipc", ratio(count(), cycles), "Instructions for each cycle"),
        ("completedWfs", waves, "Waves that ended"),
        ("completedWGs", unit["groups"], "Work-groups that ended"),
    ):
        yield scalar(f"{name}.{stat}", figure, what)
    yield from distribution(
        f"{name}.ldsBankConflictDist",
        "Cycles that an LDS instruction loses to bank conflicts",
        unit.distribution("lds_conflicts"),
        _WIDTHS["lds_conflicts"],
    )


def _covered(spans: list[tuple[int, int]]) -> int:
    """The length of the union of the spans."""
    length = reached = 0
    for start, end in sorted(spans):
        length += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return length
