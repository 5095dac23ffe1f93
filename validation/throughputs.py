"""The microbenchmarks that keep a unit busy. Most are timed by the slope between two short runs."""

import numpy as np

from validation.rig import Rig, slope

_STREAMS = {"init": 1, "read": 1, "scale": 2, "triad": 4, "3pt": 2, "5pt": 2}
_STENCILS = {"3pt": "stencil3", "5pt": "stencil5"}
_BABEL_STREAMS = {"copy": 2, "mul": 2, "add": 3, "triad": 3, "dot": 2}
_DOUBLE, _LARGEST_BLOCK = 8, 1024
_PITCH = 4098


def cache(rig: Rig, kib: int) -> float:
    buffer, sink, blocks = rig.zeros(kib * 1024, np.uint8), rig.zeros(1), rig.config.cu.count

    def time(passes: int) -> float:
        return rig.time(f"reread_{kib}", blocks, 512, buffer, sink, passes, 0)

    # The loop over passes is unrolled to 32 steps of 16 KiB.
    unrolled = max(32 // (kib // 16), 1)
    return kib * 1024 * blocks / slope(time, unrolled, unrolled, 2 * unrolled)


def shared_blocks(rig: Rig, variant: str, run: int) -> float:
    size, resident = {"A": 384, "B": 512}[variant] * 1024, rig.resident_blocks(_LARGEST_BLOCK)
    buffer, sink = rig.zeros(size * run, np.uint8), rig.zeros(1)

    def time(blocks: int) -> float:
        return rig.time(f"shared_blocks_{variant}", blocks, _LARGEST_BLOCK, buffer, sink, run)

    # Blocks drift apart as they go, which upsets a slope, and the launch is little of this time.
    time(min(run, resident))
    return size * 3 * resident / time(3 * resident)


def strides(rig: Rig, pattern: str, element: str, step: int) -> float:
    buffer, sink = rig.zeros(64 * _PITCH), rig.zeros(1)
    by_block = pattern == "block"
    block = (step, _LARGEST_BLOCK // step) if by_block else _LARGEST_BLOCK
    layout = (1, _PITCH) if by_block else (step, 0)

    def time(passes: int) -> float:
        return rig.time(f"strided_{element}", 1, block, buffer, sink, *layout, passes, 0)

    return rig.cycles(slope(time, 1, 8, 40)) / (8 * _LARGEST_BLOCK / 32)


def _stream_time(rig: Rig, kernel: str, arrays: list, blocks: int, block: int, limit: int) -> float:
    lds = rig.config.lds.size // (limit + 1) + 1024
    return rig.time(kernel, blocks, block, *arrays, blocks * block, np.bool_(False), lds=lds)


def stream(rig: Rig, kernel: str, block: int, blocks_per_cu: int) -> float:
    rig.shrink_caches()
    name, resident = f"{_STENCILS.get(kernel, kernel)}_once", rig.config.cu.count * blocks_per_cu

    def time(blocks: int) -> float:
        arrays = [rig.zeros(blocks * block) for _ in range(4)]
        return _stream_time(rig, name, arrays, blocks, block, blocks_per_cu)

    return _STREAMS[kernel] * _DOUBLE * block / slope(time, resident, 4 * resident, 12 * resident)


def cached_stream(rig: Rig, kernel: str, length: int, block: int, blocks_per_cu: int) -> float:
    arrays = [rig.zeros(length) for _ in range(4)]
    lap, resident = length // block, rig.config.cu.count * blocks_per_cu

    def time(blocks: int) -> float:
        return _stream_time(rig, f"{kernel}_{length}", arrays, blocks, block, blocks_per_cu)

    # Each lap deals the lines to other dies. If they fit, every die ends up with them all.
    laps = rig.config.dies if length * _DOUBLE <= rig.config.l2.size else 1
    short = max(laps * lap, 4 * resident)
    return _STREAMS[kernel] * _DOUBLE * block / slope(time, laps * lap, short, 2 * short)


def babelstream(rig: Rig, kernel: str, elements: int, dot_blocks: int) -> float:
    """A long dot product is the same blocks with more to do, and anything else is more blocks."""
    rig.shrink_caches()
    resident = rig.resident_blocks(_LARGEST_BLOCK)
    few_blocks = kernel == "dot" and dot_blocks < 4 * resident
    per_block = elements // dot_blocks if kernel == "dot" else _LARGEST_BLOCK

    def time(count: int) -> float:
        arrays = [rig.zeros(count) for _ in range(3)]
        blocks = dot_blocks if few_blocks else count // per_block
        return rig.time(f"babel_{kernel}", blocks, _LARGEST_BLOCK, *arrays, count)

    short = 2 * (dot_blocks * _LARGEST_BLOCK if few_blocks else resident * per_block)
    return _BABEL_STREAMS[kernel] * _DOUBLE / slope(time, short // 2, short, 3 * short)


def vcopy(rig: Rig, dispatch: int) -> float:
    count = 1 << 20
    arrays = [rig.zeros(count) for _ in range(3)]
    times = [rig.time("vcopy", count // 256, 256, *arrays, count, 1) for _ in range(dispatch + 1)]
    return times[-1] / 1000


def roofline(rig: Rig, depth: int, clock_mhz: int) -> float:
    rig.change({"cu.clock_mhz": clock_mhz})
    blocks, block = 2432, 256

    def time(steps: int) -> float:
        a, b = (rig.zeros(blocks * block * 4000, np.float32) for _ in range(2))
        return rig.time(f"roofline_{depth}", blocks, block, a, b, rig.zeros(blocks), steps)

    return blocks * block * 16 / slope(time, 1, 1, 4)


def arithmetic(rig: Rig, element: str) -> float:
    """Compute units do not share their ALUs, so one stands for all."""
    units, width = rig.config.cu.count, 2 if element.endswith("2") else 1
    rig.change({"cu.count": 1})
    passes = (64 if element.startswith("int") else 128) // width

    def time(blocks: int) -> float:
        return rig.time(f"chain_{element}", blocks, 256, rig.zeros(blocks * 256), 0, passes)

    return units * 256 * passes * 16 * 2 * width / slope(time, 1, 20, 60)


def atomics(rig: Rig, operations: int) -> float:
    return rig.time("count_up", 2048, 256, rig.zeros(1, np.uint32), operations) / 1000


def persistent(rig: Rig, size: int, block: int) -> float:
    a, b = rig.zeros(size), rig.zeros(size)
    blocks = min(size // block, rig.resident_blocks(block))

    def time(passes: int) -> float:
        return rig.time(
            "persistent", blocks, block, a, b, size, rig.zeros(passes, np.int32), passes
        )

    return slope(time, 1, 1, 4) / 1000


def laplacian(rig: Rig, kernel: str, rows: int) -> float:
    """The planes are whole, and there are fewer of them."""
    side = 512

    def time(planes: int) -> float:
        arrays = [rig.zeros(side * side * planes) for _ in range(2)]
        blocks = side // 256, side // rows, planes
        return rig.time(f"{kernel}_{rows}", blocks, 256, *arrays, side, side, planes, 1.0, -6.0)

    return slope(time, 3, 8, 16) * side / 1000
