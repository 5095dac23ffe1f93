"""Puts off a trace's loads from the LDS until they are needed.

Compilers issue them early to hide their latency, which here only takes up the host's registers.
They cannot fault, so their order shows nowhere.
"""

from collections.abc import Sequence

from wavetank.engine.translator.site import Site
from wavetank.isa.machine import Space


def reordered(sites: Sequence[Site]) -> list[Site]:
    """The last instruction stays the last."""
    done: list[Site] = []
    waiting: list[Site] = []
    for site in sites[:-1]:
        needed = [site]
        for load in reversed(waiting):
            if any(_must_precede(load, later) for later in needed):
                needed.insert(0, load)
        if site.effects.loads == {Space.LDS} and len(needed) == 1:
            waiting.append(site)
        else:
            waiting = [load for load in waiting if all(load is not it for it in needed)]
            done += needed
    return [*done, *waiting, sites[-1]]


def _must_precede(load: Site, later: Site) -> bool:
    own, other = load.uses, later.uses
    return bool(
        later.effects.stores & {Space.LDS, Space.FLAT}
        or own.writes & (other.reads | other.writes)
        or other.writes & (own.reads | own.flags)
    )
