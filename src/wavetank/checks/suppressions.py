"""Files that say which findings are known, and are to be left out."""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from wavetank.checks.findings import KINDS, Finding
from wavetank.config.spelling import nearest
from wavetank.config.text_files import read_text
from wavetank.errors import UsageError

_NAMES = {*KINDS, *KINDS.values(), "*"}
_LARGEST_FILE = 16 << 20


class Suppression(NamedTuple):
    """A check or a kind, and a pattern for a kernel's name, a file or a `file:line`."""

    what: str
    where: str

    def __str__(self) -> str:
        return f"{self.what}:{self.where}"

    def matches(self, finding: Finding) -> bool:
        # The brackets of an array in a kernel's name are no character class.
        pattern = self.where.replace("[", "[[]")
        is_there = any(fnmatchcase(name, pattern) for name in _names(finding))
        return self.what in ("*", finding.check, finding.kind) and is_there


def _names(finding: Finding) -> Iterator[str]:
    yield ""
    for party in finding.parties:
        if party.kernel:
            yield from (party.kernel, party.kernel.partition("(")[0])
        for location in filter(None, (party.location, *party.called_from)):
            for name in (location, location.rpartition(":")[0] or location.rpartition("+")[0]):
                yield from (name, os.path.basename(name))


def read_suppressions(paths: Iterable[str | os.PathLike[str]]) -> list[Suppression]:
    return [suppression for path in paths for suppression in _read(Path(path))]


def _read(path: Path) -> Iterator[Suppression]:
    lines = read_text(path, "the suppressions in", _LARGEST_FILE, errors="replace").splitlines()
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        what, _, where = map(str.strip, line.partition(":"))
        if not where:
            raise UsageError(
                f"{path}:{number}: a suppression is KIND:PATTERN, as in race:my_kernel"
            )
        if (what := what.lower()) not in _NAMES:
            advice = f"did you mean {nearest(what, _NAMES)}?"
            raise UsageError(f"{path}:{number}: there is no check or kind {what!r}; {advice}")
        yield Suppression(what, where)
