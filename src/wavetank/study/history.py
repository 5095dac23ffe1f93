"""Remembers which memory kernels and transfers have touched lately, to warm caches with."""

from collections.abc import Iterable, Iterator
from itertools import chain

from wavetank.engine.address_space import AddressSpace, Mapping
from wavetank.engine.program import Program
from wavetank.engine.watch import Touch
from wavetank.timing.physical import Place
from wavetank.timing.warmth import Access, Footprint, Use

_MOST_FOOTPRINTS = 256
#: Code this close together is taken as one range.
_CODE_GAP = 64


def _place(mapping: Mapping) -> Place:
    return Place(mapping.address, mapping.size, mapping.home)


def footprint_of(touches: Iterable[Touch], groups: int) -> Footprint:
    uses = (Use(_place(it.mapping), it.start, it.end, Access(it.write)) for it in touches)
    return Footprint(tuple(uses), max(groups, 1))


class History:
    """Of one address space. A footprint that recurs is kept once, in its latest place."""

    def __init__(self, space: AddressSpace) -> None:
        self._space = space
        self._footprints: dict[Footprint, None] = {}
        self._programs: dict[Program, None] = {}

    def __bool__(self) -> bool:
        return bool(self._footprints)

    def add(self, footprint: Footprint) -> None:
        self._footprints.pop(footprint, None)
        self._footprints[footprint] = None
        if len(self._footprints) > _MOST_FOOTPRINTS:
            del self._footprints[next(iter(self._footprints))]

    def add_transfer(self, address: int, size: int) -> None:
        if mapping := self._space.find(address):
            use = Use(_place(mapping), address, min(address + size, mapping.end), Access.TRANSFER)
            self.add(Footprint((use,)))

    def add_code(self, program: Program) -> None:
        self._programs[program] = None

    def footprints(self) -> list[Footprint]:
        """The oldest first. Code has no order of its own, and comes last since it is small."""
        code = Footprint(tuple(self._code()))
        return [*self._footprints, code] if code.uses else [*self._footprints]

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
            use = Use(_place(mapping), block.start, block.stop, Access.FETCH) if mapping else None
        if use:
            yield use
