"""Cuts a block into traces, those into stretches and strips, and makes a module of each trace."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby

from wavetank.engine.handlers.frame import Frame, build_handler
from wavetank.engine.translator.addresses import Addresses
from wavetank.engine.translator.guards import Guards
from wavetank.engine.translator.liveness import Live, Liveness
from wavetank.engine.translator.order import reordered
from wavetank.engine.translator.scalars import Scalars
from wavetank.engine.translator.site import EXEC_REGISTERS, TESTED_PAIRS, Site, SiteFrame
from wavetank.engine.translator.vectors import Vectors
from wavetank.engine.translator.wave import ScalarWave, StripWave
from wavetank.isa.machine import Space
from wavetank.isa.operands import Place

#: By an instruction's offset, the strides that its accesses have been seen to have.
SeenStrides = Mapping[int, Sequence[int]]

#: In vector instructions. The host overlaps the chunks of a short loop, and has registers for it.
_LONGEST_STRIP = 64


def traces_of(
    block: Sequence[Site], liveness: Liveness, strides: SeenStrides, shortest: int
) -> Iterator[tuple[int, str]]:
    """The offset and the module of each trace that has at least `shortest` instructions."""
    for sites in _cut(block):
        if len(sites) >= shortest or any(site.offset in strides for site in sites):
            start = sites[0].offset
            body = partial(_Trace.emit, reordered(sites), start, liveness, strides)
            yield start, build_handler(body)


def _cut(block: Sequence[Site]) -> Iterator[list[Site]]:
    for fits, run in groupby(block, lambda site: site.fits):
        sites: list[Site] = []
        for site in run if fits else ():
            sites.append(site)
            if site.effects.leaves:
                yield sites
                sites = []
        if sites:
            yield sites


def _memories(spaces: set[Space]) -> set[Space]:
    """An access can only be told from another if both may be in the LDS, or both outside it."""
    overlaps = {Space.BUFFER: [Space.GLOBAL], Space.FLAT: [Space.GLOBAL, Space.LDS]}
    return {memory for space in spaces for memory in overlaps.get(space, [space])}


class _Trace:
    def __init__(
        self,
        sites: Sequence[Site],
        start: int,
        liveness: Liveness,
        strides: SeenStrides,
        frame: Frame,
    ) -> None:
        self._sites, self._liveness, self._strides, self._frame = sites, liveness, strides, frame
        self._start, self._scalars = start, Scalars(frame)
        self._guards: Guards | None = None
        self._begin_stretch()
        #: Of the open strip: its vector instructions, and the memories that it loads and stores.
        self._length, self._loads, self._stores = 0, set[Space](), set[Space]()

    @classmethod
    def emit(
        cls,
        sites: Sequence[Site],
        start: int,
        liveness: Liveness,
        strides: SeenStrides,
        frame: Frame,
    ) -> None:
        trace = cls(sites, start, liveness, strides, frame)
        for number, site in enumerate(sites):
            if site.effects.leaves:
                trace._leave(site)
            if site.effects.is_vector:
                trace._emit_vector(number)
            else:
                trace._emit_scalar(number)
            if site.sets_exec:
                trace._close_strip()
                trace._begin_stretch()
        if not site.effects.leaves:
            trace._leave(site)
        last = trace._frame_at(number)
        last.run(last.next_record)
        if trace._guards:
            trace._guards.close()

    def _frame_at(self, number: int) -> SiteFrame:
        site = self._sites[number]
        return SiteFrame(self._frame, site.offset - self._start, number, site.instruction.size)

    def _begin_stretch(self) -> None:
        self._vectors = Vectors(self._frame)
        self._addresses = Addresses(self._vectors)

    def _close_strip(self) -> None:
        if self._length:
            self._vectors.close()
            self._scalars.enter(None)
        self._length, self._loads, self._stores = 0, set(), set()

    def _leave(self, site: Site) -> None:
        self._close_strip()
        self._scalars.flush(self._liveness.after(site).active)

    def _conflicts(self, site: Site) -> bool:
        """A chunk does all of a strip before the next begins it, which a store could tell."""
        loads, stores = _memories(site.effects.loads), _memories(site.effects.stores)
        return bool((loads | stores) & self._stores or stores & self._loads)

    def _emit_scalar(self, number: int) -> None:
        site, scalars = self._sites[number], self._scalars
        if site.effects.loads and (self._conflicts(site) or site.uses.reads & scalars.late):
            self._close_strip()
        late = bool(site.uses.reads & scalars.late)
        with scalars.outside_strip(late=late):
            site.form.emit(ScalarWave(self._frame_at(number), site, scalars, late=late))

    def _emit_vector(self, number: int) -> None:
        site, scalars, vectors = self._sites[number], self._scalars, self._vectors
        if self._length >= _LONGEST_STRIP or self._conflicts(site) or self._must_wait(site):
            self._close_strip()
        if not self._length:
            enabled = scalars.read(EXEC_REGISTERS)
            self._guards = self._guards or Guards(self._frame, vectors, enabled)
            scalars.enter(vectors.open(enabled))
        assert self._guards
        self._length += 1
        self._loads |= _memories(site.effects.loads)
        self._stores |= _memories(site.effects.stores)
        vectors.wanted = self._outlasting(number)
        frame = self._frame_at(number)
        strides, pairs = self._strides.get(site.offset), self._loads_pairs(number)
        site.form.emit(
            StripWave(
                frame,
                site,
                scalars,
                vectors,
                self._addresses,
                self._guards,
                strides,
                loads_pairs=pairs,
            )
        )

    def _must_wait(self, site: Site) -> bool:
        """Whether an instruction needs a scalar that is only there after the open strip."""
        late = self._scalars.late
        if site.uses.reads & late:
            return True
        for mask in site.effects.flags if site.uses.flags & late else ():
            pair = site.registers(mask, 2)
            if mask in TESTED_PAIRS or (pair and not self._scalars.flags(pair)):
                return True
        return False

    def _outlasting(self, number: int) -> Live:
        """The registers that are live after an instruction's stretch, with the values it leaves."""
        replaced, last = 0, self._sites[number]
        for later in self._sites[number + 1 :] if not last.sets_exec else ():
            replaced, last = replaced | later.uses.writes, later
            if later.sets_exec:
                break
        live = self._liveness.before(last.offset) if last.sets_exec else self._liveness.after(last)
        return Live(live.active & ~replaced, live.inactive)

    def _loads_pairs(self, number: int) -> bool:
        """Whether the first register that an instruction loads is next read as half of a pair."""
        site = self._sites[number]
        if not site.effects.loads:
            return False
        first = min(site.registers(operand).start for operand in site.effects.writes)
        for later in self._sites[number + 1 :]:
            for operand, dwords in later.effects.reads.items():
                if operand.place is Place.VECTOR and later.registers(operand).start == first:
                    return dwords == 2 and not (later.effects.loads or later.effects.stores)
        return False
