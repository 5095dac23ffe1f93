"""Finds the registers that may still be read, by following the code on from a block.

A write leaves inactive lanes as they were, so a vector register is live in the active lanes and in
the inactive ones apart. Wherever the code cannot be followed, everything is live.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from wavetank.engine.translator.site import FIRST_VECTOR, Site
from wavetank.isa.operands import EXEC

_EVERYTHING = -1
_VECTORS = -1 << FIRST_VECTOR
_MOST_INSTRUCTIONS = 1500

#: By the change that they make to the lanes of EXEC: the opcodes that always do, and those that do
#: if it is one of these sources.
_BOTH = ("ssrc0", "ssrc1")
_NARROWING = ("v_cmpx", "s_and_saveexec"), {"s_and_b64": _BOTH, "s_andn2_b64": ("ssrc0",)}
_WIDENING = ("s_or_saveexec",), {"s_or_b64": _BOTH}


class Live(NamedTuple):
    #: Scalar registers, and vector registers in the active lanes.
    active: int = 0
    inactive: int = 0


_UNKNOWN = Live(_EVERYTHING, _VECTORS)


class Liveness:
    """`site_at` gives the instruction at an offset, or None."""

    def __init__(self, site_at: Callable[[int], Site | None]) -> None:
        #: By offset, the instructions that the answers rest on.
        self.sites: dict[int, Site] = {}
        pending = deque([0])
        while pending and len(self.sites) < _MOST_INSTRUCTIONS:
            offset = pending.popleft()
            if offset not in self.sites and (site := site_at(offset)):
                self.sites[offset] = site
                pending += _successors(site)
        self._before = dict.fromkeys(self.sites, Live())
        backwards = [self.sites[offset] for offset in sorted(self.sites, reverse=True)]
        while sum(map(self._update, backwards)):
            pass

    def before(self, offset: int) -> Live:
        return self._before.get(offset, _UNKNOWN)

    def after(self, site: Site) -> Live:
        active = inactive = 0
        for live in [_UNKNOWN] if site.effects.jumps else map(self.before, _successors(site)):
            active, inactive = active | live.active, inactive | live.inactive
        return Live(active, inactive)

    def _update(self, site: Site) -> bool:
        old, self._before[site.offset] = self._before[site.offset], _through(site, self.after(site))
        return self._before[site.offset] != old


def _successors(site: Site) -> Iterable[int]:
    effects = site.effects
    if effects.continues:
        yield site.end
    if effects.branch is not None:
        yield site.end + 4 * site.slots[effects.branch.slot].constant


def _through(site: Site, after: Live) -> Live:
    if site.effects.is_indexed:
        return _UNKNOWN
    (active, inactive), uses = after, site.uses
    if site.sets_exec:
        if not _is_one_of(site, *_WIDENING):
            active |= after.inactive
        if not _is_one_of(site, *_NARROWING):
            inactive |= after.active & _VECTORS
    # An instruction that changes EXEC has written its vector registers under the old one.
    killed = uses.writes & ~_VECTORS if site.sets_exec else uses.writes
    reads = uses.reads | uses.flags | uses.whole_reads
    return Live(active & ~killed | reads, inactive | uses.whole_reads)


def _is_one_of(site: Site, prefixes: tuple[str, ...], sources: Mapping[str, Sequence[str]]) -> bool:
    name, fields = site.instruction.name, site.instruction.fields
    if name in sources and fields["sdst"] == EXEC.slot:
        return any(fields[source] == EXEC.slot for source in sources[name])
    return name.startswith(prefixes)
