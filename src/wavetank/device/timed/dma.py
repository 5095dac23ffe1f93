"""The DMA engines of all GPUs, and the links and memories that their transfers compete for."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

from wavetank.config import GpuConfig

#: Whose memory something is in: a GPU's index, or None for the host.
Home = int | None


class Engine(NamedTuple):
    gpu: int
    number: int


class Dma:
    """Each engine, memory and direction of a link serves one piece of a transfer at a time."""

    def __init__(self, configs: Sequence[GpuConfig]) -> None:
        self._configs = configs
        self._turns = [cycle(range(config.dma.engines)) for config in configs]
        self._free_ns: defaultdict[Hashable, float] = defaultdict(float)

    def assign_engine(self, gpu: int) -> Engine:
        """The engine of a new queue. As in the kernel's driver, they take turns."""
        return Engine(gpu, next(self._turns[gpu]))

    def book(self, engine: Engine, source: Home, destination: Home, size: int, now: int) -> int:
        """Take a piece's turn at all that it needs, and return the time at which it is through."""
        end = 0.0
        for resource, bandwidth in self._route(engine, source, destination):
            self._free_ns[resource] = max(self._free_ns[resource], now) + size / bandwidth
            end = max(end, self._free_ns[resource])
        return round(end)

    def _route(
        self, engine: Engine, source: Home, destination: Home
    ) -> Iterator[tuple[Hashable, float]]:
        """What the bytes pass through, each with its bytes a nanosecond."""
        config = self._configs[engine.gpu]
        memory = config.memory
        peak = memory.peak_bytes_per_us / 1000
        yield engine, config.dma.bandwidth
        for home, efficiency, link in (
            (source, memory.read_efficiency, ("link", source, engine.gpu)),
            (destination, memory.write_efficiency, ("link", engine.gpu, destination)),
        ):
            if home == engine.gpu or (home is None and memory.integrated):
                yield ("memory", engine.gpu), peak * efficiency / 100
            else:
                yield link, config.link.bandwidth
