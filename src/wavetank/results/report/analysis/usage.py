"""How busy each unit of the GPU was in some timed calls, and what their waves waited for.

Each quantity has a value for each call, in a unit that can be summed over calls.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from wavetank.config import GpuConfig
from wavetank.results.report.reading.calls import Calls, Values
from wavetank.results.report.reading.listing import Listing
from wavetank.results.units import ratio
from wavetank.timing.state import SECTOR

_QUEUES = ("l2", "fabric", "dram", "atomic", "link")
_VECTOR_WAITS = ("stall_vector_memory_cycles", "stall_queue_cycles")


def part(some: Values, whole: Values) -> Values:
    """The share of each, which is 0 of nothing and never above 1."""
    return np.minimum(np.divide(some, whole, out=np.zeros_like(whole), where=whole > 0), 1)


class Usage:
    def __init__(self, calls: Calls, gpu: GpuConfig, listing: Listing) -> None:
        self.calls, self.gpu, self.listing = calls, gpu, listing
        self.cycles, self.nanoseconds = calls["cycles"], calls.total("duration_ns")
        self.command_cycles = self.cycles_in(gpu.command.start_ns + gpu.command.end_ns)

    def cycles_in(self, nanoseconds: float) -> float:
        return nanoseconds * self.gpu.cu.clock_mhz / 1000

    def of_time(self, cycles: Values) -> float:
        return ratio(float(np.minimum(cycles, self.cycles).sum()), float(self.cycles.sum()))

    def of_waves(self, wave_cycles: Values) -> float:
        return ratio(float(wave_cycles.sum()), self.calls.total("wave_cycles"))

    def per_second(self, total: float) -> float:
        return ratio(total * 1e9, self.nanoseconds)

    @cached_property
    def traffic(self) -> dict[str, Values]:
        """The bytes that each level of memory served."""
        calls, line = self.calls, self.gpu.l1.line_size
        reads, writes = self._l2_bytes
        return {
            "L1": calls["l1_accesses"] * line + writes,
            "L2": reads + writes,
            "fabric": calls["fabric_bytes"],
            "DRAM": calls["dram_read_bytes"] + calls["dram_write_bytes"],
            "host link": calls["link_bytes"],
        }

    @cached_property
    def bandwidths(self) -> dict[str, float]:
        """The bytes a second that each level of memory can read."""
        gpu, hertz = self.gpu, self.gpu.cu.clock_mhz * 1e6
        return {
            "L1": gpu.l1.width * gpu.cu.count * hertz,
            "L2": gpu.l2.read_width * gpu.l2.banks * gpu.dies * hertz,
            "fabric": gpu.l2.fabric_bandwidth * gpu.dies * 1e9,
            "DRAM": gpu.memory.peak_bytes_per_us * 1e6 * gpu.memory.read_efficiency / 100,
            "host link": gpu.link.bandwidth * 1e9,
        }

    @cached_property
    def busy(self) -> dict[str, Values]:
        """The cycles for which each unit works. Of many SIMDs, it is one with the most waves."""
        calls, gpu, memory = self.calls, self.gpu, self.gpu.memory
        groups = np.ceil(calls["groups"] / gpu.cu.count)
        unit = part(groups, calls["groups"])
        simd = part(np.ceil(unit * calls["waves"] / gpu.cu.simds - 1e-9), calls["waves"])
        reads, writes = self._l2_bytes
        as_reads = self.traffic | {
            "L2": reads + writes * gpu.l2.read_width / gpu.l2.write_width,
            "DRAM": calls["dram_read_bytes"]
            + calls["dram_write_bytes"] * memory.read_efficiency / memory.write_efficiency,
        }
        dispatching = np.maximum(
            calls["groups"] * gpu.dispatcher.group_cycles / gpu.dies,
            calls["waves"] * gpu.dispatcher.wave_cycles / gpu.shader_engines,
        )
        return {
            **{name: cycles * simd for name, cycles in self._arithmetic.items()},
            "LDS": calls["lds_busy_cycles"] * unit,
            "L1": calls["l1_busy_cycles"] * unit,
            **{
                level: as_reads[level] * (self.cycles_in(1e9) / bandwidth)
                for level, bandwidth in self.bandwidths.items()
                if level != "L1"
            },
            "dispatcher": dispatching,
        }

    @cached_property
    def resident_waves(self) -> Values:
        """The waves that the GPU holds at once, if the grid has so many."""
        return np.minimum(self.calls["waves"], self.calls["occupancy_waves"] * self.gpu.cu.count)

    @cached_property
    def starting(self) -> Values:
        """Wave cycles until the first waves have their code and their arguments."""
        first = part(self.resident_waves, self.calls["waves"])
        return self.calls["stall_start_cycles"] * first + self._cold_wait

    @cached_property
    def overhead(self) -> Values:
        """The cycles of a call that pass before its work begins, and after it ends."""
        return self.command_cycles + self.starting / np.maximum(self.resident_waves, 1)

    @cached_property
    def working(self) -> Values:
        return np.maximum(self.cycles - self.overhead, 1)

    @cached_property
    def launching(self) -> Values:
        """The overhead in wave cycles, as if each wave had waited for the command processor."""
        running = np.maximum(self.cycles - self.command_cycles, 1)
        return self.starting + self.command_cycles * self.calls["wave_cycles"] / running

    @property
    def dispatching(self) -> Values:
        """Wave cycles until each later wave begins."""
        return self.calls["stall_start_cycles"] + self._cold_wait - self.starting

    @cached_property
    def branching(self) -> Values:
        """Wave cycles after taken branches. The rest of their state is misses of the code."""
        calls = self.calls
        most = calls["branch_instructions"] * self.gpu.cu.branch_cycles
        return np.minimum(calls["stall_fetch_cycles"], most)

    @property
    def fetching(self) -> Values:
        return self._code_wait * self._warm_share

    def computing(self, unit: str) -> Values:
        """Wave cycles of issuing, and of waiting to, that go to an arithmetic unit.

        Each goes to the busiest unit. A wave issues to a matrix core without waiting for it.
        """
        cycles, calls = self._arithmetic, self.calls
        issuers = np.maximum(cycles["vector ALU"], cycles["scalar ALU"])
        waiting = calls["stall_unit_cycles"] * (
            cycles[unit] >= np.maximum(issuers, cycles["matrix cores"])
        )
        if unit == "matrix cores":
            return waiting
        return waiting + calls["issue_cycles"] * (cycles[unit] >= issuers)

    def queueing(self, level: str) -> Values:
        """Wave cycles of waiting for memory that are due to one of the `request_*` queues."""
        calls = self.calls
        return self._beyond_l1 * part(calls[f"request_{level}_cycles"], calls["request_cycles"])

    @cached_property
    def queueing_at_l1(self) -> Values:
        """A unit that is busy for a share of the time holds up about the square of that."""
        return self._vector_wait * part(self.busy["L1"], self.cycles) ** 2

    @cached_property
    def memory_latency(self) -> Values:
        """Wave cycles of waiting for memory that no queue accounts for."""
        rest = self._vector_wait - self.queueing_at_l1
        for level in _QUEUES:
            rest = rest - self.queueing(level)
        return rest

    @property
    def scalar_latency(self) -> Values:
        return self._scalar_wait * self._warm_share

    @cached_property
    def lds_wait(self) -> Values:
        calls = self.calls
        return calls["stall_lds_scalar_cycles"] - self._scalar_wait + self._lds_vector_wait

    @cached_property
    def lds_latency(self) -> Values:
        """The part of `lds_wait` that an idle LDS with no conflicts would have caused too."""
        calls = self.calls
        latency = calls["lds_instructions"] * self.gpu.lds.latency
        latency += calls["flat_lds_instructions"] * self.gpu.l1.latency
        idle = 1 - part(self.busy["LDS"], self.cycles)
        return self.lds_wait * part(latency, latency + calls["lds_busy_cycles"]) * idle

    @cached_property
    def _arithmetic(self) -> dict[str, Values]:
        calls, slot = self.calls, self.gpu.cu.issue_cycles
        return {
            "vector ALU": calls["valu_busy_cycles"] + calls["matrix_instructions"] * slot,
            "matrix cores": calls["matrix_busy_cycles"],
            "scalar ALU": (calls["salu_instructions"] + calls["smem_instructions"]) * slot,
        }

    @cached_property
    def _l2_bytes(self) -> tuple[Values, Values]:
        """What the L2 reads, and what it writes."""
        calls, line = self.calls, self.gpu.l1.line_size
        reads = calls["l1_misses"] + calls["scalar_cache_misses"]
        reads = reads + calls["instruction_cache_misses"]
        return reads * line, np.maximum(calls["l2_accesses"] - reads, 0) * min(SECTOR, line)

    @cached_property
    def _vector_wait(self) -> Values:
        return self.calls[_VECTOR_WAITS[0]] + self.calls[_VECTOR_WAITS[1]] - self._lds_vector_wait

    @cached_property
    def _beyond_l1(self) -> Values:
        """Of two estimates of the L1's own latency, both too high, the lower is taken off."""
        calls, latency = self.calls, self.gpu.l1.latency
        waited = self._vector_wait - self.queueing_at_l1
        in_l1 = calls["coalesced_requests"] * latency
        by_request = waited * part(in_l1, in_l1 + calls["request_cycles"])
        return waited - np.minimum(by_request, calls["vmem_instructions"] * latency)

    @cached_property
    def _lds_vector_wait(self) -> Values:
        waits, queue = _VECTOR_WAITS
        flat = self._due_to_lds(waits, "flat_lds_instructions", "vmem_instructions")
        return flat + self._due_to_lds(queue, "lds_instructions", "vmem_instructions")

    @cached_property
    def _scalar_wait(self) -> Values:
        state = "stall_lds_scalar_cycles"
        return self.calls[state] - self._due_to_lds(state, "lds_instructions", "smem_instructions")

    def _due_to_lds(self, state: str, own: str, others: str) -> Values:
        """A state that the LDS shares with another unit is split by what it was charged to."""
        calls = self.calls
        if whole := self.listing.total(lambda site: site[state]):
            in_lds = self.listing.total(lambda site: site[state] * site.uses_lds)
            return calls[state] * (calls[own] > 0) * (in_lds / whole)
        return calls[state] * part(calls[own], calls[own] + calls[others])

    @cached_property
    def _code_wait(self) -> Values:
        return self.calls["stall_fetch_cycles"] - self.branching

    @cached_property
    def _cold_wait(self) -> Values:
        """A first wave's code comes from memory, and then its arguments from the host."""
        gpu = self.gpu
        caches = 2 * (gpu.scalar_cache.latency + gpu.l2.latency)
        cold = caches + self.cycles_in(2 * gpu.memory.latency_ns + gpu.link.latency_ns)
        waited = self._scalar_wait + self._code_wait
        return np.minimum(waited, self.resident_waves * cold)

    @cached_property
    def _warm_share(self) -> Values:
        return 1 - part(self._cold_wait, self._scalar_wait + self._code_wait)
