"""A launch that is being recorded, from its start to the end of its waves."""

from dataclasses import dataclass, field
from typing import NamedTuple

from wavetank.study.checkpoint.following.follower import Followed
from wavetank.study.checkpoint.following.pages import Bytes, Span
from wavetank.study.checkpoint.records import Earlier, Step
from wavetank.study.machine.solitude import Moment

#: What a launch may keep of the earlier results that it overwrites.
_MOST_OVERWRITTEN = 64 << 20


class Before(NamedTuple):
    """Pages as they were before the launch wrote them."""

    span: Span
    content: Bytes
    #: The earlier launch whose result they were, from 1.
    writer: int = 0


@dataclass(eq=False)
class Running:
    """It has a record from before the checkpoint, with its place from 1, or a step after it."""

    followed: Followed
    began: Moment
    timed: bool
    earlier: Earlier | None = None
    place: int = 0
    step: Step | None = None
    used: list[Span] = field(default_factory=list)
    written: list[Span] = field(default_factory=list)
    #: Of exposed pages: the digest that each had when first read, and what was overwritten.
    exposed: list[tuple[Span, bytes]] = field(default_factory=list)
    changed: list[Before] = field(default_factory=list)
    #: Owed pages that it has overwritten. A restored run needs them if it runs this launch again.
    overwritten: list[Before] = field(default_factory=list)
    room: int = _MOST_OVERWRITTEN
    #: The digests that the exposed pages had after a first run, in which it was alone.
    rehearsal: list[bytes] | None = None
    #: Pages that were read from outside while it was writing them.
    wanted: list[Span] = field(default_factory=list)

    def exposed_digests(self) -> list[bytes]:
        return [span.digest() for span, _ in self.exposed]

    def obstruct(self, reason: str) -> None:
        if self.earlier and not self.earlier.obstacle:
            self.earlier.obstacle = reason

    def keep_before_writing(self, span: Span) -> None:
        area, pages = span
        for part in span.where(area.exposed[pages]):
            self.changed.append(Before(part, part.content().copy()))
        for owed in span.where(area.owed[pages]) if self.room > 0 else ():
            for part, writer in owed.runs(area.writer[owed.pages]):
                self.overwritten.append(Before(part, part.content().copy(), writer))
                self.room -= len(self.overwritten[-1].content)

    def has_exposed_changed(self) -> bool:
        """By its own doing or the program's."""
        return any(span.digest() != old for span, old in self.exposed)
