"""The parameters of the caches, the memory and the link to the host.

A latency is what a level adds to those of the levels before it.
"""

from dataclasses import dataclass

from wavetank.config.declaring import (
    BANDWIDTH,
    CLOCK,
    DELAY,
    LINE,
    NANOSECONDS,
    OCCUPIED,
    PERCENT,
    REPLACEMENT,
    WAYS,
    WIDTH,
    parameter,
)
from wavetank.config.kinds import Count, GiB, KiB, MiB, Size, Switch, TiB

_SHARERS = Count(1, 16)
_INTERLEAVE = Size(32, MiB, step=1, power_of_two=True)


@dataclass(frozen=True)
class VectorCache:
    size: int = parameter(Size(KiB, 16 * MiB), "vector data cache of a compute unit")
    line_size: int = parameter(LINE, "its line, and the unit in which the L2 is read and filled")
    ways: int = parameter(WAYS, "lines in a set")
    replacement: str = parameter(REPLACEMENT, "which line is evicted")
    latency: int = parameter(DELAY, "of a hit")
    bypass_latency: int = parameter(DELAY, "that a coherent load adds, which goes past it")
    width: int = parameter(WIDTH, "data that it moves")
    banks: int = parameter(Count(1, 64), "tag banks; four lanes are looked up at a time")
    misses: int = parameter(Count(1, 1024), "requests that can be on their way to the L2")
    queue_cycles: int = parameter(DELAY, "work that can wait for it before a wave must stop")


@dataclass(frozen=True)
class ScalarCache:
    size: int = parameter(Size(KiB, 16 * MiB), "one scalar data cache")
    ways: int = parameter(WAYS, "lines in a set")
    shared_by: int = parameter(_SHARERS, "compute units for each")
    latency: int = parameter(DELAY, "of a hit")


@dataclass(frozen=True)
class InstructionCache:
    size: int = parameter(Size(KiB, 16 * MiB), "one instruction cache")
    ways: int = parameter(WAYS, "lines in a set")
    shared_by: int = parameter(_SHARERS, "compute units for each")


@dataclass(frozen=True)
class SecondLevelCache:
    size: int = parameter(Size(KiB, GiB), "L2 cache of one die")
    line_size: int = parameter(LINE, "line of the L2 cache")
    ways: int = parameter(WAYS, "lines in a set")
    replacement: str = parameter(REPLACEMENT, "which line is evicted")
    latency: int = parameter(DELAY, "that a hit adds")
    write_latency: int = parameter(DELAY, "that a write or an atomic adds to that")
    write_buffer_cycles: int = parameter(DELAY, "that a write-back can wait without holding it up")
    scattered: bool = parameter(Switch(), "lines fall into sets as if at random")
    banks: int = parameter(Count(1, 256), "banks (channels) on a die")
    interleave: int = parameter(_INTERLEAVE, "run of addresses in one bank")
    read_width: int = parameter(WIDTH, "that a bank reads")
    write_width: int = parameter(WIDTH, "that a bank writes")
    atomic_cycles: int = parameter(OCCUPIED, "time for each atomic on the same line")
    fabric_bandwidth: int = parameter(
        BANDWIDTH, "beyond one die's L2, for reads and writes together"
    )


@dataclass(frozen=True)
class MemorySideCache:
    size: int = parameter(Size(0, 2 * GiB), "memory-side cache (Infinity Cache); 0 for none")
    ways: int = parameter(WAYS, "lines in a set")
    replacement: str = parameter(REPLACEMENT, "which line is evicted")
    latency: int = parameter(DELAY, "that a hit adds")
    bandwidth: int = parameter(BANDWIDTH, "over all of the memory's channels")


@dataclass(frozen=True)
class Translation:
    page_size: int = parameter(Size(4 * KiB, GiB, power_of_two=True), "memory that an entry covers")
    l1_entries: int = parameter(WAYS, "entries in a compute unit's TLB")
    l2_entries: int = parameter(Count(16, 65_536), "entries in a die's TLB")
    l2_latency: int = parameter(DELAY, "that a hit in the die's TLB adds")
    walk_latency: int = parameter(DELAY, "that a walk of the page table adds")


@dataclass(frozen=True)
class Memory:
    capacity: int = parameter(Size(16 * MiB, 4 * TiB, step=4 * KiB), "device memory")
    clock_mhz: int = parameter(CLOCK, "memory clock")
    bus_bits: int = parameter(Count(32, 65_536, "bits"), "width of the memory bus")
    transfers_per_clock: int = parameter(Count(1, 16), "transfers in each cycle of that clock")
    channels: int = parameter(Count(1, 1024), "channels, each with its own queue")
    interleave: int = parameter(_INTERLEAVE, "run of addresses in one channel")
    latency_ns: int = parameter(NANOSECONDS, "that an access adds")
    refresh_ns: int = parameter(NANOSECONDS, "for which a refresh stops a channel")
    between_refreshes_ns: int = parameter(NANOSECONDS, "for which a channel then works")
    write_batch: int = parameter(
        Size(0, MiB, step=1), "writes that a channel saves up, and does at once"
    )
    read_efficiency: int = parameter(PERCENT, "share of the peak bandwidth that reads reach")
    write_efficiency: int = parameter(PERCENT, "share of the peak bandwidth that writes reach")
    integrated: bool = parameter(Switch(), "the GPU is an APU, on the same memory as the host")

    @property
    def peak_bytes_per_us(self) -> float:
        return self.bus_bits / 8 * self.transfers_per_clock * self.clock_mhz


@dataclass(frozen=True)
class DmaEngines:
    engines: int = parameter(Count(1, 32), "engines, among which the DMA queues are shared out")
    bandwidth: int = parameter(BANDWIDTH, "that one engine can move")
    start_ns: int = parameter(NANOSECONDS, "from a copy's submission to its first packet")
    packet_ns: int = parameter(NANOSECONDS, "that each packet takes, apart from its bytes")


@dataclass(frozen=True)
class HostLink:
    bandwidth: int = parameter(BANDWIDTH, "to the host or another GPU, in each direction")
    latency_ns: int = parameter(NANOSECONDS, "that an access over it adds")
    request_size: int = parameter(Size(0, KiB, step=1), "sent the other way to ask for a read")
    read_size: int = parameter(Size(32, 4 * KiB, step=1), "that one such request asks for")


@dataclass(frozen=True)
class Paging:
    xnack: bool = parameter(Switch(), "a kernel can take a page fault, and then go on")
    block_size: int = parameter(
        Size(4 * KiB, GiB, power_of_two=True), "managed memory that one fault moves"
    )
    fault_ns: int = parameter(NANOSECONDS, "that the driver takes over a fault or a prefetch")
    page_ns: int = parameter(NANOSECONDS, "that it takes to move 4 KiB, beside the link's time")
