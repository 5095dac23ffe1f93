"""Why a kernel took as long as it did: its bound, the line that is to blame, and what to try."""

from functools import cached_property

import numpy as np

from wavetank.plurals import counted
from wavetank.results.report.analysis import hints
from wavetank.results.report.analysis.blame import Culprit, culprits
from wavetank.results.report.analysis.bounds import BOUNDS, pressures
from wavetank.results.report.analysis.usage import Usage
from wavetank.results.units import percent

#: A bound whose pressure is this share of the greatest is named too.
_CLOSE = 0.75
#: So is that of other calls, if they have this share of the kernel's time.
_NOTABLE = 0.1
#: Nothing stands out with less than this share of the blame.
_LEAST_BLAME = 0.02
_MOST_HINTS = 2


class Verdict:
    """Each call has a bound. The kernel's is that of the calls that have most of its time."""

    def __init__(self, usage: Usage) -> None:
        self._pressures = pressures(usage)
        self._chosen = self._pressures.argmax(axis=0)
        self._shares = np.bincount(self._chosen, usage.cycles) / usage.cycles.sum()
        self._place = int(self._shares.argmax())
        self.bound = BOUNDS[self._place]
        self._own = self._chosen == self._place
        self._usage = Usage(usage.calls.only(self._own), usage.gpu, usage.listing)

    @property
    def sentence(self) -> str:
        return f"Bound by {self.bound.name}: {self.bound.evidence(self._usage)}."

    @cached_property
    def culprit(self) -> Culprit | None:
        blame = self.bound.blame
        found = culprits(self._usage.listing, blame) if blame else []
        return found[0] if found and found[0].share >= _LEAST_BLAME else None

    @cached_property
    def advice(self) -> list[str]:
        found = [text for hint in self.bound.hints if (text := hint(self._usage))]
        if not any(text.startswith(self.bound.advice) for text in found):
            found.append(self.bound.advice)
        return found[:_MOST_HINTS]

    @property
    def remarks(self) -> list[str]:
        """Bounds that are near, those of other calls, and flaws that are not the bound."""
        mean = self._pressures[:, self._own] @ self._usage.cycles
        remarks = [
            f"The next limit, close behind, is {BOUNDS[place].name}."
            for place in np.argsort(-mean)[1:2]
            if mean[place] >= _CLOSE * mean[self._place]
        ]
        remarks += [
            f"{percent(share)} of its time is in {counted((self._chosen == place).sum(), 'call')} "
            f"bound by {BOUNDS[place].name}."
            for place, share in enumerate(self._shares)
            if place != self._place and share >= _NOTABLE
        ]
        flaws = (hint(self._usage) for hint in hints.ALWAYS)
        return remarks + [text for text in flaws if text and text not in self.advice]
