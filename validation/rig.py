"""A simulated GPU with the benchmarks' kernels loaded, and the ways to time them on it."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from tests.support.stacks import Stack
from wavetank import Gpu
from wavetank.config import load_gpu

#: One compiler builds for every GPU: the oldest that knows them all.
STACK = Stack("gfx942")
SOURCES = Path(__file__).resolve().with_name("kernels")

Settings = Mapping[str, object]


@functools.cache
def compiled_kernels(target: str) -> Path:
    return STACK.compile(SOURCES / "kernels.hip", [target], "-O3", "--genco")


class Rig:
    """Its caches are cold at first, and keep their contents from launch to launch."""

    def __init__(self, gpu: str, settings: Settings) -> None:
        self._name, self._settings = gpu, dict(settings)
        self.config = load_gpu(gpu, settings)

    def change(self, settings: Settings) -> None:
        """For use before the first allocation or launch."""
        self._settings |= settings
        self.config = load_gpu(self._name, self._settings)

    def shrink_caches(self) -> None:
        """Make the caches beyond the L1 so small that a short stream behaves like a long one."""
        self.change({"l2.size": self.config.l2.size // 8, "l3.size": self.config.l3.size // 64})

    @functools.cached_property
    def gpu(self) -> Gpu:
        return Gpu(self._name, mode="timing", threads=1, settings=self._settings)

    @functools.cached_property
    def kernels(self):
        return self.gpu.load(compiled_kernels(self.config.target))

    def zeros(self, count: int, dtype=np.float64):
        return self.gpu.allocate(count, dtype)

    def time(self, kernel: str, blocks, block, *arguments: object, lds: int = 0) -> float:
        """The nanoseconds from a kernel's start to its end."""
        return self.gpu.launch(self.kernels[kernel], blocks, block, *arguments, lds=lds).duration_ns

    def cycles(self, nanoseconds: float) -> float:
        return nanoseconds * self.config.cu.clock_mhz / 1000

    def resident_blocks(self, block: int) -> int:
        """How many blocks fill the GPU, if only wave slots and barriers limit them."""
        cu, waves = self.config.cu, -(-block // 64)
        fitting = cu.simds * cu.waves_per_simd // waves
        return cu.count * (min(fitting, cu.barriers) if waves > 1 else fitting)


def slope(time: Callable[[int], float], warm_up: int, short: int, long: int) -> float:
    """The time that one more unit of work adds, from a short run and a longer one.

    A run of `warm_up` units before them brings the code into the caches.
    """
    time(warm_up)
    first = time(short)
    return (time(long) - first) / (long - short)
