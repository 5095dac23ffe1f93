"""A kernel's source lines and instructions, with their cycles by cause, as the page lists them."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from wavetank.binary.line_table import Place
from wavetank.binary.reading import printable
from wavetank.results.report.analysis.blame import cycles_of
from wavetank.results.report.kernel import STATES
from wavetank.results.report.reading.listing import Listing, Site
from wavetank.results.units import count, ratio
from wavetank.timing.counters import CHARGED_STATES

#: The lines without code that are shown before and after one that has some.
_CONTEXT = range(-3, 2)
#: A bar leaves out what is less than this share of the longest.
_VISIBLE = 0.005
_DETAILS = {
    "coalesced_requests": "requests",
    "l1_misses": "L1 misses",
    "l2_misses": "L2 misses",
    "link_bytes": "bytes over the link",
    "lds_bank_conflict_cycles": "cycles of bank conflicts",
}


class Row(NamedTuple):
    #: A line's number or an instruction's offset. A heading, or a gap, has none.
    position: str
    text: str
    #: A line and its instructions have the same.
    line: int | None = None
    executions: int = 0
    share: float = 0
    #: Each state's part of the longest bar.
    bar: Sequence[tuple[str, float]] = ()
    details: str = ""


class Annotation:
    def __init__(self, listing: Listing) -> None:
        self._listing, self._whole = listing, listing.total(cycles_of)
        self.numbers = {place: number for number, place in enumerate(listing.lines)}

    @property
    def source(self) -> Iterator[Row]:
        lines = self._listing.lines
        longest = max((sum(map(cycles_of, sites)) for sites in lines.values()), default=0)
        for file in dict.fromkeys(place.file for place in lines):
            yield Row("", printable(PurePath(file).name), details=printable(file))
            numbers = self._shown_lines(file)
            for before, number in zip([numbers[0] - 1, *numbers], numbers, strict=False):
                if number > before + 1:
                    yield Row("", "...")
                place = Place(file, number)
                text = self._listing.source_line(place)
                yield self._row(str(number), text, place, lines.get(place, ()), longest)

    @property
    def instructions(self) -> Iterator[Row]:
        listing, variant = self._listing, -1
        longest = max(map(cycles_of, listing.sites), default=0)
        for site in listing.sites:
            if site.variant != variant and listing.variants > 1:
                variant = site.variant
                yield Row("", f"kernel {variant + 1} of {listing.variants} that have this name")
            place = listing.places.get(site)
            yield self._row(f"{site.offset:x}", site.text, place, [site], longest)

    def _shown_lines(self, file: str) -> list[int]:
        used = {place.line for place in self._listing.lines if place.file == file}
        near = {line + step for line in used for step in _CONTEXT}
        return sorted(used | near.intersection(range(1, len(self._listing.source(file)) + 1)))

    def _row(
        self, position: str, text: str, place: Place | None, sites: Sequence[Site], longest: int
    ) -> Row:
        if not sites:
            return Row(position, text)
        states = {state: sum(site[state] for site in sites) for state in CHARGED_STATES}
        ranked = sorted(states.items(), key=lambda item: -item[1])
        causes = ", ".join(f"{STATES[state]} {count(it)}" for state, it in ranked if it)
        others = ((sum(site[name] for site in sites), what) for name, what in _DETAILS.items())
        return Row(
            position,
            text,
            self.numbers[place] if place else None,
            max(site["executions"] for site in sites),
            ratio(sum(states.values()), self._whole),
            [(state, it / longest) for state, it in states.items() if it > _VISIBLE * longest],
            "; ".join([f"Cycles: {causes}", *(f"{count(it)} {what}" for it, what in others if it)]),
        )
