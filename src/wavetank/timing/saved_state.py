"""What an idle model carries from one kernel to the next, as plain data that can be stored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.arithmetic import round_up
from wavetank.config import GpuConfig
from wavetank.engine.address_space import AddressSpace
from wavetank.timing.gpu import TimedGpu
from wavetank.timing.model.cache import SECTORS
from wavetank.timing.physical import Place
from wavetank.timing.state import Channel
from wavetank.timing.turns import compute_units, read_turns, write_turns

#: The other caches are emptied as each kernel starts.
_CACHES = ("instruction_cache", "l2", "l3", "l1_tlb", "l2_tlb")
#: It changes with the layout of a cache's sets, so that older contents are not loaded.
_LAYOUT = 1
#: A stored set is padded to a multiple of so many ways.
_STORED_WAYS = 16


class SavedCache(NamedTuple):
    #: All that decides where a line is kept and what its rank means.
    shape: str
    accesses: int
    content: bytes


class SavedModel(NamedTuple):
    caches: dict[str, SavedCache]
    l2_is_stale: bool
    #: Each space's mappings with their physical addresses.
    placed: list[list[tuple[Place, int]]]
    #: How much of the GPU's and of other memory is dealt out.
    used: tuple[int, int]
    #: For each compute unit the SIMD that is next, and the units in the dispatchers' queues.
    next_simds: list[int]
    candidates: list[int]
    saved_sectors: list[int]


def save_model(gpu: TimedGpu, spaces: Sequence[AddressSpace]) -> SavedModel:
    model, units = gpu.hardware.model, compute_units(gpu)
    return SavedModel(
        {
            name: SavedCache(_shape(gpu, name), getattr(model, name).accesses, _lines(gpu, name))
            for name in _CACHES
        },
        gpu.l2_is_stale,
        [list(gpu.memory.placed(space).items()) for space in spaces],
        (gpu.memory.used[True], gpu.memory.used[False]),
        [unit.next_simd for unit in units],
        [number for die in read_turns(gpu) for number in die],
        [channel.saved_sectors for channel in _channels(gpu)],
    )


def load_placement(gpu: TimedGpu, spaces: Sequence[AddressSpace], saved: SavedModel) -> None:
    for space, placed in zip(spaces, saved.placed, strict=False):
        gpu.memory.placed(space).clear()
        gpu.memory.placed(space).update(placed)
    gpu.memory.used[True], gpu.memory.used[False] = saved.used


def load_model(gpu: TimedGpu, saved: SavedModel) -> None:
    """Load the parts that have the same shape in this idle GPU, and leave the others."""
    for name in _CACHES:
        cache, sets = saved.caches.get(name), _sets(gpu, name)
        stored = _blank(sets)
        if cache and cache.shape == _shape(gpu, name) and len(cache.content) == stored.nbytes:
            _copy_ways(sets, np.frombuffer(cache.content, np.uint32).reshape(stored.shape))
            getattr(gpu.hardware.model, name).accesses = cache.accesses
    gpu.l2_is_stale = saved.l2_is_stale
    if len(saved.saved_sectors) == gpu.config.memory.channels:
        for channel, sectors in zip(_channels(gpu), saved.saved_sectors, strict=True):
            channel.saved_sectors = min(sectors, gpu.config.memory.write_batch)
    if len(saved.next_simds) == gpu.config.cu.count:
        for unit, simd in zip(compute_units(gpu), saved.next_simds, strict=True):
            unit.next_simd = simd % gpu.config.cu.simds
        write_turns(gpu, saved.candidates)


def _channels(gpu: TimedGpu) -> list[Channel]:
    return list((Channel * gpu.config.memory.channels).from_address(gpu.hardware.model.channels))


def _sets(gpu: TimedGpu, name: str) -> NDArray[np.uint32]:
    """A set has 32 bits for each tag, 32 for each rank, and then 64 for each line's state."""
    ways = getattr(gpu.hardware.model, name).padded_ways
    return np.frombuffer(gpu.hardware.caches[name], np.uint32).reshape(-1, 4, ways)


def _blank(sets: NDArray[np.uint32]) -> NDArray[np.uint32]:
    return np.zeros((len(sets), 4, round_up(sets.shape[2], _STORED_WAYS)), np.uint32)


def _copy_ways(target: NDArray[np.uint32], source: NDArray[np.uint32]) -> None:
    """Between sets that may have different padding."""
    ways = min(target.shape[2], source.shape[2])
    target[:, :2, :ways] = source[:, :2, :ways]
    _states(target)[:, :ways] = _states(source)[:, :ways]


def _states(sets: NDArray[np.uint32]) -> NDArray[np.uint64]:
    return sets.reshape(len(sets), 2, -1).view(np.uint64)[:, 1]


def _lines(gpu: TimedGpu, name: str) -> bytes:
    """A cache's memory without the times at which its lines arrived, which are all past."""
    sets = _sets(gpu, name)
    _copy_ways(stored := _blank(sets), sets)
    _states(stored)[:] &= (1 << 2 * SECTORS) - 1
    return stored.tobytes()


def _shape(gpu: TimedGpu, name: str) -> str:
    array, config = getattr(gpu.hardware.model, name), gpu.config
    return repr((_LAYOUT, array.sets, array.ways, array.line_bits, *_particulars(config, name)))


def _particulars(config: GpuConfig, name: str) -> tuple[object, ...]:
    l2, request = config.l2, config.l1.line_size
    if name == "l2":
        return request, l2.replacement, l2.banks, l2.interleave, l2.scattered
    return (request, config.l3.replacement) if name == "l3" else ()
