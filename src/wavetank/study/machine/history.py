"""Remembers which memory kernels and transfers have touched lately, to warm caches with."""

import weakref
from collections import deque
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

from wavetank.arithmetic import round_up
from wavetank.device.aql_packets import PACKET_SIZE
from wavetank.device.kernels import Kernel
from wavetank.engine.address_space import AddressSpace, Mapping
from wavetank.engine.launch import Launch
from wavetank.engine.program import Program
from wavetank.engine.watch import Touch
from wavetank.study.machine.job import Job
from wavetank.study.machine.kernel_code import BARE_CODE_SIZE, code_size
from wavetank.timing.physical import Place
from wavetank.timing.warmth import Access, Footprint, Use

_MOST_FOOTPRINTS, _MOST_CONSTANTS, _MOST_LAUNCHES = 256, 8192, 4096
#: The first cache asks for this much at a time.
_REQUEST = 64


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


class _Code(NamedTuple):
    place: Place | None
    extent: range
    program: Program

    def uses(self) -> tuple[Use, ...]:
        """The parts that waves have reached."""
        uses: list[Use] = []
        blocks = sorted(
            (it.start, it.stop) for it in self.program.decoded() if it.start in self.extent
        )
        for start, end in blocks:
            if uses and start <= uses[-1].end:
                uses[-1] = uses[-1]._replace(end=max(end, uses[-1].end))
            elif self.place:
                uses.append(Use(self.place, start, end, Access.FETCH))
        return tuple(uses)


def code_of(job: Job) -> _Code:
    kernel, space = job.submission.kernel, job.launch.space
    mapping, size = space.find(kernel.entry), code_size(kernel, space) or BARE_CODE_SIZE
    place = _place(mapping, kernel.entry) if mapping else None
    return _Code(place, range(kernel.entry, kernel.entry + size), job.program)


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
        self._codes: dict[tuple[Kernel, Program], _Code] = {}
        #: Each with that count, and with its work-groups.
        self._launches: deque[tuple[int, _Code, int]] = deque(maxlen=_MOST_LAUNCHES)

    def add_launch(self, job: Job, footprint: Footprint | None) -> None:
        self._launches.append((self._count, self._code(job), max(job.group_count, 1)))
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
        """The oldest first."""
        fetches = {code: code.uses() for code in self._codes.values()}
        dated = [(count, it) for it, count in self._footprints.items()]
        dated += ((count, Footprint((use,))) for use, count in self._constants.values())
        dated += (
            (count, Footprint(fetches[code], groups)) for count, code, groups in self._launches
        )
        return [it for _, it in sorted(dated, key=itemgetter(0)) if it.uses]

    def _add(self, footprint: Footprint) -> None:
        self._footprints.pop(footprint, None)
        self._footprints[footprint] = self._count = self._count + 1
        if len(self._footprints) > _MOST_FOOTPRINTS:
            del self._footprints[next(iter(self._footprints))]

    def _code(self, job: Job) -> _Code:
        key = job.submission.kernel, job.program
        if key not in self._codes:
            self._codes[key] = code_of(job)
        return self._codes[key]
