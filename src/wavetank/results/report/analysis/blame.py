"""What an instruction can be blamed for, and the line that is most to blame."""

from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from wavetank.binary.line_table import Place
from wavetank.binary.reading import printable
from wavetank.results.report.reading.listing import Listing, Site
from wavetank.timing.counters import CHARGED_STATES
from wavetank.timing.instructions import (
    ALU_KINDS,
    MATRIX_KINDS,
    SCALAR_MEMORY_KINDS,
    VECTOR_MEMORY_KINDS,
    Kind,
)


class Blame(NamedTuple):
    #: Follows "has 60% of".
    what: str
    measure: Callable[[Site], float]


class Culprit(NamedTuple):
    """A source line, or an instruction that has none."""

    place: Place | None
    sites: Sequence[Site]
    #: The one among those that is most to blame.
    site: Site
    share: float
    what: str

    @property
    def label(self) -> str:
        return label_of(self.place) if self.place else f"the instruction at {self.site.offset:+#x}"


def label_of(place: Place) -> str:
    return f"{printable(PurePath(place.file).name)}:{place.line}"


def cycles_of(site: Site) -> int:
    return sum(site[state] for state in CHARGED_STATES)


def _counter(what: str, *counters: str, of: Sequence[Kind] = tuple(Kind)) -> Blame:
    return Blame(what, lambda site: sum(site[it] for it in counters) * (site.kind in of))


_WAITS = ("stall_vector_memory_cycles", "stall_lds_scalar_cycles", "stall_queue_cycles")


def _waits(site: Site) -> int:
    return sum(site[state] for state in _WAITS)


TIME = Blame("the waves' time", cycles_of)
VECTOR_WORK = _counter("the vector ALU's work", "issue_cycles", of=ALU_KINDS)
MATRIX_WORK = _counter("the matrix instructions", "executions", of=MATRIX_KINDS)
SCALAR_WORK = _counter("the scalar work", "issue_cycles", of=(Kind.SCALAR, *SCALAR_MEMORY_KINDS))
CONFLICTS = _counter("the conflicts", "lds_bank_conflict_cycles")
LDS_BYTES = Blame("the LDS's bytes", lambda it: it["executions"] * it.width * it.uses_lds)
LDS_WAIT = Blame("the wait for the LDS", lambda site: _waits(site) * site.uses_lds)
L1_REQUESTS = _counter("the L1's requests", "coalesced_requests")
L2_REQUESTS = Blame(
    "the L2's requests",
    lambda site: site["l1_misses" if site.kind is Kind.VECTOR_LOAD else "coalesced_requests"],
)
L2_MISSES = _counter("the L2's misses", "l2_misses")
LINK_BYTES = _counter("the link's traffic", "link_bytes")
ATOMICS = _counter("the atomic requests", "coalesced_requests", of=(Kind.VECTOR_ATOMIC,))
MEMORY_WAIT = Blame(
    "the wait for memory",
    lambda it: _waits(it) * (it.kind in VECTOR_MEMORY_KINDS and not it.uses_lds),
)
SCALAR_WAIT = _counter("the wait for scalar memory", *_WAITS, of=SCALAR_MEMORY_KINDS)
BARRIER_WAIT = _counter("the wait at barriers", "stall_barrier_cycles")
BRANCH_WAIT = _counter("the wait after branches", "stall_fetch_cycles", of=(Kind.BRANCH,))
PAGE_WAIT = _counter("the wait for pages", "stall_page_fault_cycles")
IDLING = _counter("the idle cycles", "stall_idle_cycles")


def culprits(listing: Listing, blame: Blame) -> list[Culprit]:
    """All that have some blame, the most first. Of equals, the one that cost more time leads."""

    def weight(sites: Sequence[Site]) -> tuple[float, int]:
        return sum(map(blame.measure, sites)), sum(map(cycles_of, sites))

    whole, places = listing.total(blame.measure), listing.places
    lone = [(None, [site]) for site in listing.sites if site not in places]
    ranked = sorted([*listing.lines.items(), *lone], key=lambda it: weight(it[1]), reverse=True)
    return [
        Culprit(place, sites, max(sites, key=lambda it: weight([it])), own / whole, blame.what)
        for place, sites in ranked
        if (own := weight(sites)[0])
    ]
