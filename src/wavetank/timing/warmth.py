"""Puts into the model's caches what kernels that it did not run would have left there."""

import functools
from collections import deque
from collections.abc import Iterator, Sequence
from ctypes import Structure, addressof, c_uint64, c_void_p
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from wavetank.engine.address_space import AddressSpace
from wavetank.engine.native import load_function
from wavetank.engine.routines.entry import enter
from wavetank.ir.control import build, counting, give, when
from wavetank.ir.memory import View, load
from wavetank.ir.operations import maximum, minimum
from wavetank.ir.types import pointer, u32, u64
from wavetank.ir.values import Value, constant
from wavetank.timing.gpu import TimedGpu
from wavetank.timing.model import l2
from wavetank.timing.model.cache import Lookup
from wavetank.timing.physical import Place
from wavetank.timing.policies import LRU, Policies, policies_of
from wavetank.timing.state import FAR, Model
from wavetank.timing.turns import read_turns, take_turns, write_turns

#: A kernel goes through its arrays side by side, and so does the filling, in so many steps.
_STEPS = 8
#: What was touched before this many times a cache's size has left it, whatever the policy.
_DEPTH = 2
#: The bytes of the latest code that are fetched, counted once for each compute unit.
_MOST_CODE = 256 << 20


class Access(IntEnum):
    READ = 0
    WRITE = 1
    #: A DMA engine's write.
    TRANSFER = 2
    FETCH = 3
    #: A scalar load of a launch's arguments or packet.
    CONSTANT = 4


class Use(NamedTuple):
    """A range of addresses within one mapping."""

    place: Place
    start: int
    end: int
    access: Access


class Footprint(NamedTuple):
    """What one kernel or transfer touched. A launch's code is a footprint of its own."""

    uses: tuple[Use, ...]
    groups: int = 1


class _Level(IntEnum):
    L2 = 0
    L3 = 1
    L2_TLB = 2
    L1_TLB = 3
    INSTRUCTION_CACHE = 4


class _Fill(Structure):
    _fields_ = (
        ("model", c_void_p),
        # Physical addresses.
        ("start", c_uint64),
        ("end", c_uint64),
        ("dirty", c_uint64),
        # How many caches the level has. Each gets every line, unless they take turns with shares.
        ("instances", c_uint64),
        ("origin", c_uint64),
        ("share", c_uint64),
        # For instruction caches, an array of their numbers.
        ("chosen", c_void_p),
        # It is set if a line was not there.
        ("missed", c_uint64),
    )


def _fill_level(policies: Policies, fill: View, level: _Level) -> None:
    model = View(Model, fill.model)
    array, settings = model.part(level.name.lower()), model.part("settings")
    line_bits = array.line_bits.to(u64)
    with (
        counting((fill.end - 1 >> line_bits) + 1, start=fill.start >> line_bits) as number,
        counting(fill.instances) as instance,
    ):
        if level is _Level.INSTRUCTION_CACHE:
            instance = load(fill.chosen + instance * u64.size, u64)
        address = number << line_bits
        turn = (address - fill.origin) // maximum(fill.share, 1) % fill.instances
        with when((fill.share == 0) | (turn == instance)):
            if level is _Level.L2:
                bank, set_number = l2.place(settings, array, address)
                bank += (instance * settings.l2_banks).to(u32)
                line = Lookup(array, bank, address, policies.l2, None, set_number)
            else:
                line = Lookup(array, instance, address, policies.l3 if level is _Level.L3 else LRU)
            if level > _Level.L3:
                fill.missed |= (~line.present).to(u64)
                line.fill(constant(0, u64))
                return
            first = (maximum(fill.start, address) - address) // settings.sector_size
            last = (minimum(fill.end - address, 1 << line_bits) - 1) // settings.sector_size
            sectors = (2 << last) - (1 << first)
            line.fill(constant(0, u64), sectors)
            with when(fill.dirty != 0):
                line.write(sectors)


def _fill(policies: Policies, address: Value, wanted: Value) -> None:
    for level in _Level:
        with when(wanted == level.value):
            _fill_level(policies, View(_Fill, address), level)
    give(constant(0, u32))


@functools.lru_cache(maxsize=8)
def _routine(policies: Policies) -> int:
    return load_function(build(functools.partial(_fill, policies), u32, [pointer, u64]), "model")


