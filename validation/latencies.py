"""The microbenchmarks in which one thread waits for each of its loads."""

import numpy as np

from validation.rig import Rig, slope

_LOADS = 2048
_TOUCH_BLOCK, _TOUCH_BYTES = 256, 128


def _random_cycle(nodes: int, length: int) -> np.ndarray:
    """The first nodes of a random cycle through all of them. It starts at node 0."""
    others = np.random.default_rng(0).choice(nodes - 1, min(length, nodes) - 1, replace=False)
    return np.concatenate(([0], others + 1))


def _nanoseconds_per_load(rig: Rig, size: int, stride: int, *, pointers: bool) -> float:
    """Warm the caches as many laps would, and time a few thousand loads."""
    nodes, config = size // stride, rig.config
    warm_up = min(nodes, 3 * config.l2.size // stride) if size < 8 * config.l2.size else 0
    warm_up += _LOADS
    buffer = rig.zeros(size, np.uint8)
    links = buffer.numpy().view(np.uint64 if pointers else np.uint32)
    places = _random_cycle(nodes, warm_up + 4 * _LOADS) * (stride // links.itemsize)
    targets = places * links.itemsize + buffer.address if pointers else places
    links[places] = np.roll(targets, -1)
    cursor = rig.gpu.to_device(targets[:1].astype(links.dtype))

    def chase(loads: int) -> float:
        if pointers:
            return rig.time("chase_pointers", 1, 1, cursor, loads, 0)
        return rig.time("chase_indices", 1, 1, buffer, cursor, loads)

    if config.l2.size < size <= config.l3.size:
        blocks = size // (_TOUCH_BLOCK * _TOUCH_BYTES)
        rig.time("touch", blocks, _TOUCH_BLOCK, buffer, rig.zeros(1))
    return slope(chase, warm_up, _LOADS, 2 * _LOADS)


def latency(rig: Rig, kib: int) -> float:
    return rig.cycles(_nanoseconds_per_load(rig, kib * 1024, 128, pointers=True))


def scalar_latency(rig: Rig, size: int) -> float:
    loads = min(max(4 * size // 64, 131_072), 16_000_000)
    return loads * _nanoseconds_per_load(rig, size, 64, pointers=False) / 1000


def timed_loads(rig: Rig, level: str) -> float:
    nodes, stride, warm_up, loads = (
        (1 << 20, 256, 0, 2047) if level == "memory" else (256, 1, 256, 255)
    )
    links, cycles = rig.zeros(nodes * stride, np.uint32), rig.zeros(1, np.uint64)
    places = _random_cycle(nodes, loads + 1) * stride
    links.numpy()[places] = np.roll(places, -1)
    rig.time(f"timed_{level}", 1, 1, links, cycles, warm_up, loads, lds=1024)
    return int(cycles.numpy()[0]) / loads
