"""Remembers which memory kernels and transfers have touched lately, to warm caches with."""

import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import itemgetter

from wavetank.device.aql_packets import PACKET_SIZE
from wavetank.engine.address_space import AddressSpace, Mapping
from wavetank.engine.geometry import round_up
from wavetank.engine.launch import Launch
from wavetank.engine.program import Program
from wavetank.engine.watch import Touch
from wavetank.study.job import Job
from wavetank.timing.physical import Place
from wavetank.timing.warmth import Access, Footprint, Use

_MOST_FOOTPRINTS, _MOST_CONSTANTS = 256, 8192
#: The first cache asks for this much at a time.
_REQUEST = 64
#: Code this close together is taken as one range.
_CODE_GAP = 64


def _place(mapping: Mapping, address: int) -> Place:
    return Place(mapping.address, mapping.size, mapping.home_of(address))


def footprint_of(touches: Iterable[Touch], groups: int) -> Footprint:
    uses = (Use(_place(it.mapping, it.start), it.start, it.end, Access(it.write)) for it in touches)
    return Footprint(tuple(uses), max(groups, 1))


def constants_of(launch: Launch) -> list[Use]:
    """What its waves read of their arguments and their packet."""
    ranges = [(launch.kernarg_address, launch.descriptor.kernarg_size)]
    if launch.descriptor.enable_sgpr_dispatch_ptr:
        ranges.append((launch.packet_address, PACKET_SIZE))
    uses = []
    for address, size in ranges:
        if size and (mapping := launch.space.find(address)):
            start, end = address - address % _REQUEST, round_up(address + size, _REQUEST)
            uses.append(Use(_place(mapping, address), start, end, Access.CONSTANT))
    return uses


class History:
    """Of one address space. A footprint that recurs is kept once, in its latest place."""

    def __init__(self, space: AddressSpace) -> None:
        #: It is a value under that key in weak dictionaries.
        self._space: AddressSpace = weakref.proxy(space)
        #: Each with the count of footprints that there had been by then.
        self._footprints: dict[Footprint, int] = {}
        self._count = 0
        #: By their addresses, those since the last transfer, which empties the L2.
        self._constants: dict[int, tuple[Use, int]] = {}
        self._programs: dict[Program, None] = {}

    def add_launch(self, job: Job, footprint: Footprint | None) -> None:
        self._programs[job.program] = None
        for use in constants_of(job.launch):
            self._constants.pop(use.start, None)
            self._constants[use.start] = use, self._count
            if len(self._constants) > _MOST_CONSTANTS:
                del self._constants[next(iter(self._constants))]
        if footprint:
            self._add(footprint)

    def is_cached(self, constant: Use, capacity: int) -> bool:
        """Whether an earlier launch read the same place, with less than `capacity` read since."""
        if constant.start not in self._constants:
            return False
        _, then = self._constants[constant.start]
        later = (it for it, count in self._footprints.items() if count > then)
        ranges = {(use.start, use.end) for footprint in later for use in footprint.uses}
        return sum(end - start for start, end in ranges) < capacity

    def add_transfer(self, address: int, size: int) -> None:
        self._constants.clear()
        if mapping := self._space.find(address):
            use = Use(
                _place(mapping, address), address, min(address + size, mapping.end), Access.TRANSFER
            )
            self._add(Footprint((use,)))

    def footprints(self) -> list[Footprint]:
        """The oldest first. Code has no order of its own, and comes last since it is small."""
        code = Footprint(tuple(self._code()))
        dated = [(count, it) for it, count in self._footprints.items()]
        dated += ((count, Footprint((use,))) for use, count in self._constants.values())
        footprints = [it for _, it in sorted(dated, key=itemgetter(0))]
        return [*footprints, code] if code.uses else footprints

    def _add(self, footprint: Footprint) -> None:
        self._footprints.pop(footprint, None)
        self._footprints[footprint] = self._count = self._count + 1
        if len(self._footprints) > _MOST_FOOTPRINTS:
            del self._footprints[next(iter(self._footprints))]

    def _code(self) -> Iterator[Use]:
        blocks = chain.from_iterable(program.decoded() for program in self._programs)
        use = None
        for block in sorted(blocks, key=lambda block: block.start):
            if use and block.start <= use.end + _CODE_GAP:
                end = min(block.stop, use.place.address + use.place.size)
                use = use._replace(end=max(use.end, end))
                continue
            if use:
                yield use
            mapping = self._space.find(block.start)
            place = mapping and _place(mapping, block.start)
            use = Use(place, block.start, block.stop, Access.FETCH) if place else None
        if use:
            yield use