def warm(gpu: TimedGpu, space: AddressSpace, footprints: Sequence[Footprint]) -> None:
    """The footprints are given with the oldest first. Filling takes no simulated time."""
    config = gpu.config
    for footprint in footprints:
        for use in footprint.uses:
            gpu.memory.locate(space, use.place)
    filler, tlb = _Filler(gpu, space), config.tlb
    footprints = filler.run_code(footprints)
    transfers = [index for index, it in enumerate(footprints) if _is_transfer(it)]
    if transfers or gpu.l2_is_stale:
        gpu.hardware.empty_caches("l2")
        gpu.l2_is_stale = False
    kernels = [it for it in footprints if not _is_transfer(it)]
    since_transfer = footprints[transfers[-1] + 1 :] if transfers else footprints
    filler.fill(_Level.L3, footprints, config.l3.size, 1)
    filler.fill(_Level.L2, since_transfer, config.l2.size * config.dies, config.dies)
    filler.fill(_Level.L2_TLB, kernels, tlb.l2_entries * tlb.page_size, config.dies)
    filler.fill(_Level.L1_TLB, kernels, tlb.l1_entries * tlb.page_size, config.cu.count)


def _is_transfer(footprint: Footprint) -> bool:
    return any(use.access is Access.TRANSFER for use in footprint.uses)


def _is_code(footprint: Footprint) -> bool:
    return any(use.access is Access.FETCH for use in footprint.uses)


class _Filler:
    def __init__(self, gpu: TimedGpu, space: AddressSpace) -> None:
        self._gpu, self._space = gpu, space
        self._routine = _routine(policies_of(gpu.config))
        self._has_dies = gpu.config.dies > 1

    def run_code(self, footprints: Sequence[Footprint]) -> list[Footprint]:
        """Give each launch's code to the compute units that its work-groups would have gone to.

        Return the footprints without the code that all those units had already.
        """
        turns, kept = [deque(die) for die in read_turns(self._gpu)], []
        room, first = _MOST_CODE, len(footprints)
        while first and room > 0:
            first -= 1
            if _is_code(code := footprints[first]):
                units_used = min(code.groups, self._gpu.config.cu.count)
                room -= units_used * sum(it.end - it.start for it in code.uses)
        for index, footprint in enumerate(footprints):
            if _is_code(footprint):
                units = take_turns(turns, footprint.groups)
                if index < first or not self._fetch(footprint, units):
                    continue
            kept.append(footprint)
        if not self._gpu.busy:
            write_turns(self._gpu, chain.from_iterable(turns))
        return kept

    def _fetch(self, code: Footprint, units: Sequence[int]) -> bool:
        """Say whether any line was missing."""
        caches = {unit // self._gpu.config.instruction_cache.shared_by for unit in units}
        chosen = (c_uint64 * len(caches))(*caches)
        fill = _Fill(addressof(self._gpu.hardware.model), chosen=addressof(chosen))
        for use in code.uses:
            fill.start, fill.instances = self._physical(use) & ~FAR, len(caches)
            fill.end = fill.start + use.end - use.start
            enter(self._routine, fill, _Level.INSTRUCTION_CACHE)
        return bool(fill.missed)

    def fill(self, level: _Level, footprints: Sequence[Footprint], size: int, count: int) -> None:
        """Fill `count` caches that hold `size` bytes of different data."""
        pieces, room = [], _DEPTH * size
        for piece in self._latest_first(level, footprints, count):
            if room <= 0:
                break
            piece.start = max(piece.start, piece.end - room)
            room -= piece.end - piece.start
            pieces.append(piece)
        for piece in reversed(pieces):
            enter(self._routine, piece, level)

    def _latest_first(
        self, level: _Level, footprints: Sequence[Footprint], count: int
    ) -> Iterator[_Fill]:
        model, seen = addressof(self._gpu.hardware.model), set()
        for footprint in reversed(footprints):
            uses = [it for it in footprint.uses if it not in seen and self._holds(level, it)]
            seen.update(uses)
            steps = _STEPS if any(it.access < Access.FETCH for it in uses) else 1
            for step in reversed(range(steps)):
                for use in reversed(uses):
                    size = use.end - use.start
                    origin = self._physical(use) & ~FAR
                    start, end = (origin + size * it // steps for it in (step, step + 1))
                    # Several dies write their L2s back at the end of each kernel.
                    last_level = _Level.L3 if self._has_dies else _Level.L2
                    dirty = use.access is Access.WRITE and level is last_level
                    share = self._share(size, footprint.groups) if level is _Level.L2 else 0
                    share *= use.access in (Access.READ, Access.WRITE)
                    yield _Fill(model, start, max(end, start + 1), dirty, count, origin, share)

    def _holds(self, level: _Level, use: Use) -> bool:
        if level in (_Level.L1_TLB, _Level.L2_TLB):
            return use.access is not Access.FETCH
        return not self._physical(use) & FAR

    def _physical(self, use: Use) -> int:
        offset = max(use.start - use.place.address, 0)
        return self._gpu.memory.locate(self._space, use.place) + (offset & ~FAR)

    def _share(self, size: int, groups: int) -> int:
        """Which die touched a line is not known. Most kernels give each group the next share."""
        each = size // groups
        if not self._has_dies or each < self._gpu.config.l2.line_size:
            return 0
        return 1 << each.bit_length() - 1
